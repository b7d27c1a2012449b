"""An explorer: one matplotlib function, and the values of the controls that drive it."""

import itertools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from IPython.display import display

from statnotes.core.tables import Table

from .controls import MAX_FRAMES, Control
from .figures import check_alt_text, check_panel_count, is_static_build
from .frames import FrameCache
from .live import build_widget, prefetch_frames
from .stored import render_html


class Explorer:
    """A picture and its key numbers, driven by sliders and menus. See chapter 2.

    In a notebook it is live. The built book holds a frame for every combination of values, so there may
    be at most 400. Seed any simulation inside `draw` and `summary`. An `InferenceWarning` from either
    appears under the picture. Both functions see the notebook's variables as they were when the explorer
    was made: after changing one, run the explorer's cell again.

    Parameters
    ----------
    draw : callable
        `draw(ax, **values)` is plain matplotlib. With several `panels`, `ax` is a tuple of axes.
    summary : callable
        `summary(**values)` returns a dict of the numbers to show beside the picture.
    name : str
        The title, from which the explorer's link is made.
    alt : str
        A description of the picture for a reader who cannot see it.
    panels : int, default 1
        The number of panels, at most 4.
    **controls : list or Control
        The values of each argument of `draw` and `summary`: numbers or strings.

    Examples
    --------
    >>> def draw(ax, n):
    ...     p = np.linspace(0, 1)
    ...     ax.plot(p, np.sqrt(p * (1 - p) / n))
    >>> sn.Explorer(draw, lambda n: {"largest se": 0.5 / n**0.5}, n=[25, 100, 400],
    ...             name="The error of a proportion", alt="An arch that sinks as n grows.")
    Explorer: The error of a proportion
    at n = 25
    largest se  0.1
    """

    def __init__(
        self,
        draw: Callable[..., Any],
        summary: Callable[..., Mapping[str, Any]],
        *,
        name: str,
        alt: str,
        panels: int = 1,
        **controls: Any,
    ) -> None:
        for argument, function in (("draw", draw), ("summary", summary)):
            if not callable(function):
                raise TypeError(f"{argument} must be callable, got {type(function).__name__}")
        if not isinstance(name, str) or not re.search(r"\w", name):
            raise ValueError(f"name must be a short title, not {name!r}")
        self.draw = draw
        self.summary = summary
        self.name = name
        self.alt = check_alt_text(alt)
        self.panels = check_panel_count(panels)
        self.controls = _read_controls(controls)
        self.frames = FrameCache(
            draw, summary, name=name, alt=alt, panel_count=self.panels, controls=self.controls
        )

    def __repr__(self) -> str:
        settings = [f"{key} = {control.texts[control.start]}" for key, control in self.controls.items()]
        title = f"Explorer: {self.name}\nat {', '.join(settings)}"
        frame = self.frames.get_frame(self.frames.start)
        first_row, *other_rows = frame.numbers.items()
        return repr(Table(first_row, other_rows, title, frame.notes))

    def _ipython_display_(self) -> None:
        is_static = is_static_build()
        if is_static:
            interactive = {"text/html": render_html(self.frames)}
        else:
            interactive = build_widget(self.frames)._repr_mimebundle_()
        # The PNG is for the PDF and for viewers with no kernel; the plain text is what nbval compares.
        png = self.frames.start_png
        display({**interactive, **png.data, "text/plain": repr(self)}, metadata=png.metadata, raw=True)
        if not is_static:
            steps = itertools.product(range(len(self.controls)), (1, -1))
            prefetch_frames(self.frames, self.frames.start, steps)


def _read_controls(arguments: dict[str, Any]) -> dict[str, Control]:
    if not arguments:
        raise ValueError(
            "an explorer needs a control, such as n=[5, 10, 20]; sn.figure draws a static figure"
        )
    controls = {}
    for key, values in arguments.items():
        try:
            controls[key] = values if isinstance(values, Control) else Control(values)
        except (TypeError, ValueError) as error:
            raise type(error)(f"control {key}: {error}") from None
    sizes = [len(control.values) for control in controls.values()]
    frame_count = math.prod(sizes)
    if frame_count > MAX_FRAMES:
        raise ValueError(
            f"the controls make {' x '.join(map(str, sizes))} = {frame_count} frames, "
            f"and the limit is {MAX_FRAMES}; give them fewer values"
        )
    return controls
