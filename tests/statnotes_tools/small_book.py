"""A book of a few pages that uses every form of the markup."""

import nbformat
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from statnotes_tools.workspace.directory import BUNDLED_BOOK, NOTEBOOK_METADATA, copy_missing_files

TOC = """format: jb-book
root: book/index
parts:
- {caption: One, numbered: true, chapters: [file: book/ch03]}
- {caption: Two, numbered: true, chapters: [file: book/ch24]}
- {caption: Appendices, chapters: [file: book/tools, file: book/notation, file: book/theorems]}
"""
THEORY = r"""# Squares

:::{prf:lemma} Signs
:label: c03-signs

A square is never negative:

$$
n^2
\ge 0
$$ (eq03-sign)
:::

:::{prf:theorem} Without a label

It still takes a number.
:::

:::{prf:theorem} Squares grow
:label: c03-squares

1. If $n >
   1$ then

   $$
   n^2 > n
   $$ (eq03-grow)
:::

:::{prf:proof}
:nonumber:
:class: dropdown

Multiply by $n$, and use {eq}`eq03-sign` from {prf:ref}`c03-signs`.
:::"""
EXPLORER = """import statnotes as sn
power = 2
sn.Explorer(
    lambda ax, n: ax.set(ylim=(0, n)), lambda n: {"power": n**power},
    name="Squares", alt="An empty plot.", n=sn.Control([2, 3, 4, 5], "side", start=3),
)"""
SOLUTION_METADATA = {"tags": ["solution"]}


def write_small_book(book):
    copy_missing_files(BUNDLED_BOOK, book)
    for path in [*book.glob("book/*.ipynb"), *book.glob("book/*.md")]:
        path.unlink()
    (book / "_toc.yml").write_text(TOC)
    (book / "book/index.md").write_text("# Front\n")
    (book / "book/theorems.md").write_text("# Index\n\n<!-- generated: theorems -->\n")
    (book / "book/notation.md").write_text("# Notation\n\n:::{prf:lemma} Last\n:label: last\n\nTrue.\n:::\n")
    pages = {
        "ch03": [
            new_markdown_cell(THEORY),
            new_code_cell(EXPLORER),
            new_code_cell("power, cube = 0, 27\nsn.Table(['price'], [[r'$1 to $2 \\(x\\)']])"),
            new_markdown_cell(":::{exercise} Cubes\n:label: ex03-cubes\n\nAnd cubes?\n:::"),
            new_markdown_cell(
                ":::{admonition} Hint\n:class: dropdown hint\n\nOkapi.\n:::", metadata={"tags": ["hint"]}
            ),
            new_markdown_cell(
                ":::{solution} ex03-cubes\n:class: dropdown\n\nQuagga, by {eq}`eq03-grow`.\n:::",
                metadata=SOLUTION_METADATA,
            ),
            new_code_cell("print('quagga', cube + 1)", metadata=SOLUTION_METADATA),
            new_code_cell("with sn.figure('A static figure.') as ax:\n    ax.plot([1, 2])"),
        ],
        "ch24": [
            new_markdown_cell("# More\n\nBy [growth](ch03.ipynb#c03-squares),\n\n$$\n1 < 2\n$$ (eq24-less)"),
            new_markdown_cell(":::{prf:theorem} Little\n:label: c24-little\n\nIt holds.\n:::"),
        ],
        "tools": [
            new_markdown_cell("# Tools\n\n:::{prf:lemma} First\n:label: first\n\n$$\n1\n$$ (one)\n:::")
        ],
    }
    for name, cells in pages.items():
        nbformat.write(new_notebook(cells=cells, metadata=NOTEBOOK_METADATA), book / f"book/{name}.ipynb")
    return book
