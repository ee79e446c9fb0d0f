"""A control's level has no estimate without rows of its own, which the folds must leave it."""

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")


def panel(units=12, periods=8):
    rng, n = np.random.default_rng(0), units * periods
    frame = pd.DataFrame(rng.normal(size=(n, 3)), columns=["a", "b", "c"])
    unit, period = np.divmod(np.arange(n), periods)
    effects = rng.normal(0, 5, units)[unit] + rng.normal(size=n)
    return frame.assign(unit=unit, t=period, y=2 * frame.a + effects)


@pytest.mark.parametrize(
    ("controls", "time", "scheme"),
    [
        (["C(unit)"], None, "10-fold cross-validation, within clusters"),
        (["C(unit)"], "t", "forecasts of the later half, in 4 steps"),
        (["C(t)"], "t", "10-fold cross-validation, by whole clusters"),
        (["C(unit)", "C(t)"], "t", "10-fold cross-validation, within clusters"),
    ],
)
def test_the_strictest_folds_that_can_predict_are_used(controls, time, scheme):
    model = " + ".join(["y ~ a + b + c", *controls])
    fit = sr.fit(model, panel(), "lasso", controls=controls, groups="unit", time=time)
    checked = sr.validate(fit)
    assert checked.scheme == sr.compare(fit, ["none", "ridge"]).scheme == scheme
    if "C(unit)" in controls:
        assert checked.table.value.rmse == pytest.approx(1.15, abs=0.25)
        assert sr.select(fit, draws=0).drop == ["b", "c"]


@pytest.mark.parametrize("periods", [8, 150])
def test_a_lasso_is_tuned_beside_effects_of_its_clusters(periods):
    model, frame = "y ~ a + b + c + C(unit)", panel(periods=periods)
    clustered = sr.fit(model, frame, "lasso", controls="C(unit)", groups="unit")
    plain = sr.fit(model, frame, "lasso", controls="C(unit)")
    assert clustered.coef.to_numpy() == pytest.approx(plain.coef)
    assert plain.coef["a"] == pytest.approx(2, abs=0.3)


@pytest.mark.parametrize("estimator", ["none", "lasso"])
def test_levels_of_one_row_cost_only_those_rows(estimator):
    frame = panel()
    frame.loc[:23, "unit"] = -1 - np.arange(24)
    checked = sr.validate("y ~ a + b + C(unit)", frame, estimator=estimator, controls="C(unit)")
    assert list(checked.predictions.index) == list(range(24, 96))
    assert checked.table.value.rmse == pytest.approx(1.1, abs=0.25)
    assert checked.notes[-1].startswith("24 rows could not be scored")
