"""Static replacements for figures and explorers, for a notebook that has no kernel."""

from typing import Any

type Output = dict[str, Any]

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def make_outputs_static(outputs: list[Output]) -> list[Output]:
    """Replace each figure or explorer by its PNG image, or by an instruction to run the notebook."""
    static_outputs = []
    for output in outputs:
        data = output.get("data", {})
        text = "".join(data.get("text/plain", ""))
        if not text.startswith(("Figure: ", "Explorer: ")):
            static_outputs.append(output)
        elif "image/png" not in data:
            static_outputs.append(_make_stream_output(f"{text}\n[Run the notebook to draw this.]"))
        else:
            image_data = {mime: data[mime] for mime in ("image/png", "text/plain")}
            static_outputs.append({**output, "data": image_data})
            if text.startswith("Explorer: "):
                static_outputs.append(_make_stream_output(f"{text}\n[Run the notebook to get the controls.]"))
    return static_outputs


def _make_stream_output(text: str) -> Output:
    return {"output_type": "stream", "name": "stdout", "text": text + "\n"}


def replace_widgets_on_save(model: dict[str, Any], **_: Any) -> None:
    """Jupyter's pre-save hook. A saved widget would show "model not found" after its kernel has stopped."""
    if model["type"] != "notebook":
        return
    for cell in model["content"]["cells"]:
        if any(WIDGET_MIME_TYPE in output.get("data", {}) for output in cell.get("outputs", [])):
            cell["outputs"] = make_outputs_static(cell["outputs"])
