"""Confidence intervals: the values of a target that a test does not reject. See chapter 14."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.status import NOT_CONVERGED, OK
from statnotes.evaluation.targets import Target
from statnotes.numerics.level_set.limits import LevelSet, find_connected_level_set, find_likelihood_level_set
from statnotes.numerics.optimize.maximum import Iterate, Maximum
from statnotes.numerics.optimize.verification import verify_maximum
from statnotes.numerics.profile.constrained import Profile
from statnotes.numerics.search.restriction import make_profile
from statnotes.wald import compute_normal_quantile

from .hypothesis import Hypothesis
from .mle import MLE
from .pivots import LIKELIHOOD_RATIO, RSTAR, WALD, Method, describe_calibration, get_failure_status


class ConfidenceSet(NamedTuple):
    limits: Array  # (B, piece, 2), padded with NaN
    status: Array
    details: list[str]  # for the warning


@dataclass(frozen=True, kw_only=True)
class ProfileHypothesis(Hypothesis):
    """A hypothesis whose restricted fit is already known, as a point on the profile."""

    profile: Profile
    point: Iterate

    @property
    def loglik_tilde(self) -> Array:
        return np.minimum(self.point.value, self.full.loglik[self.batch_indices])

    @cached_property
    def restricted(self) -> MLE:
        profile = self.profile
        x = self.point.x
        psi = profile.evaluate_target(x, self.batch_indices)
        objective, lift = profile.restrict_to_target(psi, x, self.batch_indices)
        indices = np.arange(len(self.batch_indices))
        nuisance = replace(self.point.take(indices), x=x[profile.free_indices])
        verification = verify_maximum(objective, nuisance, indices, allow_weak_curvature=True)
        best = Maximum.from_iterate(verification.iterate, verification.is_regular)
        optimum = replace(self.full.optimum, objective=objective, best=best, lift=lift)
        return replace(self.full, optimum=optimum)


def invert_test(mle: MLE, target: Target, level: float, method: Method) -> ConfidenceSet:
    """The values of a scalar target at which the pivot's signed root lies between -z and z."""
    pivot = method.pivot
    status = mle.status.copy()
    details = describe_calibration(mle, pivot)
    if pivot == WALD:  # The limits have a closed form.
        limits = mle.wald.compute_limits(target, level)
        undefined_message = pivot.undefined_message
    else:
        level_set = _search_limits(mle, target, level, method)
        limits = level_set.limits
        undefined_message = (
            f"A limit is NaN: the {pivot.interval_name} statistic is undefined between it and the estimate "
            "(chapter 14)."
        )
        has_failed = level_set.is_unfinished & np.isnan(limits[:, 0]).any(axis=1) & (status == OK)
        if has_failed.any():
            status[has_failed] = NOT_CONVERGED
            details.append("A limit is NaN: the search for it did not finish (chapter 14).")
        if level_set.exceeds_maximum.any():
            status[level_set.exceeds_maximum] = NOT_CONVERGED
            details.append("The profile rises above the fit: refit from another start (chapter 7).")
    is_undefined = np.isnan(limits[:, 0]).any(axis=1) & (status == OK)
    if is_undefined.any():
        status[is_undefined] = get_failure_status(mle, method)
        details.append(undefined_message)
    return ConfidenceSet(limits, status, details)


def _search_limits(mle: MLE, target: Target, level: float, method: Method) -> LevelSet:
    """Follow the profile from the estimate in both directions, until the pivot's root reaches z."""
    pivot = method.pivot
    profile = make_profile(mle.optimum, target)

    def compute_root(point: Iterate, t: Array, batch_indices: Array, side: Array) -> Array:
        """The root at the unconstrained target value t, signed to increase away from the estimate."""
        values = profile.constrain_target(t)[None]
        H0 = ProfileHypothesis(
            mle, target, values, batch_indices, method.use_expected_information, profile=profile, point=point
        )
        if pivot == RSTAR:
            return -side * pivot.compute_root(H0)
        return np.sqrt(pivot.compute_statistic(H0))

    def detect_overflow(theta: Array, batch_index: int) -> bool:
        return mle.likelihood.terms.detect_overflow(theta, mle.objective.replicate_indices[batch_index])

    z = compute_normal_quantile(level)
    is_usable = mle.status == OK if pivot == RSTAR else np.ones(len(mle.status), bool)
    is_usable &= mle.is_calibrated | mle.at_support_edge  # An edge is a limit at every level.
    if pivot == LIKELIHOOD_RATIO:  # Only this set is searched for further pieces.
        return find_likelihood_level_set(
            mle.optimum, target, profile, compute_root, z, is_usable, detect_overflow
        )
    return find_connected_level_set(mle.optimum, target, profile, compute_root, z, is_usable)
