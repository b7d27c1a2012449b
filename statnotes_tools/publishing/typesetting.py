"""Typeset the LaTeX that Sphinx writes, and extract layout warnings from the log."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from statnotes_tools.errors import BookError

REQUIRED_PROGRAMS = ("xelatex", "latexmk", "rsvg-convert")
# One file of each Debian package that a minimal TeX installation lacks.
REQUIRED_TEX_FILES = ("newunicodechar.sty", "pzdr.tfm", "lmroman10-regular.otf")
DEBIAN_PACKAGES = "texlive-xetex texlive-fonts-recommended lmodern latexmk librsvg2-bin"
# A smaller horizontal overflow is not visible, and a page may be one line too long.
MAX_OVERFLOW_POINTS = frozendict(hbox=3.0, vbox=14.0)
MIN_SCALE_PERCENT = 60  # A formula or table that is scaled further is hard to read.

_OVERFULL_BOX = re.compile(r"Overfull \\(?P<box>[hv]box) \((?P<points>[\d.]+)pt")
_SCALED_BOX = re.compile(r"Shrunk to (?P<percent>\d+) per cent")
_MISSING_ITEM = re.compile(r"Missing character|LaTeX Warning: (Hyper r|R)eference .* undefined")
_COMPLETED_PAGE = re.compile(r"(?:^|[ \])])\[(\d+)(?=\]|$| )")  # TeX logs "[12" when it outputs page 12.


def require_typesetter() -> None:
    """Raise `BookError` if a program or a TeX file is missing."""
    missing = [name for name in REQUIRED_PROGRAMS if not shutil.which(name)]
    if not missing:
        missing = [name for name in REQUIRED_TEX_FILES if not _has_tex_file(name)]
    if missing:
        raise BookError(
            f"the PDF needs {', '.join(missing)}: on Debian or Ubuntu run `sudo apt install "
            f"--no-install-recommends {DEBIAN_PACKAGES}`; elsewhere install TeX Live and librsvg"
        )


def _has_tex_file(name: str) -> bool:
    return subprocess.run(["kpsewhich", name], capture_output=True).returncode == 0


def typeset_pdf(tex_path: Path, pdf_path: Path) -> list[str]:
    """Write `pdf_path` and its log from `tex_path` and the SVG panels beside it. Returns the warnings."""
    for svg_path in tex_path.parent.glob("panel-*.svg"):
        subprocess.run(
            ["rsvg-convert", "-f", "pdf", "-o", svg_path.with_suffix(".pdf"), svg_path], check=True
        )
    result = subprocess.run(
        ["latexmk", "-norc", "-xelatex", "-interaction=nonstopmode", "-halt-on-error", tex_path.name],
        cwd=tex_path.parent,
        env={**os.environ, "max_print_line": "1000"},  # By default TeX wraps the log at 79 characters.
        capture_output=True,
    )
    tex_log_path = tex_path.with_suffix(".log")
    log = tex_log_path.read_text(errors="replace") if tex_log_path.exists() else ""
    log_path = pdf_path.with_suffix(".log")
    log_path.parent.mkdir(parents=True, exist_ok=True)
    log_path.write_text(log)
    if result.returncode:
        first_error = re.search(r"^! .*(\n.+){0,8}", log, re.MULTILINE)
        cause = first_error[0] if first_error else result.stderr.decode(errors="replace")[-1000:]
        raise BookError(f"LaTeX failed; its log is {log_path}\n{cause}")
    shutil.copyfile(tex_path.with_suffix(".pdf"), pdf_path)
    return extract_warnings(log)


def extract_warnings(log: str) -> list[str]:
    """The log's lines on content that overflows, is too small to read, or is missing, with page numbers."""
    warnings = []
    page_number = 1
    for line in log.splitlines():
        if _is_layout_warning(line):
            warnings.append(f"near page {page_number}: {line}")
        for completed_page in _COMPLETED_PAGE.findall(line):
            page_number = int(completed_page) + 1
    return warnings


def _is_layout_warning(line: str) -> bool:
    if overfull := _OVERFULL_BOX.match(line):
        return float(overfull["points"]) > MAX_OVERFLOW_POINTS[overfull["box"]]
    if scaled := _SCALED_BOX.match(line):
        return int(scaled["percent"]) < MIN_SCALE_PERCENT
    return bool(_MISSING_ITEM.match(line))
