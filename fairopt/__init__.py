"""Find the accuracy-fairness Pareto front of a yes/no model on a table about people."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairopt.errors import InputError, NoModelFound, Notice
from fairopt.version import __version__

if TYPE_CHECKING:
    from fairopt.auditing import audit
    from fairopt.estimator import FairSearch
    from fairopt.model.served import FairModel, load_model

__all__ = [
    "FairModel",
    "FairSearch",
    "InputError",
    "NoModelFound",
    "Notice",
    "__version__",
    "audit",
    "load_model",
]

# Loaded on first use, so that the command line starts without pandas or torch.
_MODULES = {
    "FairModel": "fairopt.model.served",
    "FairSearch": "fairopt.estimator",
    "audit": "fairopt.auditing",
    "load_model": "fairopt.model.served",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fairopt' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
