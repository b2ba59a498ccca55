"""A row's score depends on that row alone, and a table that is unlike training's is named."""

import json
import re
import stat
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mlflow.pyfunc import scoring_server

from fairopt import InputError, Notice, load_model
from fairopt.data.columns import filled, read_columns
from fairopt.data.dataset import prepare
from fairopt.data.table import as_table
from fairopt.io.reading import read_table
from fairopt.selection.models import models_of
from tests.people import config_of, people, said, study_of

FRAME = people(2000)
RANDOM = np.random.default_rng(5)
BORN = pd.Timestamp("1940-01-01") + pd.to_timedelta(FRAME.income.rank() * 11, "D")
WRITTEN = FRAME.assign(
    income=FRAME.income.map("{:,.0f}".format).str.replace(",", "."),
    debt=FRAME.debt.astype(str).str.replace(".", ","),
    born=BORN.dt.strftime("%d/%m/%Y"),
    country=np.where(FRAME.debt > 0.5, "NA", RANDOM.choice(["", "None", "ZA"], len(FRAME))),
    postcode=RANDOM.choice(["01234", "1234", "98765"], len(FRAME)),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds a `plain` model, and a `european` one that was trained on a tab file of texts."""
    folder = tmp_path_factory.mktemp("models")
    WRITTEN.to_csv(folder / "t.tsv", sep="\t", index=False)
    for name, table in (("plain", FRAME), ("european", read_table(folder / "t.tsv", ["group"]))):
        study = study_of(table, trials=4)
        models_of(study, [3])[0].save(folder / name)
    return folder


def test_a_number_is_read_by_the_model_s_convention(cli, folder):
    model = load_model(folder / "european")
    WRITTEN[:1].assign(income="95.000", debt="10").to_csv("one.tsv", sep="\t", index=False)
    assert model.read(read_table(Path("one.tsv"), ["debt"]))[0][0, :2].tolist() == [95_000, 10]
    WRITTEN[:2].assign(debt=["10", "2.5"]).to_csv("other.csv", index=False)
    ran = cli("predict", folder / "european", "other.csv", "--out", "s.csv")
    assert (ran.status, "--decimal" in ran.err) == (2, True)


CELLS = {
    "income": ["95.000", "1,234", "2,5", "2.5", "40000", "", "$41.500", ">60.000"],
    "debt": ["0", "1.234", "-0,5", "0.25", "NA"],
    "born": ["01/02/1960", "13/02/60", "02/13/1960", "1960-02-01", "05MAR1958", "", "1.2.60"],
    "country": ["NA", "None", "", "ZA", "na", "new"],
    "postcode": ["01234", "1234", "7", ""],
}


@settings(max_examples=40)
@given(
    st.lists(
        st.fixed_dictionaries({k: st.sampled_from(v) for k, v in CELLS.items()}),
        min_size=2,
        max_size=5,
    )
)
def test_other_rows_never_change_a_row_s_score(folder, rows):
    plain = {name: values[-1] for name, values in CELLS.items()}
    frame = pd.DataFrame([*rows, plain]).assign(job="nurse", district="d0")
    for model in (load_model(folder / "european"), load_model(folder / "plain")):
        found = {}
        for start, stop in [(0, len(frame)), (0, 2), *((at, at + 1) for at in frame.index)]:
            try:
                scores = model.decide(frame[start:stop]).score
            except InputError as doubt:
                assert "which could have" in str(doubt)  # noqa: PT017
                continue
            for at, score in scores.items():
                assert found.setdefault(at, score) == pytest.approx(score, abs=1e-12)
        assert len(rows) in found


@pytest.fixture(scope="module")
def request_scores(folder):
    mlflow.pyfunc.save_model(
        folder / "served",
        loader_module="fairopt.reporting.pyfunc",
        data_path=folder / "european",
        pip_requirements=[],
    )
    served = mlflow.pyfunc.load_model(folder / "served")

    def scores(body):
        kind = "text/csv" if isinstance(body, str) else "application/json"
        text = body if isinstance(body, str) else json.dumps(body)
        answer = scoring_server.invocations(text, kind, served, None).response
        return [row["score"] for row in json.loads(answer)["predictions"]]

    return scores


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(FRAME) - 1), min_size=1, max_size=6), st.booleans())
def test_every_form_of_a_row_gets_one_score(folder, request_scores, positions, has_gap):
    model, texts = load_model(folder / "european"), WRITTEN.iloc[positions].copy()
    typed = texts.assign(
        income=FRAME.income.round(), debt=FRAME.debt + 1.001, born=BORN.dt.floor("D")
    )
    texts["debt"] = typed.debt.map("{:.3f}".format).str.replace(".", ",")
    typed["debt"] = typed.debt.round(3)
    if has_gap:
        texts.iloc[0, 0], typed.iloc[0, 0] = "", np.nan
    texts.to_csv(folder / "r.csv", index=False)
    texts.to_csv(folder / "r.txt", index=False, sep=";")
    typed.to_excel(folder / "r.xlsx", index=False)
    typed.to_parquet(folder / "r.parquet")
    typed.reset_index(drop=True).to_feather(folder / "r.feather")
    files = [read_table(path, model.columns) for path in folder.glob("r.*")]
    found = [
        model.decide(rows).score for rows in (texts, typed.astype({"debt": "float32"}), *files)
    ]
    records = json.loads(typed.to_json(orient="records", date_format="iso"))
    columns = {name: [record[name] for record in records] for name in records[0]}
    bodies = [{key: records} for key in ("dataframe_records", "inputs", "instances")]
    found += map(request_scores, [texts.to_csv(index=False), *bodies, {"inputs": columns}])
    expected = model.decide(typed).score
    np.testing.assert_allclose(found, [expected] * 12, atol=1e-6)
    assert request_scores({"inputs": records[0]}) == pytest.approx(expected[:1].tolist())


ODD = st.sampled_from(
    ["", "?", "NA", "unknown", "V45", "E880", "3+", "1,234", "2,5", "2.5", "1.234", "13/02/58"]
)


@settings(max_examples=80)
@given(
    usual=st.sampled_from(["{}", "{}.5", "{},5", "1{}.000", "{}/03/19{}", "13/0{}/6{}", "x{}", ""]),
    odd=st.lists(
        st.tuples(st.integers(0, 199), st.integers(1, 9), ODD | st.text('a1 .,;-é"\n', max_size=4)),
        max_size=4,
    ),
    delimiter=st.sampled_from(",;\t"),
    stated=st.sampled_from([{}, {"decimal": ","}, {"dates": "day-first"}, {"numeric": ["c"]}]),
)
def test_any_table_that_trained_can_be_scored(folder, usual, odd, delimiter, stated):
    cells = [usual.format(row % 9 + 1, row % 7 + 1) for row in range(200)]
    for at, count, text in odd:
        cells[at : at + count] = [text] * len(cells[at : at + count])
    FRAME[:200].assign(c=cells, approved=FRAME.approved.mask(FRAME.index < 20)).to_csv(
        folder / "any.csv", sep=delimiter, index=False, errors="replace"
    )
    try:
        table = read_table(folder / "any.csv", ["group"], encoding="utf-8")
        dataset = prepare(table, config_of(keep=["c"], **stated))
    except InputError:
        return
    columns = dataset.encoder.columns
    codes = filled(columns, read_columns(columns, table))
    np.testing.assert_array_equal(codes[20 + dataset.train.entities], dataset.train.codes)


def test_two_digit_years_fit_the_training_range(folder):
    model, short = load_model(folder / "european"), BORN.dt.strftime("%d/%m/%y")
    pd.testing.assert_frame_equal(model.decide(WRITTEN.assign(born=short)), model.decide(WRITTEN))
    dataset = prepare(as_table(FRAME.drop(columns="income").assign(born=short)), config_of())
    days = (BORN - pd.Timestamp(0)).dt.days
    np.testing.assert_array_equal(dataset.train.codes[:, -1], days[dataset.train.entities])
    due = pd.Timestamp.now() + pd.to_timedelta(FRAME.index, "D")
    assert said(
        prepare(as_table(FRAME.assign(due=due.strftime("%d-%b-%y"))), config_of()), "future"
    )


def test_every_option_that_a_message_of_predict_names_exists(cli):
    frame = FRAME.assign(day=BORN.dt.strftime("%Y-%m-%d").sample(frac=1, random_state=0).to_numpy())
    (model,) = models_of(study_of(frame, trials=1), [0])
    model.save("m")
    frame[:1].assign(day="01/02/1984").to_csv("new.csv", index=False)
    advice = cli("predict", "m", "new.csv", "--out", "s.csv").err
    option = re.search(r"--dates \S+", advice)[0].split()
    assert cli("predict", "m", "new.csv", "--out", "s.csv", *option).status == 0
    expected = model.decide(frame[:1].assign(day="1984-02-01")).score
    np.testing.assert_allclose(pd.read_csv("s.csv").score, expected)
    with pytest.raises(InputError, match=r"Convert it to dates\.$"):
        model.predict(pd.read_csv("new.csv"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"income": FRAME.income * 100}, "'income': 100% of these rows lie outside"),
        ({"debt": FRAME.debt * 100}, "'debt': 9[0-9]% of these rows lie outside"),
        ({"income": np.nan}, "'income': 100% of these rows are missing"),
        ({"job": ""}, "'job': 100% of these rows are missing"),
        ({"job": FRAME.job.str[0]}, "'job': 100% of these rows hold a value"),
        ({"debt": FRAME.debt / 100}, "'debt': these rows' values are around"),
    ],
)
def test_a_column_unlike_training_s_is_named_and_stops_a_sizeable_file(
    cli, folder, change, message
):
    frame, words = FRAME.assign(**change), ["predict", folder / "plain", "t.csv", "--out", "s.csv"]
    with pytest.warns(Notice, match=message):
        load_model(folder / "plain").predict(frame)
    frame.to_csv("t.csv", index=False)
    ran = cli(*words)
    assert (ran.status, bool(re.search(message, ran.err)), Path("s.csv").exists()) == (
        2,
        True,
        False,
    )
    assert cli(*words, "--force").status == 0
    pd.concat([FRAME[:900], frame[:100]]).to_csv("t.csv", index=False)
    ran = cli(*words)
    assert ran.status == 0
    assert "around" in message or message.split()[0] in ran.err


def test_ordinary_rows_and_later_dates_stop_nothing(cli, folder):
    people(300, seed=8).to_csv("t.csv", index=False)
    assert "Notice" not in cli("predict", folder / "plain", "t.csv", "--out", "s.csv").err
    WRITTEN.assign(born="13/01/2030").to_csv("t.csv", index=False)
    ran = cli("predict", folder / "european", "t.csv", "--out", "s.csv")
    assert (ran.status, "'born': 100%" in ran.err) == (0, True)


def test_next_year_is_no_grave_change():
    (model,) = models_of(study_of(FRAME.assign(yr=2018 + FRAME.index % 6), trials=1), [0])
    assert [finding.is_grave for finding in model.read(FRAME.assign(yr=2024))[1]] == [False]


def test_formulas_without_values_are_missing(cli, folder):
    FRAME[:60].assign(income="=1+1").to_excel("t.xlsx", index=False)
    ran = cli("predict", folder / "plain", "t.xlsx", "--out", "s.csv")
    assert (ran.status, "'income': 100% of these rows are missing" in ran.err) == (2, True)


def test_a_missing_value_that_training_never_met_acts_as_a_typical_one(folder):
    model, rows = load_model(folder / "plain"), FRAME[:200]
    with pytest.warns(Notice, match="count as a typical value"):
        scores = model.decide(rows.assign(income=np.nan, job=None)).score
    typical = model.encoder.columns[0].typical
    assert typical == pytest.approx(FRAME.income.median(), rel=0.02)
    job = model.encoder.columns[2]
    expected = model.decide(rows.assign(income=typical, job=job.levels[int(job.typical)])).score
    np.testing.assert_array_equal(scores, expected)


def test_columns_that_the_model_does_not_read_pass_through(cli, folder):
    extra = {
        "id": pa.array([1234567890123456789, None, 3]),
        "blob": pa.array([b"\xff\x00", None, b"a"]),
        "flag": pa.array([True, None, False]),
        "visits": pa.array([[1, None], None, []]),
        "at": pa.array([1, None, 3], pa.timestamp("ns", "Asia/Tokyo")),
    }
    source = pa.table(dict(FRAME[:3]) | extra)
    pq.write_table(source, "t.parquet")
    for out in ("s.parquet", "s.csv"):
        assert cli("predict", folder / "plain", "t.parquet", "--out", out).status == 0
    assert (
        pq.read_table("s.parquet").select(list(extra)).to_pydict()
        == source.select(list(extra)).to_pydict()
    )
    assert pd.read_csv("s.csv", dtype="str").loc[0, ["id", "blob"]].tolist() == [
        "1234567890123456789",
        "ff00",
    ]
    Path("t.jsonl").write_text(
        "".join(f"{json.dumps(r)}\n" for r in source.drop(["blob", "at"]).to_pylist())
    )
    assert cli("predict", folder / "plain", "t.jsonl", "--out", "s.parquet").status == 0
    assert pq.read_table("s.parquet")["id"].to_pylist() == extra["id"].to_pylist()


@pytest.mark.parametrize("name", ["out.csv", "out.tsv.gz", "out.parquet", "out.html"])
def test_only_an_earlier_output_is_replaced_and_it_keeps_its_mode(cli, folder, loans, name):
    FRAME[:5].to_csv("t.csv", index=False)
    words = ["predict", folder / "plain", "t.csv", "--reasons", 1, "--out", name]
    if name == "out.html":
        words = ["report", "loans", "--home", loans.path, "--out", name]
    Path(name).write_text("name,prediction,score\nmine,1,1\n")
    Path(name).chmod(0o640)
    ran = cli(*words)
    assert (ran.status, "--force" in ran.err, "mine" in Path(name).read_text()) == (2, True, True)
    assert cli(*words, "--force").status == cli(*words).status == 0
    assert sys.platform == "win32" or stat.S_IMODE(Path(name).stat().st_mode) == 0o640
