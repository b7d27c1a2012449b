"""Data, constants and models that the likelihood tests share."""

import numpy as np
from scipy import special, stats

import statnotes as sn

SAMPLE = np.array([1.2, 0.4, 3.1, 2.2, 0.7, 1.6, 5.3, 0.9])
Z_95 = stats.norm.ppf(0.975)
CHI2_95 = stats.chi2.ppf(0.95, 1)


def compute_normal_kernel(x, mean, sd):
    return -np.log(sd) - ((x - mean) / sd) ** 2 / 2


def compute_normal_logpdf(x, mean, sd=1):
    return -(((x - mean) / sd) ** 2) / 2 - np.log(sd) - np.log(2 * np.pi) / 2


def compute_bernoulli_logpdf(y, p):
    return y * np.log(p) + (1 - y) * np.log(1 - p)


def compute_weibull_logpdf(t, event, shape, scale):
    z = shape * np.log(t / scale)
    return event * (np.log(shape / t) + z) - np.exp(z)


def compute_negative_binomial_logpdf(y, mean, alpha):
    rising = special.gammaln(y + 1 / alpha) - special.gammaln(1 / alpha) - special.gammaln(y + 1)
    return rising + y * np.log(alpha * mean) - (y + 1 / alpha) * np.log(1 + alpha * mean)


def build_box_cox_model(transform):
    return sn.Model(
        lambda y, lam, m, s: compute_normal_kernel(transform(y, lam), m, s) + (lam - 1) * np.log(y),
        {"lam": sn.real, "m": sn.real, "s": sn.positive},
    )


def build_logistic_model(coefficient_count):
    return sn.Model(lambda y, X, b: y * (X @ b) - np.logaddexp(0, X @ b), {"b": sn.vector(coefficient_count)})


def build_pair_model():
    return sn.Model(lambda x, y, a, b: -((x - a) ** 2 + (y - b) ** 2) / 2, {"a": sn.real, "b": sn.real})


MEAN_MODEL = sn.Model(lambda x, m: -((x - m) ** 2) / 2, {"m": sn.real})
GAMMA_MODEL = sn.Model(
    lambda x, shape, rate: stats.gamma.logpdf(x, shape, scale=1 / rate),
    {"shape": sn.positive, "rate": sn.positive},
)
NORMAL_MODEL = sn.Model(
    lambda x, mean, sd: stats.norm.logpdf(x, mean, sd), {"mean": sn.real, "sd": sn.positive}
)
WEIBULL_MODEL = sn.Model(compute_weibull_logpdf, {"shape": sn.positive, "scale": sn.positive})
EXPONENTIAL_MODEL = sn.Model(lambda x, rate: np.log(rate) - rate * x, {"rate": sn.positive})
LINE_PARAMETERS = {"a": sn.real, "b": sn.real}
LINE_MODEL = sn.Model(lambda y, x, a, b: -((y - a - b * x) ** 2) / 2, LINE_PARAMETERS)
