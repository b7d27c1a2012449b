"""An explorer in a running notebook: widgets over an image that the kernel redraws."""

import time
from collections.abc import Iterable
from contextlib import suppress
from html import escape
from typing import Any

lazy import ipywidgets  # The built book has no widgets, so its kernels never import this.

from .controls import Control
from .figures import render_image_tags
from .frames import FrameCache, Position

PREFETCH_SECONDS = 0.4  # No further frame is started after this time.
SINGLE_PANEL_CSS = "width: 500px; aspect-ratio: 50/33; max-width: 100%"
MULTI_PANEL_CSS = "width: min(400px, 50% - 8px); aspect-ratio: 42/33; max-width: 100%"
LIVE_CSS = """<style>
.sn-live { display: flex; flex-wrap: wrap; gap: 8px 16px; align-items: center; line-height: 1.35 }
.sn-live dl { display: flex; flex-wrap: wrap; gap: 8px 24px; flex: 1 1 130px; margin: 0 }
.sn-live dl div { min-width: 110px }
.sn-live dt, .sn-live dd { float: none; width: auto; margin: 0; padding: 0; font-weight: normal }
.sn-live dd { font-size: 1.25em; font-weight: 600; font-variant-numeric: tabular-nums }
.sn-live p { flex-basis: 100% }
[data-jp-theme-light="false"] .sn-live img { filter: invert(0.93) hue-rotate(180deg) }
/* ipywidgets adds this class when the kernel that redraws the image has stopped. */
.sn-live-box.jupyter-widgets-disconnected > * { opacity: 0.35; pointer-events: none }
.sn-live-box.jupyter-widgets-disconnected :is(.slider-container, select) { visibility: hidden }
.sn-live-box.jupyter-widgets-disconnected::before {
  content: "The kernel has restarted. To use the controls, run this cell and those above it again.";
  font-family: inherit; font-size: inherit; color: inherit; font-weight: 600; padding: 4px 2px;
}
</style>"""


def prefetch_frames(frames: FrameCache, position: Position, steps: Iterable[tuple[int, int]]) -> None:
    """Render the frames next to `position`. Each step is a control's index, and an increment of 1 or -1."""
    deadline = time.monotonic() + PREFETCH_SECONDS
    controls = list(frames.controls.values())
    for control_index, increment in steps:
        adjacent = list(position)
        adjacent[control_index] += increment
        is_in_range = 0 <= adjacent[control_index] < len(controls[control_index].values)
        if is_in_range and time.monotonic() < deadline:
            with suppress(Exception):  # It is raised again if the reader selects that frame.
                frames.get_frame(tuple(adjacent))


def build_widget(frames: FrameCache) -> Any:
    """A box with the title, an input for each control, and the current frame."""
    inputs = [_build_input(key, control) for key, control in frames.controls.items()]
    view = ipywidgets.HTML()
    image_css = SINGLE_PANEL_CSS if frames.panel_count == 1 else MULTI_PANEL_CSS

    def get_position() -> Position:
        return tuple(widget.index for widget in inputs)

    def update_view() -> None:
        try:
            frame = frames.get_frame(get_position())
        except Exception as error:
            # A callback's exception goes to a hidden log, so the previous image would look current.
            view.value = f"<pre>{escape(repr(error))}</pre>"
            raise
        images = render_image_tags(frame.svgs, frames.alt, image_css)
        view.value = f'<div class="sn-live mathjax_ignore">{images}{frame.render_readout()}</div>'

    def handle_change(change: Any) -> None:
        update_view()
        increment = change.new - change.old
        if abs(increment) == 1:  # A fast drag skips values, and prefetching would delay it.
            prefetch_frames(frames, get_position(), [(inputs.index(change.owner), increment)])

    for widget in inputs:
        widget.observe(handle_change, "index")
    update_view()
    title = ipywidgets.HTML(f'{LIVE_CSS}<strong class="mathjax_ignore">{escape(frames.name)}</strong>')
    return ipywidgets.VBox([title, *inputs, view]).add_class("sn-live-box")


def _build_input(key: str, control: Control) -> Any:
    widget_class = ipywidgets.Dropdown if control.is_menu else ipywidgets.SelectionSlider
    return widget_class(
        options=control.texts,
        index=control.start,
        description=control.label or key,
        style={"description_width": "initial"},
        layout={"width": "min(30em, 98%)"},
    )
