"""Parse capture histories and interactions, and build the design matrices of log-linear models."""

from collections.abc import Iterable
from itertools import combinations, product
from typing import Any

import numpy as np

from statnotes.core.arrays import Array
from statnotes.core.validation import convert_to_count

MAX_COUNT = 10**10  # The log-likelihood of a larger count loses too much precision.
LIST_LABELS = "12345"
MAX_LIST_COUNT = len(LIST_LABELS)
HISTORY_DIGITS = frozendict({0: "0", 1: "1"})

type Interactions = tuple[str, ...]  # such as ("12", "23"); they identify a model


def read_count(value: Any, name: str) -> int:
    """`value` as an integer from 0 to `MAX_COUNT`."""
    count = convert_to_count(value, name)
    if count > MAX_COUNT:
        raise ValueError(f"{name} must be at most {MAX_COUNT:,}, not {count:,}")
    return count


def enumerate_histories(list_count: int) -> list[str]:
    """Every history, in binary order: the unseen cell comes first."""
    return ["".join(digits) for digits in product("01", repeat=list_count)]


def read_counts(counts: Any) -> tuple[int, Array]:
    """The number of lists, and the count of each observable history, in binary order."""
    if not hasattr(counts, "items") or hasattr(counts, "columns"):
        raise TypeError('counts must be a dict or Series from histories to counts, such as {"110": 21, ...}')
    count_by_history: dict[str, int] = {}
    for key, value in counts.items():
        history = _parse_history(key)
        if history in count_by_history:
            raise ValueError(f"counts has the history {key!r} twice")
        count_by_history[history] = read_count(value, f"counts[{key!r}]")
    if not any(count_by_history.values()):
        raise ValueError("counts is empty or all zero: nobody was seen")
    lengths = {len(history) for history in count_by_history}
    if len(lengths) > 1:
        raise ValueError("counts has histories of different lengths; each needs one digit for each list")
    list_count = lengths.pop()
    unseen, *observable = enumerate_histories(list_count)
    if count_by_history.get(unseen):
        raise ValueError(f"counts gives a number for {unseen!r}, but those on no list cannot be counted")
    return list_count, np.array([count_by_history.get(history, 0) for history in observable], dtype=float)


def _parse_history(key: Any) -> str:
    # Grouping a data frame by its list columns gives tuples of 0 and 1.
    history = "".join(HISTORY_DIGITS.get(flag, "?") for flag in key) if isinstance(key, tuple) else key
    if not isinstance(history, str):
        raise TypeError(f'counts has the history {key!r}; use a string, such as "011", to keep its zeros')
    if set(history) - set("01") or not 2 <= len(history) <= MAX_LIST_COUNT:
        raise ValueError(
            f"counts has the history {key!r}; it needs a 0 or 1 for each of 2 to {MAX_LIST_COUNT} lists"
        )
    return history


def read_interactions(interactions: Any, list_count: int) -> Interactions:
    """The interactions in sorted order, without duplicates or those that a higher-order one implies."""
    if isinstance(interactions, str) or not isinstance(interactions, Iterable):
        raise TypeError(f'interactions must be a list, such as ["12", "23"] or [], not {interactions!r}')
    terms = {_parse_interaction(term, list_count) for term in interactions}
    maximal_terms = [term for term in terms if not any(term < other for other in terms)]
    return tuple(sorted("".join(sorted(term)) for term in maximal_terms))


def _parse_interaction(term: Any, list_count: int) -> frozenset[str]:
    if not isinstance(term, str):
        raise TypeError(f'interactions must contain strings, such as "12", not {term!r}')
    labels = frozenset(term).intersection(LIST_LABELS[:list_count])
    if len(term) < 2 or len(labels) < len(term):
        raise ValueError(f"interactions has {term!r}; each names two or more of the lists 1 to {list_count}")
    if len(term) == list_count:
        raise ValueError(
            f"interactions has {term!r}, but the interaction of all the lists must be assumed zero: "
            "with it, the population size is not identified (chapter 19)"
        )
    return labels


def enumerate_pairwise_models(list_count: int) -> list[Interactions]:
    """Every subset of the two-list interactions. Two lists allow only the empty one."""
    pairs = [a + b for a, b in combinations(LIST_LABELS[:list_count], 2)] if list_count > 2 else []
    return [model for size in range(len(pairs) + 1) for model in combinations(pairs, size)]


def build_designs(models: list[Interactions], list_count: int) -> Array:
    """The 0/1 design matrices (model, history, term), intercept first. An omitted term is a zero column."""
    terms_by_model = [_expand_terms(model, list_count) for model in models]
    terms = sorted(set().union(*terms_by_model))
    full_design = [
        [all(history[int(label) - 1] == "1" for label in term) for term in terms]
        for history in enumerate_histories(list_count)
    ]
    is_included = np.array([[term in model_terms for term in terms] for model_terms in terms_by_model])
    return np.array(full_design, dtype=float) * is_included[:, None]


def _expand_terms(model: Interactions, list_count: int) -> set[tuple[str, ...]]:
    """All the terms of a hierarchical model: every subset of each main effect and interaction."""
    generators = (*LIST_LABELS[:list_count], *model)
    return {
        term
        for generator in generators
        for order in range(len(generator) + 1)
        for term in combinations(generator, order)
    }
