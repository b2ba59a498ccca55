"""The peers' LightGBM: with its defaults, or as well tuned as fairopt's own."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from lightgbm import LGBMClassifier, early_stopping

from benchmarks.peers.tasks import People, Sample
from fairopt.methods.surrogate.trees import MOST_ROUNDS, PATIENCE, settings_for
from fairopt.threads import cores


@dataclass(frozen=True)
class Boosting:
    """A tuned one has fairopt's settings, and like it sees each code as a number as well."""

    sample: Sample
    is_tuned: bool

    @cached_property
    def categories(self) -> list[int]:
        return np.flatnonzero(self.sample.people.features.dtypes == "category").tolist()

    def inputs(self, people: People) -> np.ndarray:
        values = people.features.to_numpy(float)
        coded = values.copy()
        for position in self.categories:
            coded[:, position] = people.features.iloc[:, position].cat.codes
        return np.hstack([coded, values[:, self.categories]]) if self.is_tuned else coded

    def settings(self, target: str = "labels") -> dict[str, Any]:
        """For predicting `labels` or `groups`. The validation rows choose the number of trees."""
        common = {"verbose": -1, "n_jobs": cores(), "random_state": self.sample.seed}
        common["categorical_column"] = self.categories
        if not self.is_tuned:
            return common
        train, validation = self.sample.parts
        tuned = settings_for(len(train)) | common
        model = LGBMClassifier(**tuned, n_estimators=MOST_ROUNDS).fit(
            self.inputs(train),
            getattr(train, target),
            eval_set=[(self.inputs(validation), getattr(validation, target))],
            callbacks=[early_stopping(PATIENCE, verbose=False)],
        )
        return tuned | {"n_estimators": model.best_iteration_}

    def model(self, target: str = "labels") -> LGBMClassifier:
        return LGBMClassifier(**self.settings(target))
