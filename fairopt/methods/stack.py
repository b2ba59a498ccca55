"""The Lightning module that trains many independent models at once."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException
from torch import Tensor

from fairopt.methods.feed import Batch, Feed, Schedule


class Stack(pl.LightningModule):
    """Subclasses give each member's loss. Nothing may couple members, such as clipping."""

    def __init__(
        self, feed: Feed, schedule: Schedule, learning_rate: float, weight_decay: float
    ) -> None:
        super().__init__()
        self.feed, self.schedule = feed, schedule
        self.learning_rate, self.weight_decay = learning_rate, weight_decay

    def losses(self, batch: Batch) -> Tensor:
        """One loss for each member."""
        raise NotImplementedError

    def training_step(self, rows: Tensor) -> Tensor:
        return self.losses(self.feed[rows]).sum()

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(
            self.parameters(), self.learning_rate, weight_decay=self.weight_decay, fused=True
        )
        steps = len(self.schedule)
        decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": decay, "interval": "step"}}

    def fit(self) -> None:
        self.to(self.feed.dtype)
        with _quiet_lightning(), _ordinary_interrupts(), torch.enable_grad():
            trainer = pl.Trainer(
                accelerator="cpu",
                devices=1,
                max_epochs=1,
                barebones=True,
                # Named, or Lightning would join whatever SLURM or MPI job it runs within.
                plugins=[LightningEnvironment()],
            )
            trainer.fit(self, self.schedule)


@contextmanager
def _quiet_lightning() -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
            yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)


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
