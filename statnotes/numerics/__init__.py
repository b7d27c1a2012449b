"""Numerical methods. Each solver works on a batch of independent problems at once.

Arrays hold coordinates on their first axis and the batch on their last. With p coordinates and B problems,
one point for each problem has shape (p, B), m points for each have shape (p, m, B), and a basis has shape
(p, p, B) with one direction in each column. `batch_indices` (B) says which of the objective's problems each
column belongs to. Points are on the unconstrained scale: log or logit for a bounded parameter.
"""
