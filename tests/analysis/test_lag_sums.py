"""The sum of a variable's lags, whether the formula makes them or the table has them."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import shrinkreg as sr

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"year": range(1900, 1990), "x": 50 + rng.normal(size=90).cumsum()})
TABLE = TABLE.assign(p=TABLE.x.shift(1), q=TABLE.x.shift(2), z=rng.normal(size=90))
TABLE["y"] = 0.1 * (TABLE.x + TABLE.p.bfill() + TABLE.q.bfill()) + rng.normal(size=90)
READY = TABLE.dropna()
PEER = smf.ols("y ~ x + p + q + z", READY).fit().t_test("x + p + q = 0")


@pytest.mark.parametrize(
    ("formula", "table", "columns"),
    [
        ("y ~ lag(x, 0:2) + z", TABLE, ["x", "lag(x, 1)", "lag(x, 2)"]),
        ("y ~ q + z + x + p", READY, ["x", "p", "q"]),
        ("y ~ q + z + x + p", READY[::-1], ["x", "p", "q"]),
        ("y ~ q + z + x + p", READY.sample(frac=1, random_state=0), ["x", "p", "q"]),
        ("y ~ lag(x) + z + x + q", TABLE.fillna(0)[1:], ["x", "lag(x)", "q"]),
    ],
)
def test_the_sum_is_that_of_statsmodels(formula, table, columns):
    diagnosis = sr.diagnose(formula, table, cov="model")
    (found,) = diagnosis.lags.itertuples()
    assert (found.Index, found.columns, found.of_response) == ("x", columns, False)
    expected = [*PEER.effect, *PEER.conf_int()[0], PEER.sd.item(), float(PEER.pvalue)]
    assert found[2:7] == pytest.approx(expected)
    assert f"effect of 'x' is {found.estimate:.3g} (95% interval" in diagnosis.headline
    assert (
        sum("long-run" in text or "sum of the slopes" in text for text in diagnosis.sentences) == 1
    )


def test_it_has_the_fits_own_covariance_and_base():
    fit = sr.fit("y ~ log(x) + log(lag(x)) + lag(log(x), 2)", TABLE, base="huber", cov="hac")
    test = fit.test("`log(x)` + `log(lag(x))` + `lag(log(x), 2)` = 0").table.iloc[0]
    found = sr.diagnose(fit).lags.iloc[0]
    assert (found.estimate, found.p_value) == pytest.approx((test.base_coef, test.p_value))


def test_ready_made_lags_in_a_stacked_panel_and_of_a_dummy():
    units = np.repeat(range(30), 8)
    panel = pd.DataFrame({"x": rng.normal(size=240), "y": rng.normal(size=240)})
    stacked = panel.assign(old=panel.x.groupby(units).shift()).dropna().reset_index(drop=True)
    assert sr.diagnose("y ~ x + old", stacked).lags["columns"].tolist() == [["x", "old"]]
    strikes = panel.assign(x=1.0 * (panel.x > 0), old=1.0 * (panel.x.shift(3) > 0))
    assert sr.diagnose("y ~ x + old", strikes).lags["columns"].tolist() == [["x", "old"]]


def test_the_responses_own_lags_are_no_long_run_effect():
    diagnosis = sr.diagnose("y ~ lag(y, 1:2) + lag(x, 0:1)", TABLE)
    assert diagnosis.lags.of_response.to_dict() == {"lag(y, 1)": True, "x": False}
    assert "long-run" not in " ".join(diagnosis.sentences)


def test_names_seasons_and_products_make_no_sum():
    seasons = {f"s{k}": 1.0 * (READY.year % 4 == k) for k in range(3)}
    table = READY.assign(x_1=READY.x + rng.normal(size=88) / 100, **seasons)
    for formula in "y ~ x + x_1", "y ~ s0 + s1 + s2", "y ~ x * z + p":
        assert sr.diagnose(formula, table).lags.empty


@pytest.mark.parametrize(
    ("terms", "words"),
    [("x + lag(x, 1)", "a change of 65%"), ("log(z) + lag(log(z), 1)", "a change of 0.5%")],
)
def test_a_sum_is_told_in_percent_if_the_response_is_a_logarithm(terms, words):
    x, noise = np.random.default_rng(0).normal(size=(2, 200))
    y = np.exp(0.3 * x + 0.2 * np.roll(x, 1) + 0.001 * noise)
    found = sr.diagnose(f"log(y) ~ {terms}", pd.DataFrame({"x": x, "z": np.exp(x), "y": y}))
    assert words in " ".join(found.sentences)
