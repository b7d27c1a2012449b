"""Print the tables of benchmarks and of scaling in docs/performance.md."""

import argparse
import os

for library in ("OPENBLAS", "MKL", "OMP"):
    os.environ[f"{library}_NUM_THREADS"] = "1"  # NumPy reads these on import.

from . import fits, posteriors, regression, resampling, scaling, topics  # noqa: E402, F401
from .harness import BENCHMARKS  # noqa: E402
from .report import generate_own_table, generate_peer_table  # noqa: E402


def run_benchmarks() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("keywords", nargs="*", help="run only the benchmarks whose names contain a keyword")
    parser.add_argument("--no-peers", action="store_true", help="time statnotes alone; no peer is imported")
    parser.add_argument("--repeats", type=int, default=15, help="the maximum number of timings of each call")
    arguments = parser.parse_args()
    if arguments.repeats < 1:
        parser.error(f"--repeats must be at least 1, got {arguments.repeats}")

    def is_selected(name: str) -> bool:
        return not arguments.keywords or any(keyword in name for keyword in arguments.keywords)

    benchmarks = [benchmark for benchmark in BENCHMARKS if is_selected(benchmark.name)]
    scaling_cases = [case for case in scaling.CASES if is_selected(case.name)]
    if not benchmarks and not scaling_cases:
        parser.error(f"no benchmark's name contains any of {arguments.keywords}")

    if benchmarks:
        generate_table = generate_own_table if arguments.no_peers else generate_peer_table
        for line in generate_table(benchmarks, arguments.repeats):
            print(line, flush=True)
        print()
    if scaling_cases:
        for line in scaling.generate_table(scaling_cases):
            print(line, flush=True)


if __name__ == "__main__":
    run_benchmarks()
