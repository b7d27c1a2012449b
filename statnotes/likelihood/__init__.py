"""From one log-density to estimates, intervals and tests.

    specification.py, from_scipy.py   the functions that define a model
    loglik.py                         those functions bound to data: log-likelihood, score, information
    estimation.py, mle.py             the maximization and its result (chapter 7)
    hypothesis.py                     a null hypothesis with its restricted fit
    statistics.py, rstar.py           the likelihood-ratio, Wald and score statistics (chapter 11), and r*
    pivots.py                         the table that maps a `method` to its statistic
    pvalues.py, intervals.py          tests, and the intervals that invert them (chapter 14)
    sandwich.py                       the robust covariance (chapter 15)

The modules share these shapes: n observations, p parameters of which q are free, r restrictions, and a
batch of B problems. `theta` is on the declared scale, and `x` on the unconstrained scale.
"""
