"""The kinds of problem. Importing this package registers them all."""

from . import (
    formula_terms,
    identities,
    likelihood,
    monte_carlo,
    posteriors,
    priors,
    regression,
    resampling,
    row_dependence,
    search,
    topics,
)
