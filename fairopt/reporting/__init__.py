"""MLflow, plots and pages."""
