"""The scikit-learn interface."""

from fairopt.estimator.search import FairSearch

__all__ = ["FairSearch"]
