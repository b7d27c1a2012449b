"""Run an experiment in seeded chunks, in this process or on an executor."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statnotes.core.status import OK, capture_warnings, format_status_counts, warn_inference
from statnotes.core.validation import convert_to_count

from .chunks import Chunk, run_chunks, split_replicates
from .records import Outcome, concatenate_outcomes, read_outcome
from .replicates import Simulation, Simulations

BATCHED_CHUNK_SIZE = 1000
UNBATCHED_CHUNK_SIZE = 100


class ChunkResult(NamedTuple):
    outcome: Outcome
    warning_messages: list[str]  # at most the first


def simulate(
    experiment: Callable[..., Any],
    replicates: int = 10_000,
    *,
    seed: int = 0,
    chunk: int | None = None,
    executor: Any = None,
) -> Any:
    """Repeat a random experiment, and return its sampling distribution. See chapter 2.

    Failed replicates are counted and shown, and all their warnings become one. The numbers depend on `seed`
    and `chunk` alone, so two studies that must be independent need different seeds.

    Parameters
    ----------
    experiment : callable
        `experiment(rng, size)` makes `size` replicates at once, on the leading axis. `experiment(rng)` makes
        one, which is simpler and slower. Either returns numbers, a tuple such as (low, high), a fit, an
        interval, a test, or a dict of these. Return a fit itself, not its `estimate`, to keep each
        replicate's status.
    replicates : int
        The number of replicates, at least 2.
    seed : int
        The seed of the random streams.
    chunk : int, optional
        The number of replicates made at a time, which bounds the memory. The default is 1,000, or 100 for
        an experiment that makes one at a time.
    executor : concurrent.futures.Executor, optional
        Runs the chunks. Any executor will do, such as Dask's `client.get_executor()`.

    Returns
    -------
    Simulation or Simulations
        The replicates. If `experiment` returns a dict, a `Simulation` for each key.

    Examples
    --------
    >>> study = sn.simulate(lambda rng, size: rng.normal(size=(size, 5)).var(axis=1))
    >>> study.bias(1).check(-1 / 5)
          theory  simulated  MC error
    bias    -0.2  ...
    Agreement is within 4 Monte Carlo errors.
    """
    is_batched = _has_size_parameter(experiment)
    replicates = convert_to_count(replicates, "replicates", minimum=2)
    seed = convert_to_count(seed, "seed")
    if chunk is None:
        chunk = BATCHED_CHUNK_SIZE if is_batched else UNBATCHED_CHUNK_SIZE
    chunks = split_replicates(replicates, convert_to_count(chunk, "chunk", minimum=1), seed)

    run_chunk = _run_batched_chunk if is_batched else _run_unbatched_chunk
    results = run_chunks(partial(run_chunk, experiment), chunks, executor)
    outcome = concatenate_outcomes([result.outcome for result in results])
    messages = [message for result in results for message in result.warning_messages]
    note = _report_failures(outcome, messages)
    simulations = {key: Simulation(**record, note=note) for key, record in outcome.items()}
    return simulations[None] if None in simulations else Simulations(simulations)


def _has_size_parameter(experiment: Callable[..., Any]) -> bool:
    """Whether the second parameter is the size, and not a bound default such as `n=n`."""
    parameters = list(inspect.signature(experiment).parameters.values()) if callable(experiment) else []
    if not parameters:
        raise TypeError("experiment must be a function of (rng, size), or of rng alone")
    if len(parameters) == 1:
        return False
    second = parameters[1]
    is_positional = second.kind in (second.POSITIONAL_ONLY, second.POSITIONAL_OR_KEYWORD)
    return second.name == "size" or (is_positional and second.default is second.empty)


def _run_batched_chunk(experiment: Callable[..., Any], chunk: Chunk) -> ChunkResult:
    with capture_warnings() as messages:
        outcome = read_outcome(experiment(chunk.create_rng(), chunk.size), chunk.size)
        return ChunkResult(outcome, messages[:1])


def _run_unbatched_chunk(experiment: Callable[..., Any], chunk: Chunk) -> ChunkResult:
    """Call the experiment once for each replicate. One that is "ok" but warned gets the status "warned"."""
    rng = chunk.create_rng()
    outcomes = []
    with capture_warnings() as messages:
        for _ in range(chunk.size):
            previous_count = len(messages)
            outcome = read_outcome(experiment(rng), None)
            has_warned = len(messages) > previous_count
            if has_warned and all(record["status"] == OK for record in outcome.values()):
                for record in outcome.values():
                    record["status"] = np.array(["warned"], dtype=object)
            outcomes.append(outcome)
        return ChunkResult(concatenate_outcomes(outcomes), messages[:1])


def _report_failures(outcome: Outcome, messages: list[str]) -> str:
    """Issue at most one warning for the whole simulation, and return the `note` for its results."""
    status_counts = [
        format_status_counts(record["status"]) + ("" if key is None else f" for {key}")
        for key, record in outcome.items()
        if np.any(record["status"] != OK)
    ]
    detail = f" The first warning was: {messages[0]}" if messages else ""
    if status_counts:
        warn_inference(
            f"Not every replicate has an ordinary answer (chapter 7): {'; '.join(status_counts)}.{detail}"
        )
    elif messages:
        warn_inference(
            f"The experiment warned, but returned no status by which to count its failures.{detail}"
        )
        return "the experiment warned of failures that are not counted"
    return ""
