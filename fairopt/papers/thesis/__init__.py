"""Rahimbaks (2023), on fairness in neural networks."""
