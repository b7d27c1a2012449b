"""`sn.source` shows a function's code without the numpydoc sections of its docstring."""

import inspect

import statnotes as sn


def test_one_line_summary_is_closed_on_its_line():
    assert sn.source(sn.formulas.aic).text.splitlines()[1:] == [
        '    """-2 l + 2k, for k free parameters. See chapter 24."""',
        "    return -2 * loglik + 2 * k",
    ]


def test_paragraphs_before_sections_are_kept():
    text = sn.source(sn.formulas.sandwich).text
    assert "Parameters" in sn.formulas.sandwich.__doc__
    assert "Parameters" not in text and "Returns" not in text
    assert "their rows G.\n\n    For a likelihood" in text
    assert 'See chapter 15.\n    """\n    influence = ' in text


def double_value(x):
    """Twice x.

    This docstring has no sections.
    """
    return 2 * x


def test_docstring_without_sections_is_unchanged():
    assert sn.source(double_value).text == inspect.getsource(double_value).strip()
