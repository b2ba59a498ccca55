import csv
import gzip
import io
import tempfile
import zipfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairopt import InputError, limits
from fairopt.data.dataset import named_columns, prepare
from fairopt.data.dates import read_dates
from fairopt.data.parsing import read_numbers
from fairopt.data.table import as_table
from fairopt.io.reading import read_table
from fairopt.io.writing import write_table
from tests.people import config_of, people

FRAME = people(400).assign(job=lambda f: f.job.replace({"chef": "pâtissier", "driver": "NA"}))
FRAME.loc[::9, "debt"] = np.nan
CLEAN = FRAME.to_csv(index=False)


def fingerprint(path):
    return prepare(read_table(path, named_columns(config_of())), config_of()).fingerprint()


def zipped(**members):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in members.items():
            writer.writestr(name, content)
    return archive.getvalue()


def workbook(**sheets):
    content = io.BytesIO()
    with pd.ExcelWriter(content) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, startrow=2, startcol=1)
    return content.getvalue()


def written(write):
    with tempfile.TemporaryDirectory() as folder:
        write(f"{folder}/file")
        return Path(folder, "file").read_bytes()


def shouted(frame):
    frame = frame.assign(approved=" " + frame.approved.str.upper(), group=frame.group.str.upper())
    return frame.rename(columns=lambda name: f" {name.title()} ")


FORMS = {
    "clean.csv": CLEAN.encode(),
    "tabs.tsv": FRAME.to_csv(index=False, sep="\t").encode(),
    "european.csv": FRAME.to_csv(index=False, sep=";", decimal=",").encode("cp1252"),
    "marked.csv": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "unicode.txt": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "old-mac.csv": CLEAN.replace("\n", "\r").encode(),
    "titled.csv": f"Loans; by group, 2026\n\n,,,\n{CLEAN}\n,,,,,\nSource: our files\n".encode(),
    "gaps.csv": CLEAN.replace("\n", "\n\n").encode(),
    "trailing.csv": CLEAN.replace("\n", ",\n").encode(),
    "spaced.csv": CLEAN.replace(",", ", ").encode(),
    "questions.csv": FRAME.to_csv(index=False, na_rep="?").encode(),
    "shouted.csv": shouted(FRAME).to_csv(index=False).encode(),
    "indexed.csv": FRAME.to_csv().encode(),
    "money.csv": FRAME.assign(income=FRAME.income.map("${:,.2f}".format))
    .to_csv(index=False)
    .encode(),
    "owed.csv": FRAME.assign(
        debt=FRAME.debt.map(lambda x: f"{-x}-" if x < 0 else x, na_action="ignore")
    )
    .to_csv(index=False)
    .encode(),
    "stops.csv": CLEAN.replace("yes\n", "yes.\n", 50).replace("nurse", "nurse.", 9).encode(),
    "full-width.csv": CLEAN.replace("3", "\uff13", 50).replace("nurse", "\uff4eurse", 9).encode(),
    "pasted.csv": CLEAN.replace("clerk", "\u200bclerk", 9).replace("nurse", "nurse\0", 9).encode(),
    "joined.csv": (FRAME[:9].to_csv(index=False) + FRAME[9:].to_csv(index=False)).encode(),
    "packed.csv.gz": gzip.compress(CLEAN.encode()),
    "packed.zip": zipped(**{"in/people.csv": CLEAN, "__MACOSX/._people.csv": "x"}),
    "book.xlsx": workbook(notes=pd.DataFrame({"read me": ["hello"]}), data=FRAME),
    "columns.parquet": FRAME.to_parquet(),
    "columns.feather": written(FRAME.to_feather),
    "records.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "records.json": FRAME.to_json(orient="records").encode(),
    "stata.dta": written(partial(FRAME.to_stata, write_index=False, version=118)),
    "labelled.dta": written(
        partial(FRAME.astype({"job": "category"}).to_stata, write_index=False, version=118)
    ),
    "spss.sav": written(partial(pyreadstat.write_sav, FRAME)),
    "sas.xpt": written(partial(pyreadstat.write_xport, FRAME)),
    "units.csv": CLEAN.replace("\n", "\nEUR,ratio,,,,\n", 1).encode(),
    "described.csv": CLEAN.replace("\n", "\nPay,Owed,Work,Area,Kind,Outcome\n", 1).encode(),
    "total.csv": f"{CLEAN}Total,{FRAME.debt.sum()},,,,212\n".encode(),
    "sum.csv": f"{CLEAN}{FRAME.income.sum()},,,,,\n".encode(),
    "footers.csv": f"{CLEAN}Median,{FRAME.debt.median()},,,,\nSource: our files,,,,,\n".encode(),
    "bounded.csv": CLEAN.replace("\n4", "\n>4", 9).encode(),
}


@pytest.mark.parametrize("name", FORMS)
def test_a_file_as_people_save_it_reads_like_the_clean_table(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    assert fingerprint(tmp_path / name) == prepare(as_table(FRAME), config_of()).fingerprint()


BAD = {
    "empty.csv": (b"", "is empty"),
    "header.csv": (b"group,approved\n", "no rows"),
    "ragged.csv": (b"group,approved\na,yes\nb,no,maybe\n", "Line 3 has 3 cells"),
    "quote.csv": (b'group,approved\n"a,yes\nb,no\n', "starts on line 2 has a stray quote"),
    "twice.csv": (b"group,group,approved\na,b,yes\n", "Two columns with different values"),
    "cut.csv.gz": (gzip.compress(CLEAN.encode())[:200], "damaged"),
    "fake.xlsx": (CLEAN.encode(), "damaged"),
    "fake.parquet": (CLEAN.encode(), "damaged"),
    "fake.dta": (CLEAN.encode(), "damaged"),
    "fake.sas7bdat": (CLEAN.encode(), "damaged"),
    "fake.feather": (CLEAN.encode(), "damaged"),
    "fake.jsonl": (CLEAN.encode(), "JSON records"),
    "two.zip": (zipped(a=CLEAN, b=CLEAN), "holds 'a', 'b'"),
    "two.xlsx": (workbook(a=FRAME[:3], b=FRAME[:3]), "--sheet"),
    "wide.csv": (
        (",".join(f"c{i}" for i in range(2001)) + "\n1\n").encode(),
        "limit of 2,000 columns",
    ),
    "thousands.csv": (
        FRAME.drop(columns="debt")
        .assign(income=np.arange(400) % 90 * 11 + 1001)
        .to_csv(index=False, sep=";")
        .replace("\n1", "\n1.")
        .encode(),
        "--decimal",
    ),
}


@pytest.mark.parametrize("name", BAD)
def test_a_doubtful_file_gets_a_message_that_names_the_cause(tmp_path, name):
    (tmp_path / name).write_bytes(BAD[name][0])
    with pytest.raises(InputError, match=BAD[name][1]):
        fingerprint(tmp_path / name)


@pytest.mark.parametrize("name", ["packed.csv.gz", "packed.zip", "book.xlsx"])
def test_a_file_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(FORMS[name])
    monkeypatch.setattr(limits, "MAX_UNPACKED_BYTES", min(len(CLEAN), len(FORMS[name])) - 1)
    with pytest.raises(InputError, match="unpacks to more than"):
        fingerprint(tmp_path / name)


def test_too_many_rows_are_refused_before_they_are_read(tmp_path, monkeypatch):
    (tmp_path / "long.csv").write_text(CLEAN.replace("\n", "\n1,2,3,4,5,6,7\n", 1))
    monkeypatch.setattr(limits, "MAX_ROWS", 200)
    with pytest.raises(InputError, match="limit of 200 rows"):
        fingerprint(tmp_path / "long.csv")


def test_text_that_names_an_encoding_is_kept_as_it_is(tmp_path):
    (tmp_path / "notes.csv").write_bytes("p,q\ncafé,encoding: cp1252\n".encode("cp1252"))
    frame = read_table(tmp_path / "notes.csv", ["p"]).frame
    assert frame.to_numpy().tolist() == [["café", "encoding: cp1252"]]


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["медсестра", "водитель", "повар"]),
        ("cp1250", ["pielęgniarka", "urzędnik", "właściciel"]),
        ("gbk", ["护士", "司机", "厨师"]),
        ("cp1252", ["infirmière", "employé", "pâtissier"]),
    ],
)
def test_an_encoding_is_found_and_named_or_stated(tmp_path, encoding, words):
    frame, path = FRAME.assign(job=np.resize(words, len(FRAME))), tmp_path / "t.csv"
    frame.to_csv(path, index=False, encoding=encoding)
    table = read_table(path, ["job"])
    assert table.frame.job.tolist() == frame.job.tolist()
    assert "--encoding" in table.notices[0]
    stated = read_table(path, ["job"], encoding="latin-1")
    assert (stated.frame.job[0], stated.notices) == (
        words[0].encode(encoding).decode("latin-1"),
        [],
    )
    for wrong, message in (("utf-8", "not text in utf-8"), ("latin-99", "Unknown encoding")):
        with pytest.raises(InputError, match=message):
            read_table(path, ["job"], encoding=wrong)


@pytest.mark.parametrize("name", ["units.csv", "total.csv", "sum.csv"])
def test_units_and_totals_are_no_people(tmp_path, name):
    (tmp_path / name).write_bytes(FORMS[name])
    table = read_table(tmp_path / name, ["job"])
    assert (len(table.frame), table.notices[0][:7]) == (len(FRAME), "Skipped")


def test_a_person_is_not_taken_for_units_or_a_total(tmp_path):
    rows = "firm,pay,job\nTotal,unknown,cook\nShell,10,nurse\nTotal,12,driver\n"
    (tmp_path / "t.csv").write_text(rows)
    assert len(read_table(tmp_path / "t.csv", ["pay"]).frame) == 3
    rated = FRAME[["income", "debt"]].assign(note="")
    rated.insert(0, "rating", np.resize(["Good", "Poor", "Average"], len(FRAME)))
    for rows in (3, 4, 399):
        rated[:rows].to_csv(tmp_path / "t.csv", index=False)
        assert len(read_table(tmp_path / "t.csv", ["debt"]).frame) == rows


@pytest.mark.parametrize(
    ("delimiter", "other"),
    [("\t", ["2"] * 1400 + ["2,5"] * 100), (";", ["2.5"] * 1500), (";", ["2,5"] * 1500)],
    ids=["late comma", "version", "comma"],
)
def test_the_decimal_mark_is_decided_from_whole_columns(tmp_path, delimiter, other):
    incomes = [f"{30 + row % 50}.{100 + row % 700}" for row in range(1500)]
    pd.DataFrame({"income": incomes, "other": other}).to_csv(tmp_path / "t.csv", sep=delimiter)
    table = read_table(tmp_path / "t.csv", ["income"])
    if other[0] == "2.5":
        with pytest.raises(InputError, match="--decimal"):
            table.numbers("income")
        table = read_table(tmp_path / "t.csv", ["income"], decimal=",")
    assert table.numbers("income")[0] == 30_100


def test_bare_hundreds_show_that_a_mark_separates_thousands():
    incomes = [f"{30 + row}.{100 + row}" for row in range(50)]
    assert as_table({"income": [*incomes, "950"]}).numbers("income")[0] == 30_100


def test_infinities_are_numbers_and_other_scripts_digits_are_strays():
    parsed = read_numbers(pd.Series(["inf", "-Infinity", "(2)", "\u0663"]))
    np.testing.assert_array_equal(parsed.read(None), [np.inf, -np.inf, -2, np.nan])
    assert parsed.strays.tolist() == [False, False, False, True]


CELLS = st.text("ab é€\"',;\t\n0-.", max_size=6).map(lambda text: f"x{text}")


@given(
    rows=st.lists(st.lists(CELLS, min_size=3, max_size=3), min_size=1, max_size=8),
    delimiter=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    title=st.booleans(),
)
def test_any_cells_survive_any_dialect(tmp_path_factory, rows, delimiter, encoding, title):
    path = tmp_path_factory.mktemp("cells") / "table.csv"
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, delimiter=delimiter).writerows(
            [["A title"]] * title + [["p", "q", "r"], *rows]
        )
    assert read_table(path, ["p", "r"]).frame.to_numpy().tolist() == rows


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1), st.sampled_from([",.", ".,", " ,", "'."])
)
def test_numbers_read_alike_in_every_style(cents, marks):
    texts = [f"{c / 100:,.2f}".translate(str.maketrans(",.", marks)) for c in cents]
    assert as_table({"c": texts}).numbers("c").tolist() == [c / 100 for c in cents]


@pytest.mark.parametrize(
    ("texts", "order"),
    [
        (["2024-02-01", "2024-02-13 00:00"], None),
        (["01/02/2024", "13/02/2024"], None),
        (["01FEB2024", "13feb24:00:00:00"], None),
        (["1-Feb-24", "Feb. 13, 24"], None),
        (["2/1/2024", "2/13/24"], None),
        (["2/1/2024 12:00 AM", "02/13/2024 0:00"], None),
        (["2024-02", "13-02-24"], None),
        (["1.2.2024", "13.02.2024"], None),
        (["1 Feb 2024", "February 13, 2024"], None),
    ],
)
def test_dates_become_days(texts, order):
    readings = read_dates(pd.Series(texts), last_year=2027)
    assert readings.read(readings.evident_style() or order).tolist() == [19754, 19766]


def test_a_date_that_could_be_read_two_ways_is_not_guessed():
    table = as_table(FRAME.assign(day=np.resize(["01/02/2024", "03/04/2024"], len(FRAME))))
    with pytest.raises(InputError, match="--dates"):
        prepare(table, config_of())
    assert prepare(table, config_of(dates="day-first")).train.codes[:, -1].min() == 19754


def test_written_text_is_never_a_formula(tmp_path):
    write_table(
        pd.DataFrame({"=1+1": ["=A1", "@x", "-1.5", "+cmd|x", "-", "ok"]}), tmp_path / "out.csv"
    )
    assert (tmp_path / "out.csv").read_text().split() == [
        "'=1+1",
        "'=A1",
        "'@x",
        "-1.5",
        "'+cmd|x",
        "-",
        "ok",
    ]
