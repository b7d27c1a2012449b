"""Built-in models, each with a sampler, its expected information and its distribution function.

See chapter 7. `regress` puts its predictor on the parameter in bold, unless `on` names another.

| family | parameters |
|---|---|
| `normal` | **`mean`**, `sd` |
| `bernoulli`, `binomial` (data: successes, `trials`) | **`p`** |
| `beta_binomial` (the same data; `rho` is the correlation between trials) | **`p`**, `rho` |
| `poisson` | **`mean`** |
| `geometric` (trials: 1, 2, ...), `geometric_failures` (0, 1, ...) | **`p`** |
| `negative_binomial` (variance mean + alpha mean^2) | **`mean`**, `alpha` |
| `exponential` | **`rate`**; in a regression, also `mean` |
| `gamma` | `shape`, `rate`; in a regression, **`mean`**, `shape` |
| `beta` | `a`, `b`; in a regression, **`mean`**, `precision` (a + b) |
| `weibull` | `shape`, **`scale`** |
| `lognormal` | **`mu`**, `sigma` |
| `logistic`, `cauchy`, `laplace`; `student_t` | **`location`**, `scale`; and `df` |
| `gev` (extreme value; `shape` is above -1, and 0 for a Gumbel variable) | **`location`**, `scale`, `shape` |
| `uniform` | `low`, `high` |

>>> sn.families.gamma.fit(sn.datasets.precip.inches).estimate.round(4)
array([4.7171, 0.1352])
"""

from .counts import (
    bernoulli,
    beta_binomial,
    binomial,
    geometric,
    geometric_failures,
    negative_binomial,
    poisson,
)
from .location_scale import cauchy, gev, laplace, logistic, normal, student_t, uniform
from .positive import beta, exponential, gamma, lognormal, weibull
