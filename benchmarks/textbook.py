"""fairopt against the textbook loop: one Lightning `fit` and one MLflow run for each trial.

Both sides train the same network on the same encoded Adult rows, with the same batch size,
epochs and optimiser. The textbook side has Lightning's logger, checkpoints and bar off, and
logs no models; fairopt's time includes logging the front's models. A last row sets fairopt's
default method against the same textbook loop.
"""

import argparse
import logging
import math
import tempfile
import time
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import optuna
import pytorch_lightning as pl
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.timing import timed
from fairopt.config import StudyConfig
from fairopt.data.dataset import Dataset, prepare
from fairopt.data.encoding import Projection
from fairopt.io.builtin import configure, load_table
from fairopt.search.loop import run_study
from fairopt.search.runner import Runner
from fairopt.storage.home import Home
from fairopt.tracking.connection import Destination, connect
from fairopt.tracking.runs import Entries, FinishedRun, write_run
from fairopt.tracking.tracker import Tracker

HIDDEN, EPOCHS, LEARNING_RATE, WEIGHT_DECAY = [32, 16], 10, 0.003, 0.1


class PenalisedNetwork(pl.LightningModule):
    def __init__(self, inputs: int, weight: float, first_share: float, steps: int) -> None:
        super().__init__()
        layers = [nn.Linear(a, b) for a, b in pairwise([inputs, *HIDDEN, 1])]
        self.network = nn.Sequential(*[part for one in layers for part in (one, nn.ReLU())][:-1])
        self.weight, self.first_share, self.steps = weight, first_share, steps

    def training_step(self, batch: list[Tensor]) -> Tensor:
        inputs, labels, is_first = batch
        logits = self.network(inputs)[:, 0]
        pushed = softplus(torch.where(is_first, logits, -logits)) / math.log(2)
        shares = torch.where(is_first, self.first_share, 1 - self.first_share)
        penalty = self.weight * (pushed / shares).mean()
        return binary_cross_entropy_with_logits(logits, labels) + penalty

    def configure_optimizers(self) -> object:
        optimizer = torch.optim.AdamW(self.parameters(), LEARNING_RATE, weight_decay=WEIGHT_DECAY)
        decay = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1 - step / self.steps)
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": decay, "interval": "step"}}


def textbook(dataset: Dataset, batch_size: int, trials: int, home: Home) -> tuple[float, float]:
    """Seconds of training, and in all, for each trial."""
    train, group_index = dataset.train, dataset.spec.group_index
    projection = Projection(dataset.encoder, train.codes, "bins")
    is_first = torch.tensor(train.group_ids[:, 0] == 0)
    tensors = (torch.tensor(projection(train.codes)), torch.tensor(train.labels).float(), is_first)
    loader = DataLoader(TensorDataset(*tensors), batch_size, shuffle=True, drop_last=True)
    parts = {"val": dataset.validation, "test": dataset.test}
    inputs = {part: torch.tensor(projection(rows.codes)) for part, rows in parts.items()}
    training = []

    def objective(trial: optuna.Trial) -> tuple[float, float]:
        weight = trial.suggest_float("lambda_dp", 0, 0.45)
        share = is_first.float().mean().item()
        model = PenalisedNetwork(projection.width, weight, share, EPOCHS * len(loader))
        trainer = pl.Trainer(accelerator="cpu", max_epochs=EPOCHS, barebones=True)
        training.append(timed(lambda: trainer.fit(model, loader))[0])
        figures = {}
        for part, rows in parts.items():
            with torch.no_grad():
                decisions = (model.network(inputs[part])[:, 0] > 0).numpy()
            measures = dataset.spec.measure(rows.counter(group_index)(decisions))
            figures |= {f"{part}_{name}": float(value) for name, value in measures.items()}
        run = FinishedRun(f"trial {trial.number}", "FINISHED", Entries(trial.params, figures))
        write_run(connection.client, experiment, run, None)
        return figures["val_accuracy"], figures["val_dp"]

    with connect(Destination(home)) as connection:
        experiment = connection.experiment("textbook")
        torch.manual_seed(0)
        sampler = optuna.samplers.TPESampler(seed=0)
        study = optuna.create_study(directions=["maximize", "minimize"], sampler=sampler)
        study.enqueue_trial({"lambda_dp": 0.0})
        study.optimize(objective, n_trials=1)  # Warms up, and is not timed.
        start = time.perf_counter()
        study.optimize(objective, n_trials=trials - 1)
        each = (time.perf_counter() - start) / (trials - 1)
    return float(np.mean(training[1:])), each


def added_trial_seconds(config: StudyConfig, dataset: Dataset, home: Home) -> float:
    """How much longer a whole study takes for each trial beyond 64, up to 320."""

    def seconds(trials: int) -> float:
        sized = config.model_copy(update={"trials": trials, "name": f"study {len(home.names())}"})
        took, study = timed(lambda: run_study(sized, dataset, home, [Tracker(Destination(home))]))
        assert len({repr(one) for one in study.trials.parameters}) > 0.95 * trials  # All trained.
        return took

    seconds(8)
    return (seconds(320) - seconds(64)) / (320 - 64)


def quieten() -> None:
    warnings.simplefilter("ignore")
    logging.getLogger("pytorch_lightning").setLevel(logging.ERROR)
    optuna.logging.set_verbosity(optuna.logging.ERROR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=512)
    parser.add_argument("--textbook-trials", type=int, default=8)
    options = parser.parse_args()
    quieten()
    network = {"base": "none", "hidden": HIDDEN, "epochs": EPOCHS, "batch_size": options.batch_size}
    network |= {"learning_rate": LEARNING_RATE, "weight_decay": WEIGHT_DECAY}
    config = configure({"data": "adult", "network": network})
    dataset = prepare(load_table(config), config)
    with tempfile.TemporaryDirectory() as folder:
        home = Home(Path(folder))
        training, each = textbook(dataset, options.batch_size, options.textbook_trials, home)
        method = Runner(dataset, config, "mlp").method
        batch = [{"lambda_dp": weight} for weight in np.linspace(0, 0.45, config.round_size)]
        method.fit(batch[:1])
        stacked = timed(lambda: method.fit(batch))[0] / len(batch)
        added = added_trial_seconds(config, dataset, home)
        usual = configure({"data": "adult"})
        added_by_default = added_trial_seconds(usual, prepare(load_table(usual), usual), home)
    print("| seconds | textbook | fairopt | ratio |\n|---|---|---|---|")
    print(f"| training one model | {training:.3f} | {stacked:.4f} | {training / stacked:.1f}× |")
    print(f"| one added trial, same network | {each:.3f} | {added:.4f} | {each / added:.1f}× |")
    ratio = each / added_by_default
    print(
        f"| one added trial, default method | {each:.3f} | {added_by_default:.4f} | {ratio:.1f}× |"
    )


if __name__ == "__main__":
    main()
