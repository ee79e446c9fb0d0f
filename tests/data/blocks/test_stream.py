"""Data read in blocks give the fit that the same data give in memory."""

import io
import pickle
import sqlite3
import sys
import tempfile

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkreg as sr
from shrinkreg.data import files, limits, read_design
from shrinkreg.data.blocks import distributed, iterators
from shrinkreg.errors import DataError, LimitError

FORMULA = "y ~ poly(a, 3) + scale(center(b)^2) * soil + C(plots)"


@pytest.fixture(autouse=True)
def nothing_is_small(monkeypatch):
    monkeypatch.setattr(limits, "LOADED", 0)
    monkeypatch.setattr(iterators, "GATHERED_VALUES", 100)
    monkeypatch.setattr(distributed, "HEAD_ROWS", 20)


def pieces(frame, size=25):
    return (frame[start : start + size] for start in range(0, len(frame), size))


def saved(frame, folder, suffix=".csv"):
    for i, piece in enumerate(pieces(frame), 8):  # so that part10 must follow part9
        getattr(piece, f"to_{suffix[1:]}")(folder / f"part{i}{suffix}", index=False)
    return str(folder / f"part*{suffix}")


SOURCES = {
    "csv": saved,
    "parquet": lambda frame, folder: saved(frame, folder, ".parquet"),
    "iterator": lambda frame, _: pieces(frame),
    "polars": lambda frame, _: pl.from_pandas(frame).iter_slices(7),
    "dask": lambda frame, _: dd.from_pandas(frame, 5, sort=False),
}


def column(rows, of):
    return np.concatenate(rows.reduce(lambda block: [of(block)], list.__add__))


@pytest.mark.parametrize("source", SOURCES)
def test_blocks_hold_the_same_rows_on_every_pass(farm, source, tmp_path):
    farm = farm.sort_values(["soil", "a"])  # no block has all the levels, or a typical mean
    farm.iloc[50:75, 0] = np.nan  # and one has no usable row
    farm["w"] = np.arange(120) % 10
    whole = read_design(FORMULA, farm, weights="w", offset="log(b)")
    design = read_design(FORMULA, SOURCES[source](farm, tmp_path), weights="w", offset="log(b)")
    assert design.names == whole.names
    for of in (lambda r: r.matrix, lambda r: r.y, lambda r: r.weights, lambda r: r.offset):
        assert_allclose(column(design.rows, of), of(whole.rows), atol=1e-12)
    assert (design.notes, design.warnings) == (whole.notes, whole.warnings)
    with pytest.raises(LimitError, match="read in blocks"):
        _ = design.index


@pytest.mark.parametrize("source", ["parquet", "iterator", "dask"])
def test_ill_conditioned_fits_agree(source, tmp_path):
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 200)
    frame = pd.DataFrame({f"t{k}": t**k for k in range(1, 8)})
    frame["clock"] = 1.7e9 + rng.integers(0, 50, 200).cumsum()
    frame["y"] = frame.t3 + 1e-4 * (frame.clock - 1.7e9) + 1e-3 * rng.normal(size=200)
    with pytest.warns(sr.ShrinkregWarning, match="Severe"):
        fit, whole = [sr.fit("y", d, "none") for d in (SOURCES[source](frame, tmp_path), frame)]
    assert_allclose(fit.coef, whole.coef, rtol=1e-7)
    assert_allclose(fit.se, whole.se, rtol=1e-7)


@pytest.mark.parametrize(("base", "formula"), [("logistic", "crop ~ a + soil"), ("huber", "y ~ a")])
def test_bases_of_many_passes_parse_a_file_at_most_twice(
    farm, base, formula, tmp_path, monkeypatch
):
    opened, read = [], files.read_blocks
    monkeypatch.setattr(files, "read_blocks", lambda *a: opened.append(a[0]) or read(*a))
    fit = sr.fit(formula, saved(farm, tmp_path), base=base)
    assert_allclose(fit.coef, sr.fit(formula, farm, base=base).coef, rtol=1e-6)
    assert len(opened) <= 2 * 5
    opened.clear()
    sr.fit("y ~ a + b", saved(farm, tmp_path))
    assert len(opened) == 5


def test_small_files_and_iterators_are_loaded(farm, tmp_path, monkeypatch):
    monkeypatch.undo()
    design = read_design("y", saved(farm, tmp_path))
    assert_allclose(design.rows.y, farm.y)
    assert design.index[25] == ("part9.csv", 2)
    assert read_design("y", pieces(farm, 2)).index.equals(farm.index)


def test_an_iterator_may_reuse_its_buffer_or_need_its_thread(farm):
    numbers = farm[["a", "b", "y"]]

    def refilled():
        buffer = np.empty((40, 3))
        for piece in pieces(numbers, 40):
            buffer[:] = piece
            yield pd.DataFrame(buffer, columns=numbers.columns, copy=False)

    database = sqlite3.connect(":memory:")
    numbers.to_sql("farm", database, index=False)
    for frames in (refilled(), pd.read_sql("select * from farm", database, chunksize=40)):
        assert_allclose(sr.fit("y", frames).coef, sr.fit("y", numbers).coef)
    database.close()


def test_an_iterator_is_never_fitted_in_part(farm):
    def failing():
        yield from pieces(farm)
        raise KeyboardInterrupt

    rows = read_design("y ~ a", failing()).rows
    with pytest.raises(KeyboardInterrupt):
        rows.reduce(len, int.__add__)
    with pytest.raises(DataError, match="cut short"):
        rows.reduce(len, int.__add__)
    farm.loc[1001, "a"] = 1e300
    with pytest.raises(DataError, match="too large"):
        sr.fit("y ~ a", pieces(farm))
    with pytest.raises(DataError, match="no frames"):
        read_design("y ~ a", iter([]))


def test_a_pickled_fit_predicts_without_its_rows(farm):
    fit = sr.fit("y ~ a + soil", pieces(farm))
    copy = pickle.loads(pickle.dumps(fit))
    assert_allclose(copy.predict(farm), fit.predict(farm))
    with pytest.raises(DataError, match="pickled"):
        copy.design.rows.reduce(len, int.__add__)


def test_small_files_that_disagree_are_not_joined_into_a_factor(farm, tmp_path, monkeypatch):
    monkeypatch.undo()
    pattern = saved(farm, tmp_path)
    farm[:5].assign(a="much").to_csv(tmp_path / "part99.csv", index=False)
    with pytest.raises(DataError, match=r"part99.*'much' in row 2 .*--missing much"):
        sr.fit("y", pattern)


def test_the_spool_leaves_nothing_and_names_its_failure(farm, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    sr.fit("y ~ soil", pieces(farm))
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    with pytest.raises(LimitError, match="TMPDIR"):
        sr.fit("y ~ soil", pieces(farm))


def test_refusals_say_which_block(farm, tmp_path):
    with pytest.raises(DataError, match=r"frame 2 differ .* in 'b'"):
        sr.fit("y", iter([farm, farm.drop(columns="b")]))
    with pytest.raises(DataError, match="In frame 2: Column 'a' holds text"):
        sr.fit("y ~ a", iter([farm, farm.assign(a="much")]))
    with pytest.raises(LimitError, match="'weights' must be one of their columns"):
        sr.fit("y", pieces(farm), weights=farm.b)
    with pytest.raises(DataError, match="No file matches"):
        sr.fit("y", str(tmp_path / "*.csv"))
    farm.loc[1026, "a"] = np.inf
    with pytest.raises(DataError, match=r"part9.csv': Column 'a' is infinite in row 3"):
        sr.fit("y", saved(farm, tmp_path))


def test_a_first_block_that_misleads_is_not_believed(farm):
    with pytest.warns(sr.ShrinkregWarning, match="'store_id' may hold identifiers"):
        sr.fit("y", pieces(farm.assign(store_id=np.arange(120) // 30)))
    dated = farm.assign(a=pd.date_range("2020", periods=120))
    with pytest.raises(DataError, match="In frame 2: Column 'a' holds dates, but held numbers"):
        sr.fit("y ~ a", iter([farm, dated]))


def test_blocks_with_categories_of_their_own_share_a_baseline(farm):
    late = farm.sort_values("soil", ascending=False)
    blocks = (piece.astype({"soil": "category"}) for piece in pieces(late))
    assert read_design("y ~ soil", blocks).names == ("soil[loam]", "soil[sand]")


def test_codes_stay_text_in_a_file_that_has_only_digits(farm, tmp_path):
    farm["soil"] = ["01", "A", "B", "C", "D"] * 20 + ["01"] * 20
    assert_allclose(sr.fit("y ~ soil", saved(farm, tmp_path)).coef, sr.fit("y ~ soil", farm).coef)


@pytest.mark.parametrize("source", ["frame", "csv", "iterator", "dask"])
def test_one_number_of_trials_serves_every_row(farm, source, tmp_path):
    farm["plots"] = np.random.default_rng(0).binomial(10, 0.4, 120)
    data = farm if source == "frame" else SOURCES[source](farm, tmp_path)
    expected = sr.fit("plots ~ a", farm, base="logistic", trials=np.full(120, 10))
    assert_allclose(sr.fit("plots ~ a", data, base="logistic", trials=10).coef, expected.coef)


def test_a_file_that_changes_between_passes_is_refused(farm, tmp_path):
    rows = read_design("y ~ a", saved(farm, tmp_path)).rows
    assert rows.reduce(len, int.__add__) == 120
    saved(farm.assign(a=1), tmp_path)
    with pytest.raises(DataError, match="has changed"):
        rows.reduce(len, int.__add__)


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_shows_on_a_terminal_only(farm, terminal, monkeypatch, capsys):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    sr.fit("y ~ a", pieces(farm))
    assert ("Reading" in screen.getvalue()) == terminal
    assert not capsys.readouterr().out


def test_dask_vectors_are_cut_to_match(farm):
    x, y, w = farm[["a", "b"]], farm.y, farm.plots
    expected = sr.fit(x, y, weights=w).coef
    frame, array = dd.from_pandas(farm, 4), da.from_array(x.to_numpy(), (50, 1))
    for given in (
        (array, da.from_array(y.to_numpy(), 33), w.tolist()),
        (frame[["a", "b"]], frame.y, w),
        (frame[["a", "b"]].values, frame.y.values, frame.plots),
    ):
        assert_allclose(sr.fit(*given[:2], weights=given[2]).coef, expected)
    with pytest.raises(DataError, match="119 values"):
        sr.fit(array, y[1:])


def test_a_real_cluster(farm):
    from dask.distributed import Client, LocalCluster

    # Over TCP, everything is serialised as between machines, with no processes to wait for.
    settings = {"processes": False, "protocol": "tcp://", "host": "127.0.0.1"}
    settings |= dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        frame = dd.from_pandas(farm, 3).persist()
        for formula, base in (("y ~ scale(a) * soil", "ols"), ("wet ~ a + b", "logistic")):
            fit = sr.fit(formula, frame, base=base)
            assert_allclose(fit.coef, sr.fit(formula, farm, base=base).coef, rtol=1e-7)
        x, y = farm[["a", "b"]].to_numpy(), farm.y.to_numpy()
        assert_allclose(sr.fit(da.from_array(x, 50), da.from_array(y, 50)).coef, sr.fit(x, y).coef)
        with pytest.raises(DataError, match="undefined"):
            sr.fit("y ~ log(a)", frame)


@pytest.mark.parametrize("source", ["frame", "vector", "arrays", "file", "iterator", "dask"])
def test_extra_columns_follow_their_rows(farm, source, tmp_path):
    frame = farm[["y", "a", "b"]].assign(died=(farm.plots % 2).astype(float))
    frame.iloc[3, 3] = frame.iloc[7, 1] = np.nan
    frame.to_csv(tmp_path / "farm.csv", index=False)
    model, data, event = {
        "frame": ("y ~ .", frame, "died"),
        "vector": ("y ~ .", frame.drop(columns="died"), frame.died),
        "arrays": (frame[["a", "b"]].to_numpy(), frame.y.to_numpy(), frame.died.tolist()),
        "file": ("y ~ a + b", tmp_path / "farm.csv", "died"),
        "iterator": ("y ~ .", (frame[i : i + 40] for i in range(0, 120, 40)), "died"),
        "dask": ("y ~ .", dd.from_pandas(frame.drop(columns="died"), 3), frame.died),
    }[source]
    design = read_design(model, data, extra={"status": event, "stratum": 2, "unused": None})
    found = design.rows.reduce_parts(
        lambda rows: np.c_[rows.y, rows.matrix, rows.extra["status"], rows.extra["stratum"]],
        lambda above, below: np.r_[above, below],
    )
    assert found.tolist() == frame.dropna().assign(stratum=2).to_numpy().tolist()
    assert [(notice.code, notice.level) for notice in design.notices] == [
        ("missing_values", "warning")
    ]
