"""Releasing and grading assignments in nbgrader's cell format. See docs/teaching.md."""
