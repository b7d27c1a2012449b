"""Limits on CPU time, idle time, memory and processes."""

from statnotes_tools.grading.boundary.kernel import MAX_THREAD_COUNT
from statnotes_tools.grading.limits import Limits

from .sample_course import requires_sandbox
from .scorer import build_scorer


def test_timeout_counts_cpu_time_and_cannot_be_ignored(score_answers, monkeypatch):
    uninterruptible = "import signal\nsignal.signal(2, signal.SIG_IGN)\nwhile True: pass\nk = 5"
    score = score_answers(k=uninterruptible, f="import time\ndef f(): return time.sleep(2.5) or 1")
    assert (score.status, score.marks) == ("cell_timeout", {"k": 2, "f": 2})
    assert "out of time" in score.notes[0]
    monkeypatch.setattr(Limits, "idle_seconds", 1)
    score = score_answers(f="import time\ndef f(): time.sleep(999)")
    assert (score.status, score.marks, list(score.doubts)) == ("cell_timeout", {"k": 2, "f": 0}, ["f"])


@requires_sandbox
def test_memory_and_processes_are_limited_for_the_whole_submission(score_answers):
    fork_template = "import os, time\ndef f():\n    for _ in range({}):\n        if not os.fork():\n"
    fork_template += (
        "            kept = b'x' * {}\n            time.sleep(9)\n    time.sleep(9)\n    return 1"
    )
    score = score_answers(f=fork_template.format(3, 2**28 + 2**27))
    assert (score.status, score.marks) == ("cell_out_of_memory", {"k": 2, "f": 0})
    assert score_answers(f=fork_template.format(MAX_THREAD_COUNT, 1)).status == "too_many_processes"


def test_messages_between_processes_do_not_count_towards_the_timeout(tmp_path):
    question = "def total(f): return f(1)", "assert total(lambda x: x) == 1"
    score_answers = build_scorer(tmp_path, {"many": question}, Limits(cpu_seconds=1))
    assert score_answers(many="def total(f): return max(f(1) for _ in range(25_000))").marks == {"many": 2}
