"""The loader that every logged MLflow model names."""
