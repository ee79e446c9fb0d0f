"""Slices of each paper's study against its printed tables, and its example against NumPy."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from support import shared

import shrinkreg as sr
from shrinkreg.render.summaries import papers
from shrinkreg.study.papers import PAPERS
from shrinkreg.study.papers.examples import MSE, ExampleData

SLICES = {
    "idowu2023": {"draws": 39, "reps": 500, "k": 0.9, "d": 0.5, "sigma": 5, "rho": [0.9, 0.99]},
    "jegede2022": {"draws": 5, "reps": 200, "n": [50, 100], "sigma": 5, "rho": [0.8, 0.9]}
    | {"outliers": [0, 0.1]},
    "lukman2019": {"draws": 2, "reps": 1000, "n": 50, "sigma": 1, "rho": [0.9, 0.99]},
    "oladapo2023": {"draws": 3, "reps": 200, "n": 100, "p": [4, 5], "rho": [0.8, 0.95]},
    "adepoju2017": {"draws": 2, "reps": 300, "n": [10, 25], "rho": [0, 0.9]},
}


@cache
def run(name):
    return sr.reproduce(name, workers=1, **SLICES[name])


def verdicts(name, words):
    claims = run(name).claims
    (text,) = (text for text in claims.index.unique("claim") if words in text)
    return claims.loc[text].verdict


def held(example):
    return [finding.holds for finding in example.findings]


@pytest.mark.parametrize(
    ("name", "values"),
    [("idowu2023", 3456), ("jegede2022", 3072), ("oladapo2023", 1224), ("adepoju2017", 60)],
)
def test_the_study_covers_every_printed_value(name, values):
    paper = PAPERS[name]
    study, printed = paper.study, paper.printed["mse"]
    designs = {
        tuple({**cell.labels, **point}[key] for key in paper.keys)
        for cell in study.cells
        for point in study.lineup.settings
    }
    assert printed.count().sum() == values and printed.index.is_unique
    assert set(printed.index) <= designs and set(printed) <= set(study.lineup.labels)


@pytest.mark.parametrize("name", PAPERS)
def test_every_claim_is_judged_in_every_direction(name):
    claims = run(name).claims.index
    for claim in PAPERS[name].claims:
        if "σ" not in claim.text:  # the slices have one
            assert {(claim.text, source) for source in ("ours", "random", "bottom")} <= set(claims)


@pytest.mark.parametrize("name", PAPERS)
def test_the_summary_puts_each_verdict_beside_its_claim(name):
    claims = run(name).claims
    shown = papers._claims(run(name)).frame.set_index("claim")
    assert (shown != "").to_numpy().sum() == len(claims)
    for (claim, source), row in claims.iterrows():
        verdict, _, share = shown.at[claim, source].rpartition(" ")
        assert verdict == row.verdict
        assert float(share.removesuffix("%")) == pytest.approx(100 * row.share, abs=1)


def test_the_interval_is_that_of_the_draws():
    result = run("idowu2023")
    where = "n == 50 and rho == 0.99 and estimator == 'kl'"
    draws, row = result.simulation.by_draw.query(where).mse, result.table.query(where).iloc[0]
    expected = [draws.median(), draws.min(), draws.max()]  # of 39, the ends span 95%
    assert list(row[["median", "lower", "upper"]]) == pytest.approx(expected)
    assert row.printed == PAPERS["idowu2023"].printed["mse"].kl[0.9, 0.5, 50, 5, 0.99]
    assert result.expected == 0.95 and run("adepoju2017").expected == 1 / 3


def test_idowus_tables_are_those_of_x_as_drawn_and_not_of_the_correlation_form():
    assert run("idowu2023").table.inside.mean() >= 0.9
    stated = sr.reproduce("idowu2023", standardise="unit", **SLICES["idowu2023"] | {"draws": 2})
    assert stated.agreement.ratio["mse", "ols"] > 40
    assert "standardise = unit" in stated.notes[0]


def test_longley_recurs_in_part():
    example = run("idowu2023").example
    assert held(example) == [True, False, True, False]
    assert example.table[MSE]["kl", "ours"] == pytest.approx(13122.26, rel=1e-6)


def test_jegedes_tables_are_those_of_the_printed_jkl():
    ratios = run("jegede2022").agreement.ratio["mse"]
    assert ratios.drop(["jkl_defined", "jkl_m_defined"]).between(0.75, 1.33).all()
    assert ratios.jkl_defined > 1.33


def test_lukmans_gain_comes_from_taking_the_target_as_fixed():
    ours = run("lukman2019").ranking.ours
    assert ours.mtpe_as_if < ours.tp < 0.9 < ours.mtpe_data
    assert verdicts("lukman2019", "from the data, MTPE").ours == "fails"
    assert run("lukman2019").agreement.empty


def test_oladapos_median_rule_needs_the_leading_eigenvector():
    median = verdicts("oladapo2023", "The median rule beats")
    assert (median.printed, median.bottom) == ("holds", "fails")
    assert median.ours in ("holds", "mostly")


def test_adepojus_flat_prior_gains_nothing_and_an_informative_one_does():
    flat = verdicts("adepoju2017", "Flat-prior")
    assert (flat.printed, flat.ours) == ("mostly", "fails")  # of these four, one is a printed tie
    assert verdicts("adepoju2017", "about 0 ").ours == "holds"
    assert held(run("adepoju2017").example) == [False, False]


def test_another_direction_of_beta_keeps_its_length():
    result = run("adepoju2017")
    assert np.allclose(result.elsewhere.table.mse_zero, result.simulation.table.mse_zero[0])


def test_apple_juice_recurs_whether_or_not_its_rows_are_listed_twice():
    path = shared("data/apple_juice.csv")
    for data in (path, pd.read_csv(path)[:37].iloc[::-1, ::-1]):
        example = PAPERS["oladapo2023"].example(ExampleData(data, None))
        assert held(example) == [True, False, True, False] and not example.warnings
        assert example.table[MSE]["dk_median", "ours"] == pytest.approx(129.7, abs=0.05)


def test_a_table_that_is_listed_twice_counts_once():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(40, 4)), columns=["ph", "nisin", "temperature", "brix"])
    data["growth"] = rng.integers(2, size=40)
    once, twice = (
        PAPERS["oladapo2023"].example(ExampleData(d, None)) for d in (data, pd.concat([data] * 2))
    )
    pd.testing.assert_frame_equal(once.table, twice.table)
    assert "not seem to be the paper's data" in once.warnings[0]


@pytest.fixture
def like_iraq():
    """Data of that shape, with the eigenvalues, canonical coefficients and σ² of least squares."""
    rng = np.random.default_rng(1)
    x = 300 * (rng.normal(size=(31, 1)) + 0.1 * rng.normal(size=(31, 3))) + 900
    y = 200 + x @ [0.6, 1.2, -1.2] + 100 * rng.normal(size=31)
    columns = np.c_[np.ones(31), x]
    lam, vectors = np.linalg.eigh(columns.T @ columns)
    coef, (rss,), *_ = np.linalg.lstsq(columns, y)
    frame = pd.DataFrame(np.c_[y, x], columns=["y", "x1", "x2", "x3"])
    return ExampleData(frame, None), lam, vectors.T @ coef, rss / 27


def test_jegedes_example_against_the_formulas(like_iraq):
    source, lam, alpha, sigma2 = like_iraq
    example, k = PAPERS["jegede2022"].example(source), np.sqrt(4 * sigma2 / (alpha @ alpha))
    m = (lam - k) / (lam + k)
    for name, f in {"jkl_printed": m * (m - (1 - m) ** 2), "jkl_defined": m**2 * (2 - m)}.items():
        mse = np.sum(sigma2 * f**2 / lam + ((1 - f) * alpha) ** 2)
        assert example.table[MSE][name, "ours"] == pytest.approx(mse, rel=1e-6)
    assert example.warnings and not example.findings[0].holds


def test_lukmans_example_against_the_formulas(like_iraq):
    source, lam, alpha, sigma2 = like_iraq
    table, k, d = PAPERS["lukman2019"].example(source).table.droplevel("source"), 1036.427, 0.0043
    f = (lam + k * d) / (lam + k)
    bias = np.sum((0.05 * (1 - f) * alpha) ** 2)
    for name, kept in {"mtpe_as_if": f, "mtpe_data": 0.95 + 0.05 * f}.items():
        assert table[MSE][name] == pytest.approx(np.sum(sigma2 * kept**2 / lam) + bias, rel=1e-6)
    assert np.allclose(table.loc["mtpe_as_if"][:-1], table.loc["mtpe_data"][:-1])


def test_progress_runs_once_through_both_studies():
    seen = []
    sr.reproduce("lukman2019", progress=lambda *at: seen.append(at), **SLICES["lukman2019"])
    assert seen == sorted(seen) and seen[-1] == (8000, 8000)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("idowu", {}, "Did you mean 'idowu2023'"),
        ("idowu2023", {"rep": 5}, "Did you mean 'reps'"),
        ("idowu2023", {"draws": 0}, "draws"),
        ("idowu2023", {"data": "longley.csv"}, "takes no data"),
        ("oladapo2023", {"data": "absent.csv"}, "absent.csv"),
        ("oladapo2023", {"data": pd.DataFrame({"growth": [0, 1], "a": [1, 2]})}, "nisin"),
    ],
)
def test_refusals(name, options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.reproduce(name, **options)
