"""Static figures. Each panel is a separate image, so that panels can stack on a narrow screen."""

import base64
import io
import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from IPython.display import display
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from statnotes.core.validation import convert_to_count

from .style import FIGURE_SIZE, STYLE

MAX_PANELS = 4
MULTI_PANEL_SIZE = (4.2, 3.3)  # of each panel, in inches
LAYOUT_PADDING = 0.6  # in font sizes
SVG_DPI = 150  # of any rasterized artists
CSS_DPI = 96
PNG_PIXEL_RATIO = 2  # image pixels per CSS pixel
PNG_COLUMN_COUNT = 2

_SVG_METADATA = re.compile(r'<metadata>.*?</metadata>|<!--.*?-->|(?<=<g) id="[^"]*"', re.DOTALL)
_SVG_COORDINATES = re.compile(r' (?:d|x|y)="[^"]*"')
_EXCESS_DECIMALS = re.compile(r"(\.\d\d)\d+")


class MimeBundle(NamedTuple):
    """A notebook output, by MIME type."""

    data: dict[str, str]
    metadata: dict[str, Any]


@contextmanager
def figure(alt: str, *, panels: int = 1) -> Iterator[Any]:
    """A static figure in the book's style, shown when its `with` block ends. See chapter 1.

    Parameters
    ----------
    alt : str
        A description of the picture for a reader who cannot see it.
    panels : int, default 1
        The number of panels, at most 4. They stack on a narrow screen.

    Yields
    ------
    matplotlib.axes.Axes or tuple of Axes
        The axes to draw on: a tuple if there are several panels.

    Examples
    --------
    >>> with sn.figure("A parabola with its minimum at zero.") as ax:
    ...     _ = ax.plot([-2, -1, 0, 1, 2], [4, 1, 0, 1, 4])
    Figure: A parabola with its minimum at zero.
    """
    check_alt_text(alt)
    with matplotlib.rc_context(STYLE):
        figures, axes = create_panels(check_panel_count(panels))
        yield axes
        for panel in figures:
            panel.tight_layout(pad=LAYOUT_PADDING)
        display(_StaticFigure(figures, alt))


@dataclass(frozen=True, repr=False)
class _StaticFigure:
    panels: list[Figure]
    alt: str

    def __repr__(self) -> str:
        return f"Figure: {self.alt}"

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, str], dict[str, Any]]:
        data = {}
        if is_static_build():
            images = render_image_tags([render_svg(panel) for panel in self.panels], self.alt)
            data["text/html"] = f'<div class="sn-figure sn-panels">{images}</div>'
        png = render_png(self.panels, self.alt)
        return data | png.data, png.metadata


def is_static_build() -> bool:
    """Whether this kernel's outputs are for the built book, whose pages have no kernel."""
    return bool(os.environ.get("STATNOTES_STATIC"))


def check_alt_text(alt: Any) -> str:
    if not isinstance(alt, str) or not alt.strip():
        raise ValueError("alt must be a sentence that describes the picture to a reader who cannot see it")
    return alt


def check_panel_count(panels: Any) -> int:
    count = convert_to_count(panels, "panels", minimum=1)
    if count > MAX_PANELS:
        raise ValueError(f"panels must be at most {MAX_PANELS}, not {panels}")
    return count


def create_panels(count: int) -> tuple[list[Figure], Any]:
    """Empty figures, and their axes as a user receives them: one Axes, or a tuple of several."""
    size = FIGURE_SIZE if count == 1 else MULTI_PANEL_SIZE
    panels = [Figure(figsize=size) for _ in range(count)]
    axes = tuple(FigureCanvasAgg(panel).figure.add_subplot() for panel in panels)
    return panels, axes[0] if count == 1 else axes


def render_svg(panel: Figure) -> str:
    """Minified SVG, without the dates and serial numbers that would make equal drawings differ."""
    buffer = io.StringIO()
    panel.savefig(buffer, format="svg", dpi=SVG_DPI)
    svg = _SVG_METADATA.sub("", buffer.getvalue())
    svg = _SVG_COORDINATES.sub(lambda attribute: _EXCESS_DECIMALS.sub(r"\1", attribute[0]), svg)
    svg = svg[svg.index("<svg") :]
    return re.sub(r"\s+", " ", svg).replace("> <", "><")


def render_image_tags(svgs: list[str], alt: str, css: str = "") -> str:
    """An `<img>` for each panel. The first has the description of them all."""
    tags = []
    for number, svg in enumerate(svgs, start=1):
        text = alt if number == 1 else f"Panel {number} of the same figure"
        encoded = base64.b64encode(svg.encode()).decode()
        tags.append(f'<img alt="{escape(text)}" style="{css}" src="data:image/svg+xml;base64,{encoded}">')
    return "".join(tags)


def render_png(panels: list[Figure], alt: str) -> MimeBundle:
    """The panels in a grid, as one high-resolution PNG."""
    tiles = [_rasterize_panel(panel) for panel in panels]
    width = max(tile.width for tile in tiles)
    height = max(tile.height for tile in tiles)
    column_count = min(PNG_COLUMN_COUNT, len(tiles))
    row_count = math.ceil(len(tiles) / column_count)
    image = Image.new("RGB", (width * column_count, height * row_count), "white")
    for index, tile in enumerate(tiles):
        row, column = divmod(index, column_count)
        image.paste(tile, (column * width, row * height))
    buffer = io.BytesIO()
    image.save(buffer, "png")
    return MimeBundle(
        data={"image/png": base64.b64encode(buffer.getvalue()).decode()},
        metadata={
            "image/png": {"width": image.width // PNG_PIXEL_RATIO, "alt": alt},
            "needs_background": "light",
        },
    )


def _rasterize_panel(panel: Figure) -> Image.Image:
    panel.set_dpi(PNG_PIXEL_RATIO * CSS_DPI)
    canvas = FigureCanvasAgg(panel)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba()))
