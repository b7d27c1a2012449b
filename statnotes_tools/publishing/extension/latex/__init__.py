"""The book as LaTeX. statnotes.sty defines the commands whose names start with `sn`."""

import shutil
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.config import Config
lazy import matplotlib

from .outputs import convert_code_cells
from .structure import restructure_document
from .translator import BookTranslator

DEFAULT_ELEMENTS = frozendict(
    papersize="a4paper",
    pointsize="11pt",
    extraclassoptions="oneside,openany",
    passoptionstopackages=r"\PassOptionsToPackage{no-math}{fontspec}",
    polyglossia="",
    fontpkg="",
    fncychap="",
    fvset=r"\fvset{fontsize=\footnotesize}",
    sphinxsetup="hmargin=26mm, vmargin=28mm",
    preamble=r"\usepackage{statnotes}",
    makeindex="",
    printindex="",
)


def configure_latex(app: Sphinx, config: Config) -> None:
    config.latex_elements = {**DEFAULT_ELEMENTS, **config.latex_elements}
    config.latex_engine = "xelatex"
    config.latex_domain_indices = False
    config.latex_table_style = ["booktabs"]


def set_translator(app: Sphinx) -> None:
    # If any translator is registered in an HTML build, the theme does not register its own.
    if app.builder.format == "latex":
        app.set_translator("latex", BookTranslator)


def copy_style_and_fonts(app: Sphinx, exception: Exception | None) -> None:
    if exception or app.builder.format != "latex":
        return
    # matplotlib's fonts have the symbols that outputs use, and are always installed.
    font_paths = Path(matplotlib.get_data_path(), "fonts/ttf").glob("DejaVuSans*")
    for path in [Path(__file__).with_name("statnotes.sty"), *font_paths]:
        shutil.copy(path, app.outdir)


def register_handlers(app: Sphinx) -> None:
    app.connect("builder-inited", set_translator)
    app.connect("config-inited", configure_latex, priority=400)
    app.connect("doctree-read", convert_code_cells, priority=950)
    app.connect("doctree-resolved", restructure_document)
    app.connect("build-finished", copy_style_and_fonts)
