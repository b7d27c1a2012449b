"""Simulation: Monte Carlo errors, seeding, failed replicates, executors and progress."""

import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import nbformat
import numpy as np
import pytest
from distributed import Client, LocalCluster
from nbclient import NotebookClient
from numpy.testing import assert_array_equal

import statnotes as sn
from statnotes.core.results import Interval
from statnotes.core.status import warn_inference


def sample_normal(rng, size):
    return rng.normal(size=size)


def simulate_with_warning(message, *args, **options):
    with pytest.warns(sn.InferenceWarning, match=message) as caught:
        study = sn.simulate(*args, **options)
    assert len(caught) == 1
    return study


def test_estimates_and_their_errors_match_normal_theory():
    n = 40_000
    study = sn.simulate(sample_normal, n)
    for estimate, value, variance in [
        (study.mean(), 0, 1),
        (study.bias(1), -1, 1),
        (study.variance(), 1, 2),
        (study.mse(1), 2, 6),
        (study.quantile(0.5), 0, np.pi / 2),
    ]:
        assert estimate.agrees(value) and not estimate.agrees(value + 0.15)
        assert estimate.error == pytest.approx(np.sqrt(variance / n), rel=0.15)
    rate = sn.simulate(lambda rng, size: rng.random(size), n).rejection_rate(0.2)
    assert rate.error == pytest.approx(np.sqrt(0.16 / n), rel=0.05)


def test_check_passes_within_tolerance_and_raises_outside_it():
    study = sn.simulate(lambda rng, size: rng.normal([0, 5], size=(size, 2)))
    assert "mean[1]" in repr(study.mean().check([0, 5]))
    assert "plus 0.2" in repr(study.mean().check([0, 5.2], slack=0.2))
    assert (np.int64(3) * study.variance()).agrees(3)
    with pytest.raises(AssertionError, match="theory: wrong"):
        sn.check_theory({"right": (study.variance(), 1), "wrong": (study.mean(), [0, 5.2])})


def test_replicates_are_distinct_and_determined_by_the_seed():
    values = sn.simulate(sample_normal, 2500).values
    assert len(set(values)) == 2500
    assert_array_equal(sn.simulate(sample_normal, 2500).values, values)
    assert not set(sn.simulate(sample_normal, 2500, seed=1).values) & set(values)


def test_unbatched_and_batched_experiments_agree():
    single = sn.simulate(lambda rng, n=3: {"x": rng.normal(size=n)}, 250, chunk=100)
    batch = sn.simulate(lambda rng, size: rng.normal(size=(size, 3)), 250, chunk=100)
    assert_array_equal(single["x"].values, batch.values)
    assert "x [2]" in repr(single) and "250 replicates" in batch._repr_html_()


def test_experiment_can_return_fits_intervals_and_tests():
    def run_experiment(rng):
        fit = sn.least_squares(np.ones(4), rng.normal(size=4))
        return {"fit": fit, "interval": fit.interval([1], 0.8), "test": fit.test([1])}

    study = sn.simulate(run_experiment, 400)
    assert study["fit"].variance().agrees(1 / 4) and study["fit"].se.shape == (400, 1)
    assert study["interval"].coverage(0).agrees(0.8) and study["test"].rejection_rate(0.2).agrees(0.2)
    assert "fit beta[0]" in repr(study)


def test_coverage_excludes_gaps_between_pieces():
    def run_experiment(rng):
        pieces = [(-np.inf, -1), (1, 2)] if rng.random() < 0.3 else [(-1, 1)]
        return Interval.from_pieces(pieces, target="mu", level=0.95, method="profile")

    assert sn.simulate(run_experiment, 500, chunk=3).coverage(0).agrees(0.7)


def test_failures_are_counted_and_boundary_estimates_kept():
    def run_experiment(rng, size):
        warn_inference("inner")
        status = np.resize(["ok", "ok", "boundary", "no_maximum"], size)
        return SimpleNamespace(estimate=np.resize([3, 3, 0, np.nan], size), se=np.ones(size), status=status)

    study = simulate_with_warning("2000 ok, 1000 boundary, 1000 no_maximum.*inner", run_experiment, 4000)
    assert study.failed == 2000 and study.mean().value == 2
    for text in repr(study), str(study.mean()), repr(study.mean().check(2)):
        assert "1000 boundary" in text and "1000 with NaN are left out" in text


def test_nan_is_a_miss_and_does_not_reject():
    study = simulate_with_warning(
        "50 NaN", lambda rng, size: (np.resize([0, np.nan], size), np.ones(size)), 100
    )
    assert study.coverage(0.5).value == 0.5 and "misses" in study.coverage(0.5).note
    assert (
        simulate_with_warning("NaN", lambda rng, size: np.resize([0, np.nan], size), 100)
        .rejection_rate()
        .value
        == 0.5
    )
    assert not simulate_with_warning("10 NaN", lambda rng: np.nan, 10).mean().agrees(0)
    assert not simulate_with_warning("infinite", lambda rng: np.inf, 10).mean().agrees(0)


def test_a_warning_without_a_status_is_still_shown():
    def sample_with_warning(rng, size):
        warn_inference("inner")
        return np.zeros(size)

    assert "not counted" in repr(simulate_with_warning("inner", sample_with_warning, 3000))
    assert simulate_with_warning("5 warned", lambda rng: sample_with_warning(rng, 1), 5).failed == 5


def test_any_executor_gives_the_same_numbers_and_one_warning():
    def run_experiment(rng, size):
        warn_inference("inner")
        return np.sort(rng.normal(size=(size, 200)))[:, 0]

    def simulate_values(executor):
        return simulate_with_warning("inner", run_experiment, 3000, chunk=100, executor=executor).values

    expected = simulate_values(None)
    filters = list(warnings.filters)
    for workers in 1, 4:
        with ThreadPoolExecutor(workers) as pool:
            assert_array_equal(simulate_values(pool), expected)
    assert warnings.filters == filters
    local = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_kwargs": {"dashboard": False}}
    local["scheduler_kwargs"]["dashboard_address"] = "127.0.0.1:0"
    with LocalCluster(n_workers=2, threads_per_worker=2, **local) as cluster, Client(cluster) as client:
        assert_array_equal(simulate_values(client.get_executor()), expected)


def test_memory_is_bounded_by_a_chunk():
    sn.simulate(sample_normal, 2)
    tracemalloc.start()
    sn.simulate(
        lambda rng, size: np.zeros((size, 500))[:, 0], 20_000
    )  # Each view retains 4 MB; 80 MB in all.
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


def test_only_a_long_run_shows_progress(capsys, monkeypatch):
    sn.simulate(sample_normal)
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("statnotes.core.progress.DELAY_SECONDS", 0)
    sn.simulate(sample_normal)
    assert "/10000" in capsys.readouterr().err


def test_noninteractive_notebook_shows_no_progress():
    source = (
        "import statnotes as sn\n"
        "import statnotes.core.progress\n"
        "statnotes.core.progress.DELAY_SECONDS = 0\n"
        "study = sn.simulate(lambda rng: 1)"
    )
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source)])
    assert NotebookClient(notebook).execute().cells[0].outputs == []


def test_invalid_input_raises():
    for experiment, error, message in [
        (lambda rng, size: rng.normal(size=(3, size)), ValueError, "leading axis"),
        (lambda rng: np.zeros(rng.integers(1, 9)), ValueError, "same keys, shapes"),
        (lambda rng: None, TypeError, "real numbers"),
        (lambda: 1, TypeError, "function of"),
    ]:
        with pytest.raises(error, match=message):
            sn.simulate(experiment, 50)
    decisions = sn.simulate(lambda rng, size: rng.random(size) < 0.05)
    with pytest.raises(ValueError, match="use mean"):
        decisions.rejection_rate()
    with pytest.raises(ValueError, match="intervals"):
        decisions.coverage(0)
    with pytest.raises(ValueError, match="truth has shape"):
        decisions.bias([0, 1])
