"""Rivals from outside the package, tied grids, tests and the mean tuning."""

import io

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.miscmodels.ordinal_model import OrderedModel

import shrinkreg as sr
from shrinkreg.cli import main

SMALL = {"n": 30, "beta": "sparse", "beta0": 0.5, "reps": 6}


def simulate(estimators, **settings):
    return sr.simulate(sr.Study(estimators=estimators, **SMALL | settings))


def assert_all_alike(result, rtol=1e-8):
    for measure in ("mse", "prediction"):
        values = result.wide(measure).to_numpy()[0]
        assert_allclose(values, values[0], rtol)


def least_squares(x, y):
    return np.linalg.lstsq(sm.add_constant(x), y)[0]


def test_every_form_of_least_squares_is_least_squares():
    def overwriting(x, y):
        x -= x.mean(axis=0)
        y -= y.mean()
        return np.linalg.lstsq(x, y)[0]

    forms = {
        "slopes": overwriting,
        "ours": "none",
        "whole": least_squares,
        "pair": lambda x, y: ((b := least_squares(x, y))[0], b[1:]),
        "statsmodels": lambda x, y: sm.OLS(y, sm.add_constant(x)).fit(),
        "fit": lambda x, y: sr.fit(x, y, "none"),
        "fitted": lambda x, y: Ridge(0).fit(x, y),
        "predictor": lambda x, y: Ridge(0).fit(x, y).predict,
        "words": "sklearn.LinearRegression",
    }
    assert_all_alike(simulate(forms, score_intercept=True))


def test_a_pipeline_is_scored_in_the_units_of_the_data():
    assert_all_alike(simulate(["ridge(k=0.1)", make_pipeline(StandardScaler(), Ridge(3))]))


@pytest.mark.parametrize(
    ("base", "rival"),
    [
        ("logistic", LogisticRegression(C=1e12, tol=1e-10)),
        ("poisson", PoissonRegressor(alpha=0, tol=1e-10)),
    ],
)
def test_a_glm_is_scored_on_the_scale_of_its_link(base, rival):
    def slopes(x, y):
        return sr.fit(x, y, "none", base=base).coef.iloc[1:]

    assert_all_alike(simulate(["none", rival, slopes], base=base, n=200), rtol=1e-3)


def test_zeros_stay_zeros():
    zeros = {"zeros": lambda coef, truth: np.sum(coef == 0)}
    result = simulate([Lasso(0.2)], measures=zeros)
    fits = [Lasso(0.2).fit(*result.sample(rep)[:2]) for rep in range(6)]
    assert result.table.zeros[0] == pytest.approx(np.mean([sum(f.coef_ == 0) for f in fits]))
    assert result.table.zeros[0] > 0


def test_a_curved_rival_is_scored_by_its_predictions():
    result = simulate({"OLS": "none", "KNN": KNeighborsRegressor()}, coverage=True)
    samples = map(result.sample, range(6))
    errors = [KNeighborsRegressor().fit(x, y).predict(x) - truth.eta for x, y, truth in samples]
    assert result.table.prediction[1] == pytest.approx(np.mean(np.square(errors)))
    assert result.table.loc[1, ["mse", "bias", "coverage"]].isna().all()
    assert np.isnan(result.ranking.ratio["KNN"])
    assert "no coefficients to score" in " ".join(result.notes)
    assert "nan" not in str(result.summary()).lower()


def test_a_random_rival_repeats_and_is_checkpointed(tmp_path):
    study = sr.Study(estimators=RandomForestRegressor(2), **SMALL)
    first, again = (sr.simulate(study.replace(), checkpoint=tmp_path / "c") for _ in range(2))
    assert again.reused == 1
    pd.testing.assert_frame_equal(first.table, sr.simulate(study).table)


def test_a_refused_sample_is_a_failure():
    def fussy(x, y):
        if y[0] > y[1]:
            raise ValueError("no")
        return least_squares(x, y)

    result = simulate(["none", fussy], reps=40)
    expected = sum(y[0] > y[1] for _, y, _ in map(result.sample, range(40)))
    assert result.table.failed.tolist() == [0, expected]
    assert result.relative["fussy"].item() == pytest.approx(1)


@pytest.mark.parametrize(
    ("rival", "message"),
    [
        (Lasso, r"write Lasso\(\)"),
        (StandardScaler(), "no predict"),
        (lambda lam, k: lam, "For a filter"),
        (lambda x, y: y, "must give 4 slopes"),
        (Lasso(alpha=-1), "alpha"),
        ((Lasso(), {"k": 1}), "takes no k"),
        ("sklearn.Laso", "Did you mean 'Lasso'"),
        ("sklearn.Lasso(alfa=1)", "Did you mean 'alpha'"),
        ("sklearn.VotingRegressor", "Build it in Python"),
        ("sklearn.utils.all_estimators()", "Cannot read"),
    ],
)
def test_refusals(rival, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        simulate([rival])


@pytest.mark.parametrize(
    "grid", [{"k": [0.1, 0.7], "d": "1 - k"}, {"tied": {"k": [0.1, 0.7], "d": [0.9, 0.3]}}]
)
def test_a_grid_can_tie_d_to_k(grid):
    tied = simulate(["tp", "liu"], **grid).table
    crossed = simulate(["tp", "liu"], k=[0.1, 0.7], d=[0.9, 0.3]).table
    pd.testing.assert_frame_equal(tied, crossed.iloc[[0, 1, 6, 7]].reset_index(drop=True))


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"tied": {"k": [1, 2], "d": [1]}}, "equally many"),
        ({"tied": {"k": [1], "d": [1]}, "k": 2}, "not both"),
        ({"tied": {"r": [1]}}, "no estimator takes it"),
    ],
)
def test_a_tie_that_cannot_hold_is_refused(grid, message):
    with pytest.raises(sr.SpecificationError, match=message):
        simulate(["tp"], **grid)


def test_a_studys_rule_can_be_part_of_another():
    rules = {"top": "max(alpha^2)", "mine": "sigma2 / top"}
    assert_all_alike(simulate(["ridge(k=hk)", "ridge(k=mine)", "ridge(k=1 * mine)"], rules=rules))


def test_size_and_power_are_those_of_the_t_test():
    result = simulate("none", tests=0.1, interval="model", reps=20_000)
    x, row = sm.add_constant(result.sample().x), result.table.iloc[0]
    shift, limit = np.linalg.inv(x.T @ x)[1, 1] ** -0.5, stats.t.isf(0.05, 25)
    power = stats.nct.sf(limit, 25, shift) + stats.nct.sf(limit, 25, -shift)
    assert row["size"] == pytest.approx(0.1, abs=3 * row.size_se)
    assert row.power == pytest.approx(power, abs=3 * row.power_se)
    assert "coverage" not in row


@pytest.mark.parametrize("interval", ["default", "wald"])
def test_tests_and_tuning_are_those_of_single_fits(interval):
    words = ["none", "tp(k=hkb, d=0.3)", "ridge(k=sigma2 / alpha^2)"]
    result = simulate(words, tests=0.3, coverage=True, interval=interval, reps=12)
    fits = [sr.fit(*result.sample(rep)[:2], words[1]) for rep in range(12)]
    limits = np.array([fit.conf_int(0.7, interval).iloc[1:] for fit in fits])
    rejected, row = limits.prod(axis=-1) > 0, result.table.iloc[1]
    assert [row.power, row["size"]] == pytest.approx(
        [rejected[:, 0].mean(), rejected[:, 1:].mean()]
    )
    each = [sr.fit(*result.sample(rep)[:2], words[2]).solution.tuned for rep in range(12)]
    means = np.mean([f.tuning["k"] for f in fits]), np.mean([t.by_direction["k"] for t in each])
    assert_allclose(result.table.mean_k, [np.nan, *means])
    assert_allclose(result.table.mean_d, [np.nan, 0.3, np.nan])


def test_all_of_it_from_a_study_file(tmp_path, capsys):
    (file := tmp_path / "s.toml").write_text(
        'beta = "sparse"\nreps = 5\ntests = true\nscale = "none"\n'
        'estimators = ["tp", "sklearn.Ridge(alpha=2, fit_intercept=True)"]\n'
        "[tied]\nk = [2, 3]\nd = [0, 0.5]"
    )
    with pytest.raises(SystemExit):
        main(["simulate", str(file), "-f", "csv"])
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert table.mse[0] == pytest.approx(table.mse[1])
    assert table.mean_k[2] == 3
    assert 0 <= table.power[0] <= 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("base", "peer"),
    [
        ("cox", lambda X, y: sm.PHReg(y.time, X, y.status).fit()),
        ("ordinal", lambda X, y: OrderedModel(y, X, distr="logit").fit(method="bfgs", disp=0)),
        ("zip", lambda X, y: sm.ZeroInflatedPoisson(y, sm.add_constant(X)).fit(disp=0)),
    ],
)
def test_a_function_is_a_rival_on_a_base_with_coefficients_of_its_own(base, peer):
    rivals = {"ours": "none", "peer": peer}
    study = sr.Study(n=150, p=2, rho=0.5, beta="equal", reps=3, base=base, estimators=rivals)
    table = sr.simulate(study if base == "cox" else study.replace(beta0=0.5)).table
    assert table.mse[1] == pytest.approx(table.mse[0], rel=0.01)
    assert table.prediction[1] == pytest.approx(table.prediction[0], rel=0.01)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"base": "cox", "estimators": ["sklearn.Ridge()"]}, "cannot be scored"),
        ({"base": "ordinal", "estimators": [lambda X, y: np.ones(5)]}, "give 4 slopes, or"),
        ({"base": "cox", "beta0": 1}, "drop beta0"),
        ({"base": "beta", "outliers": 0.1}, "proportion cannot"),
    ],
)
def test_what_a_base_cannot_score_or_draw_is_refused(settings, words):
    with pytest.raises(sr.ShrinkregError, match=words):
        sr.simulate(sr.Study(reps=2, **settings))
