"""Write the fixture of the current format versions, once."""

import json
import shutil
from pathlib import Path

from fairopt.model.served import MODEL_FORMAT
from fairopt.search.explaining import Evidence, explain_trials
from fairopt.selection.models import chosen_model, models_of
from fairopt.selection.picking import Request
from fairopt.storage.home import Home
from fairopt.storage.metadata import STUDY_FORMAT
from tests.people import dataset_of, people, study_of


def main():
    folder = Path(__file__).with_name("formats") / f"study-{STUDY_FORMAT}-model-{MODEL_FORMAT}"
    folder.mkdir(parents=True)
    frame = people(900).assign(
        old=lambda f: (f.income > 40_000).astype(int), w=lambda f: f.index % 2 + 1
    )
    frame.loc[::11, "debt"] = None
    settings = {
        "name": "small",
        "trials": 2,
        "methods": ["mlp", "covariance-svm", "lfr", "adversarial"],
    }
    settings |= {"incumbent": "old", "weight": "w", "cross_fit": False}
    study = study_of(frame, Home(folder), **settings)
    explain_trials(study, Evidence.of(dataset_of(frame, **settings)), [0])
    shutil.rmtree(folder / "locks")
    (folder / "studies/small/optuna.log").unlink()
    saved = chosen_model(study, Request(trial=1))
    saved.save(folder / "model")
    rows = frame.head(20)[saved.columns]
    rows.to_csv(folder / "rows.csv", index=False)
    models = {str(m.card["trial"]): m for m in models_of(study, range(len(study.trials)))}
    scored = {name: model.decide(rows) for name, model in (models | {"saved": saved}).items()}
    expected = {
        "records": study.trials.records(),
        "predictions": {name: one.prediction.tolist() for name, one in scored.items()},
        "scores": {name: one.score.round(6).tolist() for name, one in scored.items()},
    }
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    main()
