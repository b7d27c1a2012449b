"""The trust boundary: a notebook runs in two processes, a worker for the student's code and a checker.

The checker sends pickles, which can harm only the process that loads them. The worker replies in JSON,
which the checker decodes to plain values and proxies.
"""
