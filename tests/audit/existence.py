"""Criteria, from the data alone, for a likelihood to have no regular maximum.

Each `classify_*` function returns the set of correct statuses for a fit: `OK` where a regular maximum exists.
"""

import numpy as np
from scipy import optimize

OK = frozenset({"ok"})
BOUNDARY = frozenset({"boundary"})
NO_MAXIMUM = frozenset({"no_maximum"})
NOT_IDENTIFIED = frozenset({"not_identified"})

SEPARATION_THRESHOLD = 1e-7  # on the optimum of a linear program that is zero without separation


def classify_regular(*data):
    """For models that have a regular maximum on every sample that the audit draws."""
    return OK


def classify_two_parameter_density(x):
    """The density can concentrate on a single value, so the likelihood of a constant sample is unbounded."""
    return NO_MAXIMUM if np.ptp(x) == 0 else OK


def classify_t4(x):
    """With k of n values tied, the likelihood is of order s^(4 (n - k) - k) as the scale s tends to 0."""
    tie_count = np.unique(x, return_counts=True)[1].max()
    return NO_MAXIMUM if tie_count > 4 * (len(x) - tie_count) else OK


def classify_poisson(x):
    """The estimate is the sample mean."""
    return OK if x.any() else BOUNDARY


def classify_bernoulli(y):
    """The estimate is the sample proportion."""
    return OK if 0 < y.mean() < 1 else BOUNDARY


def classify_negative_binomial(y):
    """The score for the dispersion at zero is n (variance - mean) / 2."""
    if not y.any():
        return NOT_IDENTIFIED  # The mean is 0, and the dispersion has no effect.
    n = len(y)
    is_overdispersed = n * (y**2).sum() - y.sum() ** 2 > n * y.sum()  # exact, in whole numbers
    return OK if is_overdispersed else BOUNDARY


def classify_zero_inflated_poisson(y):
    """The score for the inflation at zero is positive if zeros exceed the Poisson fit's expected count."""
    if not y.any():
        return NOT_IDENTIFIED  # Either p = 1 or m = 0 attains the supremum, whatever the other is.
    return OK if np.mean(y == 0) > np.exp(-y.mean()) else BOUNDARY


def classify_censored_weibull(t, event):
    """The scale diverges if there is no event, and the shape if every event is at the largest time."""
    return OK if (t[event == 1] < t.max()).any() else NO_MAXIMUM


def classify_interval_censored_weibull(low, high):
    """If one point is in the closure of every interval, the supremum is at an infinite shape."""
    return NO_MAXIMUM if low.max() <= high.min() else OK


def classify_michaelis_menten(y, x):
    """Locate the minimum over k of the residual sum of squares, which is explicit for each k."""
    k = np.geomspace(1e-6, 1e6, 1201)
    regressor = x / (k[:, None] + x)
    explained_sum_of_squares = (regressor @ y) ** 2 / (regressor**2).sum(axis=1)
    best_index = explained_sum_of_squares.argmax()
    if best_index == 0:
        return BOUNDARY
    return NO_MAXIMUM if best_index == len(k) - 1 else OK


def classify_binary_regression(y, X):
    """No maximum exists if some d has X d >= 0 where y = 1, X d <= 0 where y = 0, and X d != 0."""
    signed_rows = X * (2 * y - 1)[:, None]
    return _classify_separation(signed_rows, fixed_rows=X[:0])


def classify_poisson_regression(y, X):
    """No maximum exists if some d has X d <= 0 where y = 0, X d = 0 where y > 0, and X d != 0."""
    return _classify_separation(-X[y == 0], fixed_rows=X[y > 0])


def _classify_separation(signed_rows, fixed_rows):
    """Search by linear programming for d with signed_rows d >= 0, not all zero, and fixed_rows d = 0."""
    solution = optimize.linprog(
        -signed_rows.sum(axis=0),
        A_ub=-signed_rows,
        b_ub=np.zeros(len(signed_rows)),
        A_eq=fixed_rows,
        b_eq=np.zeros(len(fixed_rows)),
        bounds=(-1, 1),
    )
    return NO_MAXIMUM if solution.fun < -SEPARATION_THRESHOLD else OK
