"""The ways to fit a fair model, behind one small interface."""
