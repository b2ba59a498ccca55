"""The Lightning module that trains many independent models at once."""

import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor

from fairopt.errors import InputError, quiet
from fairopt.methods.nn.batches import Batch, BatchSource, Schedule
from fairopt.methods.nn.monotone import Box
from fairopt.methods.nn.penalty import PenalisedLoss
from fairopt.model.layers import Layer

_LIGHTNING = "pytorch_lightning", "lightning_fabric"


@dataclass(frozen=True)
class Training:
    """`random` gives the initial weights, which are the same for every member and every stack."""

    batches: BatchSource
    schedule: Schedule
    outcome_loss: PenalisedLoss
    learning_rate: float
    weight_decay: float
    random: torch.Generator
    betas: tuple[float, float] = (0.9, 0.999)
    callbacks: Sequence[pl.Callback] = ()


class _AdamW(torch.optim.AdamW):
    def _accelerator_graph_capture_health_check(self) -> None:
        """No graph is captured here, and torch's check would look for a GPU driver at each step."""


class Stack(pl.LightningModule):
    """Subclasses give each member's loss. Nothing may couple members, such as clipping."""

    # Lightning's own work for a batch takes as long as a small step, so it is handed several.
    steps_per_batch = 16

    def __init__(self, training: Training) -> None:
        super().__init__()
        self.training_plan, self.outcome_loss = training, training.outcome_loss

    def losses(self, batch: Batch) -> Tensor:
        """One loss for each member."""
        raise NotImplementedError

    def export(self, member: int) -> list[Layer]:
        """The layers that one member predicts with."""
        raise NotImplementedError

    def parameter_groups(self) -> list[dict[str, object]]:
        return [{"params": self.parameters()}]

    def total_loss(self, rows: Tensor) -> Tensor:
        return self.losses(self.training_plan.batches[rows]).sum()

    def training_step(self, rows: Tensor) -> Tensor | None:
        if self.automatic_optimization:
            loss = self.total_loss(rows)
            if self.training_plan.callbacks:
                self.log("train_loss", loss)
            return loss
        (optimizer,) = self.trainer.optimizers
        decay: Any = self.lr_schedulers()
        for own in rows:
            optimizer.zero_grad()
            torch.autograd.backward(self.total_loss(own))
            optimizer.step()
            decay.step()
        return None

    def configure_optimizers(self) -> Any:
        plan = self.training_plan
        optimizer = _AdamW(
            self.parameter_groups(),
            plan.learning_rate,
            plan.betas,
            weight_decay=plan.weight_decay,
            fused=True,
        )
        for box in (one for one in self.modules() if isinstance(one, Box)):
            optimizer.register_step_post_hook(lambda *_, box=box: box())
        steps = len(plan.schedule)
        decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": decay, "interval": "step"}}

    def fit(self) -> None:
        self.to(self.training_plan.batches.dtype)
        device, callbacks = self.training_plan.batches.device, list(self.training_plan.callbacks)
        if any(isinstance(one, pl.callbacks.Checkpoint) for one in callbacks):
            raise InputError("A Lightning checkpoint is a pickle. Use model.save instead.")
        self.automatic_optimization = bool(callbacks) or self.steps_per_batch == 1
        schedule = self.training_plan.schedule
        batches = schedule if self.automatic_optimization else schedule.by(self.steps_per_batch)
        with quiet(*_LIGHTNING), _ordinary_interrupts(), torch.enable_grad():
            trainer = pl.Trainer(
                accelerator=device.type,
                devices=1 if device.index is None else [device.index],
                max_epochs=1,
                callbacks=callbacks,
                barebones=not callbacks,
                logger=False,
                enable_checkpointing=False,
                enable_progress_bar=any(isinstance(c, pl.callbacks.ProgressBar) for c in callbacks),
                enable_model_summary=False,
                # Named, or Lightning would join whatever SLURM or MPI job it runs within.
                plugins=[LightningEnvironment()],
            )
            trainer.fit(self, batches)


@contextmanager
def _ordinary_interrupts() -> Iterator[None]:
    """Lightning turns Ctrl-C into exit status 1, then ignores it, and SIGTERM into status 0."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except SIGTERMException:
        raise SystemExit(128 + signal.SIGTERM) from None
    except SystemExit as stop:
        if isinstance(stop.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise
    finally:
        if threading.current_thread() is threading.main_thread():
            for number, handler in handlers.items():
                if handler is not None:
                    signal.signal(number, handler)
