"""The proposal distribution: a mixture of multivariate t densities, fitted to earlier draws."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from statnotes.core.arrays import Array

DF_CANDIDATES = np.array([4.0, 7, 12, 25, 60])  # each component takes the best-fitting degrees of freedom
SPLIT_DF = 12.0  # of the components that a split creates
# A heavy-tailed component keeps pi / q bounded.
DEFENSIVE_DF = 2.0
DEFENSIVE_WEIGHT = 0.04
EM_STEP_COUNT = 4
COVARIANCE_JITTER = 1e-10  # relative to the previous covariance
STEP_SIZE_LOG_SD = 0.6


@dataclass(frozen=True)
class MixtureProposal:
    """Component k has probability `weights[k]`, and is `centers[k] + factors[k] @ t` for a standard t."""

    weights: Array  # (K,)
    centers: Array  # (K, p, 1)
    factors: Array  # (K, p, p): square roots of the scale matrices
    df: Array  # (K,)

    @classmethod
    def from_component(cls, center: Array, factor: Array, df: float) -> MixtureProposal:
        """A single t density, with center (p,) and factor (p, p)."""
        return cls(np.ones(1), center[None, :, None], factor[None], np.array([df]))

    @property
    def component_count(self) -> int:
        return len(self.df)

    @property
    def first_center(self) -> Array:
        return self.centers[0, :, 0]

    def evaluate_log_density(self, x: Array) -> Array:
        _, log_terms = self._evaluate_components(x)
        max_term = log_terms.max(axis=0)
        return max_term + np.log(np.exp(log_terms - max_term).sum(axis=0))

    def draw_points(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws (p, count)."""
        components = rng.choice(self.component_count, count, p=self.weights)
        df = self.df[components]
        return self.centers[components, :, 0].T + self._draw_deviations(components, df, df, rng)

    def draw_local_steps(self, x: Array, step_size: float, rng: np.random.Generator) -> Array:
        """An autoregressive step from each point x (p, N), reversible with respect to this density.

        It draws the component and the latent scale of the t given x; given those, x is normal. With a
        small `step_size` it is a random walk.
        """
        p, count = x.shape
        squared_distances, log_terms = self._evaluate_components(x)
        components = (log_terms + rng.gumbel(size=log_terms.shape)).argmax(axis=0)
        centers = self.centers[components, :, 0].T
        df = self.df[components]
        sums_of_squares = df + squared_distances[components, np.arange(count)]
        deviations = self._draw_deviations(components, df + p, sums_of_squares, rng)
        # The step sizes are random, so that some of them suit a narrow region.
        b = np.minimum(step_size * rng.lognormal(0, STEP_SIZE_LOG_SD, count), 1)
        return centers + np.sqrt(1 - b**2) * (x - centers) + b * deviations

    def add_defensive_component(self) -> MixtureProposal:
        """A mixture with one more component, which has heavy tails and covers all the others."""
        center = np.tensordot(self.weights, self.centers, 1)
        deviations = np.concatenate([self.factors, self.centers - center], axis=2)
        factor = _factor_outer_product(np.hstack(deviations * np.sqrt(self.weights)[:, None, None]))
        return MixtureProposal(
            weights=np.append((1 - DEFENSIVE_WEIGHT) * self.weights, DEFENSIVE_WEIGHT),
            centers=np.vstack([self.centers, [center]]),
            factors=np.vstack([self.factors, [factor]]),
            df=np.append(self.df, DEFENSIVE_DF),
        )

    def fit_draws(self, x: Array, ess: float) -> MixtureProposal:
        """The mixture after a few EM steps on draws x (p, N), whose effective sample size is `ess`."""
        p, count = x.shape
        # The current components count as a few draws, so a component with no draws is unchanged.
        prior_count = 1 + p / 4
        q = self
        for _ in range(EM_STEP_COUNT):
            squared_distances, log_terms = q._evaluate_components(x)
            responsibilities = scipy.special.softmax(log_terms, axis=0) * ess / count
            draw_weights = responsibilities * (q.df[:, None] + p) / (q.df[:, None] + squared_distances)
            totals = draw_weights.sum(axis=1)[:, None, None] + 1
            centers = self.centers + (x - self.centers) @ draw_weights[:, :, None] / totals
            weighted_deviations = (x - centers) * np.sqrt(draw_weights[:, None])
            deviations = np.concatenate([weighted_deviations, self.factors * prior_count**0.5], axis=2)
            # Whitening by the previous factors avoids a loss of precision in the sums of squares.
            whitened = q._inverse_factors @ deviations
            covariances = whitened @ whitened.mT / (totals - 1 + prior_count) + COVARIANCE_JITTER * np.eye(p)
            factors = q.factors @ np.linalg.cholesky(covariances)
            component_sizes = responsibilities.sum(axis=1) + ess / 100
            q = MixtureProposal(component_sizes / component_sizes.sum(), centers, factors, q.df)
        return replace(q, df=q._select_df(x, responsibilities))

    def split_component(self, x: Array, component_count: int) -> MixtureProposal:
        """Split a single component along the coordinate on which the spread of the draws x depends most."""
        z = np.tanh(self._inverse_factors[0] @ (x - self.centers[0]) / 3)
        centered_ranks = x.argsort(axis=1).argsort(axis=1) / x.shape[1] - 0.5
        covariance_trends = [(((z * ranks) @ z.T) ** 2).sum() for ranks in centered_ranks]
        j = np.argmax(covariance_trends)
        centers = []
        factors = []
        for group in np.array_split(x[:, np.argsort(x[j])], component_count, axis=1):
            center = group.mean(axis=1, keepdims=True)
            deviations = (group - center) / np.sqrt(group.shape[1])
            centers.append(center)
            factors.append(_factor_outer_product(np.hstack([deviations, self.factors[0] / 10])))
        return MixtureProposal(
            weights=np.full(component_count, 1 / component_count),
            centers=np.array(centers),
            factors=np.array(factors),
            df=np.full(component_count, SPLIT_DF),
        )

    @cached_property
    def _inverse_factors(self) -> Array:
        return np.linalg.inv(self.factors)

    @cached_property
    def _log_constants(self) -> Array:
        p = self.factors.shape[1]
        log_constants = _compute_t_log_constant(self.df, p) - np.linalg.slogdet(self.factors)[1]
        return (np.log(self.weights) + log_constants)[:, None]

    def _evaluate_components(self, x: Array) -> tuple[Array, Array]:
        """The squared Mahalanobis distances (K, N), and the logs (K, N) of the mixture's terms."""
        z = self._inverse_factors @ (x - self.centers)
        df = self.df[:, None]
        squared_distances = np.einsum("kpn,kpn->kn", z, z)
        log_terms = self._log_constants - (df + len(x)) / 2 * np.log1p(squared_distances / df)
        return squared_distances, log_terms

    def _draw_deviations(
        self, components: Array, df: Array, sums_of_squares: Array, rng: np.random.Generator
    ) -> Array:
        """Deviations (p, N) from the centers, with a latent variance of `sums_of_squares` / chi2(df)."""
        z = rng.standard_normal((self.factors.shape[1], len(components)))
        t = z * np.sqrt(sums_of_squares / rng.chisquare(df))
        for k, factor in enumerate(self.factors):
            is_member = components == k
            t[:, is_member] = factor @ t[:, is_member]
        return t

    def _select_df(self, x: Array, responsibilities: Array) -> Array:
        """For each component, the candidate degrees of freedom with the highest weighted log-likelihood."""
        p = len(x)
        df = DF_CANDIDATES[:, None, None]
        squared_distances, _ = self._evaluate_components(x)
        log_densities = _compute_t_log_constant(df, p) - (df + p) / 2 * np.log1p(squared_distances / df)
        return DF_CANDIDATES[(log_densities * responsibilities).sum(axis=2).argmax(axis=0)]


def _factor_outer_product(columns: Array) -> Array:
    """A lower triangular square root of columns @ columns.T."""
    return np.asarray(np.linalg.qr(columns.T, mode="r")).T


def _compute_t_log_constant(df: Array, p: int) -> Array:
    """The log of the normalizing constant of a standard t density in p dimensions."""
    gammaln = scipy.special.gammaln
    return gammaln((df + p) / 2) - gammaln(df / 2) - p / 2 * np.log(np.pi * df)
