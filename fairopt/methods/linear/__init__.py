"""Linear models under a constraint or a penalty."""
