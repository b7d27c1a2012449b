"""Local maximization: the solvers, their starting values, and the test of a maximum."""
