"""`controls=`: terms that are not shrunk and are never findings."""

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.sklearn import ShrinkageRegressor

MODEL = "y ~ x + z + state + C(year)"
CONTROLS = ["state", "year"]


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(1)
    state, year = np.divmod(np.arange(120), 10)
    x, z = state / 3 + rng.normal(size=(2, 120))
    y = 3 * state - x + np.sin(year) + rng.normal(size=120)
    labels = {"state": [f"s{s}" for s in state], "region": [f"r{s // 4}" for s in state]}
    return pd.DataFrame({"y": y, "x": x, "z": z, "year": 2000 + year, **labels})


def test_ridge_penalises_only_the_other_columns(panel):
    fit = sr.fit(MODEL, panel, "ridge", k=30, scale="none", controls=CONTROLS)
    x = np.c_[np.ones(120), fit.design.rows.x[:]]
    penalty = np.diag(30.0 * fit.terms.isin(["x", "z"]))
    np.testing.assert_allclose(fit.coef, np.linalg.solve(x.T @ x + penalty, x.T @ panel.y))


@pytest.mark.parametrize("estimator", ["adaptive", "spectral", "kl(k=hkb)", "elastic_net"])
def test_controls_are_fitted_in_full(panel, estimator):
    fit = sr.fit(MODEL, panel, estimator, controls=CONTROLS)
    for name in CONTROLS:
        np.testing.assert_allclose(fit.residuals.groupby(panel[name]).mean(), 0, atol=1e-9)
    np.testing.assert_allclose(fit.coef, sr.fit(MODEL, panel, estimator, free=CONTROLS).coef)


@pytest.mark.parametrize(
    ("words", "terms"),
    [
        ("year", ["C(year)"]),
        ("YEAR", ["C(year)"]),
        ("factor(region)", ["region"]),
        ("I(x ** 2)", ["I(x^2)"]),
        ("z : region", ["region:z"]),
        ("region * z", ["region", "z", "region:z"]),
        (["x", "x"], ["x"]),
    ],
)
def test_a_term_may_be_spelt_in_any_way(panel, words, terms):
    fit = sr.fit("y ~ x + I(x^2) + region * z + C(year)", panel, controls=words)
    expected = sorted(1 + j for term in terms for j in fit.design.terms[term])
    assert list(fit.method.controlled(fit.design)) == expected


@pytest.mark.parametrize(("word", "meant"), [("stat", "state"), ("yeer", "year")])
def test_a_misspelt_control_is_refused(panel, word, meant):
    with pytest.raises(sr.SpecificationError, match=f"In controls: .* mean '{meant}'"):
        sr.fit(MODEL, panel, controls=word)


@pytest.mark.parametrize("base", ["ols", "huber", "poisson"])
@pytest.mark.parametrize("estimator", ["adaptive", "none", "kl(k=hkb)"])
def test_nested_controls_change_nothing(panel, base, estimator):
    panel = panel.assign(y=(panel.y - panel.y.min()).round() + 1)
    plain = sr.fit(MODEL, panel, estimator, base=base, controls=CONTROLS)
    for model in (f"{MODEL} + region", MODEL.replace("~", "~ region +")):
        nested = sr.fit(model, panel, estimator, base=base, controls=[*CONTROLS, "region"])
        np.testing.assert_allclose(nested.fitted, plain.fitted, rtol=1e-5)
        np.testing.assert_allclose(nested.table().loc["x"], plain.table().loc["x"], rtol=1e-4)
        assert "overlapping_controls" in [notice.code for notice in nested.notices]


def test_every_door_takes_controls(panel):
    ridge = sr.fit(MODEL, panel, "ridge", k=1, controls=CONTROLS)
    written = sr.fit(MODEL, panel, "ridge(k=1, controls=[state, C(year)])")
    np.testing.assert_allclose(written.coef, ridge.coef)
    for path in (sr.path(MODEL, panel, "ridge", k=[1, 2], controls=CONTROLS), sr.path(ridge)):
        assert path.table.df.max() <= 2
    for found in sr.compare(MODEL, panel, ["none", "ridge"], controls=CONTROLS), sr.compare(ridge):
        assert found.table.df.max() == pytest.approx(2, abs=1e-12)
    posteriors = (sr.bayes(MODEL, panel, **{word: CONTROLS}) for word in ("controls", "free"))
    np.testing.assert_allclose(*(posterior.mean for posterior in posteriors))


def test_arrays_and_the_adapters_take_names_of_columns(panel):
    x = panel[["x", "z"]]
    expected = sr.fit("y ~ x + z", panel, "ridge", k=1, free="z").coef.iloc[1:]
    arrays = sr.fit(x.to_numpy(), panel.y.to_numpy(), "ridge", k=1, controls="x2")
    adapter = ShrinkageRegressor("ridge", k=1, options={"controls": ["z"]}).fit(x, panel.y)
    np.testing.assert_allclose([arrays.coef.iloc[1:], adapter.coef_], [expected] * 2)


def test_controls_are_not_findings(panel, tmp_path):
    panel.to_csv(file := tmp_path / "panel.csv", index=False)
    report = sr.report(MODEL, file, controls=CONTROLS)
    assert report.prediction[0].startswith("Beyond 'state' and 'year', the model adds")
    assert "state" not in str(report.findings)
    assert report.findings["x"].startswith("For each rise of 1 in 'x'")
    assert "--controls state --controls year" in report.to_html()
    assert "2 predictors · 2 controls" in report.to_html()
    axes = report.fit.plot("coefficients")
    assert [tick.get_text() for tick in axes.get_yticklabels()] == ["x", "z"]
    assert "adjusted for 'state' and 'year'" in axes.get_xlabel()


def test_a_report_of_controls_alone_says_so(panel):
    assert "no finding" in str(sr.report("y ~ state", panel, controls="state"))
