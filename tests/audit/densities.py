"""The audit's log-densities that do not fit in one expression, or that several models share."""

import numpy as np
from numpy import exp, log
from scipy import special


def compute_bernoulli_logpdf(y, p):
    return y * log(p) + (1 - y) * log(1 - p)


def compute_censored_weibull_logpdf(t, event, a, b):
    z = a * log(t / b)
    return event * (log(a / t) + z) - exp(z)


def compute_naive_gev_logpdf(x, m, s, xi):
    t = (1 + xi * (x - m) / s) ** (-1 / xi)
    return -log(s) + (xi + 1) * log(t) - t


def compute_stable_gev_logpdf(x, m, s, xi):
    z = (x - m) / s
    w = np.where(xi == 0, z, np.log1p(xi * z) / xi)
    return -log(s) - (xi + 1) * w - exp(-w)


def make_box_cox_logpdf(transform):
    return lambda y, lam, m, s: -log(s) - ((transform(y, lam) - m) / s) ** 2 / 2 + (lam - 1) * log(y)


def compute_mixture_logpdf(x, p, m, d, s):
    first = log(p) - ((x - m) / s) ** 2 / 2
    second = log(1 - p) - ((x - m - d) / s) ** 2 / 2
    return np.logaddexp(first, second) - log(s)


def compute_negative_binomial_logpdf(y, m, a):
    return special.gammaln(y + 1 / a) - special.gammaln(1 / a) + y * log(a * m) - (y + 1 / a) * log(1 + a * m)
