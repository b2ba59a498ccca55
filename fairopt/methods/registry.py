"""The methods that `--method` can name."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from fairopt.errors import unknown
from fairopt.methods.interface import Method, Task

# By import path, so that a study loads only the libraries of the methods that it uses.
METHODS = {
    "mlp": "fairopt.methods.correction:CorrectedBase",
    "covariance-logistic": "fairopt.methods.covariance:CovarianceLogistic",
    "covariance-svm": "fairopt.methods.covariance:CovarianceSVM",
    "necessity-logistic": "fairopt.methods.covariance:NecessityLogistic",
    "necessity-svm": "fairopt.methods.covariance:NecessitySVM",
    "prejudice-remover": "fairopt.methods.prejudice_remover:PrejudiceRemover",
    "preferential-sampling": "fairopt.methods.preferential:PreferentialSampling",
    "lfr": "fairopt.methods.lfr:LearnedFairRepresentation",
    "adversarial": "fairopt.methods.adversarial:Adversarial",
    "vfae": "fairopt.methods.vfae:VariationalFairAutoencoder",
}
_FROM_SCRATCH = "fairopt.methods.mlp:PenalisedMLP"
RESAMPLERS = {
    "smotenc": "fairopt.methods.smotenc:balance_groups",
    "preferential": "fairopt.methods.preferential:sample_preferentially",
}


def method_names(asked: Sequence[str]) -> list[str]:
    for name in asked:
        if name != "all" and name not in METHODS:
            raise unknown("method", name, [*METHODS, "all"])
    return list(METHODS) if "all" in asked else list(asked)


def prepare_method(name: str, task: Task) -> tuple[Method, list[str]]:
    """The method on the task's rows, resampled first if asked, and the notices from that."""
    notices: list[str] = []
    if task.config.resample:
        train, notices = resolve_name(RESAMPLERS[task.config.resample])(task)
        task = replace(task, train=train)
    is_from_scratch = name == "mlp" and task.config.network.base == "none"
    return resolve_name(_FROM_SCRATCH if is_from_scratch else METHODS[name])(task), notices
