"""How time and memory grow when a problem is made ten times as large."""

import time
import tracemalloc
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

import statnotes as sn

from .harness import SEED
from .models import DENSITIES, build_model

WEIBULL = DENSITIES["Weibull"]


class ScalingCase(NamedTuple):
    description: str
    size: int
    prepare: Callable[[np.random.Generator, int], Callable]  # returns the call to measure

    @property
    def name(self) -> str:
        return f"{self.size:,} {self.description}"


class Cost(NamedTuple):
    seconds: float
    peak_megabytes: float  # excluding the data


def prepare_batch(analyze, rng, size):
    return partial(analyze, build_model(WEIBULL), WEIBULL.draw_sample(rng, (size, 40)))


def prepare_sample(analyze, rng, size):
    return partial(analyze, build_model(WEIBULL), WEIBULL.draw_sample(rng, size))


def prepare_least_squares(rng, size):
    A = rng.normal(size=(size, 20))
    y = rng.normal(size=size)
    return lambda: sn.least_squares(A, y).se


CASES = [
    ScalingCase("fits at n = 40", 2000, partial(prepare_batch, lambda model, x: model.fit_many(x))),
    ScalingCase("fits at n = 40", 10**5, partial(prepare_batch, lambda model, x: model.fit_many(x))),
    ScalingCase(
        "fits with a profile interval",
        500,
        partial(prepare_batch, lambda model, x: model.fit_many(x).interval("a")),
    ),
    ScalingCase("observations in one fit", 10**6, partial(prepare_sample, lambda model, x: model.fit(x))),
    ScalingCase(
        "observations in a fit with its sandwich",
        10**5,
        partial(prepare_sample, lambda model, x: model.fit(x).robust()),
    ),
    ScalingCase(
        "observations in the jackknife of an MLE",
        1000,
        partial(prepare_sample, lambda model, x: model.fit(x).jackknife()),
    ),
    ScalingCase("rows of least squares, 20 columns", 10**6, prepare_least_squares),
]


def measure_cost(case: ScalingCase, size: int) -> Cost:
    """Tracing slows a call, so memory and time are measured in separate calls."""
    call = case.prepare(np.random.default_rng(SEED), size)
    tracemalloc.start()
    call()
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    start = time.process_time()
    call()
    return Cost(time.process_time() - start, peak_bytes / 1e6)


def generate_table(cases: Sequence[ScalingCase]) -> Iterator[str]:
    yield "| Size | Seconds | At ten times the size | MB | At ten times the size |"
    yield "|---|--:|--:|--:|--:|"
    for case in cases:
        small = measure_cost(case, case.size)
        large = measure_cost(case, 10 * case.size)
        times = f"{small.seconds:.2g} | {large.seconds:.2g}"
        yield f"| {case.name} | {times} | {small.peak_megabytes:,.0f} | {large.peak_megabytes:,.0f} |"
