"""Quantiles, limits, joint paths, totals and scenarios."""
