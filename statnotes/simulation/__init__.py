"""Seeded simulation, with a Monte Carlo error on every estimate."""

from .monte_carlo import MonteCarlo, check_theory
from .replicates import Simulation
from .run import simulate
