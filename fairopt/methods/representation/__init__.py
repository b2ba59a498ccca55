"""Learned representations that hide the group."""
