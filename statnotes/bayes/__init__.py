"""Posteriors by quadrature or by Markov chains, priors, and conjugate updates.

`build` reads the prior (`priors`), multiplies it by the likelihood (`unnormalized`) and integrates that
(`integration`). The resulting `Posterior` delegates to `moments`, `marginal` and `mode`.
"""

from . import conjugate
from .build import compute_posterior, prior_distribution
from .integration import DEFAULT_ESS
from .posterior import Posterior
from .priors import carry_prior
