"""The values of a target at which a statistic on its profile stays below a level."""
