"""The package reference, and the docstrings from which it is generated."""

import inspect
import re

import pytest

import statnotes as sn
from statnotes_tools.workspace import appendices, reference
from statnotes_tools.workspace.directory import BUNDLED_BOOK
from statnotes_tools.workspace.docstrings import render_docstring
from statnotes_tools.workspace.pages import read_pages

EXPORTS = reference.list_exports()
DOCSTRING = """Scale x_i by *two*. See chapter 1.

Parameters
----------
x, y : array_like
    The `x` values,
    on two lines.

    A second paragraph.
method : {"lr", "wald"}, default "lr"
*args
    Passed on.

Returns
-------
Interval
    The result.

Raises
------
ValueError
    If ``x`` < 0.

Notes
-----
The formula is::

    2 * x_i

Examples
--------
>>> 1 + 1
2"""
EXPECTED_MARKDOWN = r"""Scale x\_i by \*two\*. See chapter 1.

**Parameters**

- **`x`**, **`y`** (array\_like): The `x` values,
  on two lines.

  A second paragraph.
- **`method`** ({`"lr"`, `"wald"`}, default `"lr"`)
- **`*args`**: Passed on.

**Returns**

- *Interval*: The result.

**Raises**

- **`ValueError`**: If ``x`` \< 0.

**Notes**

The formula is:

```text
2 * x_i
```

**Examples**

```pycon
>>> 1 + 1
2
```"""


@pytest.mark.parametrize("name", EXPORTS)
def test_every_public_name_has_an_example_and_a_chapter(name):
    docstring = inspect.getdoc(EXPORTS[name]) or ""
    assert ">>> " in docstring
    assert re.search(r"See\s+chapters?\s+(2[0-6]|1\d|[1-9])\b", docstring)


def test_numpydoc_sections_are_rendered_as_markdown():
    assert render_docstring(DOCSTRING) == EXPECTED_MARKDOWN


def test_reference_covers_all_exports_results_and_methods():
    headings = [entry.markdown.partition("\n")[0] for entry in reference.render_entries()]
    assert {
        "## `sn.Explorer`",
        "### `sn.datasets.lung`",
        "## `sn.Interval`",
        "### `Interval.contains(value)`",
        "### `Model.from_scipy(distribution, **fixed)`",
    } <= set(headings)
    exported_names = re.findall(r"sn\.(\w+)", " ".join(line for line in headings if line.startswith("## ")))
    assert sorted(exported_names) == sorted(sn.__all__)


def test_see_chapter_links_to_the_theorem_or_to_the_first_use():
    pages = read_pages(BUNDLED_BOOK)
    text = appendices.render_linked_reference(pages)

    def find_link(name):
        return re.search(rf"^#+ `{name}\b.*?\[\d+\]\((.*?)\)", text, re.M | re.S)[1]

    assert find_link("sn.cramer_rao") == "ch05.ipynb#c05-cramer-rao"
    assert find_link("Fit.robust") == "ch15.ipynb#c15-sandwich-limit"
    assert find_link("FiniteModel.rao_blackwell") == "ch03.ipynb#c03-rao-blackwell"
    assert find_link("sn.simulate").startswith("ch02.ipynb#")
    chapters = {page.stem: page for page in pages}
    for label in appendices.NAMES_BY_LABEL:
        page = chapters.get(f"ch{label[1:3]}")
        assert page is None or label in page.targets
