"""The study folder, which is the one source of truth, and the home."""
