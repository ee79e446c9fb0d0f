"""Inputs on which other regression packages go wrong, against values found at 50 digits."""

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES

import shrinkreg as sr

CASES = FIXTURES / "cases"
EXPECTED = pd.read_csv(CASES / "expected.csv", keep_default_na=False, dtype={"value": float})
MODELS = {
    "zero_weights.csv": ("y ~ x1 + x2 + x3", {"weights": "w"}),
    "missing_inf.csv": ("y ~ x1 + count", {}),
    "levels.csv": ("y ~ x1 + x2 + soil", {}),
}
LINEAR = EXPECTED[EXPECTED.quantity == "ridge_coef"].file.unique()
ESTIMATORS = {"": "none", "ridge": "ridge(k=0.1)", "liu": "liu(d=0.5)", "kl": "kl(k=0.1)"}
ALIASED = {
    "duplicate.csv": "'length_copy' repeats 'length'",
    "dummy_trap.csv": "'north', 'centre' and 'south' .*intercept",
    "rounded_sum.csv": "rounding, 'opening', 'inflow' and 'closing' depend",
    "wide.csv": r"more predictors \(20\) than the rows \(12\)",
}

quietly = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")


def read(file):
    return pd.read_csv(CASES / file)


@np.errstate(invalid="ignore")  # pandas tries an infinity as an integer
def nullable(file):
    return read(file).convert_dtypes()


def fitted(file, estimator="adaptive", source=read, **options):
    formula, extra = MODELS.get(file, ("y ~ .", {}))
    return sr.fit(formula, source(file), estimator, **extra, **options)


def expected(file, quantity):
    return (
        EXPECTED[(EXPECTED.file == file) & (EXPECTED.quantity == quantity)].set_index("term").value
    )


@quietly
@pytest.mark.parametrize("source", [read, nullable, lambda f: CASES / f])
@pytest.mark.parametrize("file", LINEAR)
def test_numbers(file, source):
    close = {"rtol": 1e-4 if file == "rounded_sum.csv" else 1e-6}
    close["atol"] = 1e-10 if file.startswith("constant") else 0
    for prefix, estimator in ESTIMATORS.items():
        for what in ("coef", "se", "edf", "sigma", "r2", "n_used"):
            want = expected(file, f"{prefix}_{what}".strip("_"))
            if len(want) and (file, estimator) != ("wide.csv", "none"):
                fit = fitted(file, estimator, source)
                scalars = {"edf": fit.df, "sigma": fit.sigma, "r2": fit.statistics.get("R²")}
                if what in ("coef", "se"):
                    ours = getattr(fit, what)
                    ours = ours.to_numpy() if len(ours) == len(want) else ours[want.index]
                else:
                    ours = scalars.get(what, fit.n)
                np.testing.assert_allclose(ours, want, **close, err_msg=f"{estimator} {what}")


@quietly
@pytest.mark.parametrize("file", LINEAR)
def test_the_default_is_always_finite(file):
    fit = fitted(file)
    assert np.isfinite([*fit.coef, *fit.se, fit.sigma]).all()
    assert np.isfinite(fit.conf_int().drop("setting", errors="ignore")).all(axis=None)


@pytest.mark.parametrize("file", ["timestamp", "units", "odd_names", "factorial", "zero_weights"])
def test_ordinary_inputs_raise_no_warning(file):
    assert fitted(f"{file}.csv").warnings == fitted(f"{file}.csv", "none").warnings == []


@pytest.mark.parametrize(("file", "cause"), ALIASED.items())
def test_aliased_columns_are_named(file, cause):
    for estimator in ("adaptive", "ridge(k=0.1)", "ridge(k=gcv)", "ridge(k=loo)", "ridge(k=cv)"):
        with pytest.warns(sr.ShrinkregWarning) as caught:
            fitted(file, estimator)
        assert pd.Series([str(w.message) for w in caught]).str.contains(cause).any()
    for estimator in ("liu(d=0.5)", "kl(k=0.1)", "kl", "ridge(k=hkb)", "ridge(k=0)"):
        with pytest.raises(sr.EstimationError, match=cause):
            fitted(file, estimator)


@pytest.mark.parametrize("file", list(ALIASED)[:3])
def test_least_squares_gives_only_what_is_determined(file):
    with pytest.warns(sr.ShrinkregWarning, match=ALIASED[file]):
        fit = fitted(file, "none")
    assert set(fit.coef.index[fit.coef.isna()]) - {"Intercept"} == set(
        expected(file, "aliased").index
    )
    assert np.isnan(fit.coef["Intercept"]) == (file == "dummy_trap.csv")


def test_least_squares_refuses_wide_data():
    with pytest.raises(sr.EstimationError, match=ALIASED["wide.csv"]):
        fitted("wide.csv", "none")


def test_near_duplicates_are_kept_and_flagged():
    with pytest.warns(sr.ShrinkregWarning, match="Severe collinearity.*'gauge_a' and 'gauge_b'"):
        assert fitted("near_duplicate.csv", "none").df == 3


def test_constant_column_is_named():
    with pytest.warns(sr.ShrinkregWarning, match="'setting' is constant"):
        assert fitted("constant_column.csv", "kl", k="hkb").coef["setting"] == 0


def test_constant_response_is_named():
    with pytest.warns(sr.ShrinkregWarning, match="'y' is constant"):
        fit = fitted("constant_response.csv")
    assert fit.p_values.isna().all()
    assert "R²" not in fit.statistics
    with pytest.raises(sr.EstimationError, match="'y' is constant"):
        fitted("constant_response.csv", "ridge", k="hkb")


def test_missing_rows_are_counted_and_infinite_values_refused():
    with pytest.warns(sr.ShrinkregWarning, match="5 .*'x1'"):
        fitted("missing_inf.csv")
    with pytest.raises(sr.DataError, match="ratio"):
        sr.fit("y ~ x1 + count + ratio", read("missing_inf.csv"))


def test_odd_names_stay_as_they_are():
    assert list(fitted("odd_names.csv").coef.index) == list(expected("odd_names.csv", "coef").index)


@pytest.mark.parametrize("rule", ["hk", "kibria_gm", "km2", "opt_median"])
def test_tied_eigenvalues_leave_rules_free_of_order(rule):
    frame = read("factorial.csv")
    shuffles = (
        frame.sample(frac=1, random_state=i).sample(frac=1, axis=1, random_state=i)
        for i in range(5)
    )
    ks = [sr.fit("y ~ .", shuffled, "ridge", k=rule).tuning["k"] for shuffled in shuffles]
    np.testing.assert_allclose(ks, ks[0], rtol=1e-9)


@pytest.mark.parametrize(
    ("estimator", "quantity"), [("none", "predict"), ("ridge(k=0.1)", "ridge_predict")]
)
def test_prediction_matches_columns_by_name(estimator, quantity):
    fit, new = fitted("levels.csv", estimator), read("levels_new.csv")
    with (
        pytest.warns(sr.ShrinkregWarning, match="x2"),
        pytest.warns(sr.ShrinkregWarning, match="peat"),
    ):
        predicted = fit.predict(new)
    right = [*expected("levels.csv", quantity), np.nan, np.nan]
    np.testing.assert_allclose(predicted, right, rtol=1e-6)


def test_an_optimum_at_infinity_is_reported():
    with pytest.warns(sr.ShrinkregWarning, match="edge"):
        fit = fitted("no_signal.csv", "ridge", k="gcv")
    assert fit.tuning == {"k": np.inf}
    np.testing.assert_allclose(fit.coef, [6.988075, 0, 0, 0, 0], atol=1e-10)
