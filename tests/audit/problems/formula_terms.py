"""Formulas, against least squares on columns that are computed in NumPy."""

import numpy as np
import pandas as pd

import statnotes as sn

from ..runner import register_kind

TOLERANCE = 1e-5


def draw_table(rng):
    n = rng.integers(30, 100)
    table = pd.DataFrame(rng.uniform(1, 9, (n, 3)), rng.permutation(n), ["x", "z", "y"])
    is_even = np.arange(n) % 2 == 0
    return table.assign(k=rng.integers(1, 9, n), a=is_even, b=rng.random(n) < 0.5)


def choose_case(rng, checker, cases):
    checker.context = str(rng.choice(list(cases)))
    return checker.context, cases[checker.context]


def fit_line(x, y):
    return np.polyfit(np.asarray(x, float), y, 1)[::-1]


def compare_unless_refused(checker, compute, expected, message):
    """Require `expected`, or else a ValueError that contains `message`."""
    try:
        actual = compute()
    except ValueError as error:
        checker.compare_values(f"{message!r} in {error}", message in str(error), True, 0)
    else:
        checker.compare_values("number of values", len(actual), len(expected), 0)
        checker.compare_values("values", actual, expected, TOLERANCE)


@register_kind(weight=1)
def check_formula_arithmetic(rng, checker):
    table = draw_table(rng)
    x, z, y, k, a, b = table.to_numpy(float).T
    cases = {
        "y - z ~ x": (x, y - z),
        "y / z ~ x": (x, y / z),
        "y ~ x^2": (x**2, y),
        "y ~ I(k^2)": (k**2, y),
        "y ~ 1/x": (1 / x, y),
        "y ~ x - z": (x - z, y),
        "y ~ I(a + b)": (a + b, y),
    }
    formula, columns = choose_case(rng, checker, cases)
    compare_unless_refused(
        checker, lambda: sn.families.normal.regress(formula, table).estimate[:-1], fit_line(*columns), "I("
    )


@register_kind(weight=1)
def check_formula_on_new_rows(rng, checker):
    table = draw_table(rng)
    cases = {
        "I(x - x.min())": table.x,
        "I(x / np.std(x))": table.x,
        "I(x > x.median())": table.x > table.x.median(),
        "C(a)": table.a,
        "I(~a)": table.a,
    }
    term, column = choose_case(rng, checker, cases)
    rows = np.argsort(table.x.to_numpy())[-6:]
    intercept, slope = fit_line(column, table.y)
    prediction = sn.families.normal.regress(f"y ~ {term}", table).predict(table.iloc[rows].astype({"a": int}))
    expected = intercept + slope * column.iloc[rows]
    checker.compare_values("prediction", prediction.estimate, expected, TOLERANCE, result=prediction)


@register_kind(weight=1)
def check_formula_with_weights(rng, checker):
    table = draw_table(rng)
    table["g"] = np.arange(len(table)) % 3
    weights = table.k * (table.g > 0)
    rows = table.loc[table.index.repeat(weights)]
    cases = {"center(x)": rows.x - rows.x.mean(), "I(x.rank())": rows.x.rank(), "C(g)": rows.g == 2}
    term, column = choose_case(rng, checker, cases)
    fit = sn.families.normal.regress(f"y ~ {term}", table, weights=weights)
    checker.compare_values("coefficients", fit.estimate[:2], fit_line(column, rows.y), TOLERANCE, result=fit)


@register_kind(weight=1)
def check_formula_with_invalid_levels(rng, checker):
    table = draw_table(rng)
    table["text"] = table.k.astype(str).mask(table.index == 0, "?")
    table.loc[1, "x"] = 10
    term, message = choose_case(rng, checker, {"text": "'?'", "pd.cut(x, [0, 5, 9])": "no level"})
    compare_unless_refused(checker, lambda: sn.families.normal.regress(f"y ~ {term}", table).se, [], message)
