"""The size of a grid, estimated before it is built."""

import numpy as np

from statnotes.core.arrays import Array
from statnotes.numerics.integrand.density import LogDensity

from .frame import Frame
from .lines import MAX_PANEL_COUNT, PANEL_RTOL
from .rule import refine_panels


def estimate_evaluation_count(log_f: LogDensity, frame: Frame, log_atol: float) -> int:
    """The product over the coordinates of the evaluations that the line through the center needs."""
    p = len(frame.center)
    center = frame.center[:, None]
    counts = np.zeros(p, int)
    for depth in range(p):

        def evaluate_line(t: Array, line_indices: Array, depth: int = depth) -> Array:
            counts[depth] += t.size
            points = center + np.outer(frame.basis[:, depth], np.sinh(t))
            return log_f(points).reshape(t.shape) + np.log(np.cosh(t))

        breakpoints = frame.compute_breakpoints(center, depth)
        refine_panels(
            evaluate_line, breakpoints, PANEL_RTOL[p], np.array([log_atol]), MAX_PANEL_COUNT[p], lambda: False
        )
    return int(counts.prod())
