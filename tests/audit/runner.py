"""The registry of problem kinds, and the code that schedules and runs problems."""

import traceback
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from .checker import Checker, OracleInconclusive, Verdict, VerdictReached

MAX_DRAW_COUNT = 4  # for one seed, while the oracle is inconclusive


class ProblemKind(NamedTuple):
    check: Callable[[np.random.Generator, Checker], None]
    weight: int


class Outcome(NamedTuple):
    kind: str
    seed: int
    verdict: Verdict
    detail: str
    redraw_count: int


KINDS: dict[str, ProblemKind] = {}


def register_kind(*, weight: int) -> Callable:
    """Register `check_NAME(rng, checker)` as the kind NAME, to be run in proportion to `weight`."""

    def register_function(check):
        KINDS[check.__name__.removeprefix("check_")] = ProblemKind(check, weight)
        return check

    return register_function


def schedule_problems(count: int, first_seed: int, keywords: Sequence[str] = ()) -> list[tuple[str, int]]:
    """Return `count` pairs (kind, seed), of the kinds whose names contain a keyword, or of all kinds."""
    names = [name for name in KINDS if not keywords or any(keyword in name for keyword in keywords)]
    if not names:
        raise ValueError(f"no kind of problem matches {list(keywords)}; the kinds are {', '.join(KINDS)}")
    max_weight = max(KINDS[name].weight for name in names)
    cycle = [name for level in range(max_weight) for name in names if KINDS[name].weight > level]
    return [(cycle[index % len(cycle)], first_seed + index) for index in range(count)]


def run_problem(kind: str, seed: int) -> Outcome:
    """Draw a problem that the oracle can solve, and judge the package's answer to it."""
    rng = np.random.default_rng(seed)
    reasons = []
    while len(reasons) < MAX_DRAW_COUNT:
        try:
            verdict, detail = _judge_draw(KINDS[kind].check, rng)
        except OracleInconclusive as error:
            reasons.append(str(error))
        else:
            return Outcome(kind, seed, verdict, detail, len(reasons))
    return Outcome(kind, seed, Verdict.NO_COMPARISON, "; ".join(reasons), len(reasons))


def _judge_draw(check: Callable, rng: np.random.Generator) -> tuple[Verdict, str]:
    checker = Checker()
    try:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            check(rng, checker)
    except VerdictReached as reached:
        return reached.verdict, reached.detail
    except OracleInconclusive:
        raise
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        return Verdict.CRASH, f"{error!r} at {frame.filename}:{frame.lineno} {checker.context}"
    if checker.comparison_count == 0:
        return Verdict.NO_COMPARISON, checker.context
    return Verdict.CORRECT, ""
