"""Parallel scoring of a class's notebooks, with a cache in OUT/.statnotes/scores."""

import hashlib
import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import asdict, replace
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import psutil
from tqdm import tqdm

from . import sandbox
from .cells import Cell
from .limits import Limits
from .master import Master, get_grade_id
from .runner import Runner
from .scoring import Score, score_notebook
from .store import Store
from .validation import Validation, validate_master


class Job(NamedTuple):
    master: Master  # with the `received_sources` of this notebook
    cells: list[Cell]
    student_files: dict[Path, Path]


class BatchResult(NamedTuple):
    scores: list[Score]  # one for each job
    run_count: int  # the distinct notebooks that were not in the cache


def score_submissions(runner: Runner, jobs: list[Job], store: Store) -> BatchResult:
    """Score each distinct job once, unless the cache has its score."""
    environment_hash = hash_environment(runner)
    cache_keys = [_build_cache_key(environment_hash, job) for job in jobs]
    notebooks = {key: job for key, job in zip(cache_keys, jobs, strict=True) if job.cells}
    scores = {key: score for key in notebooks if (score := _load_score(store, key))}
    pending_keys = [key for key in notebooks if key not in scores]
    # Validate first, or a library that the master lacks would give the whole class 0.
    validation = _get_validation(runner, store, f"scores/{environment_hash}")
    store.save_assignment(runner.master)

    def compute_score(key: str) -> None:
        job = notebooks[key]
        job_runner = replace(runner, master=job.master, student_files=job.student_files)
        scores[key] = score_notebook(job_runner, validation, job.cells)
        _save_score(store, key, scores[key])  # immediately, so that an interrupted run can resume

    executor = ThreadPoolExecutor(_count_workers(runner.limits))
    try:
        futures = [executor.submit(compute_score, key) for key in pending_keys]
        progress = tqdm(
            as_completed(futures), desc="Grading", total=len(futures), unit="notebook", disable=not futures
        )
        for future in progress:
            future.result()
    finally:
        runner.cancel_event.set()
        executor.shutdown(cancel_futures=True)
    # A submission without cells has a status of its own.
    return BatchResult([scores.get(key, Score("ok")) for key in cache_keys], len(pending_keys))


def hash_environment(runner: Runner) -> str:
    """Hash everything but the notebook on which an automatic mark depends."""
    master = runner.master
    cells = [
        [role, get_grade_id(cell), cell.source if cell.cell_type == "code" else "", handout_source]
        for cell, role, handout_source in zip(master.cells, master.roles, master.handout_sources, strict=True)
    ]
    points = [[question.name, question.points] for question in master.coded_questions]
    versions = [sys.version, *map(metadata.version, ("numpy", "scipy", "pandas"))]
    settings = [cells, points, versions, asdict(runner.limits), runner.is_sandboxed]
    digest = hashlib.sha256(json.dumps(settings).encode())
    source_paths = sorted(path for package in sandbox.PACKAGE_DIRECTORIES for path in package.rglob("*.py"))
    data_paths = [master.path.parent / file for file in master.handout_files + master.hidden_files]
    for path in source_paths + data_paths:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _build_cache_key(environment_hash: str, job: Job) -> str:
    cells = [[cell.kind, cell.source, cell.grade_id] for cell in job.cells]
    # A stored file's name is the digest of its contents.
    files = sorted([str(path), source.name] for path, source in job.student_files.items())
    text = json.dumps([environment_hash, cells, job.master.received_sources, files])
    return f"scores/{hashlib.sha256(text.encode()).hexdigest()}"


def _get_validation(runner: Runner, store: Store, key: str) -> Validation:
    cached = store.load_json(key)
    if cached:
        return Validation.from_json(cached)
    validation = validate_master(runner)
    store.save_json(key, validation.to_json())
    return validation


def _load_score(store: Store, key: str) -> Score | None:
    """Return the cached score, unless a module that the notebook lacked has since been installed."""
    cached = store.load_json(key)
    if cached and cached["found"] == _filter_importable_modules(cached["score"]["missing"]):
        return Score(**cached["score"])
    return None


def _save_score(store: Store, key: str, score: Score) -> None:
    store.save_json(key, {"score": asdict(score), "found": _filter_importable_modules(score.missing)})


def _filter_importable_modules(module_names: list[str]) -> list[str]:
    return [name for name in module_names if name in sys.modules or find_spec(name)]


def _count_workers(limits: Limits) -> int:
    """One for each usable CPU, if there is enough memory for each to reach its limit."""
    cpu_count = os.process_cpu_count() or 1
    max_by_memory = psutil.virtual_memory().available // limits.memory_bytes
    return max(min(cpu_count, max_by_memory), 1)
