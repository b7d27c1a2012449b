"""Automatic marks."""

from .scorer import build_scorer


def test_partial_credit_is_the_value_of_the_last_expression(tmp_path):
    checks = {
        "plain": "a",
        "zero": "b * 0.5",
        "quiet": "c;",
        "negative": "d",
        "nan": "np.float64(e)",
        "truth": "f == 4",
    }
    score_answers = build_scorer(
        tmp_path,
        {
            name: (f"{variable} = 4", check)
            for variable, (name, check) in zip("abcdef", checks.items(), strict=True)
        },
    )
    score = score_answers(
        plain="%precision 0\na = 1.5",
        zero="b = -0.0",
        quiet="c = 1",
        negative="d = -1",
        nan="e = np.nan",
        truth="f = 3",
    )
    assert score.marks == {"plain": 1.5, "zero": 0, "quiet": 2, "negative": 0, "nan": 0, "truth": 0}
    assert score.doubts.keys() == {"negative", "nan"}


def test_unparsable_cells_do_not_affect_other_marks(score_answers):
    sources = ["x = " + "1 + " * 900 + "1", "\0", "!a\n" * 600 + "("]
    assert score_answers([(4, source) for source in sources]).marks == {"k": 2, "f": 2}
