"""Partitions of one series into regimes: the best one, and the posterior over all."""
