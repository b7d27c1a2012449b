"""An explorer's frames: what it shows at each position of its controls."""

import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping
from html import escape
from pickle import PicklingError
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure

from statnotes.core.status import InferenceWarning
from statnotes.core.tables import format_value

from .controls import Control
from .figures import MimeBundle, create_panels, render_png, render_svg
from .snapshot import take_snapshot
from .style import STYLE

LAYOUT_PADDING = 0.8  # in font sizes
EXTRA_MARGIN_INCHES = 0.12  # for tick labels that are wider than those of the first frame

type Position = tuple[int, ...]  # the index of each control's value


class Frame(NamedTuple):
    """What an explorer shows at one position of its controls."""

    svgs: list[str]
    numbers: dict[str, str]
    notes: list[str]

    def render_readout(self) -> str:
        """The key numbers and warnings as HTML."""
        entries = "".join(
            f"<div><dt>{escape(label)}</dt><dd>{escape(text)}</dd></div>"
            for label, text in self.numbers.items()
        )
        paragraphs = "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        return f"<dl>{entries}</dl>{paragraphs}"


class FrameCache:
    """Renders each frame on first use, from the notebook's variables as they were at construction."""

    start_png: MimeBundle

    def __init__(
        self,
        draw: Callable[..., Any],
        summary: Callable[..., Mapping[str, Any]],
        *,
        name: str,
        alt: str,
        panel_count: int,
        controls: dict[str, Control],
    ) -> None:
        self.name = name
        self.alt = alt
        self.panel_count = panel_count
        self.controls = controls
        self.start = tuple(control.start for control in controls.values())
        self._draw = draw
        self._summary = summary
        self._margins: list[dict[str, float]] = []
        self._frames: dict[Position, Frame] = {}
        self.get_frame(self.start)  # An exception in `draw` is raised here, where IPython cannot swallow it.
        try:
            self._draw, self._summary = take_snapshot((draw, summary))
        except PicklingError:  # Render every frame now, before a later cell can change a variable.
            for position in self.iterate_positions():
                self.get_frame(position)

    def iterate_positions(self) -> Iterator[Position]:
        """Every position, with the last control varying fastest."""
        return itertools.product(*(range(len(control.values)) for control in self.controls.values()))

    def get_frame(self, position: Position) -> Frame:
        if position not in self._frames:
            self._frames[position] = self._render_frame(position)
        return self._frames[position]

    def _render_frame(self, position: Position) -> Frame:
        values = {
            key: control.values[index]
            for (key, control), index in zip(self.controls.items(), position, strict=True)
        }
        with matplotlib.rc_context(STYLE), warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", InferenceWarning)
            try:
                panels = self._draw_panels(values)
                numbers = self._summary(**values)
                svgs = [render_svg(panel) for panel in panels]
                if position == self.start:
                    self.start_png = render_png(panels, self.alt)
            except Exception as error:
                error.add_note(f"in the explorer {self.name!r} at {values}")
                raise
        if not isinstance(numbers, Mapping) or not numbers:
            raise TypeError(f"summary must return a dict from labels to key numbers, not {numbers!r}")
        texts = {str(label): format_value(number) for label, number in numbers.items()}
        return Frame(svgs, texts, _extract_notes(caught))

    def _draw_panels(self, values: dict[str, Any]) -> list[Figure]:
        panels, axes = create_panels(self.panel_count)
        self._draw(axes, **values)
        # All frames use the first one's margins: the axes do not move, and the costly layout runs once.
        if not self._margins:
            self._margins = [_compute_margins(panel) for panel in panels]
        for panel, margins in zip(panels, self._margins, strict=True):
            panel.set_layout_engine(None)
            panel.subplots_adjust(**margins)
        return panels


def _compute_margins(panel: Figure) -> dict[str, float]:
    panel.tight_layout(pad=LAYOUT_PADDING)
    tight = panel.subplotpars
    extra = EXTRA_MARGIN_INCHES / panel.get_figwidth()
    return {
        "left": tight.left + extra,
        "right": min(tight.right, 1 - 2 * extra),
        "bottom": tight.bottom,
        "top": tight.top,
    }


def _extract_notes(caught: list[warnings.WarningMessage]) -> list[str]:
    """The distinct messages of the inference warnings. Every other warning is issued again."""
    messages = [str(warning.message) for warning in caught if issubclass(warning.category, InferenceWarning)]
    for warning in caught:
        if str(warning.message) not in messages:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)
    return list(dict.fromkeys(messages))
