"""Whether two likelihoods are densities of the same observations, and so can be compared.

A log-density does not declare which of its data are covariates. They are those on which it is conditional:
whatever their values, it integrates to 1 over the response.
"""

from collections.abc import Iterator

import numpy as np
import scipy

from statnotes.core.arrays import Array

from .mle import MLE

TESTED_ROW_COUNT = 4  # evenly spaced, besides those with the extreme values of each column
MAX_TESTED_COLUMNS = 8
LOG_INTEGRAL_ATOL = 0.02
PARAMETER_STEP = 0.2  # relative, on the unconstrained scale
MIN_COUNT_RANGE = 200
MAX_COUNT_RANGE = 100_000
# Quadrature nodes around an observation, from 1e-5 to 1e6 standard deviations of its column.
OFFSETS = 1e-3 * np.sinh(np.linspace(-21, 21, 3001))


def explain_different_data(first: MLE, second: MLE) -> str:
    """Why the fits are not to the same observations, or "" if they are. The order of the rows may differ."""
    shared = _match_columns(first, second)
    if not shared:
        return "other rows, weights or a transformed response"
    first_extras = _list_other_columns(first, [i for i, _ in shared])
    second_extras = _list_other_columns(second, [j for _, j in shared])
    if not first_extras and not second_extras:
        return ""

    is_normalized = np.array([[_is_normalized(first, i), _is_normalized(second, j)] for i, j in shared])
    if is_normalized.all(axis=1).any():
        return ""
    if not (first_extras and second_extras):
        # One fit only adds columns. Unless the other is normalized, nothing suggests a second response.
        smaller_index, larger = (1, first) if first_extras else (0, second)
        if not is_normalized[:, smaller_index].any() or not larger.row_requirements.dependence.is_row_wise:
            return ""
    names = " and ".join(dict.fromkeys(first_extras + second_extras))
    return (
        f"they differ in {names}, and a log-density does not integrate to 1 over the data that they share. "
        "If only covariates differ, keep every constant, or pass the same columns to both log-densities"
    )


def _match_columns(first: MLE, second: MLE) -> list[tuple[int, int]]:
    """Pairs of indices of responses, on which the two tables have the same rows with the same frequencies."""
    first_columns = first.likelihood.describe_structure().responses
    second_columns = second.likelihood.describe_structure().responses
    pairs: list[tuple[int, int]] = []
    for i, j in np.ndindex(len(first_columns), len(second_columns)):
        if any(i == a or j == b for a, b in pairs):
            continue
        candidate = [*pairs, (i, j)]
        left = _tabulate_rows([first_columns[a] for a, _ in candidate], first.data.weights)
        right = _tabulate_rows([second_columns[b] for _, b in candidate], second.data.weights)
        if all(map(np.array_equal, left, right, strict=True)):
            pairs = candidate
    return pairs


def _tabulate_rows(columns: list[Array], weights: Array | None) -> tuple[Array, Array]:
    """The distinct rows of these columns, and their frequencies."""
    table = np.column_stack([column.reshape(len(column), -1) for column in columns])
    counts = np.ones(len(table)) if weights is None else weights[0]
    order = np.lexsort(table.T)
    order = order[counts[order] > 0]
    table = table[order]
    starts = np.flatnonzero(np.r_[True, (table[1:] != table[:-1]).any(axis=1)])
    return table[starts], np.add.reduceat(counts[order], starts)


def _list_other_columns(mle: MLE, shared_indices: list[int]) -> list[str]:
    """The names of the other data arguments. A constant, such as a number of trials, is no observation."""
    responses = mle.likelihood.describe_structure().responses
    return [
        mle.data.names[index]
        for index, column in enumerate(responses)
        if index not in shared_indices and (column != column[0]).any()
    ]


@np.errstate(all="ignore")
def _is_normalized(mle: MLE, index: int) -> bool:
    """Whether the integral over one column is the same in every tested row, and at two parameter values."""
    columns = mle.data.get_columns()
    if columns[index].ndim > 1 or not mle.row_requirements.dependence.is_row_wise:
        return False
    theta = mle.finite_theta[:, 0]
    x = mle.space.unconstrain(theta)
    moved = mle.space.constrain(x * (1 - PARAMETER_STEP * np.cos(1 + np.arange(len(x))) ** 2))
    vectors = [column for column in columns if column.ndim == 1][:MAX_TESTED_COLUMNS]
    extremes = [row for column in vectors for row in (column.argmin(), column.argmax())]
    rows = np.unique(np.r_[np.linspace(0, mle.data.n - 1, TESTED_ROW_COUNT).astype(int), extremes])

    log_integrals = []  # (row, point, support)
    for row in rows:
        by_support = []
        for nodes, log_weights in _generate_rules(columns[index], row):
            table = [np.broadcast_to(column[row], (len(nodes), *column.shape[1:])) for column in columns]
            table[index] = nodes
            by_support.append([_integrate(mle, point, table, log_weights) for point in (theta, moved)])
        log_integrals.append(np.transpose(by_support))
    return bool((np.ptp(log_integrals, axis=(0, 1)) < LOG_INTEGRAL_ATOL).any())


def _integrate(mle: MLE, theta: Array, table: list[Array], log_weights: Array) -> float:
    try:
        log_densities = mle.likelihood.terms.evaluate_point(theta, table)
    except Exception:  # The nodes are outside the support.
        return np.nan
    return scipy.special.logsumexp(np.where(log_densities < np.inf, log_densities, -np.inf) + log_weights)


def _generate_rules(column: Array, row: int) -> Iterator[tuple[Array, Array]]:
    """Nodes and log-weights of a quadrature rule, for each usual support that contains the column."""
    low = column.min()
    high = column.max()
    if low >= 0 and (column == np.round(column)).all() and high < MAX_COUNT_RANGE:
        counts = np.arange(max(MIN_COUNT_RANGE, 20 * high))
        yield counts, np.zeros(len(counts))
        yield counts, -scipy.special.gammaln(counts + 1)  # for a Poisson log-density without its constant
        categories = np.unique(column)
        yield categories, np.zeros(len(categories))
    transforms = [(np.asarray, np.asarray)]
    if low >= 0:
        transforms.append((np.log, np.exp))
    if low > 0 and high < 1:
        transforms.append((scipy.special.logit, scipy.special.expit))
    for transform, inverse in transforms:
        values = transform(column)
        finite = values[np.isfinite(values)]
        center = values[row] if np.isfinite(values[row]) else finite.min(initial=0)
        edges = inverse(center + finite.std() * OFFSETS)
        widths = np.diff(edges)
        is_valid = np.isfinite(widths) & (widths > 0)
        if is_valid.any():
            yield (edges[:-1] + widths / 2)[is_valid], np.log(widths[is_valid])
        else:
            yield column[:1], np.full(1, np.nan)
