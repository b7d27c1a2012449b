"""Lenient parsing of a notebook's cells into text and images."""

import base64
import re
from dataclasses import dataclass, field
from typing import Any

from .handout import normalize_source

IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")
MAX_SAVED_OUTPUT_CHARACTERS = 5000
ANSI_COLOR_PATTERN = r"\x1b\[[\d;]*m"


@dataclass(frozen=True)
class Cell:
    """The field names are keys in record.json."""

    kind: str
    source: str
    grade_id: str = ""
    images: tuple[str, ...] = ()  # attachments and saved outputs, as data URLs
    output: str = field(default="", compare=False)  # saved text, and the MIME types that are not shown


def parse_cells(notebook: dict[str, Any]) -> list[Cell]:
    """Return the non-empty cells. Tags and invalid metadata are ignored."""
    cells = []
    for cell in notebook["cells"]:
        try:
            grade_id = sanitize_text(cell["metadata"]["nbgrader"]["grade_id"])
        except KeyError, TypeError:
            grade_id = ""
        outputs = cell.get("outputs") or []
        attachments = cell.get("attachments") or {}
        bundles = [*attachments.values(), *(output.get("data", {}) for output in outputs)]
        images = tuple(
            _build_data_url(mime_type, bundle[mime_type])
            for bundle in bundles
            for mime_type in IMAGE_TYPES
            if mime_type in bundle
        )
        output_text = _format_outputs(outputs, bundles)
        source = normalize_source(sanitize_text(cell["source"]))
        # A check with only hidden tests is empty, but it still fixes the position at which it runs.
        flags = cell["metadata"]["nbgrader"] if grade_id else {}
        is_check = flags.get("grade") and not flags.get("solution")
        if source or is_check:
            cells.append(Cell(sanitize_text(cell["cell_type"]), source, grade_id, images, output_text))
    return cells


def sanitize_text(lines: str | list[str]) -> str:
    """Join the lines, and replace lone surrogates, which UTF-8 cannot encode."""
    return "".join(lines).encode(errors="replace").decode()


def _build_data_url(mime_type: str, content: str | list[str]) -> str:
    text = sanitize_text(content)
    if "<" in text:  # an SVG is text in an output, but base64 in an attachment
        text = base64.b64encode(text.encode()).decode()
    return f"data:{mime_type};base64,{text}"


def _format_outputs(outputs: list[dict[str, Any]], bundles: list[dict[str, Any]]) -> str:
    parts = [_format_output(output) for output in outputs]
    for bundle in bundles:
        if not bundle.keys() & {*IMAGE_TYPES, "text/plain"}:
            parts += [f"[Not shown: {sanitize_text(mime_type)}]\n" for mime_type in bundle]
    text = re.sub(ANSI_COLOR_PATTERN, "", "".join(parts)).rstrip()
    excess_count = len(text) - MAX_SAVED_OUTPUT_CHARACTERS
    if excess_count > 0:
        return f"{text[:MAX_SAVED_OUTPUT_CHARACTERS]}\n[{excess_count} more characters]"
    return text


def _format_output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return sanitize_text(f"{output['ename']}: {output.get('evalue', '')}\n")
    data = output.get("data", {})
    if "text/plain" in data and not data.keys() & IMAGE_TYPES:
        return sanitize_text(data["text/plain"]) + "\n"
    return sanitize_text(output.get("text", ""))
