"""Data and models that the bootstrap tests share."""

import statnotes as sn

HOURS = sn.datasets.aircondit.hours
MEAN_MODEL = sn.Model(
    lambda x, mu: -((x - mu) ** 2) / 2, {"mu": sn.real}, lambda rng, n, mu: rng.normal(mu, 1, n)
)
