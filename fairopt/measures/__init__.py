"""Rates, gaps, intervals, Pareto arithmetic and selection, on plain arrays."""
