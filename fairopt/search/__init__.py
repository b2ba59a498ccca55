"""The batched Optuna loop."""
