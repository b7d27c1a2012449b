"""An explorer in the built book: every frame, stored in the page."""

import base64
import gzip
import json
import re
from html import escape

from .controls import Control
from .figures import render_image_tags
from .frames import Frame, FrameCache

COMPRESSION_LEVEL = 6
_SVG_FRAGMENT_BOUNDARY = re.compile(r"(?=<g>|<defs>)|(?<=</defs>)")


def make_anchor(name: str) -> str:
    """The HTML id of the explorer with this name."""
    return "explorer-" + "-".join(re.findall(r"\w+", name.lower()))


def render_html(frames: FrameCache) -> str:
    """HTML that holds every frame, for the book's explorer.js to display."""
    encoded = _encode_frames([frames.get_frame(position) for position in frames.iterate_positions()])
    first = frames.get_frame(frames.start)
    name = escape(frames.name)
    anchor = make_anchor(frames.name)
    controls = "".join(_render_control(key, control) for key, control in frames.controls.items())
    return (
        f'<div class="sn-explorer mathjax_ignore" id="{anchor}" role="group" aria-label="Explorer: {name}" '
        f'data-panels="{frames.panel_count}" data-frames="{encoded}">'
        f'<div class="sn-head"><strong>{name}</strong><a href="#{anchor}">Link</a>'
        '<button type="button">Full screen</button></div>'
        f'<div class="sn-controls">{controls}</div>'
        f'<div class="sn-panels">{render_image_tags(first.svgs, frames.alt)}</div>'
        f'<div class="sn-readout" aria-live="polite">{first.render_readout()}</div></div>'
    )


def _encode_frames(frames: list[Frame]) -> str:
    """Frames as gzipped JSON in base64. A panel is a list of indices into `pool`, the distinct fragments."""
    pool: dict[str, int] = {}

    def intern_fragments(svg: str) -> list[int]:
        return [pool.setdefault(fragment, len(pool)) for fragment in _SVG_FRAGMENT_BOUNDARY.split(svg)]

    records = [
        {"panels": [intern_fragments(svg) for svg in frame.svgs], "readout": frame.render_readout()}
        for frame in frames
    ]
    text = json.dumps({"frames": records, "pool": list(pool)}, separators=(",", ":"))
    return base64.b64encode(gzip.compress(text.encode(), COMPRESSION_LEVEL, mtime=0)).decode()


def _render_control(key: str, control: Control) -> str:
    label = escape(control.label or key)
    attributes = f'name="{escape(key)}" aria-label="{label}"'
    if control.is_menu:
        options = "".join(
            f"<option{' selected' if index == control.start else ''}>{escape(text)}</option>"
            for index, text in enumerate(control.texts)
        )
        field = f"<select {attributes}>{options}</select>"
    else:
        field = (
            f'<input type="range" {attributes} min="0" '
            f'max="{len(control.texts) - 1}" value="{control.start}" '
            f'data-texts="{escape(json.dumps(control.texts))}">'
            f'<span class="sn-value" aria-hidden="true">{control.texts[control.start]}</span>'
        )
    return f"<label><span>{label}</span>{field}</label>"
