"""Zafar et al., on fairness constraints, as Garg's article reports them."""
