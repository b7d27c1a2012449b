"""The regression and the response distribution of a fit."""

from statnotes.core.data import Data
from statnotes.likelihood.mle import MLE

from .distribution import Distribution
from .loglik import RegressionLikelihood
from .model import Regression


def get_regression(mle: MLE) -> Regression | None:
    """Return the regression that was fitted, or None if the model has no predictors."""
    return mle.likelihood.regression if isinstance(mle.likelihood, RegressionLikelihood) else None


def build_fitted_distribution(mle: MLE, data: Data) -> Distribution:
    """Return the distribution of each row of `data` at the estimate."""
    theta = mle.finite_theta[:, None]
    columns = list(data.columns)
    regression = get_regression(mle)
    if regression is not None:
        return regression.build_distribution(theta, columns)
    parameters = mle.space.to_kwargs(theta[..., None])
    return Distribution(mle.likelihood.specification, [], columns, parameters)
