"""Changing the training rows before a model is fitted."""
