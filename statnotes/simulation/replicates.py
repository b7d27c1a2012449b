"""The replicates of a simulation, and the Monte Carlo estimates that summarize them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.results import Interval, format_status_note, unwrap_scalar
from statnotes.core.status import OK, capture_warnings, warn_inference
from statnotes.core.tables import Result, Table, format_error, format_with_uncertainty
from statnotes.core.validation import check_level, convert_to_floats
from statnotes.numerics.tails import has_heavy_tail

from .monte_carlo import MonteCarlo, format_index

MAX_RARE_COUNT = 30  # An event that occurs fewer times is rare: the normal approximation to its count fails.
RARE_PSEUDOCOUNT = 4  # With this added to a rare count, four errors reach the exact 99.9% upper limit.
MIN_QUANTILE_TAIL_COUNT = 5  # replicates expected beyond a quantile


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Result):
    """A sampling distribution. Each array has the replicates on its first axis. See chapter 2.

    A replicate that is not "ok" still counts if it has a value, as an estimate on the boundary does. The
    `note` of each summary says how it treated the replicates that have none.

    A mean, bias, variance or MSE is NaN, with a warning, if the tails of the replicates suggest that it is
    infinite. That test needs some thousands of replicates, and misses a tail that few of them reach. If
    all the replicates are equal, the error is NaN, since a rare event may have been missed.

    Attributes
    ----------
    values : ndarray
        Estimates, test statistics, the two ends of intervals, or plain numbers.
    status : ndarray
        The status of each replicate.
    se : ndarray or None
        The standard errors, if the values are estimates.
    pvalue : ndarray or None
        The p-values, if the values are test statistics.
    limits : ndarray or None
        The ends of every piece, if the values are intervals.
    names : tuple of str
        The name of each entry of a replicate, if the entries have names.
    note : str
        Reports warnings that no status accounts for.

    Examples
    --------
    >>> sn.simulate(lambda rng, size: rng.random((size, 3)), 500).values.shape
    (500, 3)
    """

    values: Array
    status: Array
    se: Array | None = None
    pvalue: Array | None = None
    limits: Array | None = None
    names: tuple[str, ...] = ()
    note: str = ""

    @property
    def failed(self) -> int:
        """The number of replicates that are not "ok"."""
        return int(np.sum(self.status != OK))

    def mean(self) -> MonteCarlo:
        """The mean; of booleans, the probability.

        Returns
        -------
        MonteCarlo
            The mean of the replicates that have no NaN.

        Examples
        --------
        >>> sn.simulate(lambda rng, size: rng.random(size) < 0.3).mean().agrees(0.3)
        True
        """
        if self.values.dtype == bool:
            return _estimate_probability("probability", self.values, self._format_note())
        return self._estimate_moment("mean", self._drop_nan_replicates(), order=1)

    def bias(self, truth: Any) -> MonteCarlo:
        """The mean of estimate - truth.

        Parameters
        ----------
        truth : array_like
            The true value: a scalar, or an array with the shape of one replicate.

        Returns
        -------
        MonteCarlo
            The bias, over the replicates that have no NaN.

        Examples
        --------
        >>> sn.simulate(lambda rng, size: rng.random((size, 4)).max(axis=1)).bias(1).agrees(-1 / 5)
        True
        """
        return self._estimate_moment("bias", self._compute_errors(truth), order=1)

    def mse(self, truth: Any) -> MonteCarlo:
        """The mean of (estimate - truth)².

        Parameters
        ----------
        truth : array_like
            The true value: a scalar, or an array with the shape of one replicate.

        Returns
        -------
        MonteCarlo
            The mean squared error, over the replicates that have no NaN.

        Examples
        --------
        >>> sn.simulate(lambda rng, size: rng.random((size, 4)).max(axis=1)).mse(1).agrees(1 / 15)
        True
        """
        return self._estimate_moment("MSE", self._compute_errors(truth), order=2)

    @np.errstate(invalid="ignore")
    def variance(self) -> MonteCarlo:
        """The variance. Its Monte Carlo error assumes a finite fourth moment.

        Returns
        -------
        MonteCarlo
            The sample variance of the replicates that have no NaN.

        Examples
        --------
        >>> sn.simulate(lambda rng, size: rng.random(size)).variance().agrees(1 / 12)
        True
        """
        x = self._drop_nan_replicates()
        n = len(x)
        squares = (x - x.mean(axis=0)) ** 2
        variance = squares.sum(axis=0) / (n - 1)
        error = np.sqrt(squares.var(axis=0) / n + 2 * variance**2 / (n * (n - 1)))
        return self._validate_moment("variance", variance, error, x, order=2)

    @np.errstate(invalid="ignore")
    def quantile(self, p: float) -> MonteCarlo:
        """The quantile at probability p, which needs no moments.

        Parameters
        ----------
        p : float
            A probability strictly between 0 and 1.

        Returns
        -------
        MonteCarlo
            The sample quantile of the replicates that have no NaN. It is NaN, with a warning, if fewer than
            5 of them are expected beyond it.

        Examples
        --------
        >>> sn.simulate(lambda rng, size: rng.standard_cauchy(size)).quantile(0.75).agrees(1)
        True
        """
        p = check_level(p, "p")
        x = self._drop_nan_replicates()
        name = f"{p:g} quantile"
        required_count = round(MIN_QUANTILE_TAIL_COUNT / min(p, 1 - p))
        if len(x) < required_count:
            missing = np.full(x.shape[1:], np.nan)
            cause = f"the {name} needs at least {required_count:,} replicates that have a value"
            return self._build_estimate(name, missing, missing, [cause])
        # The quantiles two binomial standard errors either side of p are four standard errors of x apart.
        margin = 2 * np.sqrt(p * (1 - p) / len(x))
        probabilities = np.clip([p - margin, p, p + margin], 0, 1)
        low, value, high = np.quantile(x, probabilities, axis=0, method="inverted_cdf")
        error = (high - low) / 4
        return self._build_estimate(name, value, error, [])

    def coverage(self, truth: Any) -> MonteCarlo:
        """How often the intervals, or (low, high) pairs, contain `truth`. One with a NaN end is a miss.

        Parameters
        ----------
        truth : array_like
            The true value: a scalar, or one for each interval of a replicate.

        Returns
        -------
        MonteCarlo
            The coverage probability.

        Examples
        --------
        >>> def draw_interval(rng, size):
        ...     x = rng.normal(size=size)
        ...     return x - 1.96, x + 1.96
        >>> sn.simulate(draw_interval).coverage(0).agrees(0.95)
        True
        """
        limits = self.limits
        if limits is None:
            x = self.values
            has_pairs = self.se is None and x.ndim >= 2 and x.shape[-1] == 2
            if not has_pairs or np.any(x[..., 0] > x[..., 1]):
                raise ValueError("coverage needs an experiment that returns intervals, or (low, high) pairs")
            limits = x[..., None, :]
        truth = np.broadcast_to(convert_to_floats(truth, "truth"), limits.shape[1:-2])
        is_covered = Interval(limits, "", np.nan, "").contains(truth)
        return _estimate_probability("coverage", is_covered, self._format_note("counted as misses"))

    def rejection_rate(self, alpha: float = 0.05) -> MonteCarlo:
        """How often the p-value is at most alpha: the size or the power. A NaN does not reject.

        Parameters
        ----------
        alpha : float
            The significance level.

        Returns
        -------
        MonteCarlo
            The probability of rejection.

        Examples
        --------
        >>> sn.simulate(lambda rng, size: rng.random(size)).rejection_rate(0.1).agrees(0.1)
        True
        """
        pvalues = self.values if self.pvalue is None else self.pvalue
        is_other_result = self.se is not None or self.limits is not None or pvalues.dtype == bool
        if is_other_result or np.any((pvalues < 0) | (pvalues > 1)):
            raise ValueError("rejection_rate needs tests or p-values; for decisions (booleans), use mean()")
        is_rejected = pvalues <= check_level(alpha, "alpha")
        note = self._format_note("counted as not rejecting", pvalues)
        return _estimate_probability("rejection rate", is_rejected, note)

    def build_table(self) -> Table:
        return Simulations({"": self}).build_table()

    def _compute_errors(self, truth: Any) -> Array:
        truth = convert_to_floats(truth, "truth")
        replicate_shape = self.values.shape[1:]
        if truth.shape not in ((), replicate_shape):
            raise ValueError(f"truth has shape {truth.shape}, but one replicate has shape {replicate_shape}")
        return self._drop_nan_replicates() - truth

    def _drop_nan_replicates(self) -> Array:
        """The replicates with no NaN. Fewer than two give no standard error, so they become two NaNs."""
        x = self.values[~find_nan_replicates(self.values)].astype(float, copy=False)
        return x if len(x) > 1 else np.full((2, *x.shape[1:]), np.nan)

    def _format_note(self, nan_treatment: str = "left out", values: Array | None = None) -> str:
        """The status counts, and the treatment of the replicates that have NaN in `values`."""
        nan_count = find_nan_replicates(self.values if values is None else values).sum()
        parts = [
            format_status_note(self.status) if self.failed else "",
            f"{nan_count} with NaN are {nan_treatment}" if nan_count else "",
            self.note,
        ]
        return "; ".join(part for part in parts if part)

    @np.errstate(invalid="ignore")
    def _estimate_moment(self, name: str, x: Array, order: int) -> MonteCarlo:
        terms = x**order
        error = terms.std(axis=0, ddof=1) / np.sqrt(len(terms))
        return self._validate_moment(name, terms.mean(axis=0), error, x, order)

    def _validate_moment(self, name: str, value: Array, error: Array, x: Array, order: int) -> MonteCarlo:
        """A moment of the replicates `x`, with NaN for a value or an error that they cannot support."""
        is_heavy = has_heavy_tail(x, order)
        mode = np.quantile(x, 0.5, axis=0, method="lower")  # wherever other values are rare
        event_count = (x != mode).sum(axis=0)
        is_constant = (event_count == 0) & np.isfinite(mode)
        inflation = np.sqrt(_adjust_rare_count(event_count, len(x)) / np.maximum(event_count, 1))
        causes = []
        if is_heavy.any():
            causes.append(
                f"the tails of the replicates are so heavy that the {name} is not finite, or cannot be "
                "estimated from them; use quantile()"
            )
        if is_constant.any():
            causes.append(
                f"all {len(x):,} replicates are equal, so the {name} has no Monte Carlo error: they may "
                "have missed a rare event"
            )
        value = np.where(is_heavy, np.nan, value)
        error = np.where(is_heavy | is_constant, np.nan, error * inflation)
        return self._build_estimate(name, value, error, causes)

    def _build_estimate(self, name: str, value: Array, error: Array, causes: list[str]) -> MonteCarlo:
        """The estimate, after a warning of the `causes` of any NaN."""
        if causes:
            warn_inference(f"{'; '.join(causes)} (chapter 2)")
        note = "; ".join(filter(None, [self._format_note(), *causes]))
        return MonteCarlo(unwrap_scalar(value), unwrap_scalar(error), name, note)

    def _build_table_rows(self, label: str) -> list[list[Any]]:
        with capture_warnings():  # The table has a note instead.
            mean = self.mean()
            sd = np.sqrt(self.variance().value)
        prefix = "" if label else "value"
        names = self.names or [prefix + format_index(index) for index in np.ndindex(sd.shape)]
        entries = zip(names, np.ravel(mean.value), np.ravel(mean.error), np.ravel(sd), strict=True)
        return [
            [f"{label} {name}".strip(), format_with_uncertainty(value, error), format_error(error), sd]
            for name, value, error, sd in entries
        ]


class Simulations(Result, dict[str, Simulation]):
    """A `Simulation` for each key of the dict that an experiment returns."""

    def build_table(self) -> Table:
        rows = []
        notes = []
        for key, simulation in self.items():
            rows += simulation._build_table_rows(str(key))
            if note := simulation._format_note():
                notes.append(note if key == "" else f"{key}: {note}")
        if any(np.isnan(row[-1]) for row in rows):
            notes.append("A moment is NaN if the tails are too heavy or too few replicates are finite.")
        replicate_count = len(next(iter(self.values())).values)
        return Table(["", "mean", "MC error", "sd"], rows, f"{replicate_count:,} replicates", notes)


def find_nan_replicates(values: Array) -> Array:
    """A mask of the replicates that contain a NaN."""
    return np.isnan(values).reshape(len(values), -1).any(axis=1)


def estimate_frequency_error(count: Any, n: int) -> Any:
    """The Monte Carlo error of the frequency count / n, which is positive even for a count of 0 or n."""
    minority_count = _adjust_rare_count(np.minimum(count, n - count), n)
    return np.sqrt(minority_count * (1 - minority_count / n)) / n


def _adjust_rare_count(count: Any, n: int) -> Any:
    """The count to use in a standard error: a small count often understates its own variance."""
    return np.maximum(count, np.minimum(count + RARE_PSEUDOCOUNT, min(MAX_RARE_COUNT, n / 2)))


def _estimate_probability(name: str, indicators: Array, note: str) -> MonteCarlo:
    error = estimate_frequency_error(indicators.sum(axis=0), len(indicators))
    return MonteCarlo(unwrap_scalar(indicators.mean(axis=0)), unwrap_scalar(error), name, note)
