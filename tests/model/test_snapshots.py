import os
from functools import partial

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import collinear

import shrinkreg as sr
from shrinkreg.data import limits
from shrinkreg.model import snapshots


def sample(n, base="ols"):
    x, y = collinear(n)
    if base == "logistic":
        y = 1.0 * (y + np.random.default_rng(0).normal(0, 6, n) > y.mean())
    return x.copy(), y.copy(), np.linspace(1, 2, n)


@pytest.mark.parametrize("base", ["ols", "huber", "logistic", "ar1"])
def test_changing_small_data_changes_no_result(base):
    x, y, weights = sample(60, base)
    new = x.copy()
    fit, expected = (
        sr.fit(a, b, base=base, weights=w) for a, b, w in ((x, y, weights), sample(60, base))
    )
    x[3], y[:], weights[:] = 99, 1 - y, weights[::-1]
    for read in (
        sr.Fit.table,
        lambda f: f.conf_int(method="bootstrap", draws=20),
        lambda f: f.predict(new, "confidence"),
        lambda f: f.residuals,
    ):
        np.testing.assert_array_equal(read(fit), read(expected))


def test_nor_the_result_of_an_analysis():
    x, y, _ = sample(60)
    found = sr.compare(x, y, ["none", "ridge"])
    x[:], y[:] = x[::-1], 0
    pd.testing.assert_frame_equal(found.table, sr.compare(*sample(60)[:2], ["none", "ridge"]).table)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda x: dict(enumerate(x.T))])
def test_nor_marginal_effects(form):
    x, y, _ = sample(60, "logistic")
    expected = sr.marginal_effects(sr.fit(x.copy(), y, base="logistic"))
    data = form(x)
    fit = sr.fit(data, y, base="logistic")
    data[0] *= 3
    np.testing.assert_allclose(sr.marginal_effects(fit), expected, rtol=1e-6)


@pytest.mark.parametrize("order", "CF")
def test_large_predictors_are_not_copied_and_the_other_columns_are(order):
    x, y, weights = sample(80_000)
    x = np.asarray(x, order=order)
    fit, expected = (sr.fit(x, y, weights=weights) for _ in range(2))
    assert np.shares_memory(fit.design.rows.x[:], x)
    table, residuals = expected.table(), expected.residuals
    y[7], weights[7] = 1e6, 50
    assert fit.table().equals(table) and fit.residuals.equals(residuals)


READERS = (
    sr.Fit.table,
    sr.Fit.predict,
    lambda fit: str(sr.diagnose(fit)),
    sr.marginal_effects,
    lambda fit: fit.residuals,
    lambda fit: fit.bootstrap(20),
)


@pytest.mark.parametrize("base", ["ols", "logistic", "huber", "ar1"])
@pytest.mark.parametrize("value", [np.nan, np.inf, "nudged"])
def test_one_changed_cell_of_large_predictors_is_refused(base, value, monkeypatch):
    monkeypatch.setattr(snapshots, "COPIED", 100)
    x, y, _ = sample(700, base)
    x[:, 1] += 1e6
    fit = sr.fit(x, y, base=base)
    x[333, 1] = x[333, 1] + 1e-5 if value == "nudged" else value
    for read in READERS:
        with pytest.raises(sr.DataError, match="changed in place"):
            read(fit)


@pytest.mark.parametrize("n", [60, 400, 2000])
@pytest.mark.parametrize("formula", ["y ~ a + b", "y ~ a + log(b)"])
@pytest.mark.parametrize("library", ["pandas", "dict", "polars"])
def test_a_table_that_shares_an_edited_array_is_never_stale(library, formula, n, monkeypatch):
    monkeypatch.setattr(snapshots, "COPIED", 300)
    monkeypatch.setattr(limits, "COPIED_VALUES", 1000)

    def fitted():
        array = np.random.default_rng(0).uniform(1, 2, (3, n))
        array[2] = array[2] + array[0] > 3
        table = dict(zip("aby", array, strict=True))
        make = {"pandas": partial(pd.DataFrame, copy=False), "dict": dict, "polars": pl.DataFrame}
        return array, sr.fit(formula, make[library](table), "none", base="logistic")

    (array, fit), (_, expected) = fitted(), fitted()
    array[1, 41] = 500
    for read in (sr.Fit.table, sr.marginal_effects, lambda fit: fit.residuals):
        try:
            np.testing.assert_allclose(read(fit), read(expected))
        except sr.DataError as refusal:
            assert n > 60 and "changed in place" in str(refusal)


@pytest.mark.parametrize("source", ["glob", "dask"])
def test_a_file_edited_after_a_fit_in_blocks_is_refused(source, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOADED", 0)
    x, y, _ = sample(200)
    path, frame = tmp_path / "rows.csv", pd.DataFrame({"a": x[:, 0].round(3), "y": y})
    frame.loc[150, "a"] = 1.001
    frame.to_csv(path, index=False)
    fit = sr.fit("y ~ a", dd.read_csv(path) if source == "dask" else str(tmp_path / "*.csv"))
    before = path.stat()
    path.write_text(path.read_text().replace("1.001,", "1.002,"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(sr.DataError, match="changed"):
        fit.table()
