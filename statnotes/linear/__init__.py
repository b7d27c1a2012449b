"""Least squares at any rank, with weights, correlated errors and linear restrictions (chapter 6)."""

from .contrast import Contrast
from .estimate import least_squares
from .fit import LeastSquares
