"""MLflow's view of the studies."""
