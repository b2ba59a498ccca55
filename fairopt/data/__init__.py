"""Columns, groups, labels, splits and encoding."""
