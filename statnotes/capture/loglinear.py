"""Fit log-linear models to two to five lists, singly or averaged by AIC."""

from collections.abc import Iterable
from typing import Any, overload

import numpy as np
import scipy

from statnotes.core.arrays import Array
from statnotes.core.status import BOUNDARY, NO_MAXIMUM, NOT_CONVERGED, NOT_IDENTIFIED, OK, warn_inference

from .histories import Interactions, build_designs, enumerate_pairwise_models, read_counts, read_interactions
from .poisson import PoissonModels, detect_unbounded_below
from .results import CAUSES, LogLinear, ModelAverage

NEGLIGIBLE_WEIGHT = 1e-3  # Models with no finite estimate and less total weight are left out of the average.
MIN_REPORTED_WEIGHT = 5e-5  # A smaller weight would print as 0.00%.
AIC_DECIMALS = 6  # Models that tie to this precision keep their order.


@overload
def capture_recapture(counts: Any, interactions: None = None) -> ModelAverage: ...
@overload
def capture_recapture(counts: Any, interactions: Iterable[str]) -> LogLinear: ...
def capture_recapture(counts: Any, interactions: Iterable[str] | None = None) -> LogLinear | ModelAverage:
    """Estimate a population's size N from two to five overlapping lists, by Poisson log-linear models.

    The population must be closed and the records correctly matched. The interaction of all the lists is
    assumed zero, which the data cannot check. See chapter 19.

    Parameters
    ----------
    counts : dict or Series
        Maps capture histories to counts: "110" means on lists 1 and 2 but not 3. A history that is left out
        has the count 0.
    interactions : list of str, optional
        `["12", "23"]` fits one model, and `[]` is independence; "123" implies its three pairs. By default,
        every choice of pairs is fitted and averaged.

    Returns
    -------
    LogLinear or ModelAverage
        The one model if `interactions` is given, and otherwise the average.

    Examples
    --------
    >>> sn.capture_recapture(sn.datasets.hepatitis, ["12", "13", "23"])
    Log-linear model: 271 seen
    model     estimate   se  deviance  df    AIC
    12+13+23      1313  518         0   0  51.39
    >>> round(sn.capture_recapture(sn.datasets.hepatitis).estimate)
    1309
    """
    list_count, y = read_counts(counts)
    if interactions is None:
        average = _average_fits(_fit_models(enumerate_pairwise_models(list_count), list_count, y))
        if average.status != OK:
            warn_inference(f"{average.status}: {average.note} See chapter 19.")
        return average
    (fit,) = _fit_models([read_interactions(interactions, list_count)], list_count, y)
    if fit.status != OK:
        warn_inference(f"{fit.status}: under this model, {CAUSES[fit.status]} (chapter 19).")
    return fit


def _fit_models(models: list[Interactions], list_count: int, y: Array) -> list[LogLinear]:
    X = build_designs(models, list_count)
    unseen_rows, observed_X = X[:, 0], X[:, 1:]
    poisson_models = PoissonModels(observed_X, y == 0)
    log_means, deviance = poisson_models.fit_counts(y)
    log_unseen, log_unseen_variance = poisson_models.estimate_intercept(log_means)

    # The intercept is the log mean of the unseen cell. Empty cells may leave it unbounded on either side.
    signed_intercepts = np.stack([unseen_rows, -unseen_rows], axis=1)
    is_unbounded_below, is_unbounded_above = detect_unbounded_below(observed_X, y == 0, signed_intercepts).T
    cases = [
        np.isnan(deviance),
        is_unbounded_below & is_unbounded_above,
        is_unbounded_above,
        is_unbounded_below,
    ]
    status = np.select(cases, [NOT_CONVERGED, NOT_IDENTIFIED, NO_MAXIMUM, BOUNDARY], OK)
    unseen = np.exp(np.select(cases, [np.nan, np.nan, np.inf, -np.inf], log_unseen))
    se = np.sqrt(unseen + unseen**2 * np.where(status == OK, log_unseen_variance, np.nan))

    saturated_loglik = np.sum(scipy.special.xlogy(y, y) - y - scipy.special.gammaln(y + 1))
    parameter_counts = X.any(axis=1).sum(axis=1)
    aic = deviance - 2 * saturated_loglik + 2 * parameter_counts
    seen = int(y.sum())
    return [
        LogLinear(
            name="+".join(model) or "independent",
            seen=seen,
            unseen=unseen.item(k),
            estimate=seen + unseen.item(k),
            se=se.item(k),
            deviance=deviance.item(k),
            df=poisson_models.df.item(k),
            aic=aic.item(k),
            status=status.item(k),
            design=X[k],
            counts=y,
        )
        for k, model in enumerate(models)
    ]


def _average_fits(fits: list[LogLinear]) -> ModelAverage:
    fits = sorted(fits, key=lambda fit: round(fit.aic, AIC_DECIMALS))
    aic, unseen, se = np.array([(fit.aic, fit.unseen, fit.se) for fit in fits]).T
    weights = np.exp(-(aic - aic.min()) / 2)
    weights /= weights.sum()
    weight_by_status = {status: weights @ [fit.status == status for fit in fits] for status in CAUSES}
    notes = [
        f"In models with {weight:.2%} of the weight, {CAUSES[status]}."
        for status, weight in weight_by_status.items()
        if weight > MIN_REPORTED_WEIGHT
    ]

    is_finite = np.isfinite(unseen)
    average_unseen = np.nan
    average_se = np.nan
    if np.isnan(aic).any():
        status = NOT_CONVERGED
        notes = ["A model could not be fitted, so there are no weights."]
    elif weights @ ~is_finite >= NEGLIGIBLE_WEIGHT:
        status = NO_MAXIMUM if weight_by_status[NO_MAXIMUM] >= NEGLIGIBLE_WEIGHT / 2 else NOT_IDENTIFIED
        if status == NO_MAXIMUM:
            average_unseen = np.inf
        notes.append("So the average has no finite value, but its interval is still given.")
    else:
        status = BOUNDARY if weight_by_status[BOUNDARY] > 0.5 else OK
        finite_weights = weights[is_finite] / weights[is_finite].sum()
        average_unseen = finite_weights @ unseen[is_finite]
        if status == OK:
            deviations = unseen[is_finite] - average_unseen
            average_se = finite_weights @ np.hypot(np.nan_to_num(se[is_finite]), deviations)
        if not is_finite.all():
            notes.append(f"The average leaves out {np.sum(~is_finite)} model(s) with no finite estimate.")

    models = {fit.name: fit for fit in fits}
    return ModelAverage(
        seen=fits[0].seen,
        estimate=fits[0].seen + float(average_unseen),
        se=float(average_se),
        status=status,
        models=models,
        weights=dict(zip(models, weights.tolist(), strict=True)),
        note="\n".join(notes),
    )
