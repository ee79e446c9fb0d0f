"""Printed tables, and values that were computed from the definitions and checked against R."""

import numpy as np
import pytest
from support import dataset, reference, reference_table

import shrinkreg as sr


def groups(*quantities):
    table = reference_table()
    rows = table[table.quantity.isin(quantities)]
    return sorted(set(zip(rows.dataset, rows.quantity, rows.setting, strict=True)))


def fitted(name, estimator, **options):
    frame = dataset(name)
    return sr.fit(frame.iloc[:, :-1], frame.iloc[:, -1], estimator, **options)


def words(setting):
    return dict(pair.split("=") for pair in setting.split(";") if pair)


@pytest.mark.parametrize(
    ("name", "quantity", "setting"),
    groups(*(f"{e}_{q}" for e in ("ols", "ridge", "liu") for q in ("coef", "se", "coef_scaled"))),
)
def test_least_squares_ridge_and_liu(name, quantity, setting):
    (estimator, what), options = quantity.split("_", 1), words(setting)
    own_sigma = options.pop("sigma", "ols") == "fit"
    fit = fitted(name, estimator, **options)
    ours = fit.se if what == "se" else fit.coef
    if own_sigma:
        stat = reference(name, f"{estimator}_stat", setting.split(";")[0])
        ours = ours / fit.sigma * np.sqrt(stat["rss"] / stat["df_residual"])
    if what == "coef_scaled":
        ours = ours[1:] * dataset(name).iloc[:, :-1].std() * np.sqrt(fit.n - 1)
    np.testing.assert_allclose(ours, reference(name, quantity, setting), rtol=1e-9)


@pytest.mark.parametrize(("name", "quantity", "setting"), groups("ridge_stat", "liu_stat"))
def test_statistics(name, quantity, setting):
    fit = fitted(name, quantity.split("_")[0], **words(setting))
    stat = reference(name, quantity, setting)
    rss = (1 - fit.statistics["R²"]) * dataset(name).iloc[:, -1].var() * (fit.n - 1)
    np.testing.assert_allclose([fit.df, fit.mse, rss], stat[["df", "mse", "rss"]], rtol=1e-9)


@pytest.mark.parametrize(("name", "quantity", "setting"), groups("k_rule", "d_rule"))
def test_rules(name, quantity, setting):
    parameter = quantity[0]
    for rule, expected in reference(name, quantity).items():
        fit = fitted(name, {"k": "ridge", "d": "liu"}[parameter], **{parameter: rule})
        tolerance = 1e-6 if parameter == "k" and rule in ("gcv", "loo") else 1e-9
        assert fit.unclipped[parameter] == pytest.approx(expected, rel=tolerance), rule


@pytest.mark.parametrize(("name", "quantity", "setting"), groups("filter_coef", "filter_se"))
def test_filters_and_restrictions(name, quantity, setting):
    options = words(setting)
    base, estimator = options.pop("base"), options.pop("filter")
    a, b, c = dataset(name).columns[:3]
    if base != "ols":
        options["restrictions"] = f"{a} - {b} + {c} = 0" + " +/- 0.5" * (base == "mixed")
    fit = fitted(name, estimator, **options)
    if base == "restricted" and estimator != "none":
        # Unlike the literature's, our filter keeps to the restriction.
        assert fit.coef[a] - fit.coef[b] + fit.coef[c] == pytest.approx(0, abs=1e-10)
    else:
        ours = fit.se if quantity == "filter_se" else fit.coef
        np.testing.assert_allclose(ours, reference(name, quantity, setting), rtol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "coef", "mse"),
    [
        ("none", [-52.9936, 0.0711, -0.4235, -0.5726, -0.4142, 48.4179], 17095.15),
        ("ridge(k=0.9)", [-49.3576, 0.0703, -0.4323, -0.5746, -0.4079, 48.0144], 15027.25),
        ("kl(k=0.9)", [-45.7216, 0.0696, -0.4411, -0.5767, -0.4015, 47.6109], 13122.26),
    ],
)
@pytest.mark.filterwarnings("ignore:Severe collinearity")
def test_longley_table_of_idowu_et_al(estimator, coef, mse):
    fit = fitted("longley", estimator, scale="none", intercept="none")
    np.testing.assert_allclose(fit.coef, coef, atol=0.00005)
    assert fit.mse == pytest.approx(mse, abs=0.005)
