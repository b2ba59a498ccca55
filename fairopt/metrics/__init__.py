"""Rates, gaps, objectives, counts, intervals and Pareto arithmetic, on plain arrays."""
