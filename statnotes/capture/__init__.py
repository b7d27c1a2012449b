"""Capture-recapture: population size from overlapping lists. See chapter 19."""

from .loglinear import capture_recapture
from .two_lists import petersen
