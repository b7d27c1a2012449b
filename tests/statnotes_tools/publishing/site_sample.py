"""A two-chapter book with every construct that the site and the PDF must handle."""

import os
import subprocess
import sys
from pathlib import Path

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from statnotes_tools.workspace.directory import NOTEBOOK_METADATA, copy_missing_files

ROOT = Path(__file__).parents[3]

# These formulas are much taller than their source, so typesetting shifts the rest of the page.
TALL_FORMULAS = "\n\n".join(rf"$$\sum_{{i=1}}^{{{n}}} \frac{{\frac1i}}{{\frac2i}}$$" for n in range(30))
SUM = " + ".join(f"a_{{{i}}} x^{{{i}}}" for i in range(1, 10))
WIDE_CONTENT = rf"""## Wide things

$$
f(x) = {SUM}, \qquad g(x) = (1 + x)^2 = 1 + 2x + x^2
$$ (eq03-wide)

$$
\begin{{aligned}} f(x) &= {SUM} \\ &= 0 \end{{aligned}}
$$

$$
\frac{{a_1 x + a_2 x^2 + a_3 x^3 + a_4 x^4 + a_5 x^5 + a_6 x^6 + a_7 x^7}}{{2}}
$$

In the text, ${SUM}$ is long too.

| status | meaning | remedy |
|---|---|---|
| `"multiple_maxima"` | {"separate peaks tie, and " * 8} that is all | reparametrisation |

:::{{admonition}} A correction
:class: margin

It is `small`.
:::"""
THEORY = r"""## Growth

:::{prf:theorem} The Cramér–Rao bound
:label: c03-squares

If $n > 1$ then $n^2 > n$, by factorisation.
:::

:::{prf:proof}
:nonumber:
:class: dropdown

Multiply both sides by $n$.
:::"""
EXERCISE = ":::{exercise} Cubes\n:label: ex03-cubes\n\nAnd cubes?\n:::"
HINT = ":::{admonition} Hint\n:class: dropdown hint\n\nThink of an okapi.\n:::"
SOLUTION = """:::{solution} ex03-cubes
:class: dropdown

Quagga, by {prf:ref}`c03-squares`:

$$
n^3 > n
$$ (eq03-cubes)
:::"""
EXPLORER = """import statnotes as sn
sn.Explorer(
    lambda ax, n, sign: ax.set(ylim=(0, n), ylabel="side"), lambda n, sign: {"square": f"{sign}{n * n}"},
    name="Squares", alt="An empty plot.", n=sn.Control([2, 3, 4], "side", start=3), sign=["+", "-"],
)"""
TABLE = (
    """sn.Table([f"column number {i}" for i in range(10)] + ["status"], [[*range(1000, 1010), "θ ≥ 0"]])"""
)
REFERENCES = "## References\n\n- Euclid (1482). *Elements*."
INDEX = """# Front

Welcome.<!-- with solutions --> All is solved.<!-- end -->

<!-- explorer: ch03.ipynb#explorer-squares Try it. -->

<!-- links to the PDF and the repository -->
"""
TOC = """format: jb-book
root: book/index
parts:
- {caption: One, numbered: true, chapters: [file: book/ch03]}
- {caption: Two, numbered: true, chapters: [file: book/ch23]}
- {caption: Appendices, chapters: [file: book/theorems, file: book/bibliography]}
"""


def make_markdown_cell(source, *tags):
    return new_markdown_cell(source, metadata={"tags": list(tags)})


def make_code_cell(source, *tags):
    return new_code_cell(source, metadata={"tags": list(tags)})


CHAPTERS = {
    "ch03": [
        make_markdown_cell(f"# Squares\n\nWe shall meet the Cramér–Rao bound.\n\n{TALL_FORMULAS}"),
        make_markdown_cell(THEORY),
        make_code_cell("assert 2**2 > 2\nprint('four', 'beats two')", "check-c03-squares"),
        make_code_cell(EXPLORER),
        make_code_cell("sn.Table(['price'], [[r'$1 to $2 \\(x\\) & 5%']])"),
        make_code_cell("sn.source(sn.formulas.delta_covariance)"),
        make_markdown_cell(WIDE_CONTENT),
        make_code_cell(TABLE),
        make_markdown_cell(EXERCISE),
        make_markdown_cell(HINT, "hint"),
        make_markdown_cell(SOLUTION, "solution"),
        make_code_cell("print('quagga', 3**3)", "solution"),
        make_markdown_cell(REFERENCES, "references"),
    ],
    "ch23": [
        make_markdown_cell(
            "# More\n\nBy [growth](ch03.ipynb#c03-squares) and [a picture](ch03.ipynb#explorer-squares),"
        ),
        make_markdown_cell("$$\n1 < 2\n$$ (eq23-less)"),
        make_markdown_cell(
            ":::{prf:theorem} Little\n:label: c23-little\n\nIt holds, by {eq}`eq23-less`.\n:::"
        ),
        make_markdown_cell(":::{prf:theorem} Less\n:label: c23-less\n\nSo does this.\n:::"),
        make_markdown_cell(REFERENCES, "references"),
    ],
}


def write_sample_book(book):
    copy_missing_files(ROOT, book)
    for path in [*book.glob("book/*.ipynb"), *book.glob("book/*.md")]:
        path.unlink()
    (book / "_toc.yml").write_text(TOC)
    config = (book / "_config.yml").read_text()
    (book / "_config.yml").write_text(config.replace("title: statnotes", "title: Q & A, 100% sure"))
    (book / "book/index.md").write_text(INDEX)
    for name in ["theorems", "bibliography"]:
        (book / f"book/{name}.md").write_text(f"# {name}\n\n<!-- generated: {name} -->")
    for name, cells in CHAPTERS.items():
        nbformat.write(new_notebook(cells=cells, metadata=NOTEBOOK_METADATA), book / f"book/{name}.ipynb")
    return book


def run_build(book, *options, **env):
    env = {name: value for name, value in os.environ.items() if not name.startswith("GITHUB_")} | env
    command = [sys.executable, "-m", "statnotes_tools", "build", book, *options]
    return subprocess.run(command, capture_output=True, text=True, env=env)


def build_site(book, site, *options, **env):
    result = run_build(book, "-o", site, *options, **env)
    assert result.returncode == 0, result.stderr
    return site
