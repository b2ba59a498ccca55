"""Picking a model, confirming its limits, and its effects on groups."""
