"""Reproducible random number generators, with their states synchronized between the two processes."""

import random
from typing import Any

import numpy as np

GLOBAL_GENERATORS: frozendict[str, Any] = frozendict(
    {"numpy.random": np.random.normal.__self__, "random module": random.seed.__self__}  # type: ignore[attr-defined]
)
MT_WORD_COUNT = 624  # the length of a Mersenne Twister's state
DISTINCT_WORD_THRESHOLD = 600  # a seeded state has almost no repeated words


def seed_global_generators() -> None:
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002


def seed_entropy_source(seed_text: str) -> None:
    """Make an unseeded `default_rng()` reproducible, by replacing NumPy's source of entropy."""
    generator = random.Random(seed_text.encode(errors="replace"))
    vars(np.random.bit_generator)["randbits"] = generator.getrandbits


def is_generator(value: Any) -> bool:
    return type(value) in (np.random.Generator, np.random.RandomState, random.Random)


def get_state(generator: Any) -> Any:
    if isinstance(generator, np.random.Generator):
        return generator.bit_generator.state
    if isinstance(generator, random.Random):
        return generator.getstate()
    return generator.get_state(legacy=False)


def set_state(generator: Any, state: Any) -> None:
    """Apply a state from the other process, unless it is degenerate and would generate constants."""
    if isinstance(generator, random.Random):
        if len(set(state[1])) > DISTINCT_WORD_THRESHOLD:
            generator.setstate(state)
        return
    current = get_state(generator)["state"]
    proposed = state["state"]
    is_mersenne_twister = len(current.get("key", ())) > DISTINCT_WORD_THRESHOLD
    if is_mersenne_twister and len(set(proposed["key"])) <= DISTINCT_WORD_THRESHOLD:
        return
    if proposed.get("inc") != current.get("inc") or not 0 <= proposed.get("pos", 0) <= MT_WORD_COUNT:
        return
    if isinstance(generator, np.random.Generator):
        generator.bit_generator.state = state
    else:
        generator.set_state(state)


def set_global_states(states: dict[str, Any]) -> None:
    for name, generator in GLOBAL_GENERATORS.items():
        set_state(generator, states[name])
