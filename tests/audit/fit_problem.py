"""A random maximum likelihood problem, and random functions of its parameters."""

import numpy as np
from scipy import special

import statnotes as sn

from . import existence
from .checker import Checker, OracleInconclusive, Verdict
from .models import CASES
from .oracle import Oracle

LOGLIK_TOLERANCE = 1e-6
RESCALING_PROBABILITY = 0.6


class FitProblem:
    """A random model, implementation, sample size and unit.

    The package gets `data`, in that unit. The oracle gets `unscaled_data`.
    """

    def __init__(self, rng, checker: Checker, *, is_suitable=lambda case: True, max_sample_size=300):
        self.rng = rng
        self.checker = checker
        case_name = rng.choice([name for name, case in CASES.items() if is_suitable(case)])
        self.case = case = CASES[case_name]
        self.names = list(case.params)

        size_ratio = max(max_sample_size / case.min_sample_size, 1.5)
        self.n = int(case.min_sample_size * np.exp(rng.uniform(0, np.log(size_ratio))))
        self.unscaled_data, self.truth = case.draw_sample(rng, self.n)

        is_rescaled = case.unit_powers and rng.random() < RESCALING_PROBABILITY
        unit = 10.0 ** rng.integers(-6, 7) if is_rescaled else 1.0
        self.parameter_units = unit ** np.array(case.unit_powers or [0] * len(case.params))
        self.data = [unit * self.unscaled_data[0], *self.unscaled_data[1:]]

        logpdf_index = rng.integers(len(case.logpdfs) + bool(case.family))
        if logpdf_index < len(case.logpdfs):
            self.model = sn.Model(case.logpdfs[logpdf_index], case.params)
        else:
            self.model = getattr(sn.families, case.family)
        checker.context = f"{case_name}, implementation {logpdf_index}, n = {self.n}, unit {unit:g}"

    def repeat_rows(self, counts):
        self.data = [column.repeat(counts) for column in self.data]
        self.unscaled_data = [column.repeat(counts) for column in self.unscaled_data]

    def fit_with_oracle(self):
        """Return the package's fit and the oracle's, or end the problem if there is no regular maximum."""
        checker = self.checker
        fit = self.model.fit(*self.data)
        expected_statuses = self.case.classify_sample(*self.unscaled_data)
        if expected_statuses != existence.OK:
            checker.expect_flag("fit", fit, expected_statuses)

        oracle = Oracle(self.case, self.unscaled_data, self.truth, self.rng)
        estimate = fit.estimate / self.parameter_units
        if fit.status == "ok":
            excess = oracle.compute_loglik(oracle.unconstrain_point(estimate)) - oracle.max_loglik
            if excess < -LOGLIK_TOLERANCE:
                checker.stop_problem(Verdict.WRONG_VALUE, f"the fit is {-excess:.3g} below the maximum")
            if excess > LOGLIK_TOLERANCE:
                raise OracleInconclusive("the fit has a higher likelihood than the oracle's maximum")
        if not oracle.is_reliable:
            checker.check_status("fit", fit.status, expected_statuses)
            raise OracleInconclusive("the maximum is too flat for the oracle")

        # A separate checker keeps this comparison out of the count, so the caller must make one of its own.
        estimate_checker = Checker()
        estimate_checker.context = checker.context
        estimate_checker.compare_values("estimate", estimate, oracle.theta, 1e-3 * oracle.se, result=fit)
        return fit, oracle

    def make_target(self, g):
        """Convert a function of the oracle's parameter vector to one of the package's named parameters."""

        def evaluate_target(**theta):
            return g(
                [theta[name] / unit for name, unit in zip(self.names, self.parameter_units, strict=True)]
            )

        return evaluate_target


def draw_target(rng, oracle):
    """Return the name and the function of a target: monotone, stationary near the estimate, or bivariate."""
    j, k = rng.integers(len(oracle.u), size=2)
    se = oracle.se
    shift = rng.uniform(-2.5, 2.5)
    if rng.random() >= 0.9:
        shift = 0  # The stationary point is the estimate itself.
    center = oracle.theta[j] + shift * se[j]
    targets = {
        "cube": lambda theta: theta[j] ** 3,
        "logistic": lambda theta: special.expit((theta[j] - center) / se[j]),
        "convex quadratic": lambda theta: (theta[j] - center) ** 2,
        "concave quadratic": lambda theta: theta[j] * (2 * center - theta[j]),
        "Gaussian": lambda theta: np.exp(-(((theta[j] - center) / se[j]) ** 2) / 8),
        "sum": lambda theta: theta[0] / se[0] + 2 * theta[-1] / se[-1],
        "product": lambda theta: theta[0] * theta[-1],
        "ratio": lambda theta: theta[k] / (1 + theta[j] ** 2),
    }
    name = rng.choice(list(targets))
    return name, targets[name]
