"""A new method: Kamiran and Calders' reweighing before LightGBM, with a strength to search.

To offer it to `fairopt run --method reweighing`, name it in your package's pyproject.toml:

    [project.entry-points."fairopt.methods"]
    reweighing = "your_package:Reweighing"
"""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import fairopt


class Reweighing(fairopt.Method):
    def space(self):
        # At 1, the group and the label are independent. A blind model needs more.
        return [fairopt.Axis("strength", unpenalised=0.0, limits=(0.0, 6.0))]

    def fit_one(self, parameters):
        task = self.task
        rows = pd.DataFrame({"group": task.groups, "y": task.y})
        in_group = rows.groupby("group").y.transform("mean")
        ratio = np.where(task.y, task.y.mean() / in_group, (1 - task.y.mean()) / (1 - in_group))
        weights = task.sample_weight * ratio ** parameters["strength"]
        model = LGBMClassifier(n_estimators=60, num_leaves=8, n_jobs=1, verbose=-1)
        return model.fit(task.X, task.y, sample_weight=weights)


def search(people):
    fair = fairopt.FairSearch(method=Reweighing, n_trials=12, sensitive="sex", positive=">50K")
    return fair.fit(people, "income")


if __name__ == "__main__":
    print(search(fairopt.load_dataset("adult")).front_[["strength", "val_accuracy", "val_dp"]])
