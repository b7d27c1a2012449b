"""The site's styles and scripts. Pages request nothing from another host, and need no server."""

import os
import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.config import Config

STATIC_DIRECTORY = Path(__file__).with_name("static")
STYLESHEETS = ("book.css", "explorer.css")
SCRIPTS = ("formulas.js", "book.js", "explorer.js")
# After the files of the theme and of other extensions (500), and before the user's own (800).
ASSET_PRIORITY = 700
MATHJAX_SCRIPT = "tex-chtml-full.js"
MATHJAX_FONTS = "output/chtml/fonts/woff-v2"


def configure_assets(app: Sphinx, config: Config) -> None:
    config.html_static_path = [str(STATIC_DIRECTORY), *config.html_static_path]
    config.html_favicon = config.html_favicon or str(STATIC_DIRECTORY / "favicon.svg")
    config.mathjax_path = f"mathjax/{MATHJAX_SCRIPT}"


def copy_mathjax(app: Sphinx, exception: Exception | None) -> None:
    """Copy only the files that pages load: 2 MB of the package's 24 MB."""
    if exception or app.builder.format != "html":
        return
    source = Path(str(files("sphinx-mathjax-offline")), "static/mathjax")
    destination = Path(app.outdir, "_static/mathjax")
    shutil.copytree(source / MATHJAX_FONTS, destination / MATHJAX_FONTS, dirs_exist_ok=True)
    shutil.copy(source / MATHJAX_SCRIPT, destination)


def remove_thebe_scripts(
    app: Sphinx, pagename: str, template: str, context: dict[str, Any], doctree: nodes.document | None
) -> None:
    """Jupyter Book adds Thebe's scripts twice even when Thebe is disabled, and the second copy throws."""
    context["script_files"][:] = [
        script
        for script in context["script_files"]
        if "thebe" not in f"{script.filename} {script.attributes.get('body', '')}".lower()
    ]


def register_handlers(app: Sphinx) -> None:
    # The kernels of a plain `jupyter-book build` inherit this, and their explorers then store frames.
    os.environ["STATNOTES_STATIC"] = "1"
    for filename in STYLESHEETS:
        app.add_css_file(filename, priority=ASSET_PRIORITY)
    for filename in SCRIPTS:
        app.add_js_file(filename, priority=ASSET_PRIORITY)
    app.connect("config-inited", configure_assets)
    app.connect("html-page-context", remove_thebe_scripts, priority=900)
    app.connect("build-finished", copy_mathjax)
