"""Pairs of results that must agree with each other."""

import numpy as np

import statnotes as sn

from ..fit_problem import FitProblem, draw_target
from ..runner import register_kind

REPLICATE_COUNT = 40


@register_kind(weight=6)
def check_interval_against_test(rng, checker):
    """At a limit of an interval, the p-value is one minus the level."""
    problem = FitProblem(
        rng,
        checker,
        is_suitable=lambda case: not case.is_multimodal and len(case.params) <= 2,
        max_sample_size=100,
    )
    fit, oracle = problem.fit_with_oracle()
    level = rng.choice([0.5, 0.8, 0.9, 0.95])
    name, g = draw_target(rng, oracle)
    label = f"{name} at level {level}"
    target = problem.make_target(g)
    width = np.ptp(oracle.find_range(g))
    interval = fit.interval(target, level)
    checker.compare_values(label, tuple(interval), oracle.find_range(g, level), 3e-3 * width, result=interval)

    wider = fit.interval(target, (3 + level) / 4)
    for limit, wider_limit in zip(interval, wider, strict=True):
        # A limit that does not move with the level is an end of the target's range.
        if abs(limit - wider_limit) > 1e-3 * width:
            test = fit.test(lambda limit=limit, **theta: target(**theta) - limit)
            checker.compare_values(f"p-value of {label}", test.pvalue, 1 - level, 1e-3, result=test)


@register_kind(weight=4)
def check_batch_against_single(rng, checker):
    problem = FitProblem(rng, checker, is_suitable=lambda case: len(case.params) <= 2, max_sample_size=25)
    model = problem.model
    samples = [problem.case.draw_sample(rng, problem.n)[0] for _ in range(REPLICATE_COUNT)]
    columns = [np.array(column) for column in zip(*samples, strict=True)]
    name = rng.choice(problem.names)
    fits = model.fit_many(*columns)
    regular_indices = np.flatnonzero(fits.status == "ok")

    lowest_index = regular_indices[fits.loglik[regular_indices].argmin()]
    for index in [*rng.choice(REPLICATE_COUNT, 5), lowest_index]:
        fit = model.fit(*samples[index])
        expected_statuses = problem.case.classify_sample(*samples[index])
        checker.check_status(f"replicate {index} alone", fit.status, expected_statuses)
        checker.check_status(f"replicate {index} in the batch", fits.status[index], {fit.status})
        if fit.status == "ok":
            actual = [fits.estimate[index], fits.se[index]]
            checker.compare_values(f"replicate {index}", actual, [fit.estimate, fit.se], 1e-3 * fit.se)

    intervals = model.fit_many(*(column[regular_indices] for column in columns)).interval(name)
    for index in rng.choice(len(regular_indices), 2):
        single = model.fit(*samples[regular_indices[index]]).interval(name)
        expected = np.array(tuple(single))
        actual = [intervals.low[index], intervals.high[index]]
        label = f"interval of replicate {regular_indices[index]}"
        # A limit that happens to be near 0 is no more precise than the interval's width allows.
        tolerance = 1e-3 * np.abs(expected) + 1e-5 * (1 + np.nan_to_num(np.ptp(expected), posinf=0))
        checker.compare_values(label, actual, expected, tolerance, result=single)
        checker.check_status(f"{label} in the batch", intervals.status[index], {"ok"})


@register_kind(weight=4)
def check_reparameterization(rng, checker):
    """A profile interval is equivariant under a power of a positive parameter."""
    problem = FitProblem(
        rng, checker, is_suitable=lambda case: sn.positive in case.params.values() and not case.is_multimodal
    )
    fit, _ = problem.fit_with_oracle()
    name = rng.choice([name for name, domain in problem.case.params.items() if domain == sn.positive])
    power = rng.choice([-1, 0.5, 2])

    def compute_logpdf(*data, **theta):
        return problem.model.logpdf(*data, **theta | {name: theta[name] ** (1 / power)})

    interval = sn.Model(compute_logpdf, problem.case.params).fit(*problem.data).interval(name)
    expected = np.sort(np.array(tuple(fit.interval(name))) ** power)
    checker.compare_values(
        f"{name} to the power {power}", tuple(interval), expected, 1e-3 * expected, result=interval
    )


@register_kind(weight=4)
def check_weights_against_repeated_rows(rng, checker):
    problem = FitProblem(rng, checker, is_suitable=lambda case: not case.is_multimodal, max_sample_size=60)
    counts = rng.poisson(2, problem.n)
    name = rng.choice(problem.names)
    weighted = problem.model.fit(*problem.data, weights=counts)
    problem.repeat_rows(counts)
    repeated, _ = problem.fit_with_oracle()

    def summarize_fit(fit):
        return np.array([fit[name], *fit.interval(name), fit.delta(name).se, fit.robust().delta(name).se])

    expected = summarize_fit(repeated)
    estimate, low, high, se, _ = expected
    tolerance = 1e-3 * (se + np.array([0, estimate - low, high - estimate, 0, 0]))
    # A singular sandwich is NaN on both sides.
    checker.compare_values(
        name, summarize_fit(weighted), expected, tolerance, result=weighted, equal_nan=True
    )
