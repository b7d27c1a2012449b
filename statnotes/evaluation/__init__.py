"""Calls of a user's function: batch evaluation, targets and row dependence."""
