"""The book's Sphinx extension. `_config.yml` lists it under `sphinx.extra_extensions`."""

from sphinx.application import Sphinx

from . import appendices, assets, chapters, external_links, folds, latex, search


def setup(app: Sphinx) -> None:
    app.setup_extension("sphinx_proof")
    app.setup_extension("sphinx_exercise")
    # Handlers of equal priority run in this order.
    for component in (search, external_links, assets, folds, latex, chapters, appendices):
        component.register_handlers(app)
