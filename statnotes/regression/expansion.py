"""Each row's u = dl/d eta from a Taylor polynomial, so that a search seldom calls the log-density."""

from collections.abc import Callable

import numpy as np

from statnotes.core.arrays import Array

NODES = 0.01 * np.arange(-2, 3)  # offsets of an eta that has no units
# From the terms at the nodes to the coefficients of the derivative of the quartic through them.
DERIVATIVE_WEIGHTS = np.arange(1, 5)[:, None] * np.linalg.inv(np.vander(NODES, increasing=True))[1:]


class DerivativeExpansion:
    """Expands `evaluate_terms`, a function of eta (m, 1, n), anew if the mean error may exceed `error`."""

    def __init__(self, evaluate_terms: Callable[[Array], Array], error: float) -> None:
        self.evaluate_terms = evaluate_terms
        self.error = error
        self.center = np.array(np.inf)
        self.coefficients: Array = np.zeros(4)

    def __call__(self, eta: Array) -> Array:
        d = eta - self.center
        d2 = d * d
        # The first omitted term is d^4 / 24 times a fifth derivative, which is about 1 on such a scale.
        if not np.vdot(d2, d2) / 24 < self.error * d.size:
            self.center = eta
            self.coefficients = DERIVATIVE_WEIGHTS @ self.evaluate_terms(eta + NODES[:, None, None])[:, 0]
            return self.coefficients[:1]
        c0, c1, c2, c3 = self.coefficients
        return c0 + c1 * d + (c2 + c3 * d) * d2
