"""The status of a result, and the warning that a status other than "ok" raises."""

import contextlib
import functools
import os
import warnings
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextvars import ContextVar

import numpy as np

from .arrays import Array

OK = "ok"
NO_MAXIMUM = "no_maximum"
NOT_IDENTIFIED = "not_identified"
BOUNDARY = "boundary"
MULTIPLE_MAXIMA = "multiple_maxima"
NOT_REGULAR = "not_regular"
NOT_CONVERGED = "not_converged"

# In order of precedence: a result has the first status that applies.
EXPLANATIONS = frozendict(
    {
        NO_MAXIMUM: "the likelihood is unbounded, or its supremum is at infinity (chapter 7)",
        NOT_IDENTIFIED: "the likelihood is flat along a ridge, so the data cannot separate the parameters "
        "(chapters 6 and 7)",
        BOUNDARY: "the maximum or the null is at an end of a parameter's domain, where the usual standard "
        "error fails (chapters 7 and 11)",
        MULTIPLE_MAXIMA: "distinct maxima tie, so the estimate is not unique (chapter 7)",
        NOT_REGULAR: "the maximum is at a kink, a flat top, the edge of a moving support or a point where "
        "the formula overflows, so there is no information-based standard error (chapters 5 and 7)",
        NOT_CONVERGED: "the search failed; try another start, or a form of the log-density that loses fewer "
        "digits (chapter 7)",
    }
)

# A warning is attributed to the first frame outside this package and the decorators that it uses.
_INTERNAL_FILE_PREFIXES = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(np.__file__) + os.sep,
    contextlib.__file__,
    functools.__file__,
)

_captured_messages: ContextVar[list[str] | None] = ContextVar("captured_messages", default=None)


class InferenceWarning(UserWarning):
    """There is no ordinary answer. The result's `status` names the case. See chapter 7.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=sn.InferenceWarning):
    ...     sn.families.binomial.fit(0, 20).status
    'boundary'
    """


def warn_inference(message: str) -> None:
    """Issue an `InferenceWarning` at the user's line, unless `capture_warnings` is active."""
    captured = _captured_messages.get()
    if captured is None:
        warnings.warn(message, InferenceWarning, skip_file_prefixes=_INTERNAL_FILE_PREFIXES)
    else:
        captured.append(message)


@contextlib.contextmanager
def capture_warnings() -> Iterator[list[str]]:
    """Collect the messages of `warn_inference` in a list, instead of issuing them."""
    messages: list[str] = []
    token = _captured_messages.set(messages)
    try:
        yield messages
    finally:
        _captured_messages.reset(token)


@contextlib.contextmanager
def merge_warnings() -> Iterator[None]:
    """Issue the distinct messages of several inner calls as one warning."""
    with capture_warnings() as messages:
        yield
    if messages:
        warn_inference(" ".join(dict.fromkeys(messages)))


def format_status_counts(status: Array) -> str:
    """How many replicates have each status, as in '1940 ok, 60 boundary'."""
    return ", ".join(f"{count} {name}" for name, count in Counter(status.tolist()).most_common())


def combine_statuses(statuses: Sequence[Array | str]) -> Array:
    """Of several statuses, or elementwise of several arrays of them, the one that takes precedence."""
    stacked = np.array(statuses)
    conditions = [(stacked == name).any(axis=0) for name in EXPLANATIONS]
    return np.select(conditions, list(EXPLANATIONS), OK)


def warn_status(status: Array | str, details: Sequence[str] = (), explained: Collection[str] = ()) -> None:
    """Issue one warning for a status, or an array of them, unless all are "ok".

    `details` are further sentences. They replace the standard explanation of each status in `explained`.
    """
    if np.all(status == OK):
        return
    sentences = []
    if isinstance(status, np.ndarray):
        sentences.append(f"The replicates are {format_status_counts(status)}.")
    for name, explanation in EXPLANATIONS.items():
        if np.any(status == name):
            sentences.append(f"{name}." if name in explained else f"{name}: {explanation}.")
    warn_inference(" ".join([*sentences, *details]))
