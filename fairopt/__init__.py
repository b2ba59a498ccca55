"""Find the accuracy-fairness Pareto front of a yes/no model on a table about people."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fairopt.errors import InputError, NoModelFound, Notice
from fairopt.version import __version__

if TYPE_CHECKING:
    from fairopt.auditing import audit
    from fairopt.estimator import FairSearch
    from fairopt.io.builtin import load_dataset
    from fairopt.methods.interface import Axis, Choice, Method, Task
    from fairopt.methods.nn.modules import penalised
    from fairopt.metrics.rates import Rate
    from fairopt.model.checking import Check
    from fairopt.model.served import FairModel, load_model
    from fairopt.search.sampler import GuidedSampler

# Loaded on first use, so that the command line starts without pandas or torch.
_MODULES = {
    **dict.fromkeys(["Axis", "Choice", "Method", "Task"], "fairopt.methods.interface"),
    **dict.fromkeys(["FairModel", "load_model"], "fairopt.model.served"),
    "Check": "fairopt.model.checking",
    "FairSearch": "fairopt.estimator",
    "GuidedSampler": "fairopt.search.sampler",
    "Rate": "fairopt.metrics.rates",
    "audit": "fairopt.auditing",
    "load_dataset": "fairopt.io.builtin",
    "penalised": "fairopt.methods.nn.modules",
}
__all__ = ["InputError", "NoModelFound", "Notice", "__version__", *_MODULES]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fairopt' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)
