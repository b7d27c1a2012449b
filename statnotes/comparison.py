"""Compare several fits to the same data: information criteria, and tests of those that are nested."""

import inspect
from dataclasses import dataclass

import numpy as np
import scipy

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.status import OK, warn_inference
from statnotes.core.tables import Result, Rounded, Table, format_with_uncertainty
from statnotes.fit import Fit
from statnotes.likelihood.mle import MLE
from statnotes.likelihood.same_data import explain_different_data
from statnotes.likelihood.structure import Design, ModelStructure
from statnotes.regression.existence import factor_gram, find_linear_dependencies

BLANK_CELL = Rounded("")
BLANK_CELL.value = np.nan


@dataclass(frozen=True, repr=False, eq=False)
class Comparison(Result):
    """The table from `sn.compare`, with one entry for each fit in every field. See chapter 24.

    Attributes
    ----------
    names : tuple of str
        The keyword of each fit, or its position from "1".
    parameters : ndarray of int
        The number of free parameters.
    loglik, aic, bic : ndarray
        The maximised log-likelihood and the two criteria.
    against : tuple of str
        The largest of the other fits that is nested in this one, or "".
    statistic, df, pvalue : ndarray
        The likelihood-ratio test against that fit, or NaN.
    status : ndarray of str
        The status of each fit.

    Examples
    --------
    >>> fit = sn.families.normal.fit([1, 2, 4, 7])
    >>> sn.compare(fit.restrict({"mean": 0}), fit).pvalue.round(3)
    array([  nan, 0.028])
    """

    names: tuple[str, ...]
    parameters: Array
    loglik: Array
    aic: Array
    bic: Array
    against: tuple[str, ...]
    statistic: Array
    df: Array
    pvalue: Array
    status: Array
    _notes: tuple[str, ...]

    def build_table(self) -> Table:
        has_tests = any(self.against)
        header = ["", "parameters", "loglik", "AIC", "BIC"]
        if has_tests:
            header += ["against", "LR", "df", "p-value"]
        rows = []
        for index, name in enumerate(self.names):
            row = [name, self.parameters[index]]
            row += [
                format_with_uncertainty(column[index], 0.1) for column in (self.loglik, self.aic, self.bic)
            ]
            if has_tests:
                row += self._format_test(index)
            rows.append(row)
        return Table(header, rows, notes=self._notes)

    def _format_test(self, index: int) -> list:
        if not self.against[index]:
            return ["", BLANK_CELL, BLANK_CELL, BLANK_CELL]
        statistic = format_with_uncertainty(self.statistic[index], 1)
        return [self.against[index], statistic, int(self.df[index]), self.pvalue[index]]


def compare(*fits: Fit, **named: Fit) -> Comparison:
    """AIC and BIC for fits to the same data, with likelihood-ratio tests if nested. See chapter 24.

    A fit is tested against the largest of the others that is the same model with fewer terms, or is a
    restriction of it. To compare different log-densities, keep all their constants.

    Parameters
    ----------
    *fits : Fit
        Single likelihood fits, whose rows are numbered from 1.
    **named : Fit
        Further fits, whose rows are named by their keywords.

    Returns
    -------
    Comparison
        A table with one row for each fit.

    Raises
    ------
    ValueError
        If the fits are to different data. Their covariates may differ, which is recognised by each
        log-density's integrating to 1 over a response that they share.

    Examples
    --------
    >>> line = sn.families.normal.regress("distance ~ speed", sn.datasets.cars)
    >>> curve = sn.families.normal.regress("distance ~ poly(speed, 2)", sn.datasets.cars)
    >>> sn.compare(line=line, curve=curve)
           parameters    loglik      AIC      BIC  against     LR  df  p-value
    line            3  -206.578  419.157  424.893
    curve           4  -205.386  418.772   426.42     line  2.385   1   0.1225
    """
    fits_by_name = {str(number): fit for number, fit in enumerate(fits, start=1)} | named
    names = tuple(fits_by_name)
    fits = tuple(fits_by_name.values())
    if not fits or not all(isinstance(fit, Fit) and not fit._is_batch for fit in fits):
        raise TypeError("compare takes single likelihood fits, as in sn.compare(small, large)")
    mles = [fit._get_mle() for fit in fits]
    notes = []
    for name, mle in zip(names, mles, strict=True):
        if mle is not mles[0] and (cause := explain_different_data(mles[0], mle)):
            raise ValueError(
                f"fits {names[0]} and {name} are to different data, so their likelihoods cannot be compared: "
                f"{cause}"
            )
        formula = mle.likelihood.describe_structure().formula
        if formula and name not in named:
            notes.append(f"{name}: {formula}")

    loglik = np.array([fit.loglik for fit in fits])
    parameter_counts = np.array([mle.free_parameter_count for mle in mles])
    against = [""] * len(fits)
    w = np.full(len(fits), np.nan)
    df = np.full(len(fits), np.nan)
    for index, name in enumerate(names):
        null_index = _find_largest_nested_fit(mles, index)
        if null_index is None:
            continue
        against[index] = names[null_index]
        df[index] = parameter_counts[index] - parameter_counts[null_index]
        if _supports_ratio_test(mles[null_index]) and _supports_ratio_test(mles[index]):
            w[index] = max(formulas.likelihood_ratio_statistic(loglik[index], loglik[null_index]), 0)
        else:
            notes.append(f"{name} against {against[index]}: no test, as one is robust or not an ordinary fit")

    problems = [
        f"{name} has the status {fit.status}" for name, fit in fits_by_name.items() if fit.status != OK
    ]
    if problems:
        warn_inference(f"Fit {'; fit '.join(problems)}. AIC and BIC assume an ordinary maximum (chapter 24).")
    return Comparison(
        names=names,
        parameters=parameter_counts,
        loglik=loglik,
        aic=np.array([fit.aic for fit in fits]),
        bic=np.array([fit.bic for fit in fits]),
        against=tuple(against),
        statistic=w,
        df=df,
        pvalue=scipy.special.chdtrc(df, w),
        status=np.array([fit.status for fit in fits]),
        _notes=(*notes, *problems),
    )


def _find_largest_nested_fit(mles: list[MLE], large_index: int) -> int | None:
    """The index of the largest fit nested in `mles[large_index]`; of equal ones, the nearest in the list."""
    large = mles[large_index]
    nested_indices = [
        index
        for index, small in enumerate(mles)
        if small.free_parameter_count < large.free_parameter_count and _is_nested(small, large)
    ]
    return max(
        nested_indices,
        key=lambda index: (mles[index].free_parameter_count, -abs(index - large_index)),
        default=None,
    )


def _is_nested(small: MLE, large: MLE) -> bool:
    """Whether every distribution that the small model allows is one of the large model's."""
    inner = small.likelihood.describe_structure()
    outer = large.likelihood.describe_structure()
    if not _has_same_model(inner, outer):
        return False
    n = len(inner.responses[0])
    constant = Design(link_name="", X=np.ones((n, 1)), offset=np.zeros(n))
    for name in inner.designs | outer.designs:
        if not _is_design_nested(inner.designs.get(name, constant), outer.designs.get(name, constant)):
            return False
    if not large.is_restricted:
        return True

    # Two restrictions of one model are recognized as nested only if they fix parameters.
    has_same_parameters = small.space.names == large.space.names and all(
        np.array_equal(inner.designs[name].X, design.X) for name, design in outer.designs.items()
    )
    fixed = _find_fixed_parameters(large)
    only_fixes_parameters = len(fixed) + large.free_parameter_count == len(large.space)
    return (
        has_same_parameters
        and only_fixes_parameters
        and fixed.items() <= _find_fixed_parameters(small).items()
    )


def _has_same_model(first: ModelStructure, second: ModelStructure) -> bool:
    """Whether the log-density, its parameters and its data are the same, apart from any predictors."""
    return (
        inspect.unwrap(first.specification.logpdf) is inspect.unwrap(second.specification.logpdf)
        and first.specification.space.declared == second.specification.space.declared
        and all(map(np.array_equal, first.responses, second.responses, strict=False))
    )


def _is_design_nested(small: Design, large: Design) -> bool:
    if not _is_in_span(np.c_[small.X, small.offset - large.offset], large.X):
        return False
    # The link does not matter if the small predictor is constant.
    intercept = np.ones((len(small.X), 1))
    return small.link_name == large.link_name or _is_in_span(np.c_[small.X, small.offset], intercept)


def _is_in_span(X: Array, Z: Array) -> bool:
    """Whether every column of X is a linear combination of the columns of Z."""
    dependencies = find_linear_dependencies(factor_gram(np.c_[Z, X]))
    return bool(np.diagonal(dependencies)[Z.shape[1] :].all())


@np.errstate(all="ignore")
def _find_fixed_parameters(mle: MLE) -> dict[str, float]:
    """The parameters that do not change when all the free coordinates move by unequal steps."""
    steps = mle.optimum.scale * np.cos(np.arange(mle.free_parameter_count))[:, None]
    moved_theta = mle.objective.theta((mle.x + steps)[:, None], mle.batch_indices)[:, 0, 0]
    entries = zip(mle.space.names, mle.finite_theta[:, 0], moved_theta, strict=True)
    return {name: value for name, value, moved_value in entries if value == moved_value}


def _supports_ratio_test(mle: MLE) -> bool:
    """Whether the chi-square distribution applies: a regular, interior maximum without a sandwich."""
    theta = mle.theta[:, 0]
    is_interior = ((mle.space.low < theta) & (theta < mle.space.high)).all()
    return bool(mle.status[0] == OK and not mle.is_robust and is_interior)
