"""The table of pivots behind every test, interval and significance function, and the choice among them."""

from collections.abc import Callable
from typing import NamedTuple

from statnotes import formulas
from statnotes.core.arrays import Array
from statnotes.core.status import NOT_CONVERGED, NOT_REGULAR
from statnotes.core.validation import check_choice
from statnotes.wald import NO_DERIVATIVE_MESSAGE

from .hypothesis import Hypothesis
from .mle import MLE
from .rstar import compute_modified_root, compute_squared_modified_root
from .statistics import compute_likelihood_ratio, compute_score_statistic, compute_wald_statistic

NO_INFORMATION_MESSAGE = (
    "The information at the restricted fit is not positive definite, or is too noisy to simulate "
    "(chapter 11)."
)


class Pivot(NamedTuple):
    """A statistic that is chi-square under the null, and whose signed root is therefore standard normal."""

    test_name: str
    interval_name: str
    compute_statistic: Callable[[Hypothesis], Array]
    undefined_message: str  # why the statistic may be NaN at a regular fit

    def compute_root(self, H0: Hypothesis) -> Array:
        """The signed root, for a null with one restriction."""
        if self == RSTAR:  # Near the estimate, r* need not have the sign of psi hat - psi.
            return compute_modified_root(H0)
        return formulas.signed_root(self.compute_statistic(H0), H0.psi_hat, H0.values[0])


LIKELIHOOD_RATIO = Pivot(
    "likelihood ratio",
    "profile",
    compute_likelihood_ratio,
    "The fit under the null is higher than the full fit: refit with it as the start.",
)
WALD = Pivot("Wald", "Wald", compute_wald_statistic, NO_DERIVATIVE_MESSAGE)
SCORE = Pivot("score", "score", compute_score_statistic, NO_INFORMATION_MESSAGE)
RSTAR = Pivot("r*", "r*", compute_squared_modified_root, NO_INFORMATION_MESSAGE)

PIVOTS = frozendict(profile=LIKELIHOOD_RATIO, lr=LIKELIHOOD_RATIO, wald=WALD, score=SCORE, rstar=RSTAR)
# The `method` of a result is accepted as an argument too.
PIVOTS_BY_NAME = PIVOTS | {pivot.test_name.lower(): pivot for pivot in PIVOTS.values()}


class Method(NamedTuple):
    """The parsed `method` and `information` arguments of a fit's methods."""

    pivot: Pivot
    use_expected_information: bool = False
    note: str = ""  # for the result's table


def select_method(mle: MLE, method: str | None, information: str | None = None) -> Method:
    """Apply the defaults for this fit, and raise ValueError for a choice that it does not support."""
    specification = mle.likelihood.specification
    pivot = _select_pivot(mle, method)
    default = "expected" if specification.information or specification.sample else "observed"
    kind = check_choice(information or default, "information", ("expected", "observed"))
    if pivot != SCORE:
        if information:
            raise ValueError('information is an option of method="score" only')
        return Method(pivot)
    use_expected_information = kind == "expected"
    note = f"using {kind} information"
    if use_expected_information and not specification.information:
        note += ", simulated"
    return Method(pivot, use_expected_information, note)


def get_failure_status(mle: MLE, method: Method) -> str:
    """The status of a statistic that is NaN at a regular fit: its simulation may have failed."""
    is_simulated = method.use_expected_information and not mle.likelihood.specification.information
    return NOT_CONVERGED if is_simulated else NOT_REGULAR


def describe_calibration(mle: MLE, pivot: Pivot) -> list[str]:
    """For a warning: whether the chi-square distribution applies at each kind of irregular maximum."""
    is_irregular = mle.status == NOT_REGULAR
    sentences = []
    if (is_irregular & mle.is_calibrated).any() and pivot == LIKELIHOOD_RATIO:
        sentences.append("At a kink the likelihood ratio is still asymptotically chi-square (chapter 11).")
    if (is_irregular & ~mle.is_calibrated).any():
        sentences.append("At a jump, a cusp or an edge there is no chi-square calibration (chapter 11).")
    return sentences


def _select_pivot(mle: MLE, method: str | None) -> Pivot:
    default = "wald" if mle.is_robust else "lr"
    name = str(method or default).lower()
    if name not in PIVOTS_BY_NAME:
        name = check_choice(method, "method", tuple(PIVOTS))
    pivot = PIVOTS_BY_NAME[name]
    if mle.is_robust and pivot != WALD:
        raise ValueError(
            f'method "{method}" assumes a correctly specified model, so a robust fit allows only "wald"'
        )
    if pivot == RSTAR and mle.likelihood.specification.sample is None:
        raise ValueError("r* requires a model with `sample=`")
    return pivot
