"""Objectives for tests of the solvers, from plain functions of the coordinates."""

import numpy as np

from statnotes.core.domains import Parameters
from statnotes.numerics.objective import Objective
from statnotes.numerics.optimize.starts import StartCandidates
from statnotes.numerics.search.global_search import find_global_maximum
from statnotes.numerics.search.optimum import Optimum

CANDIDATES = StartCandidates([np.array([[-3.0, -1, 0, 2, 6]])])


def make_objective(f, *domains):
    space = Parameters({f"x{j}": domain for j, domain in enumerate(domains)})

    @np.errstate(all="ignore")
    def evaluate_points(x, _):
        return np.nan_to_num(f(*x), nan=-np.inf, neginf=-np.inf)

    return Objective.from_function(evaluate_points, space, 1)


def find_optimum(f, *domains):
    objective = make_objective(f, *domains)
    start = np.full((len(domains), 1), np.nan)
    return Optimum(objective, CANDIDATES, *find_global_maximum(objective, CANDIDATES, start))
