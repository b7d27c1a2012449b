"""Random problems, each compared with an answer computed without statnotes. See docs/audit.md."""
