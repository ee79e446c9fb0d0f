import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import collinear

import shrinkreg as sr

X, Y = collinear()
NEW = collinear(seed=0)[0][:6] + 0.5
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)


def test_without_new_rows_the_fitted_ones_are_predicted(tmp_path):
    frame = FRAME.assign(w=np.linspace(1, 3, 40), o=np.sin(Y)).set_axis(range(100, 140))
    for make in sr.fit, sr.bayes:
        fit = make("y ~ a + b", frame, weights="w", offset="o")
        expected = fit.predict(frame, "prediction", weights="w")
        pd.testing.assert_frame_equal(fit.predict(interval="prediction"), expected)
    sr.fit(X, Y).save(tmp_path / "fit.json")
    with pytest.raises(sr.SpecificationError, match="holds no rows"):
        sr.load(tmp_path / "fit.json").predict()


def test_least_squares_agrees_with_statsmodels():
    weights = np.linspace(1, 3, 40)
    fit, peer = (
        sr.fit(X, Y, "none", weights=weights, cov="model"),
        sm.WLS(Y, sm.add_constant(X), weights).fit(),
    )
    for ours, theirs in ((None, weights.mean()), (np.arange(1, 7), np.arange(1, 7))):
        expected = peer.get_prediction(sm.add_constant(NEW), weights=theirs)
        for interval in "confidence", "prediction":
            found = fit.predict(NEW, interval, 0.9, weights=ours)
            np.testing.assert_allclose(found.prediction, expected.predicted_mean)
            limits = expected.conf_int(obs=interval == "prediction", alpha=0.1)
            np.testing.assert_allclose(found[["lower", "upper"]], limits)


def test_no_rows_and_many_rows():
    fit = sr.fit(X, Y)
    assert fit.predict(X[:0], "prediction").shape == (0, 3)
    many = fit.predict(np.tile(X, (1500, 1)), "prediction", weights=np.tile(Y**2, 1500))
    np.testing.assert_allclose(many, np.tile(fit.predict(X, "prediction", weights=Y**2), (1500, 1)))


def test_weights_can_be_a_column_of_the_new_rows():
    fit, new = sr.fit("y ~ a + b", FRAME), FRAME.assign(w=np.arange(1.0, 41))
    by_name, by_value = (fit.predict(new, "prediction", weights=w) for w in ("w", new.w))
    assert by_name.equals(by_value) and not by_name.equals(fit.predict(new, "prediction"))


def test_a_glm_with_an_offset_agrees_with_statsmodels_on_both_scales():
    offset = np.linspace(0, 1, 40)
    y = 1.0 * np.random.default_rng(0).poisson(3 * np.exp(offset))
    fit = sr.fit(X, y, "none", base="poisson", offset=offset, cov="model")
    peer = sm.GLM(y, sm.add_constant(X), sm.families.Poisson(), offset=offset).fit(tol=1e-12)
    expected = peer.get_prediction(sm.add_constant(NEW), offset=offset[-6:]).summary_frame()
    found = fit.predict(NEW, "confidence", offset=offset[-6:])
    np.testing.assert_allclose(found, expected.drop(columns="mean_se"), rtol=1e-5)
    link = fit.predict(NEW, "confidence", scale="link", offset=offset[-6:])
    np.testing.assert_allclose(np.exp(link), found)
    np.testing.assert_allclose(fit.standardised_residuals, peer.resid_pearson, atol=1e-5)


@pytest.mark.parametrize("base", ["poisson", "negbin", "gamma", "heteroscedastic", "ar1", "huber"])
def test_prediction_intervals_hold_new_observations(base):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 2))
    mean = np.exp(4 + x @ [0.3, 0.2])
    noise = rng.normal(size=6000)
    y = {
        "poisson": rng.poisson(mean),
        "negbin": rng.negative_binomial(3, 3 / (3 + mean)),
        "gamma": rng.gamma(3, mean),
        "heteroscedastic": np.log(mean) + noise * np.exp(x[:, 0]),
        "ar1": np.log(mean) + np.convolve(noise, 0.7 ** np.arange(50))[:6000],
        "huber": np.log(mean) + noise,
    }[base]
    found = sr.fit(x[:2000], y[:2000], base=base).predict(x[2000:], "prediction", 0.9)
    for outside in (y[2000:] < found.lower, y[2000:] > found.upper):
        assert outside.mean() == pytest.approx(0.05, abs=0.02)


def test_a_shrunk_prediction_lies_in_its_interval():
    found = sr.fit(X, Y, "ridge", k=100).predict(X, "confidence")
    share = (found.prediction - found.lower) / (found.upper - found.lower)
    assert [share.min(), 1 - share.max()] == pytest.approx([0.05 / 1.05] * 2)


@pytest.mark.filterwarnings("ignore:.*(more predictors|No degrees of freedom)")
@pytest.mark.parametrize(
    ("base", "n"),
    [("ols", 40), ("ols", 4), ("heteroscedastic", 40), ("gamma", 40), ("poisson", 40)],
)
def test_columns_are_matched_by_name_and_a_gap_leaves_one_row_missing(base, n):
    fit = sr.fit("y ~ .", FRAME.head(n).assign(y=1 + np.arange(n) % 7), base=base)
    new = FRAME[list("dcba")].head(4).set_axis(list("pqrs"))
    new.loc["q", "b"] = np.nan
    with pytest.warns(sr.ShrinkregWarning, match="1 row with missing"):
        found = fit.predict(new, "prediction")
    assert list(found.index[found.isna().any(axis=1)]) == ["q"]
    np.testing.assert_allclose(found.prediction[["p", "r", "s"]], fit.fitted[[0, 2, 3]])


def test_aliased_columns_cost_nothing_unless_a_new_row_breaks_their_dependency():
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit(np.c_[X, X[:, 0] + X[:, 1]], Y, "none")
    kept = fit.predict(np.c_[NEW, NEW[:, 0] + NEW[:, 1]], "confidence")
    np.testing.assert_allclose(kept, sr.fit(X, Y, "none").predict(NEW, "confidence"))
    with pytest.warns(sr.ShrinkregWarning, match="In 6 new rows the aliased"):
        broken = fit.predict(np.c_[NEW, NEW[:, 0] + NEW[:, 1] + 30], "confidence")
    assert (broken.upper - broken.lower > 2 * (kept.upper - kept.lower)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"interval": "predict"}, "Did you mean 'prediction'"),
        ({"interval": "prediction"}, "0 or 1"),
        ({"scale": "odds"}, "no scale"),
        ({"level": 0.9}, "that of an interval"),
        ({"interval": "confidence", "weights": [1, 2]}, "do not depend on weights"),
    ],
)
def test_refusals(options, message):
    fit = sr.fit(X, np.arange(40) % 2, base="logistic")
    with pytest.raises(sr.ShrinkregError, match=message):
        fit.predict(NEW, **options)


@pytest.mark.parametrize("base", ["poisson", "negbin", "gamma"])
def test_far_from_the_data_an_outcome_is_no_surer_than_its_mean(base):
    fit = sr.fit(X, 1 + np.random.default_rng(0).poisson(3, 40), base=base)
    far = X.mean(axis=0) + np.outer([30, 1e5, -1e5], [1, 0, 0, 0])
    mean, outcome = (fit.predict(far, kind) for kind in ("confidence", "prediction"))
    assert (outcome.upper >= mean.upper - 1).all() and (outcome.lower <= mean.lower + 1).all()


@pytest.mark.parametrize("base", ["ols", "huber", "mm", "ar1", "heteroscedastic", "logistic"])
@pytest.mark.parametrize("value", [0, 0.3])
def test_a_new_value_of_a_constant_column_is_warned_of(base, value, tmp_path):
    frame = FRAME.assign(dose=value, y=np.arange(40) % 2 if base == "logistic" else Y)
    with pytest.warns(sr.ShrinkregWarning, match="'dose' is constant"):
        fit = sr.fit("y ~ a + dose + b", frame, base=base)
    fit.save(tmp_path / "fit.json")
    for model in fit, sr.load(tmp_path / "fit.json"):
        model.predict(frame)  # any warning here would fail the test
        with pytest.warns(sr.ShrinkregWarning, match=f"'dose' was always {value} .* 2 new rows"):
            model.predict(frame.head(3).assign(dose=[1, value, 2]))


@pytest.mark.parametrize("estimator", ["adaptive", "none", "ridge(k=1)"])
def test_one_row_is_refused_since_it_would_give_an_interval_of_no_width(estimator):
    with pytest.raises(sr.EstimationError, match="One row"):
        sr.fit(X[:1], Y[:1], estimator)
