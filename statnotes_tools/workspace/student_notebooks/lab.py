"""Start JupyterLab on a book directory."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from jupyterlab.labapp import LabApp

from statnotes_tools.errors import BookError
from statnotes_tools.workspace.kernel import CurrentPythonSpecManager

from .outputs import replace_widgets_on_save


def split_arguments(arguments: Sequence[str]) -> tuple[Path | None, list[str]]:
    """Separate the path argument, if any, from JupyterLab's options and their values."""
    flags: set[str] = set()
    for names in LabApp.flags:
        flags.update(names if isinstance(names, tuple) else [names])
    paths = []
    options = []
    expects_value = False
    for argument in arguments:
        is_option = argument.startswith("-")
        if is_option or expects_value:
            options.append(argument)
        else:
            paths.append(argument)
        expects_value = is_option and "=" not in argument and argument.lstrip("-") not in flags
    if len(paths) > 1:
        raise BookError(
            f"expected one directory or notebook, got {len(paths)}; put a path with spaces in quotes"
        )
    return Path(paths[0]) if paths else None, options


def start_server(directory: Path, notebook: Path, options: Sequence[str]) -> None:
    """Serve `directory`, with `notebook` open."""
    directory = directory.resolve()
    notebook = notebook.resolve()
    url_path = ""
    if notebook.is_relative_to(directory) and notebook.exists():
        url_path = quote(notebook.relative_to(directory).as_posix())
    tornado_settings: dict[str, Any] = {"static_custom_path": [str(Path(__file__).parent)]}
    if notebook.parent != directory / "book":
        tornado_settings["page_config_hook"] = _disable_myst_extension
    save_hook = f"{replace_widgets_on_save.__module__}.{replace_widgets_on_save.__name__}"
    default_options = [
        f"--ServerApp.root_dir={directory}",
        f"--LabApp.default_url=/lab/tree/{url_path}",
        f"--ContentsManager.pre_save_hook={save_hook}",
        "--custom-css",
    ]
    server = LabApp.initialize_server(
        [*default_options, *options],
        kernel_spec_manager_class=CurrentPythonSpecManager,
        tornado_settings=tornado_settings,
    )
    server.start()


def _disable_myst_extension(handler: Any, page_config: dict[str, Any]) -> dict[str, Any]:
    """jupyterlab-myst renders the source in book/, but breaks the links in the students' notebooks."""
    disabled = [*page_config.get("disabledExtensions", []), "jupyterlab-myst"]
    return {**page_config, "disabledExtensions": disabled}
