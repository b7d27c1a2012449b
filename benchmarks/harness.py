"""The registry of benchmarks, and the code that times statnotes and a peer on the same problem."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

SEED = 2027
MIN_REPEATS = 2
TIME_BUDGET_SECONDS = 3  # for one benchmark, once each call has been timed `MIN_REPEATS` times


@dataclass(frozen=True)
class PeerRun:
    """A peer's call, and how its result and its time compare with those of statnotes."""

    call: Callable[[], Any]  # Its result must equal the leading entries of statnotes' result.
    rtol: float = 1e-6
    atol: float = 0
    work_fraction: float = 1  # of statnotes' work that the call does; its time is divided by this


@dataclass(frozen=True)
class Workload:
    """The calls to time. `prepare_peer` holds all setup that needs the peer, so `--no-peers` can skip it."""

    call: Callable[[], Any]
    prepare_peer: Callable[[], PeerRun]
    clock: Callable[[], float] = time.process_time


@dataclass(frozen=True)
class Benchmark:
    name: str
    peer_name: str
    target_ratio: float | None  # of the peer's time to statnotes' time
    prepare: Callable[[np.random.Generator], Workload]


BENCHMARKS: list[Benchmark] = []


def register_benchmark(name: str, peer_name: str, *, target_ratio: float | None = None) -> Callable:
    """Return a decorator that registers a function from a random generator to a `Workload`."""

    def register_function(prepare):
        BENCHMARKS.append(Benchmark(name, peer_name, target_ratio, prepare))
        return prepare

    return register_function


def measure_own_time(benchmark: Benchmark, max_repeats: int) -> float:
    """Return statnotes' time in seconds."""
    workload = benchmark.prepare(np.random.default_rng(SEED))
    workload.call()  # warm-up
    [seconds] = measure_min_times([workload.call], workload.clock, max_repeats)
    return seconds


def measure_both_times(benchmark: Benchmark, max_repeats: int) -> tuple[float, float]:
    """Check that statnotes and the peer agree, and return their times in seconds, in that order."""
    workload = benchmark.prepare(np.random.default_rng(SEED))
    peer = workload.prepare_peer()
    actual = np.asarray(workload.call())
    expected = np.asarray(peer.call())
    np.testing.assert_allclose(
        actual[: len(expected)], expected, peer.rtol, peer.atol, err_msg=benchmark.name
    )
    own_seconds, peer_seconds = measure_min_times([workload.call, peer.call], workload.clock, max_repeats)
    return own_seconds, peer_seconds / peer.work_fraction


def measure_min_times(calls: Sequence[Callable], clock: Callable[[], float], max_repeats: int) -> list[float]:
    """Return each call's minimum time. The calls alternate, so that a change of load affects them all."""
    min_times = [np.inf] * len(calls)
    deadline = time.perf_counter() + TIME_BUDGET_SECONDS
    for repeat_count in range(1, max_repeats + 1):
        for index, call in enumerate(calls):
            start = clock()
            call()
            min_times[index] = min(min_times[index], clock() - start)
        if repeat_count >= MIN_REPEATS and time.perf_counter() > deadline:
            break
    return min_times
