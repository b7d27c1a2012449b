"""Print a notebook's cells and text outputs, so that `git diff` can show its changes line by line."""

import json
import sys
from pathlib import Path


def format_notebook(path: Path) -> str:
    lines = []
    for cell in json.loads(path.read_bytes())["cells"]:
        tags = cell["metadata"].get("tags", [])
        lines.append(" ".join(["##", cell["cell_type"], *tags]))
        lines.append("".join(cell["source"]))
        for output in cell.get("outputs", []):
            text = output.get("text") or output.get("data", {}).get("text/plain", "")
            lines.append("## output")
            lines.append("".join(text))
    return "\n".join(lines)


if __name__ == "__main__":
    sys.stdout.buffer.write(format_notebook(Path(sys.argv[1])).encode() + b"\n")
