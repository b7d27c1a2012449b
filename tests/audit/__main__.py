"""Run random problems, print each failure and a table of verdicts, and exit with 1 if any failed."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy reads it on import.

from . import problems  # noqa: E402
from .report import compute_exit_status, format_failure, format_table  # noqa: E402
from .runner import run_problem, schedule_problems  # noqa: E402


def run_audit() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.audit", description=__doc__)
    parser.add_argument("keywords", nargs="*", help="run only the kinds whose names contain a keyword")
    parser.add_argument("--problems", type=int, default=3000, help="the number of problems")
    parser.add_argument("--seed", type=int, default=0, help="the first problem's seed; the others count up")
    parser.add_argument("--jobs", type=int, help="the number of processes")
    arguments = parser.parse_args()
    try:
        schedule = schedule_problems(arguments.problems, arguments.seed, arguments.keywords)
    except ValueError as error:
        parser.error(str(error))

    kinds = [kind for kind, _ in schedule]
    seeds = [seed for _, seed in schedule]
    outcomes = []
    # A worker does not import this module, so it must register the kinds itself.
    with ProcessPoolExecutor(arguments.jobs, initializer=import_module, initargs=[problems.__name__]) as pool:
        for outcome in pool.map(run_problem, kinds, seeds):
            outcomes.append(outcome)
            if outcome.verdict.is_failure:
                print(format_failure(outcome), flush=True)
    print()
    print(format_table(outcomes))
    return compute_exit_status(outcomes)


if __name__ == "__main__":
    sys.exit(run_audit())
