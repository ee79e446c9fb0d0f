"""Splines against R's, and as one term."""

import json

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.data import limits
from shrinkreg.data.splines import Knots

i = np.arange(1, 41)
x = np.round(10 * np.abs(np.sin(i * 1.7)) + i / 8, 1)
TABLE = pd.DataFrame({"x": x, "z": np.cos(i), "g": np.where(i % 2, "b", "a"), "w": 1 + i % 3})
TABLE["y"] = np.log(x) + TABLE.z + np.sin(i**2) / 3
TABLE["t"] = x.round().clip(6, 8) + (i % 7 == 0) * i / 9 - (i % 9 == 0) * i / 10  # tied knots
NEW = {"x": [-2, 4.2, 20], "z": [0, 1, -1], "g": ["a", "b", "b"], "t": [1, 7.5, 9]}
# R's lm(weights = w) with library(splines): its deviance, and its predictions of NEW.
FROM_R = {
    "ns(x, 4) + z": [3.651192652, 0.09509381946, 2.249766132, 1.486536575],
    "ns(x, 2) - 1": [50.30120931, -2.066224467, 0.6528452862, 2.330683322],
    "ns(x, 1)": [41.20734504, 0.3931103053, 1.333548071, 3.730147539],
    "ns(log(x + 3), 3) * g": [36.97253817, -3.77400627, 1.341202402, 0.6909044586],
    "z:ns(x, df=3)": [25.0853781, 2.055307121, 2.558786222, 0.7386310724],
    "ns(x, knots=c(3, 8))": [39.85897404, 1.614473094, 1.131954639, 2.780202277],
    "bs(x, 5)": [39.00261214, 3.77855382, 1.144188391, 20.67139461],
    "bs(x, 3)": [40.51380496, 1.004818786, 1.252316802, 1.268188419],
    "ns(t, 6)": [41.75509095, 11.9763402, 4.182031456, 2.427435788],
}


@pytest.mark.parametrize("right", FROM_R)
def test_a_spline_fits_and_predicts_as_in_r_and_from_a_saved_fit(right, tmp_path):
    fit = sr.fit(f"y ~ {right}", TABLE, "none", weights="w")
    fit.save(tmp_path / "fit.json")
    found = [TABLE.w @ fit.residuals**2, *sr.load(tmp_path / "fit.json").predict(NEW)]
    assert found == pytest.approx(FROM_R[right], rel=1e-7)


def test_the_first_coefficient_is_the_slope_from_end_to_end():
    fit = sr.fit("y ~ ns(x, 4)", TABLE)
    low, high = fit.predict({"x": [x.min(), x.max()]})
    assert fit.coef["ns(x, 4)[1]"] == pytest.approx((high - low) / np.ptp(x))


def test_counts_and_blocks_give_the_long_tables_knots(monkeypatch):
    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 10)
    long = TABLE.loc[TABLE.index.repeat(TABLE.w)]
    expected = sr.fit("y ~ ns(x, 5) + z", long).predict(NEW)
    blocks = (long[start : start + 9] for start in range(0, len(long), 9))
    for fit in sr.fit("y ~ ns(x, 5) + z", TABLE, counts="w"), sr.fit("y ~ ns(x, 5) + z", blocks):
        np.testing.assert_allclose(fit.predict(NEW), expected, rtol=1e-6)


def test_given_knots_need_no_values_kept(monkeypatch):
    monkeypatch.setattr("shrinkreg.data.cleaning.PIECE_ROWS", 20)
    monkeypatch.setattr(limits, "SPLINE_VALUES", 10)
    with pytest.raises(sr.LimitError, match="Give the knots"):
        sr.fit("y ~ ns(x, 3)", TABLE)
    fit = sr.fit("y ~ ns(x, knots=[8, 3])", TABLE, "none", weights="w")
    assert list(fit.predict(NEW)) == pytest.approx(FROM_R["ns(x, knots=c(3, 8))"][1:])


@pytest.mark.parametrize("estimator", ["adaptive", "lasso"])
def test_neither_the_basis_nor_the_direction_of_x_matters(estimator, monkeypatch):
    formula, columns = "y ~ ns(x, 4) * g + z", Knots.columns
    expected = sr.fit(formula, TABLE, estimator).fitted
    turned = sr.fit(formula, TABLE.assign(x=1000 - 7 * x), estimator).fitted
    mixing = np.eye(4)
    mixing[1:] += np.random.default_rng(0).normal(size=(3, 4))
    monkeypatch.setattr(Knots, "columns", lambda *given, natural: mixing @ columns(*given, natural))
    for fitted in turned, sr.fit(formula, TABLE, estimator).fitted:
        np.testing.assert_allclose(fitted, expected, rtol=1e-5)


def test_the_default_shrinks_the_bends_and_keeps_the_trend():
    rng = np.random.default_rng(1)
    errors = []
    for _ in range(20):
        table = {"x": x, "y": 0.3 * x + rng.normal(size=40)}
        fits = (sr.fit("y ~ ns(x, 8)", table, name).fitted for name in ("adaptive", "none"))
        errors.append([[np.polyfit(x, f, 1)[0], np.mean((f - 0.3 * x) ** 2)] for f in fits])
    (trend, error), (whole_trend, whole_error) = np.mean(errors, axis=0)
    assert trend > 0.8 * whole_trend
    assert error < 0.6 * whole_error


def test_it_is_one_term_with_one_marginal_effect():
    fit = sr.fit("y ~ ns(x, 4) + z", TABLE, "none")
    above, below = (fit.predict(TABLE.assign(x=x + step)) for step in (1e-5, -1e-5))
    assert sr.marginal_effects(fit).effect["x"] == pytest.approx((above - below).mean() / 2e-5)
    assert set(sr.importance(fit).table.index) == {"ns(x, 4)", "z"}
    assert sr.select("y ~ ns(x, 4) + z + w", TABLE).formula == "y ~ ns(x, 4) + z"


def test_a_variable_that_is_mostly_zero_still_gets_its_knots():
    table = TABLE.assign(x=np.where(i % 4, 0, x))
    assert sr.fit("y ~ ns(x, 4)", table, "none").coef.notna().all()


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ ns(x)", r"write ns\(x, 4\)"),
        ("y ~ ns(x, 101)", "1 to 100 columns"),
        ("y ~ bs(x, 2)", "3 to 100 columns"),
        ("y ~ ns(x, 3, intercept=True)", "write ns"),
        ("y ~ ns(x, knots=c(z, 2))", "must be numbers"),
        ("y ~ ns(x, knots=c(-1, 5))", "strictly between"),
        ("y ~ ns(w, 3)", "at least 4 distinct values, and the data have 3"),
        ("y ~ ns(g, 2)", "holds text"),
        ("y ~ log(ns(x, 3))", "whole term"),
        ("ns(y, 3) ~ x", "cannot be a response"),
    ],
)
def test_refusals(formula, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(formula, TABLE)


@pytest.mark.parametrize("inner", [[5.0], [8.0, 3.0], [3.0, 99.0]])
def test_altered_knots_are_refused(inner, tmp_path):
    sr.fit("y ~ ns(x, 3)", TABLE).save(path := tmp_path / "fit.json")
    saved = json.loads(path.read_text())
    saved["recipe"]["fitted"][0][1][1] = inner
    path.write_text(json.dumps(saved))
    with pytest.raises(sr.DataError, match="damaged"):
        sr.load(path)
