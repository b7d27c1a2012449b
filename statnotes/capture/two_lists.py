"""Two lists: the Lincoln-Petersen and Chapman estimates, and the hypergeometric likelihood."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import scipy

from statnotes.core.results import Interval, format_status_note
from statnotes.core.status import BOUNDARY, NO_MAXIMUM, NOT_IDENTIFIED, OK, warn_inference
from statnotes.core.tables import Result, Table
from statnotes.core.validation import check_level

from .histories import read_count

STIRLING_THRESHOLD = 1000  # From here, a difference of log-gammas is less accurate than Stirling's series.
CAUSES = frozendict(
    {
        NO_MAXIMUM: "nobody was recaptured, so the likelihood rises for ever with N; Chapman's estimate and "
        "the interval's lower limit remain",
        NOT_IDENTIFIED: "a list is empty, so every N from the number seen upwards is equally likely",
        BOUNDARY: "one list is a subset of the other, so the estimate is the number seen",
    }
)


@dataclass(frozen=True, repr=False, eq=False)
class Petersen(Result):
    """The Lincoln-Petersen and Chapman estimates of a population's size N. See chapter 19.

    Attributes
    ----------
    marked, caught, recaptured : int
        The sizes of the first list, the second list and their overlap.
    seen : int
        The number on at least one list.
    estimate : float
        The Lincoln-Petersen estimate.
    chapman, chapman_se : float
        Chapman's estimate and its standard error.
    maxima : tuple of int
        The integers N that maximise the likelihood. An integer estimate ties with its lower neighbour;
        that is one mode, so the status stays "ok".
    status : str
        "ok", "boundary", "no_maximum" or "not_identified".

    Examples
    --------
    >>> sn.petersen(30, 25, 5).maxima
    (149, 150)
    """

    marked: int
    caught: int
    recaptured: int
    seen: int
    estimate: float
    chapman: float
    chapman_se: float
    maxima: tuple[int, ...]
    status: str

    def interval(self, level: float = 0.95) -> Interval:
        """The integers N that the hypergeometric likelihood-ratio test accepts. See chapter 19.

        Parameters
        ----------
        level : float
            The confidence level.

        Returns
        -------
        Interval
            The smallest and the largest N accepted. With no recaptures, the upper limit is infinite.

        Examples
        --------
        >>> sn.petersen(30, 25, 5).interval().pieces
        [(85.0, 369.0)]
        """
        level = check_level(level)
        max_drop = scipy.special.chdtri(1, 1 - level) / 2
        high: float
        if self.maxima:
            mle = self.maxima[-1]
            cutoff = self._compute_loglik(mle) - max_drop
            low = _find_first_integer(lambda N: mle <= N or self._compute_loglik(N) >= cutoff, self.seen)
            high = _find_first_integer(lambda N: self._compute_loglik(N) < cutoff, mle + 1) - 1
        else:  # The supremum of the log-likelihood is 0, as N tends to infinity.
            low = _find_first_integer(lambda N: self._compute_loglik(N) >= -max_drop, self.seen)
            high = math.inf
        _warn_status(self.status)
        return Interval.from_pieces(
            [(low, high)], target="N", level=level, method="likelihood", status=self.status
        )

    def build_table(self) -> Table:
        title = f"{self.marked} marked, {self.caught} caught, {self.recaptured} recaptured: {self.seen} seen"
        tie = "The likelihood ties at N = {} and {}.".format(*self.maxima) if len(self.maxima) > 1 else ""
        rows = [["Lincoln-Petersen", self.estimate, ""], ["Chapman", self.chapman, self.chapman_se]]
        return Table(["", "estimate", "se"], rows, title, [tie, format_status_note(self.status)])

    def _compute_loglik(self, N: int) -> float:
        """log C(N - n, m - t) - log C(N, m), up to a constant. With t = 0 it increases to 0."""
        m = min(self.marked, self.caught)
        log_numerator = _compute_log_rising_factorial(N - self.seen + 1, m - self.recaptured)
        return log_numerator - _compute_log_rising_factorial(N - m + 1, m)


def petersen(marked: int, caught: int, recaptured: int) -> Petersen:
    """Estimate a population's size N from two lists. See chapter 19.

    The Lincoln-Petersen estimate is nm/t. Chapman's, (n + 1)(m + 1)/(t + 1) - 1, is always finite; its
    standard error is Seber's (1970). Both need a closed population, correct matching and independent lists.

    Parameters
    ----------
    marked : int
        n, the size of the first list.
    caught : int
        m, the size of the second list.
    recaptured : int
        t, the number on both lists.

    Returns
    -------
    Petersen
        Both estimates, with a likelihood `interval()`.

    Examples
    --------
    >>> result = sn.petersen(135, 122, 49)
    >>> round(result.estimate, 1), round(result.chapman, 1)
    (336.1, 333.6)
    """
    n = read_count(marked, "marked")
    m = read_count(caught, "caught")
    t = read_count(recaptured, "recaptured")
    if t > min(n, m):
        raise ValueError(f"recaptured ({t}) cannot exceed marked ({n}) or caught ({m})")
    seen = n + m - t
    maxima: tuple[int, ...] = ()
    if t > 0:
        estimate = n * m / t
        status = BOUNDARY if t == min(n, m) else OK
        # L(N) / L(N - 1) is at least 1 exactly when N <= nm/t.
        maxima = tuple(range(max(seen, (n * m - 1) // t), n * m // t + 1))
    elif n > 0 and m > 0:
        estimate = math.inf
        status = NO_MAXIMUM
    else:
        estimate = math.nan
        status = NOT_IDENTIFIED
    _warn_status(status)
    variance = (n + 1) * (m + 1) * (n - t) * (m - t) / ((t + 1) ** 2 * (t + 2))
    return Petersen(
        marked=n,
        caught=m,
        recaptured=t,
        seen=seen,
        estimate=estimate,
        chapman=(n + 1) * (m + 1) / (t + 1) - 1,
        # With complete overlap the formula gives 0, which would claim certainty.
        chapman_se=math.sqrt(variance) if variance else math.nan,
        maxima=maxima,
        status=status,
    )


def _warn_status(status: str) -> None:
    if status != OK:
        warn_inference(f"{status}: {CAUSES[status]} (chapter 19).")


def _compute_log_rising_factorial(a: int, k: int) -> float:
    """log a(a + 1)...(a + k - 1). For large a, Stirling's series avoids the cancellation."""
    if a < STIRLING_THRESHOLD:
        return math.lgamma(a + k) - math.lgamma(a)
    return (a - 0.5) * math.log1p(k / a) + k * math.log(a + k) - k - k / (12 * a * (a + k))


def _find_first_integer(predicate: Callable[[int], bool], start: int) -> int:
    """The first integer from `start` that satisfies `predicate`, which must hold for all larger ones too."""
    # The limits can exceed sys.maxsize, so the bisect module cannot search for them.
    below = start - 1
    above = start
    while not predicate(above):
        below = above
        above = 2 * above + 1
    while above - below > 1:
        middle = (below + above) // 2
        if predicate(middle):
            above = middle
        else:
            below = middle
    return above
