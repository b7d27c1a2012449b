"""The Clenshaw-Curtis rule and its adaptive refinement, on integrals with closed forms."""

import numpy as np
import pytest
from pytest import approx

from statnotes.numerics.quadrature.rule import COARSE_WEIGHTS, DEGREE, NODES, WEIGHTS, refine_panels


@pytest.mark.parametrize(("weights", "degree"), [(WEIGHTS, DEGREE), (COARSE_WEIGHTS, DEGREE // 2)])
def test_rule_is_exact_up_to_its_degree(weights, degree):
    powers = np.arange(degree + 1)
    assert NODES ** powers[:, None] @ weights == approx(1 / (powers + 1), rel=1e-12)


@np.errstate(all="ignore")
def test_refinement_resolves_a_peak_between_the_initial_nodes():
    sd = np.array([0.5, 1e-5])
    panels = refine_panels(
        lambda t, line_indices: -(((t - 0.3) / sd[line_indices, None]) ** 2) / 2,
        breakpoints=np.array([[-10.0, 10.0], [-10.0, 10.0]]),
        rtol=1e-10,
        log_atol=np.full(2, -100.0),
        max_panel_count=200,
        should_stop=lambda: False,
    )
    integrals = np.bincount(panels.line_indices, np.exp(panels.log_values) @ WEIGHTS * panels.widths)
    assert integrals == approx(np.sqrt(2 * np.pi) * sd, rel=1e-8)
