"""A user's own torch or Lightning module, with the surrogate penalties added to its loss."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from fairopt.config import StudyConfig
from fairopt.methods.exporting import as_predictor, one_logit
from fairopt.methods.interface import Space
from fairopt.methods.nn.batches import Batch
from fairopt.methods.nn.method import NeuralMethod
from fairopt.methods.nn.stack import Stack, Training
from fairopt.model.predictor import Predictor
from fairopt.storage.trials import Parameters

Builder = Callable[[int], nn.Module] | nn.Module


class ModuleStack(Stack):
    """A stack of one, since the module may bring its own optimiser."""

    steps_per_batch = 1

    def __init__(self, training: Training, module: nn.Module) -> None:
        super().__init__(training)
        self.module: Any = module.train()

    def losses(self, batch: Batch) -> Tensor:
        inputs = batch.inputs.to(batch.weights.dtype)
        outputs = self.module(inputs)
        logits = one_logit(outputs)
        loss = self.outcome_loss(logits[None], batch)
        if not _defines(self.module, "training_step"):
            return loss
        # Its own loss takes the place of the plain cross-entropy within ours.
        is_one_logit = outputs.numel() == len(outputs)
        labels = batch.labels if is_one_logit else batch.labels.long()
        takes_index = self.module.training_step.__code__.co_argcount > 2
        own = self.module.training_step((inputs, labels), *[self.global_step] * takes_index)
        own = own["loss"] if isinstance(own, dict) else own
        return loss + own - binary_cross_entropy_with_logits(logits, batch.labels)

    def configure_optimizers(self) -> Any:
        has_own = _defines(self.module, "configure_optimizers")
        return self.module.configure_optimizers() if has_own else super().configure_optimizers()

    def on_fit_start(self) -> None:
        for name in ("log", "log_dict"):  # Lightning lets only the outermost module log.
            setattr(self.module, name, getattr(self, name))

    def on_fit_end(self) -> None:
        del self.module.log, self.module.log_dict
        if hasattr(self.module, "_trainer"):
            self.module.trainer = None


class ModuleMethod(NeuralMethod):
    """`penalised` makes a subclass for each module."""

    build: Builder
    is_always_penalised = True
    learning_rate, weight_decay, smallest_batch = 0.01, 0.01, 128

    @classmethod
    def settings_read(cls, config: StudyConfig) -> set[str]:
        has_own = _defines(cls.build, "configure_optimizers")
        unread = {"network.learning_rate", "network.weight_decay"} if has_own else set()
        return super().settings_read(config) - unread

    def own_space(self) -> Space:
        return []

    def stack(self, batch: Sequence[Parameters]) -> ModuleStack:
        build = type(self).build
        module = copy.deepcopy(build) if isinstance(build, nn.Module) else build(self.batches.width)
        with torch.no_grad():  # Gives lazy layers their width.
            module.cpu().eval()(torch.zeros(2, self.batches.width))
        return ModuleStack(self.training(batch), module)

    def fit(self, batch: Sequence[Parameters]) -> list[Predictor]:
        predictors, probe = [], self.projection(self.task.train.at_most(256).codes)
        # Seeding reaches every GPU, whichever device trains.
        gpus = range(torch.cuda.device_count() if torch.cuda.is_available() else 0)
        for parameters in batch:
            with torch.random.fork_rng(devices=gpus):
                torch.manual_seed(self.task.config.seed)
                stack = self.stack([parameters])
                stack.fit()
            predictors.append(as_predictor(stack.module, self.projection, probe))
        return predictors


def penalised(build: Builder) -> type[ModuleMethod]:
    """Turn a torch or Lightning module into a method whose penalty weights are searched.

    `FairSearch(method=MyModule)` does this itself. Call it for an entry point, or for a function.

    Args:
        build: A module's class or a function, which takes the number of features; or a module,
            which is copied for each trial. `forward` maps (rows, features) to a logit for each
            row, or for each label. A `training_step` on `(x, y)` and `configure_optimizers` are
            used if the module has them.
    """
    name = getattr(build, "__name__", type(build).__name__).strip("<>")
    return type(name, (ModuleMethod,), {"build": build})


def _defines(module: Any, name: str) -> bool:
    """Lightning has two import names, each with a base class whose methods only complain."""
    owner = getattr(getattr(module, name, None), "__module__", None)
    return owner is not None and not owner.endswith(".core.module")
