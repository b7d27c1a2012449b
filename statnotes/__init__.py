"""The computations and explorers of the statnotes book."""

# Each name loads on first use, so that `import statnotes` loads neither matplotlib nor scipy.stats.
lazy from statnotes.bayes import carry_prior, conjugate, prior_distribution
lazy from statnotes.capture import capture_recapture, petersen
lazy from statnotes.comparison import compare
lazy from statnotes.core.domains import between, positive, real, unit, vector
lazy from statnotes.core.results import Estimate, Interval, Test
lazy from statnotes.core.status import InferenceWarning
lazy from statnotes.core.tables import Table
lazy from statnotes.display.controls import Control
lazy from statnotes.display.explorer import Explorer
lazy from statnotes.display.figures import figure
lazy from statnotes.display.source import source
lazy from statnotes.display.style import colors, use_style
lazy from statnotes.equations import Equations
lazy from statnotes.families.exponential_family import ExponentialFamily
lazy from statnotes.fit import Fit
lazy from statnotes.linear import least_squares
lazy from statnotes.model import Model
lazy from statnotes.resampling import jackknife
lazy from statnotes.simulation import check_theory, simulate
lazy from statnotes.theory.bounds import cramer_rao
lazy from statnotes.theory.finite import FiniteModel
lazy from statnotes.theory.misspecified import pseudo_true
lazy from statnotes.theory.stabilise import stabilise

lazy from . import datasets, families, formulas

__version__ = "0.3.0"

__all__ = [
    "Control",
    "Equations",
    "Estimate",
    "Explorer",
    "ExponentialFamily",
    "FiniteModel",
    "Fit",
    "InferenceWarning",
    "Interval",
    "Model",
    "Table",
    "Test",
    "between",
    "capture_recapture",
    "carry_prior",
    "check_theory",
    "colors",
    "compare",
    "conjugate",
    "cramer_rao",
    "datasets",
    "families",
    "figure",
    "formulas",
    "jackknife",
    "least_squares",
    "petersen",
    "positive",
    "prior_distribution",
    "pseudo_true",
    "real",
    "simulate",
    "source",
    "stabilise",
    "unit",
    "use_style",
    "vector",
]
