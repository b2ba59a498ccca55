"""`audit` against Fairlearn's bootstrap, and `--reasons` against shap's Permutation explainer."""

import argparse
import warnings

import numpy as np
import pandas as pd
import shap
from fairlearn import metrics

import fairopt
from benchmarks.census import acs
from benchmarks.timing import timed
from fairopt.data.columns import read_columns
from fairopt.data.table import as_table
from fairopt.io.builtin import BUILT_IN
from fairopt.model.predictor import score_codes


def audit(resamples: int) -> None:
    frame = acs().sample(100_000, random_state=0).astype(int)
    frame["decided"] = ((frame.SCHL > 19) & (frame.WKHP > 35)).astype(int)

    def ours() -> pd.DataFrame:
        return fairopt.audit(frame, decision="decided", sensitive="RAC1P").groups

    def theirs() -> metrics.MetricFrame:
        return metrics.MetricFrame(
            metrics=metrics.selection_rate,
            y_true=frame.PINCP,
            y_pred=frame.decided,
            sensitive_features=frame.RAC1P,
            n_boot=resamples,
            ci_quantiles=[0.025, 0.975],
            random_state=0,
        )

    ours()
    (seconds, groups), (their_seconds, bootstrapped) = timed(ours), timed(theirs)
    large = groups["count"].to_numpy() >= 1000
    apart = np.abs(groups.selection_rate_low.to_numpy() - bootstrapped.by_group_ci[0].to_numpy())
    print(
        f"audit {seconds:.3f} s, Fairlearn {their_seconds:.1f} s: {their_seconds / seconds:.0f}×; "
        f"in groups of 1,000 or more, interval ends differ by at most {apart[large].max():.4f}"
    )


def reasons(count: int = 500, exact_count: int = 50) -> None:
    """The plain explainer gets the same background and a fast path: codes, not raw rows."""
    frame = BUILT_IN["adult"].load().frame
    model = fairopt.FairSearch(sensitive="race=White", positive=">50K").fit(frame, "income").model_
    rows = frame.sample(count, random_state=0)[model.columns]
    codes = read_columns(model.encoder.columns, as_table(rows))
    background = np.array(model.encoder.background, dtype=float)

    def score(mixed: np.ndarray) -> np.ndarray:
        return model.calibration(score_codes([model.predictor], model.encoder, mixed)[0])

    plain = shap.PermutationExplainer(score, background, seed=0)
    plain(codes[:1], silent=True), model.reasons(rows[:1])  # Both compile or import first.
    their_seconds, theirs = timed(lambda: plain(codes, silent=True).values)
    seconds, _ = timed(lambda: model.reasons(rows))
    exact = shap.ExactExplainer(score, background)(codes[:exact_count], silent=True).values
    ours = model.explain(rows[:exact_count]).to_numpy()
    errors = [np.abs(v[:exact_count] - exact).mean() / np.abs(exact).mean() for v in (ours, theirs)]
    print(
        f"reasons {count / seconds:.0f} rows/s at {errors[0]:.1%} error, Permutation "
        f"{count / their_seconds:.0f} rows/s at {errors[1]:.1%}: {their_seconds / seconds:.1f}×"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["audit", "reasons"])
    parser.add_argument("--resamples", type=int, default=1000, help="Fewer give a lower bound.")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    if options.only != "reasons":
        audit(options.resamples)
    if options.only != "audit":
        reasons()
