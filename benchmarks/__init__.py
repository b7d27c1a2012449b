"""Timings of statnotes and of its fastest peers: `make bench`. See docs/performance.md."""
