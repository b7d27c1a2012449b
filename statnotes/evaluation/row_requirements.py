"""The row dependence that each method allows. Each check raises ValueError, and names an alternative."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statnotes.core.arrays import Array

from .row_dependence import DependenceKind, RowDependence
from .row_function import RowFunction

MULTIPLIER_RTOL = 1e-6  # of the largest score
MIN_DUPLICATE_COSINE = 0.95  # between the scores in the data and in two copies of them
MAX_LAG = 3
MAX_AUTOCORRELATION_Z = 4.5

DESCRIPTIONS = frozendict(
    {
        DependenceKind.POSITION: "the row's index, len(x), x.min() or an array that is not among the data",
        DependenceKind.EARLIER_ROWS: "earlier rows, as in a series",
        DependenceKind.WITHIN_GROUPS: "other rows of its group, as in a matched set",
        DependenceKind.COUPLED: "many other rows, as through x.mean() or a partial likelihood's risk sets",
    }
)
PASS_AS_DATA = "Compute that beforehand, and pass it as a data argument"
COUPLED_SANDWICH_ADVICE = (
    "If the rows are independent, use the jackknife or the bootstrap, which recompute that. A mean can "
    "instead be a parameter, or for a covariate be computed beforehand. If it is taken within groups, pass "
    "them as robust(cluster=)"
)
USE_PARAMETRIC = 'give the model `sample=` and use fit.bootstrap(kind="parametric")'


def check_row_wise(function: RowFunction, theta: Array | None, requirement: str) -> None:
    """Require that each term depends on its own row only. `requirement` says why, to begin the message."""
    dependence = function.measure_row_dependence(theta)
    if not dependence.is_row_wise:
        raise ValueError(
            f"{requirement}, so each term of {function.role} must depend on its own row only, but it depends "
            f"on {DESCRIPTIONS[dependence.kind]}. {PASS_AS_DATA}"
        )


def check_weights(function: RowFunction, theta: Array | None = None) -> None:
    """Frequency weights need row-wise terms."""
    if function.data.weights is not None:
        check_row_wise(function, theta, "weights are counts of repeated rows")


def has_shared_rows(function: RowFunction, theta: Array) -> bool:
    """Whether terms share rows other than by conditioning on the past, which may correlate their scores."""
    kind = function.measure_row_dependence(theta).kind
    return kind in (DependenceKind.WITHIN_GROUPS, DependenceKind.COUPLED)


@dataclass(frozen=True)
class RowRequirements:
    """The checks for a log-density or a set of equations, at the estimate `theta`."""

    function: RowFunction
    theta: Array

    @property
    def dependence(self) -> RowDependence:
        return self.function.measure_row_dependence(self.theta)

    def check_sandwich(self, cluster_indices: Array | None) -> None:
        """The sandwich needs uncorrelated scores: of independent units, or of a series given its past."""
        kind = self.dependence.kind
        self._check_dependence_is_measurable("the sandwich")
        if cluster_indices is None:
            self._check_no_count_column("the sandwich")
            if kind in (DependenceKind.ROW_WISE, DependenceKind.POSITION):
                return
        elif self.dependence.is_within_clusters(cluster_indices):
            return

        if kind is DependenceKind.EARLIER_ROWS:
            self._check_no_autocorrelation(cluster_indices)
        elif kind is DependenceKind.WITHIN_GROUPS:
            raise self._build_error("the sandwich", cluster_indices, "Use robust(cluster=) with those groups")
        else:
            raise self._build_error("the sandwich", cluster_indices, COUPLED_SANDWICH_ADVICE)

    def check_case_resampling(self, method_name: str) -> None:
        """Resampling or deleting rows needs terms that see the other rows only as a random sample."""
        self._check_no_count_column(method_name)
        kind = self.dependence.kind
        if kind is DependenceKind.WITHIN_GROUPS:
            advice = "Resample those groups, with fit.bootstrap(cluster=)"
        elif kind is DependenceKind.POSITION and not self.dependence.is_exchangeable:
            advice = PASS_AS_DATA
        elif not self.dependence.is_exchangeable:
            advice = f"Resample whole independent series with cluster=, or {USE_PARAMETRIC}"
        elif kind is DependenceKind.COUPLED and not self._is_invariant_to_duplication():
            advice = f"A repeated row changes their scores, so {USE_PARAMETRIC}"
        else:
            return
        raise self._build_error(method_name, None, advice)

    def check_cluster_resampling(self, cluster_indices: Array) -> None:
        """A cluster's terms are weighted by its number of draws, so they must not read other clusters."""
        self._check_dependence_is_measurable("the bootstrap")
        if not self.dependence.is_within_clusters(cluster_indices):
            advice = f"Use clusters that contain those rows, or {USE_PARAMETRIC}"
            raise self._build_error("the bootstrap", cluster_indices, advice)

    def _build_error(self, method_name: str, cluster_indices: Array | None, advice: str) -> ValueError:
        units = "rows" if cluster_indices is None else "clusters"
        scope = "" if cluster_indices is None else ", and some of them are in other clusters"
        return ValueError(
            f"{method_name} treats the {units} as independent, but a term of {self.function.role} depends on "
            f"{DESCRIPTIONS[self.dependence.kind]}{scope}. {advice}"
        )

    def _check_no_count_column(self, method_name: str) -> None:
        """A row that stands for several observations is not one independent unit."""
        for index, column in enumerate(self.function.data.get_columns()):
            if _has_count_values(column) and column.max() > 1 and self._is_multiplier(index):
                name = self.function.data.names[index]
                raise ValueError(
                    f"{name} multiplies {self.function.role} as a count of repeated rows does, but "
                    f"{method_name} treats each row as one observation. Leave {name} out, and pass it as "
                    "weights=. If each row is one independent unit, use robust or bootstrap with "
                    f"cluster=np.arange({len(column)})"
                )

    def _check_dependence_is_measurable(self, method_name: str) -> None:
        """If an indicator only selects the terms, all that could couple them is outside the data."""
        if self.dependence.kind is not DependenceKind.POSITION or self.dependence.is_exchangeable:
            return
        for index, column in enumerate(self.function.data.get_columns()):
            if _has_count_values(column) and column.max() == 1 and self._is_multiplier(index):
                raise self._build_error(method_name, None, PASS_AS_DATA)

    def _check_no_autocorrelation(self, cluster_indices: Array | None) -> None:
        """The scores of a series are uncorrelated only if each term is right given the past."""
        G = self.function.data.sum_independent_units(self._scores, 0, cluster_indices)
        for lag in range(1, MAX_LAG + 1):
            products = G[lag:] * G[:-lag]
            if (
                np.abs(products.sum(axis=0)) > MAX_AUTOCORRELATION_Z * np.linalg.norm(products, axis=0)
            ).any():
                raise ValueError(
                    f"the sandwich of a series needs uncorrelated scores, but those of {self.function.role} "
                    f"are correlated at lag {lag}. Condition on more of the past, or use robust(cluster=) "
                    "with long blocks of consecutive rows"
                )

    def _is_multiplier(self, index: int) -> bool:
        """Whether doubling the data column at `index` doubles every score."""
        columns = self.function.data.get_columns()
        columns[index] = 2 * columns[index]
        try:
            doubled = self.function.evaluate_scores(self.theta, columns)
        except Exception:  # The function rejects the doubled values, so they are labels and not counts.
            return False
        is_finite = np.isfinite(self._scores).all(axis=1)
        scores = self._scores[is_finite]
        atol = MULTIPLIER_RTOL * np.abs(scores).max(axis=0, initial=0)
        return bool(atol.any() and (np.abs(doubled[is_finite] - 2 * scores) <= atol).all())

    def _is_invariant_to_duplication(self) -> bool:
        """Whether the scores are proportional to those in two copies of the data. Spatial ones are not."""
        columns = [np.concatenate([column, column]) for column in self.function.data.get_columns()]
        duplicated = self.function.evaluate_scores(self.theta, columns)[: len(self._scores)]
        lengths = np.linalg.norm(duplicated, axis=0) * np.linalg.norm(self._scores, axis=0)
        return bool(((duplicated * self._scores).sum(axis=0) >= MIN_DUPLICATE_COSINE * lengths).all())

    @cached_property
    def _scores(self) -> Array:
        return self.function.evaluate_scores(self.theta, self.function.data.get_columns())


def _has_count_values(column: Array) -> bool:
    return bool(column.ndim == 1 and (column == np.abs(np.round(column))).all())
