"""Count regression data against published figures, which reveal a mistyped value."""

import numpy as np
from pytest import approx

import statnotes as sn
from statnotes import datasets


def test_doctors_match_published_totals_and_deviance():
    # Dobson and Barnett, An Introduction to Generalized Linear Models, chapter 9.
    doctors = datasets.doctors
    assert (doctors.deaths.sum(), doctors.years.sum()) == (731, 181467)
    fit, saturated = (
        sn.families.poisson.regress(f"deaths ~ {terms}", doctors, offset=np.log(doctors.years))
        for terms in ["smoker * age + I(age**2)", "smoker * C(age)"]
    )
    assert 2 * (saturated.loglik - fit.loglik) == approx(1.635, abs=5e-4)


def test_absences_match_fit_of_glm_nb():
    # R's MASS::glm.nb(Days ~ Eth + Sex + Age + Lrn, quine).
    fit = sn.families.negative_binomial.regress("days ~ ethnicity + sex + form + learner", datasets.absences)
    assert (fit.loglik, fit["ethnicity[T.N]"]) == approx((-546.575509, -0.569372), abs=1e-5)


def test_epilepsy_matches_clustered_errors_of_r():
    # R's glm, with the sandwich package's HC0 by subject and no small-sample factor.
    fit = sn.families.poisson.regress("seizures ~ treatment + np.log(baseline) + age", datasets.epilepsy)
    assert fit.loglik == approx(-862.211918, abs=1e-5)
    assert fit.robust(cluster=datasets.epilepsy.patient).se[:3] == approx(
        [0.646348, 0.191255, 0.153027], abs=1e-5
    )
