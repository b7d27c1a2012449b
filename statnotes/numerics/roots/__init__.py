"""Roots of square systems in which each equation is a sum of terms. Points are on the unconstrained scale."""
