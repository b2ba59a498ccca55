import hashlib
import http.server
import io
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from fairopt import InputError
from fairopt.config import read_study_file
from fairopt.io.builtin import BUILT_IN, COMPAS, configure
from fairopt.metrics.lines import Line, line_through, valley_points
from fairopt.papers.thesis.published import MODELS, setting
from tests.browser import browser_page


@pytest.mark.parametrize("name", ["adult", "compas"])
def test_the_study_files_hold_the_reproduction_s_setting(name):
    path = Path(__file__).parents[1] / "studies" / f"thesis-{name}.toml"
    assert configure(read_study_file(path)) == configure(setting(name, ["dp", "eo"]))


def test_a_valley_that_leaves_the_grid_still_gives_its_line():
    xs = ys = np.linspace(-3, 3, 61)
    costs = np.abs(Line(-0.8, 1.5)(xs) - ys[:, None])
    costs[:, :5] = np.nan
    line = line_through(valley_points(xs, ys, costs))
    assert (line.slope, line.intercept) == pytest.approx((-0.8, 1.5), abs=0.02)
    assert line.crossing(Line(0, 1.5)) == pytest.approx((0, 1.5), abs=0.03)
    assert Line(1, 0).distance(np.array([[0, 2]])) == pytest.approx(2**0.5)


@pytest.mark.usefixtures("real_data")
def test_compas_is_reproduced(cli, tmp_path):
    result = cli("reproduce", "thesis", "--dataset", "compas", "--seeds", 1, "--json").json[
        "compas"
    ]
    models, lines = result["models"], result["lines"]
    assert list(models) == list(MODELS)
    assert models["b"]["accuracy"] == pytest.approx(0.70, abs=0.02)
    assert models["d"]["lambda_dp"] == -1.4
    assert result["models_at_searched_lambda"]["d"]["dp"] < models["b"]["dp"] / 2
    assert lines["dp"]["grid"] == pytest.approx(lines["dp"]["published"], abs=0.3)
    assert lines["dp"]["search"] == pytest.approx(lines["dp"]["grid"], abs=0.2)
    assert result["search"]["trials"] * 10 <= result["search"]["grid_trials"] == 41**2
    assert result["search"]["hypervolume_ratio"] > max(
        0.9, result["search"]["random_hypervolume_ratio"]
    )
    assert list((tmp_path / "mlruns").rglob("page.html"))
    with browser_page() as page:
        page.goto((tmp_path / "thesis.html").as_uri())
        assert page.evaluate("[...document.images].filter(i => i.naturalWidth > 0).length") == 5
        assert page.problems == page.outside == []


@pytest.fixture
def offline(monkeypatch, tmp_path):
    monkeypatch.delenv("FAIROPT_DATA", raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")


@contextmanager
def serving(folder, content):
    (folder / "file").write_bytes(content)
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/file"
        server.shutdown()


def zipped(name, content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr(name, content)
    return archive.getvalue()


CONTENT = b"name,age,decile_score,decile_score\nrow one,30,4,4\n"
SMALL = replace(COMPAS, sha256=hashlib.sha256(CONTENT).hexdigest(), columns=["age", "decile_score"])


@pytest.mark.usefixtures("offline")
@pytest.mark.parametrize(
    "served",
    [CONTENT, zipped("inner.zip", zipped("x/compas-scores.csv", CONTENT))],
    ids=["plain", "nested"],
)
def test_a_download_is_cached_without_its_unused_columns(tmp_path, served):
    with serving(tmp_path, served) as address:
        download = replace(SMALL, address=address)
        assert download.load().to_dict("records") == [{"age": 30, "decile_score": 4}]
    assert download.load().age.tolist() == [30]
    assert [path.read_text() for path in (tmp_path / "cache").rglob("*.csv")] == [
        "age,decile_score\n30,4\n"
    ]


@pytest.mark.usefixtures("offline")
def test_a_failed_download_says_which_file_to_put_where(tmp_path):
    with serving(tmp_path, CONTENT + b"x") as address, pytest.raises(InputError, match="checksum"):
        replace(SMALL, address=address).load()
    with pytest.raises(
        InputError, match=r"Put compas-scores\.csv in a folder, and set FAIROPT_DATA"
    ):
        replace(SMALL, address=address).load()
    assert not (tmp_path / "cache").exists()


@pytest.mark.usefixtures("real_data")
def test_built_in_data_sets_have_their_published_sizes():
    sizes = {name: len(built_in.load().frame) for name, built_in in BUILT_IN.items()}
    assert sizes == {"adult": 45_222, "compas": 11_027, "bank": 41_188, "german": 1_000}
