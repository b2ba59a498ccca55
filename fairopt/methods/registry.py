"""The methods that `--method` can name."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import entry_points
from pkgutil import resolve_name

from fairopt.config import StudyConfig
from fairopt.errors import InputError, unknown
from fairopt.methods.interface import Method, Task

ENTRY_POINTS = "fairopt.methods"
# By import path, so that a study loads only the libraries of the methods that it uses.
METHODS = {
    "mlp": "fairopt.methods.surrogate.correction:CorrectedBase",
    "covariance-logistic": "fairopt.methods.linear.covariance:CovarianceLogistic",
    "covariance-svm": "fairopt.methods.linear.covariance:CovarianceSVM",
    "necessity-logistic": "fairopt.methods.linear.covariance:NecessityLogistic",
    "necessity-svm": "fairopt.methods.linear.covariance:NecessitySVM",
    "prejudice-remover": "fairopt.methods.linear.prejudice_remover:PrejudiceRemover",
    "preferential-sampling": "fairopt.methods.resampling.preferential:PreferentialSampling",
    "lfr": "fairopt.methods.representation.lfr:LearnedFairRepresentation",
    "adversarial": "fairopt.methods.representation.adversarial:Adversarial",
    "vfae": "fairopt.methods.representation.vfae:VariationalFairAutoencoder",
}
_PLAIN_MLP = {"plain-mlp": "fairopt.methods.surrogate.mlp:PenalisedMLP"}
RESAMPLERS = {
    "smotenc": "fairopt.methods.resampling.smotenc:balance_groups",
    "preferential": "fairopt.methods.resampling.preferential:sample_preferentially",
}


def find_methods(
    config: StudyConfig, own: Mapping[str, type[Method]] = {}
) -> dict[str, type[Method] | str]:
    """Each of a study's methods, as the user's class or as an import path."""
    known: dict[str, type[Method] | str] = {**METHODS, **_PLAIN_MLP}
    if taken := known.keys() & own.keys():
        raise InputError(f"The method name {min(taken)!r} is taken. Give your class another.")
    if config.network.base == "none":
        known["mlp"] = _PLAIN_MLP["plain-mlp"]
    if set(config.methods) - {*known, *own, "all"}:
        known = {point.name: point.value for point in entry_points(group=ENTRY_POINTS)} | known
    known |= own
    names = [name for one in config.methods for name in (METHODS if one == "all" else [one])]
    for name in names:
        if name not in known:
            raise unknown("method", name, [*known, "all"])
    return {name: known[name] for name in names}


def method_class(found: type[Method] | str) -> type[Method]:
    kind = resolve_name(found) if isinstance(found, str) else found
    if not (isinstance(kind, type) and issubclass(kind, Method)):
        raise InputError(f"{found} is no subclass of fairopt.Method.")
    return kind


def prepare_method(kind: type[Method], task: Task) -> tuple[Method, list[str]]:
    """The method on the task's rows, resampled first if asked, and the notices from that."""
    notices: list[str] = []
    if task.config.resample:
        train, notices = resolve_name(RESAMPLERS[task.config.resample])(task)
        task = replace(task, train=train)
    return kind(task), notices
