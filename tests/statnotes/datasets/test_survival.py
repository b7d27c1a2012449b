"""Survival data against published figures, which reveal a mistyped value."""

import numpy as np
from pytest import approx

import statnotes as sn
from statnotes import datasets


def test_lung_matches_published_event_count():
    assert datasets.lung.event.sum() == 165


def test_leukaemia_matches_published_exponential_regression():
    # Venables and Ripley, Modern Applied Statistics with S, chapter 13. The shape does not affect these.
    fit = sn.families.gamma.regress("weeks ~ ag + np.log(wbc)", datasets.leukaemia)
    assert fit.estimate[:3] == approx([5.815, 1.018, -0.304], abs=1e-3)


def test_veterans_match_fit_of_survreg():
    # R's survival::survreg(Surv(time, status) ~ karno + celltype, veteran).
    def compute_weibull_logpdf(t, event, shape, scale):
        z = shape * np.log(t / scale)
        return event * (np.log(shape / t) + z) - np.exp(z)

    model = sn.Model(compute_weibull_logpdf, {"shape": sn.positive, "scale": sn.positive})
    fit = model.regress("days + died ~ score + cell", datasets.veterans, on="scale")
    assert (fit.loglik, fit["shape"]) == approx((-716.514893, 1.066308), abs=1e-5)
    assert (datasets.veterans.treatment == "standard").sum() == 69
