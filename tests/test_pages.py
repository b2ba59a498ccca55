import mlflow
import numpy as np
import pytest

from fairopt.cli.app import invoke
from fairopt.reports.report import report_page
from fairopt.selection.picking import Request, select
from fairopt.storage.home import Home
from fairopt.tracking.connection import database_uri
from tests.browser import browser_page
from tests.people import FLAGS, people, study_of
from tests.views import assert_view_is_whole

SCRIPT, FORMULA, COLUMN = (
    "<script>alert(1)</script>",
    "=1+1",
    "a/b>c <img src=x onerror=alert(2)> $^$",
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Studies of a table whose names would run if they were not kept as text."""
    folder = tmp_path_factory.mktemp("pages")
    frame = people(8000, groups=(SCRIPT, FORMULA)).rename(columns={"income": COLUMN})
    frame["old"] = np.where(frame[COLUMN] > 40_000, "yes", "no")
    frame.loc[:200, "group"] = None
    frame.to_csv(folder / "t.csv", index=False)
    run = [
        "run",
        str(folder / "t.csv"),
        *FLAGS,
        "--protected",
        "job",
        "--incumbent",
        "old",
        "--trials",
        "16",
    ]
    for more in (
        ["--name", "one", "--method", "mlp", "--method", "covariance-logistic"],
        ["--name", "two", "--seed", "1"],
    ):
        assert invoke([*run, *more, "--home", str(folder)]) == 0
    return Home(folder)


def test_hostile_names_are_accepted_by_mlflow(home):
    assert_view_is_whole(mlflow.MlflowClient(database_uri(home)), home.open("one"))
    assert len(list(home.path.glob("artifacts/*/artifacts/report.html"))) == 2


@pytest.mark.parametrize("width", [1300, 380])
def test_the_report_works_offline_and_keeps_names_as_text(cli, home, tmp_path, width):
    chosen = cli(
        "select", "one", "--max-gap", "dp=0.15", "--out", "m", "--json", "--home", home.path
    ).json
    assert cli("report", "one", "--home", home.path).status == 0
    with browser_page(width) as page:
        page.goto((tmp_path / "report.html").as_uri())
        shown = page.locator("section:visible").first
        assert shown.get_attribute("data-trial") == str(chosen["trial"])
        text = page.locator("body").inner_text()
        for expected in (SCRIPT, FORMULA, COLUMN, "Confirmed at 95%", "By group × job", "unknown"):
            assert expected in text
        for expected in (
            "beat the current system",
            "Who gains and who loses",
            "Tells group",
            "no legal opinion",
        ):
            assert expected in text
        dot = page.locator(".scatterlayer .trace").nth(-2).locator(".point").first
        dot.scroll_into_view_if_needed()
        dot.hover(force=True)
        page.locator(".hovertext").wait_for()
        dot.click(force=True)
        page.wait_for_function(f"document.getElementById('model').value != '{chosen['trial']}'")
        assert "Unconfirmed" in shown.inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.problems == page.outside == []


def test_the_report_says_when_a_gap_closed_only_by_making_a_group_worse_off():
    study = study_of(people(), trials=8)
    trial, sample = study.trials.landmarks()["fairest"], study.samples["test"]
    assert "No group clearly gains." not in select(study, Request(trial=trial))["summary"]
    refused = study.decisions(0, "test") & (
        (sample.group_ids[:, 0] == 1) | (np.arange(len(sample.labels)) % 2 == 0)
    )
    study.storage.get("rounds/000000")[0][f"{trial}/decisions/test"] = np.packbits(refused)
    opening = report_page(study, trial).split(f'<section data-trial="{trial}">')[1]
    assert (
        opening.index("does worse")
        < opening.index("No group clearly gains")
        < opening.index("</section>")
    )


def test_a_comparison_is_paired_only_where_test_rows_are_shared(cli, home, tmp_path):
    ran = cli("compare", "one", "two", "--json", "--home", home.path)
    mlp, linear, other = ran.json["fronts"]
    assert [front["paired"] for front in (linear, other)] == [True, False]
    assert "don't share their test rows" in ran.err
    assert (other["area_difference"], other["verdict"]) == (None, "unranked")
    is_tie = linear["area_difference_low"] <= 0 <= linear["area_difference_high"]
    assert linear["verdict"] == (
        "tie" if is_tie else "better" if linear["area_difference"] > 0 else "worse"
    )
    assert linear["area_difference"] == pytest.approx(linear["area"] - mlp["area"])
    assert (
        linear["area_difference_low"] < linear["area_difference"] < linear["area_difference_high"]
    )
    pick = linear["at_gaps"][0]
    assert (
        pick["difference_high"] - pick["difference_low"]
        < pick["test_accuracy_high"] - pick["test_accuracy_low"]
    )
    assert mlflow.MlflowClient(database_uri(home)).get_experiment_by_name("fairopt: comparisons")
    with browser_page(380) as page:
        page.goto((tmp_path / "compare.html").as_uri())
        page.locator(".legendtext", has_text="one: covariance-logistic").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.problems == page.outside == []


def test_front_area_follows_its_definition(cli, home):
    figures = cli("compare", "one", "--json", "--home", home.path).json
    study = home.open("one")
    reference = study.records([study.trials.unpenalised])[0]
    chance = max(study.samples["test"].labels.mean(), 1 - study.samples["test"].labels.mean())
    front = study.records(study.trials.front("mlp"))
    best = [
        max([chance, *(r["test_accuracy"] for r in front if r["test_dp"] <= gap)])
        for gap in np.linspace(0, reference["test_dp"], 4001)
    ]
    expected = (np.mean(best) - chance) / (reference["test_accuracy"] - chance)
    assert figures["fronts"][0]["area"] == pytest.approx(expected, abs=1e-3)
