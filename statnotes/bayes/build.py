"""Build a `Posterior` from a likelihood and a prior, or from a prior alone."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from statnotes.core.domains import Domain, Parameters
from statnotes.core.progress import show_progress
from statnotes.core.status import MULTIPLE_MAXIMA, OK, warn_inference
from statnotes.core.validation import check_choice, convert_to_count
from statnotes.likelihood.loglik import Likelihood
from statnotes.numerics.quadrature.integral import QuadratureIntegral

from .integration import (
    DEFAULT_ESS,
    MAX_QUADRATURE_PARAMETERS,
    QUADRATURE,
    SAMPLING,
    Integral,
    integrate_posterior,
)
from .posterior import Posterior
from .priors import read_prior
from .unnormalized import UnnormalizedPosterior

MIN_ESS = 100
SIMULATED_PRIOR_ERROR = 0.01  # in a probability, under Jeffreys' prior from simulated information


@show_progress
def compute_posterior(
    space: Parameters,
    likelihood: Likelihood | None,
    prior: Any,
    method: str | None = None,
    ess: int = DEFAULT_ESS,
    rng: Any = 0,
) -> Posterior:
    """The posterior, or the prior if `likelihood` is None. `Model.posterior` documents the arguments."""
    p = len(space)
    if method is not None:
        check_choice(method, "method", (QUADRATURE, SAMPLING))
    if p == 0 or (method == QUADRATURE and p > MAX_QUADRATURE_PARAMETERS):
        raise ValueError(f"quadrature handles one to three parameters, but there are {p}")
    unnormalized = UnnormalizedPosterior(
        space, read_prior(prior, space, likelihood), likelihood, may_have_spikes=callable(prior)
    )
    min_ess = convert_to_count(ess, "ess", minimum=MIN_ESS)
    integral = integrate_posterior(unnormalized, method, min_ess, np.random.default_rng(rng))
    if integral.status != OK:
        warn_inference(f"{integral.status}: {_describe_failure(integral)}.")
    error = integral.error
    if likelihood is not None and prior == "jeffreys" and likelihood.specification.information is None:
        error = max(error, SIMULATED_PRIOR_ERROR)
    method = QUADRATURE if isinstance(integral, QuadratureIntegral) else SAMPLING
    return Posterior(space.names, method, error, integral.status, unnormalized, integral)


def _describe_failure(integral: Integral) -> str:
    if isinstance(integral, QuadratureIntegral):
        return f"the quadrature's error may be {integral.error:.0e} (chapter 18)"
    if integral.status == MULTIPLE_MAXIMA:
        return (
            "the search kept finding new modes, or the prior has a narrow component that the chains cannot "
            "reach, so there are no summaries. Compute a posterior for each component (chapter 26)"
        )
    ess = np.minimum(integral.diagnostics.bulk_ess, integral.diagnostics.tail_ess)
    name = integral.density.space.names[np.nan_to_num(ess).argmin()]
    return (
        f"the chains did not mix, so there are no summaries; {name} has the smallest effective sample size. "
        "If a hierarchical model makes a funnel, write it in non-centred form (chapter 26)"
    )


def prior_distribution(log_prior: Callable | str, params: Mapping[str, Domain]) -> Posterior:
    """A proper prior with all the methods of a posterior, to see what it says on any scale. See chapter 18.

    Parameters
    ----------
    log_prior : callable or "flat"
        The log-density, up to a constant. It takes the parameters by name.
    params : mapping of str to Domain
        The name and the domain of each parameter, as for `Model`.

    Returns
    -------
    Posterior
        The prior, normalized by quadrature or by sampling, as `Model.posterior` would choose.

    Raises
    ------
    ValueError
        If the prior is improper.

    Examples
    --------
    >>> uniform = sn.prior_distribution("flat", {"p": sn.unit})
    >>> round(uniform.probability(lambda p: abs(np.log(p / (1 - p))) < 3), 4)
    0.9051
    """
    return compute_posterior(Parameters(params), None, log_prior)
