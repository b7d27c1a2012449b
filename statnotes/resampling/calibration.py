"""The bootstrap likelihood-ratio test, which simulates the statistic's null distribution. See chapter 21."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.results import Test, format_status_note
from statnotes.core.status import BOUNDARY, NOT_CONVERGED, OK, combine_statuses
from statnotes.core.tables import Table, format_error, format_value, format_with_uncertainty
from statnotes.evaluation.targets import Target
from statnotes.likelihood.hypothesis import Hypothesis
from statnotes.likelihood.mle import MLE
from statnotes.likelihood.statistics import compute_likelihood_ratio
from statnotes.simulation.chunks import Chunk, run_chunks
from statnotes.simulation.replicates import estimate_frequency_error

from .bootstrap import warn_bootstrap_status
from .bootstrap_limits import TIE_RTOL
from .schemes import ParametricScheme, get_sampling_point


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class BootstrapTest(Test):
    """A likelihood-ratio `Test` whose `pvalue` is simulated from the restricted fit. See chapter 21.

    Attributes
    ----------
    values : ndarray
        The simulated statistics.
    error : float
        The Monte Carlo error of `pvalue`.
    failed : int
        The number of `values` that are NaN. Each is taken to exceed the observed statistic, so the p-value
        can only be too large. It is NaN if that could change it by more than its Monte Carlo error.

    Examples
    --------
    >>> test = sn.families.poisson.fit([4, 7, 3, 6]).test({"mean": 3}, method="bootstrap", rng=1)
    >>> len(test.values), test.failed, round(test.error, 2)
    (1999, 0, 0.0)
    """

    values: Array
    error: float
    failed: int

    def build_table(self) -> Table:
        row = [self.method, format_with_uncertainty(self.statistic, 1), self.pvalue, format_error(self.error)]
        notes = [
            f"{len(self.values):,} samples from the restricted fit",
            format_status_note(self.status),
            self.note,
        ]
        return Table(["test", "statistic", "p-value", "MC error"], [row], notes=notes)


@dataclass(frozen=True)
class NullScheme(ParametricScheme):
    """Samples from the restricted fit, each fitted with and without the null that `target` is `values`."""

    target: Target
    values: Array

    @np.errstate(all="ignore")
    def simulate_statistics(self, chunk: Chunk) -> Array:
        samples = self.draw_resamples(chunk)
        # The original estimate is no start for these samples: each gets the same search as the data.
        optimum = samples.maximize(np.full((len(self.theta), chunk.size), np.nan))
        if self.mle.optimum.local:
            optimum = optimum.select_regular_maximum()
        full = MLE.from_optimum(samples, optimum)
        H0 = Hypothesis(full, self.target, self.values.repeat(chunk.size, axis=1), full.batch_indices)
        return compute_likelihood_ratio(H0)


def run_bootstrap_test(H0: Hypothesis, replicates: int, rng: Any, executor: Any) -> BootstrapTest:
    """Refer the likelihood ratio of a single fit to its distribution under the restricted fit."""
    H0.check_target_rank()
    H0.check_null_is_feasible()
    scheme = NullScheme(H0.full, get_sampling_point(H0.restricted), H0.target, H0.values)
    chunks = scheme.make_chunks(replicates, rng, chunk_size=None)
    w = compute_likelihood_ratio(H0)[0]
    if np.isnan(w):
        status = NOT_CONVERGED if H0.full.status[0] == OK else H0.full.status[0]
        note = (
            "There is no likelihood ratio to calibrate. Where the likelihood is unbounded, test fit.local()."
        )
        return summarize_statistics(w, np.empty(0), H0.df, status, note)
    values = np.concatenate(run_chunks(scheme.simulate_statistics, chunks, executor))
    if H0.restricted.status[0] == BOUNDARY:
        note = "A nuisance parameter of the null fit ends its domain, so the p-value may be off."
        return summarize_statistics(w, values, H0.df, BOUNDARY, note)
    return summarize_statistics(w, values, H0.df)


def summarize_statistics(w: float, values: Array, df: int, status: str = OK, note: str = "") -> BootstrapTest:
    """The Monte Carlo p-value of the observed statistic w among the simulated `values`."""
    count = len(values)
    is_missing = np.isnan(values)
    failed_count = int(is_missing.sum())
    threshold = w * (1 - TIE_RTOL) - TIE_RTOL  # Discrete data give ties, which count as extreme.
    pvalue = np.nan
    if count:
        pvalue = float(formulas.monte_carlo_pvalue(threshold, np.where(is_missing, np.inf, values)))
    error = float(estimate_frequency_error(pvalue * (count + 1), count + 1))

    notes = [note] if note else []
    if failed_count:
        status = combine_statuses([status, NOT_CONVERGED]).item()
        min_pvalue = pvalue - failed_count / (count + 1)
        notes.append(
            f"{failed_count} samples gave no statistic, so the p-value is between "
            f"{format_value(min_pvalue)} and {format_value(pvalue)}."
        )
        if pvalue - min_pvalue > error:
            pvalue = np.nan
            error = np.nan
    warn_bootstrap_status(status, notes)
    return BootstrapTest(
        statistic=float(w),
        df=df,
        pvalue=pvalue,
        method="bootstrap likelihood ratio",
        status=status,
        note=" ".join(notes),
        values=values,
        error=error,
        failed=failed_count,
    )
