"""Read a design, the covariance of its errors, and linear combinations of its coefficients."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy

from statnotes.core.arrays import EPS, Array
from statnotes.core.data import check_same_index, convert_to_rows
from statnotes.core.domains import Parameters, real, vector
from statnotes.core.validation import convert_to_floats
from statnotes.evaluation.functions import get_function_label

SYMMETRY_ATOL = 1e-8  # the asymmetry of a correlation matrix that rounding error can explain


class Design(NamedTuple):
    """Validated arguments of `least_squares`."""

    names: tuple[str, ...]
    A: Array
    y: Array
    weights: Array | None


class Whitening(NamedTuple):
    """The transform for errors of variance σ²LLᵀ."""

    transform: Callable[[Array], Array]  # x -> L⁻¹x
    mean_weights: Array  # the weights of the GLS mean, which sum to 1


def read_design(A: Any, y: Any, weights: Any, cov: Any) -> Design:
    """Validate the arrays, copy the weights, and name the coefficients."""
    if weights is not None and cov is not None:
        raise ValueError("pass weights or cov, not both: weights=w is equivalent to cov=diag(1 / w)")
    if hasattr(cov, "columns"):
        check_same_index({"A": A, "y": y, "cov": cov, "cov.T": cov.T})
    labels = list(A.columns) if hasattr(A, "columns") else [getattr(A, "name", None)]
    if weights is None:
        A, y = convert_to_rows({"A": A, "y": y})
    else:
        A, y, weights = convert_to_rows({"A": A, "y": y, "weights": weights})
        weights = weights.copy()
    if A.ndim > 2 or y.ndim > 2:
        raise ValueError(f"A and y must be vectors or matrices, got shapes {A.shape} and {y.shape}")
    A = A.reshape(len(A), -1)
    names = _make_default_names(A.shape[1]) if labels == [None] else tuple(map(str, labels))
    return Design(names, A, y, weights)


def build_whitening(n: int, weights: Array | None, cov: Any) -> Whitening:
    """Validate `weights` or `cov` for n rows, and build the transform to uncorrelated errors."""
    if weights is not None:
        if weights.ndim != 1 or weights.min() < 0 or not weights.any():
            raise ValueError("weights must be one number for each row: none negative, and not all zero")
        sqrt_weights = np.sqrt(weights)[:, None]
        return Whitening(lambda x: sqrt_weights * x, weights / weights.sum())
    if cov is None:
        return Whitening(lambda x: x, np.full(n, 1 / n))

    cov = convert_to_floats(cov, "cov")
    if cov.shape != (n, n):
        raise ValueError(f"cov must have shape {(n, n)}, got {cov.shape}; for variances v, pass weights=1/v")
    if np.diag(cov).min() <= 0:
        raise ValueError("cov must be positive definite, but a variance on its diagonal is not positive")
    sd = np.sqrt(np.diag(cov))[:, None]
    correlation = cov / sd / sd.T
    if np.abs(correlation - correlation.T).max() > SYMMETRY_ATOL:
        raise ValueError("cov must be symmetric")
    L, failed = scipy.linalg.lapack.dpotrf(correlation, lower=True)
    if failed or scipy.linalg.lapack.dtrcon(L, uplo="L")[0] ** 2 < EPS:
        raise ValueError("cov must be positive definite, but it is singular or has a negative eigenvalue")
    precision_sums = scipy.linalg.cho_solve((L, True), 1 / sd) / sd
    return Whitening(
        transform=lambda x: scipy.linalg.solve_triangular(L, x / sd, lower=True),
        mean_weights=precision_sums[:, 0] / precision_sums.sum(),
    )


def read_combinations(c: Any, names: tuple[str, ...], argument: str) -> Array:
    """A matrix with a row for each linear combination in `c`, which holds numbers or coefficient names.

    Error messages refer to `c` as `argument`.
    """
    if isinstance(c, str):
        c = {c: 1}
    if isinstance(c, list | tuple) and any(isinstance(row, str) or hasattr(row, "keys") for row in c):
        return np.vstack([read_combinations(row, names, argument) for row in c])
    if hasattr(c, "keys") and tuple(c.keys()) != tuple(range(len(names))):
        return _read_named_combinations(c, names, argument)
    entries = list(c.values()) if isinstance(c, Mapping) else c
    C = np.array(convert_to_floats(entries, argument), ndmin=2)
    if C.ndim > 2 or C.shape[1] != len(names):
        raise ValueError(
            f"{argument} must have {len(names)} columns, one for each coefficient, got shape {C.shape}"
        )
    return C


def read_restrictions(R: Any, r: Any, names: tuple[str, ...]) -> tuple[Array, Array]:
    """The matrix and the right-hand side of Rβ = r."""
    if isinstance(R, Mapping):  # {"x": 2} could mean x = 2, or 2x = r.
        raise TypeError(
            "in (R, r), R cannot be a dict: pass names as R and values as r, or a list of contrasts"
        )
    if hasattr(R, "columns"):
        check_same_index({"R": R, "r": r})
    R = read_combinations(R, names, "R")
    r = convert_to_floats(r, "r")
    if r.ndim > 0 and r.shape not in ((len(R),), (len(R), 1)):
        raise ValueError(
            f"r must be a number, or one for each of the {len(R)} rows of R, got shape {r.shape}"
        )
    return R, np.resize(r, len(R))


def format_combination(c: Array, names: tuple[str, ...]) -> str:
    """cᵀβ as text, such as "a - 2 b"."""
    terms = []
    for multiple, name in zip(c, names, strict=True):
        if multiple == 1:
            terms.append(name)
        elif multiple == -1:
            terms.append(f"-{name}")
        elif multiple != 0:
            terms.append(f"{multiple:g} {name}")
    return " + ".join(terms).replace("+ -", "- ") or "0"


def build_parameters(names: tuple[str, ...]) -> Parameters:
    """A parameter for each column if the columns have distinct names, or else one vector `beta`."""
    k = len(names)
    if len(set(names)) == k and names != _make_default_names(k):
        return Parameters(dict.fromkeys(names, real))
    return Parameters({"beta": vector(k)})


def adapt_vector_function(g: Any, parameters: Parameters) -> Any:
    """If `g` takes one vector `beta` but the columns have names, wrap it to take them by name."""
    if not callable(g) or "beta" in parameters.declared:
        return g
    if list(inspect.signature(g).parameters) != ["beta"]:
        return g

    def call_with_vector(**coefficients: Any) -> Any:
        return g(beta=np.array([np.asarray(coefficients[name]).item() for name in parameters.declared]))

    call_with_vector.__name__ = get_function_label(g)
    return call_with_vector


def _make_default_names(k: int) -> tuple[str, ...]:
    return tuple(f"beta[{j}]" for j in range(k))


def _read_named_combinations(c: Any, names: tuple[str, ...], argument: str) -> Array:
    """From a dict, Series or DataFrame whose keys are coefficient names."""
    keys = list(c.keys())
    multiples = np.atleast_2d(convert_to_floats([c[key] for key in keys], argument).T)
    C = np.zeros((len(multiples), len(names)))
    for key, column in zip(keys, multiples.T, strict=True):
        if names.count(str(key)) != 1:
            raise ValueError(f"{argument} names {key!r}, which is not exactly one of {', '.join(names)}")
        C[:, names.index(str(key))] = column
    return C
