"""Replicates in seeded chunks, which give the same numbers in this process or on any executor."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from statnotes.core.progress import track_progress


@dataclass(frozen=True)
class Chunk:
    """`size` consecutive replicates of the simulation with this `seed`."""

    seed: int
    index: int
    size: int

    def create_rng(self) -> np.random.Generator:
        """A new generator whose stream depends on `seed` and `index` alone."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(self.index,)))


def split_replicates(replicate_count: int, max_chunk_size: int, seed: int) -> list[Chunk]:
    return [
        Chunk(seed, index, size=min(max_chunk_size, replicate_count - start))
        for index, start in enumerate(range(0, replicate_count, max_chunk_size))
    ]


def run_chunks[T](function: Callable[[Chunk], T], chunks: list[Chunk], executor: Any = None) -> list[T]:
    """`function(chunk)` for each chunk, in order. An exception cancels the chunks that are still pending."""
    tasks: list[Callable[[], T]] = [partial(function, chunk) for chunk in chunks]
    replicate_count = sum(chunk.size for chunk in chunks)
    results = []
    with ExitStack() as stack:
        if executor is not None:
            futures = [executor.submit(task) for task in tasks]
            tasks = [future.result for future in futures]
            for future in futures:
                stack.callback(future.cancel)
        progress_bar = stack.enter_context(track_progress(replicate_count, " replicates"))
        for task, chunk in zip(tasks, chunks, strict=True):
            results.append(task())
            progress_bar.update(chunk.size)
    return results
