"""Markdown tables of the benchmarks, generated a row at a time as the benchmarks run."""

from collections.abc import Iterator, Sequence

from .harness import Benchmark, measure_both_times, measure_own_time

OMITTED_PEERS_NOTE = "glum is left out of the regression benchmarks, because it has no build for Python 3.15."


def format_number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def format_row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def format_target(target_ratio: float | None, ratio: float) -> str:
    if target_ratio is None:
        return ""
    return f"{target_ratio:g}x" if ratio >= target_ratio else f"{target_ratio:g}x, missed"


def generate_peer_table(benchmarks: Sequence[Benchmark], max_repeats: int) -> Iterator[str]:
    yield format_row("Benchmark", "Peer", "statnotes, ms", "Peer, ms", "Ratio", "Goal")
    yield "|---|---|--:|--:|--:|---|"
    for benchmark in benchmarks:
        own_seconds, peer_seconds = measure_both_times(benchmark, max_repeats)
        ratio = peer_seconds / own_seconds
        yield format_row(
            benchmark.name,
            benchmark.peer_name,
            format_number(1e3 * own_seconds),
            format_number(1e3 * peer_seconds),
            f"{format_number(ratio)}x",
            format_target(benchmark.target_ratio, ratio),
        )
    yield ""
    yield OMITTED_PEERS_NOTE


def generate_own_table(benchmarks: Sequence[Benchmark], max_repeats: int) -> Iterator[str]:
    yield format_row("Benchmark", "statnotes, ms")
    yield "|---|--:|"
    # Benchmarks with the same name differ only in their peer.
    for benchmark in {benchmark.name: benchmark for benchmark in benchmarks}.values():
        yield format_row(benchmark.name, format_number(1e3 * measure_own_time(benchmark, max_repeats)))
