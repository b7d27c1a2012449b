"""The chi-square p-value of a test, and the cases in which that distribution fails. See chapter 11."""

from typing import NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY, NOT_CONVERGED, NOT_IDENTIFIED, NOT_REGULAR, OK

from .hypothesis import Hypothesis
from .pivots import LIKELIHOOD_RATIO, RSTAR, WALD, Method, Pivot, describe_calibration, get_failure_status


class Outcome(NamedTuple):
    """The result of one test on each problem of a fit."""

    statistic: Array
    pvalue: Array
    status: Array
    details: list[str]  # for the warning


def run_test(H0: Hypothesis, pivot: Pivot) -> Outcome:
    """Compute the statistic, and refer it to the chi-square distribution with one df for each restriction."""
    if pivot == RSTAR and H0.df > 1:
        raise ValueError(f"r* tests a single restriction, but the null has {H0.df}")
    H0.check_target_rank()

    statistic = pivot.compute_statistic(H0)
    pvalue = scipy.special.chdtrc(H0.df, statistic)
    outcome = Outcome(statistic, pvalue, H0.full.status.copy(), describe_calibration(H0.full, pivot))

    if pivot != WALD:  # The Wald test needs no restricted fit.
        outcome = _flag_irregular_null_fit(outcome, H0)
    if H0.is_on_boundary:
        outcome = _adjust_for_boundary(outcome, H0, pivot)
    else:
        outcome = _flag_undefined_statistic(outcome, H0, pivot)
    if pivot != WALD:
        outcome = _mask_uncalibrated_null(outcome, H0)
    return _mask_untestable_problems(outcome, H0)


def compute_boundary_pvalue(w: Array) -> Array:
    """With one parameter at an end of its domain, w is 0 or chi-square(1) with equal probabilities."""
    return np.where(w == 0, 1, scipy.special.chdtrc(1, w) / 2)


def _flag_irregular_null_fit(outcome: Outcome, H0: Hypothesis) -> Outcome:
    """Give a test the status of its restricted fit, where that is not a regular maximum."""
    restricted = H0.restricted
    if H0.fixed_indices is None:
        H0.check_null_is_feasible()
    # An infinite statistic is valid: the data are impossible under the null.
    is_irregular = ~restricted.is_regular & (outcome.status == OK) & (outcome.statistic != np.inf)
    if not is_irregular.any():
        return outcome
    if np.isnan(restricted.loglik).any():
        detail = "The log-density is undefined under the null, and has no limit there (chapter 7)."
    else:
        detail = "The fit under the null is not a regular maximum (chapter 7)."
    return _set_status(outcome, is_irregular, restricted.status, detail)


def _adjust_for_boundary(outcome: Outcome, H0: Hypothesis, pivot: Pivot) -> Outcome:
    if pivot == LIKELIHOOD_RATIO and H0.df == 1:
        pvalue = compute_boundary_pvalue(outcome.statistic)
        consequence = "the p-value uses an equal mixture of 0 and chi-square(1)"
    else:
        pvalue = np.full_like(outcome.pvalue, np.nan)
        consequence = "there is no chi-square p-value"
    is_affected = np.isin(outcome.status, (OK, NOT_REGULAR)) & ~H0.full.best.has_kink
    detail = f"The null is at an end of the domain, so {consequence} (chapter 11)."
    return _set_status(outcome._replace(pvalue=pvalue), is_affected, BOUNDARY, detail)


def _flag_undefined_statistic(outcome: Outcome, H0: Hypothesis, pivot: Pivot) -> Outcome:
    is_undefined = np.isnan(outcome.statistic) & (outcome.status == OK)
    if not is_undefined.any():
        return outcome
    method = Method(pivot, H0.use_expected_information)
    status = NOT_CONVERGED if pivot == LIKELIHOOD_RATIO else get_failure_status(H0.full, method)
    return _set_status(outcome, is_undefined, status, pivot.undefined_message)


def _mask_uncalibrated_null(outcome: Outcome, H0: Hypothesis) -> Outcome:
    """There is no p-value if the null fit has an unidentified parameter, or is at a jump or an edge."""
    restricted = H0.restricted
    loses_parameter = (restricted.status == NOT_IDENTIFIED) & (H0.full.status != NOT_IDENTIFIED)
    is_masked = (loses_parameter | ~restricted.is_calibrated) & np.isfinite(outcome.statistic)
    is_masked &= H0.full.is_calibrated
    if not is_masked.any():
        return outcome
    detail = 'The chi-square distribution fails under this null: use method="bootstrap" (chapter 11).'
    return outcome._replace(
        pvalue=np.where(is_masked, np.nan, outcome.pvalue), details=[*outcome.details, detail]
    )


def _mask_untestable_problems(outcome: Outcome, H0: Hypothesis) -> Outcome:
    """An unidentified target has no statistic, and a maximum at a jump or an edge has no p-value."""
    is_identified = H0.is_identified
    statistic = np.where(is_identified, outcome.statistic, np.nan)
    pvalue = np.where(is_identified & H0.full.is_calibrated, outcome.pvalue, np.nan)
    return outcome._replace(statistic=statistic, pvalue=pvalue)


def _set_status(outcome: Outcome, mask: Array, status: Array | str, detail: str) -> Outcome:
    return outcome._replace(status=np.where(mask, status, outcome.status), details=[*outcome.details, detail])
