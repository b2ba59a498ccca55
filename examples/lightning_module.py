"""Your own Lightning module. fairopt adds its penalty to the loss, and searches the weight."""

import pytorch_lightning as pl
import torch
from torch import nn

import fairopt


class Classifier(pl.LightningModule):
    def __init__(self, features):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Linear(features, 24), nn.GELU(), nn.Dropout(0.1), nn.Linear(24, 1)
        )

    def forward(self, x):
        return self.layers(x).squeeze(-1)

    def training_step(self, batch, batch_idx):
        x, y = batch
        loss = nn.functional.binary_cross_entropy_with_logits(self(x), y)
        self.log("own_loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01)


class StepCounter(pl.Callback):
    steps = 0

    def on_train_batch_end(self, *arguments):
        self.steps += 1


def search(people):
    fair = fairopt.FairSearch(
        method=Classifier, callbacks=[StepCounter()], n_trials=12, sensitive="sex", positive=">50K"
    )
    return fair.fit(people, "income")


if __name__ == "__main__":
    print(search(fairopt.load_dataset("adult")).front_[["lambda_dp", "val_accuracy", "val_dp"]])
