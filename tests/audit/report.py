"""The audit's table of verdicts and its exit status."""

from collections.abc import Sequence

from .checker import Verdict
from .runner import Outcome

MAX_DETAIL_LENGTH = 400


def format_failure(outcome: Outcome) -> str:
    detail = " ".join(outcome.detail.split())[:MAX_DETAIL_LENGTH]
    return f"{outcome.verdict}: {outcome.kind} --seed {outcome.seed}: {detail}"


def format_table(outcomes: Sequence[Outcome]) -> str:
    """Return a Markdown table of verdict counts, with a row for each kind and a row of totals."""
    groups = {}
    for outcome in outcomes:
        groups.setdefault(outcome.kind.replace("_", " "), []).append(outcome)
    groups["all"] = outcomes

    headings = [*Verdict, "redraws"]
    lines = [f"| kind | {' | '.join(headings)} |", "|---|" + "--:|" * len(headings)]
    for name, group in groups.items():
        counts = [sum(outcome.verdict == verdict for outcome in group) for verdict in Verdict]
        counts.append(sum(outcome.redraw_count for outcome in group))
        lines.append(f"| {name} | {' | '.join(map(str, counts))} |")
    return "\n".join(lines)


def compute_exit_status(outcomes: Sequence[Outcome]) -> int:
    """Return 1 if any problem failed or none was run, and 0 otherwise."""
    return int(not outcomes or any(outcome.verdict.is_failure for outcome in outcomes))
