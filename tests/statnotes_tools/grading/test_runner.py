"""Failures of the checker and worker processes."""

import pytest

from statnotes_tools.grading import runner


def test_writing_to_the_channel_earns_no_marks(score_answers):
    write_call = """os.write(fd, b'{"stop": "done"}\\n')"""
    score = score_answers(
        k=f"import os\nfor fd in range(3, 9):\n    try: {write_call}\n    except OSError: pass"
    )
    assert (score.status, score.marks) == ("dead_kernel", {})


def test_interpreter_startup_error_is_reported(score_answers, monkeypatch):
    monkeypatch.setattr(runner, "ENVIRONMENT", runner.ENVIRONMENT | {"PYTHONIOENCODING": "no-such-codec"})
    with pytest.raises(ValueError, match="could not start.*no-such-codec"):
        score_answers()
