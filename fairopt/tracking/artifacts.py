"""The files that a study shows in MLflow."""

import json
from dataclasses import asdict
from pathlib import Path

from fairopt.reports import plots
from fairopt.reports.charts import front_page
from fairopt.reports.front_plot import front_plot
from fairopt.reports.plane_plots import plane_plot
from fairopt.search.surface import plane_of
from fairopt.spreadsheet import csv_text
from fairopt.storage.study import Study
from fairopt.storage.summary import roles


def write_study_artifacts(study: Study, folder: Path) -> None:
    trials = study.trials
    front = study.records(trials.front())
    names = list(study.records([0])[0])
    table = {"columns": names, "data": [list(record.values()) for record in front]}
    contents: dict[str, str | bytes] = {
        "config.json": json.dumps(study.config.model_dump(mode="json"), indent=1),
        "notices.txt": "\n".join(study.notices or ["No notices."]),
        "front.json": json.dumps(table),
        "front.csv": csv_text(front),
        "trials.csv": csv_text(study.records()),
        "front.png": plots.png(front_plot(study)),
        "front.html": front_page(study),
    }
    if plane := plane_of(trials):
        lines = {name: line and asdict(line) for name, line in plane.lines.items()}
        contents["lambda-lines.json"] = json.dumps({"x": plane.axes[0], "y": plane.axes[1]} | lines)
        contents["lambda-plane.png"] = plots.png(plane_plot(trials, plane))
    for name, content in (contents | _shap_artifacts(study)).items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


def _shap_artifacts(study: Study) -> dict[str, str | bytes]:
    summaries = {number: study.explanation(number) for number in roles(study)}
    importance = {n: summary["importance"] for n, summary in summaries.items() if summary}
    if not importance:
        return {}
    landmarks = {r: n for r, n in study.trials.landmarks().items() if n in importance}
    by_role = {role: importance[number] for role, number in landmarks.items()}
    contents: dict[str, str | bytes] = {
        f"shap/{role}.png": plots.png(
            plots.importance_plot(study.columns, {role: importance[n]}, f"{role} model (trial {n})")
        )
        for role, n in landmarks.items()
    }
    contents["shap/shift.png"] = plots.png(plots.shift_plot(study.columns, by_role))
    contents["shap/importance.csv"] = csv_text(
        [
            {"column": column} | {role: values[index] for role, values in by_role.items()}
            for index, column in enumerate(study.columns)
        ]
    )
    return contents
