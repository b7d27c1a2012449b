"""The forms of table, formula and offset that `regress` accepts, and its error messages."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from statnotes import families

from .reference import TABLE, X, fit_poisson_by_irls


def compute_square(x):
    return x**2


def test_offset_as_term_expression_or_array_gives_the_same_prediction():
    beta = fit_poisson_by_irls(TABLE.c, X[:, :2], np.log(TABLE.m.to_numpy()))[0]
    new_row = {"x": [1.0], "m": [10]}
    array_offset_fit = families.poisson.regress("c ~ x", TABLE, offset=np.log(TABLE.m))
    predictions = [
        families.poisson.regress("c ~ x + offset(np.log(m))", TABLE).predict(new_row),
        families.poisson.regress("c ~ x", TABLE, offset="np.log(m)").predict(new_row),
        array_offset_fit.predict(new_row, offset=np.log(10)),
    ]
    assert_allclose([p.estimate[0] for p in predictions], 10 * np.exp(beta.sum()), rtol=1e-7)
    with pytest.raises(ValueError, match="give offset="):
        array_offset_fit.predict(new_row)


def test_table_types_and_column_names_give_the_same_fit():
    expected = np.linalg.lstsq(X, TABLE.y)[0]
    renamed = TABLE.rename(columns={"x": "größe (m)", "g": "sd", "y": "the y"})
    fits = [
        families.normal.regress("y ~ x + g", TABLE.to_dict("list")),
        families.normal.regress("y ~ .", TABLE[["y", "x", "g"]].convert_dtypes()),
        families.normal.regress(
            "y ~ x + g", TABLE.astype({"x": object, "g": pd.CategoricalDtype(list("_abc"))})
        ),
        families.normal.regress("`the y` ~ `größe (m)` + sd", renamed),
        families.normal.regress(TABLE.y, pd.DataFrame(X, TABLE.index, ["one", "sd", "b", "c"])),
        families.normal.regress(TABLE.y.tolist(), X.tolist()),
    ]
    assert_allclose([fit.estimate[:4] for fit in fits], [expected] * 6, atol=1e-7)
    assert fits[4].names == ("one", "mean~sd", "b", "c", "sd")


def test_formula_with_a_callers_function_survives_pickling():
    fit = pickle.loads(pickle.dumps(families.normal.regress("y ~ compute_square(x)", TABLE)))
    assert_allclose(fit.predict({"x": 2}).estimate, np.polyval(np.polyfit(TABLE.x**2, TABLE.y, 1), 4))


def test_power_of_a_large_integer_column_does_not_overflow():
    logliks = [
        families.normal.regress("y ~ I(k**3)", TABLE.assign(k=TABLE.m * scale)).loglik for scale in (1, 10**8)
    ]
    assert_allclose(*logliks)


@pytest.mark.parametrize(
    "formula, options, message",
    [
        ("c ~ gap", {}, "'gap' has 1 missing value.*labelled 7"),
        ("c ~ height", {}, "no column named 'height'"),
        ("c ~ np.log(height)", {}, "no column named 'height'"),
        ("c ~ X", {}, "no column named 'X'"),  # a variable of this module
        ("c ~ np.log(x)", {}, r"np.log\(x\) is not finite"),
        ("c ~ day", {}, "'day' holds times"),
        ("c ~ body mass", {}, "backticks"),
        ("g ~ x", {}, "'g' must hold real numbers"),
        ("y ~ x", {}, "whole number"),
        ("~ x", {}, "on the left"),
        ("c ~ x", {"link": "logit"}, "between 0 and 1"),
        ("c ~ x", {"on": "rate"}, "on must be one of 'mean'"),
        ("c ~ x", {"offset": TABLE.x.sort_index()}, "different pandas indexes"),
        ("c ~ x", {"offset": [1, 2]}, "each of the 80 rows"),
    ],
)
def test_error_names_the_invalid_input(formula, options, message):
    table = TABLE.assign(gap=TABLE.x.drop(7), day=pd.Timestamp(2020, 1, 1))
    with pytest.raises((ValueError, TypeError), match=message):
        families.poisson.regress(formula, table, **options)


def test_regression_on_arrays_imports_neither_pandas_nor_formulaic():
    script = (
        "import sys, statnotes as sn\n"
        "sn.families.poisson.regress([1, 2, 4], [0, 1, 2]).predict()\n"
        "assert not {'pandas', 'formulaic'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
