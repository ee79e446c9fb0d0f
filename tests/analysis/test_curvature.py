"""The diagnosis finds a curve, and names a remedy that runs, works and ends the advice."""

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.analysis.diagnosis import curvature

rng = np.random.default_rng(0)
N = 400
TABLE = pd.DataFrame({"x": rng.lognormal(size=N), "u": rng.uniform(-3, 3, N)})
TABLE["z"], TABLE["g"] = rng.normal(size=N), rng.choice(["a", "b"], N)
NOISE = rng.normal(size=N)
LOG = TABLE.assign(y=2 * np.log(TABLE.x) + TABLE.z + NOISE)


def found(diagnosis):
    return next((each for each in diagnosis.findings if each.code == "curvature"), None)


@pytest.mark.parametrize(
    ("curve", "formula", "advised"),
    [
        (2 * np.log(TABLE.x), "y ~ x + u + z", "y ~ log(x) + u + z"),
        (2 * np.log(TABLE.x), "y ~ .", "y ~ . - x + log(x)"),
        (TABLE.u**2 / 2, "y ~ x+`u`+z", "y ~ x+poly(u, 2)+z"),
        (TABLE.u**2 / 2, "y ~ u * g + z", "y ~ u * g + z + I(u^2)"),
        (2 * np.sin(1.3 * TABLE.u), "y ~ u + z", "y ~ ns(u, 4) + z"),
        (np.log(TABLE.x) ** 2, "y ~ log(x) + z", "y ~ poly(log(x), 2) + z"),
    ],
)
def test_the_simplest_remedy_is_named_and_ends_the_advice(curve, formula, advised):
    table = TABLE.assign(y=curve + TABLE.z + NOISE)
    diagnosis = sr.diagnose(formula, table)
    assert (diagnosis.suggested_formula, found(diagnosis).remedy) == (advised, {"model": advised})
    before, after = (sr.fit(f, table, "none").statistics["R²"] for f in (formula, advised))
    assert f"R² from {before:.2f} to {after:.2f}." in found(diagnosis).text
    assert "is curved: consider" in diagnosis.headline
    assert sr.diagnose(advised, table).suggested_formula is None


@pytest.mark.parametrize(
    ("base", "y"),
    [
        ("mm", LOG.y + 30 * (np.arange(N) % 20 == 0)),
        ("ols", LOG.y + 30 * (np.arange(N) % 20 == 0)),
        ("ar1", LOG.y),
        ("logistic", LOG.y > 0),
        ("ordinal", np.digitize(LOG.y, [-2, 0, 2])),
        ("poisson", rng.poisson(5 * np.sqrt(TABLE.x))),
    ],
)
def test_on_other_bases_and_beside_outliers(base, y):
    diagnosis = sr.diagnose("y ~ x + z", TABLE.assign(y=y), base=base)
    assert diagnosis.suggested_formula == "y ~ log(x) + z"


def test_weights_counts_clusters_and_a_sample_of_the_rows(monkeypatch):
    sizes = 1 + np.arange(N) % 3
    for options in {"weights": sizes}, {"counts": sizes}, {"groups": np.arange(N) // 10}:
        assert sr.diagnose("y ~ x + z", LOG, **options).suggested_formula == "y ~ log(x) + z"
    monkeypatch.setattr(curvature, "ROWS_TESTED", 150)
    assert "in 134 of the rows" in found(sr.diagnose("y ~ x + z", LOG)).text


def test_no_formula_is_given_that_would_not_run():
    diagnosis = sr.diagnose(LOG[["x", "z"]].to_numpy(), LOG.y.to_numpy())
    assert "log(x1)" in diagnosis.headline and diagnosis.suggested_formula is None
    assert sr.diagnose(sr.fit("y ~ x + z", LOG, restrictions="x = z")).suggested_formula is None
    assert found(sr.diagnose("y ~ x + z", LOG, controls=["x"])) is None


def test_outliers_far_out_are_no_curve():
    diagnosis = sr.diagnose("y ~ .", sr.datasets.load("hawkins_bradu_kass"))
    assert (found(diagnosis), diagnosis.suggested_base) == (None, "mm")


def test_wandering_series_are_seldom_called_curved():
    walks = np.random.default_rng(1).normal(size=(20, 2, 100)).cumsum(axis=-1)
    flags = [bool(found(sr.diagnose(x[:, None], x + errors))) for x, errors in walks]
    assert sum(flags) <= 2


@pytest.mark.parametrize("seed", [3, 7, 9])
def test_a_curve_that_the_base_refuses_on_all_the_rows_is_not_advised(seed):
    """Most rows lie exactly on a parabola, where an MM-estimate has no scale."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(0, 3, 200)
    y = u**2 + np.r_[rng.normal(8, 3, 50), np.zeros(150)]
    table = pd.DataFrame({"u": u, "z": rng.normal(size=200), "y": y})
    with pytest.raises(sr.ShrinkregError, match="robust scale is zero"):
        sr.fit("y ~ poly(u, 2) + z", table, base="mm")
    assert sr.diagnose("y ~ u + z", table, base="mm").suggested_formula == "y ~ ns(u, 4) + z"
