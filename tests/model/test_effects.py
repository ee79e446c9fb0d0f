import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.api import Logit, add_constant
from support import collinear, dataset

import shrinkreg as sr

COUNTS = "species ~ log(bark + 1) + stags * aspect + poly(habitat, 2)"


def test_ratios_per_chosen_units():
    frame = dataset("breast_biopsy")
    fit = sr.fit("malignant ~ thickness + mitoses + adhesion", frame, base="logistic")
    table = sr.ratios(fit, per={"thickness": -2, "mitoses": "sd"}, level=0.9)
    units = np.array([-2, frame.mitoses.std(), 1])
    assert_allclose(table.ratio, np.exp(fit.coef[1:] * units))
    limits = np.sort(np.exp(fit.conf_int(0.9)[1:].to_numpy() * units[:, None]))
    assert_allclose(table[["lower", "upper"]], limits)
    with pytest.raises(sr.SpecificationError, match="Did you mean 'mitoses'"):
        sr.ratios(fit, per={"mitosis": 2})
    with pytest.raises(sr.SpecificationError, match="other than 0"):
        sr.ratios(fit, per=0)
    with pytest.raises(sr.SpecificationError, match="marginal effects"):
        sr.ratios(sr.fit(*collinear()))


@pytest.mark.parametrize("elasticity", [False, True])
def test_logistic_effects_agree_with_statsmodels(elasticity):
    frame = dataset("breast_biopsy")
    x = frame[["thickness", "chromatin"]].assign(dividing=1.0 * (frame.mitoses > 1))
    peer = Logit(frame.malignant, add_constant(x)).fit(disp=0)
    peer = peer.get_margeff(method="eyex") if elasticity else peer.get_margeff(dummy=True)
    ours = sr.marginal_effects(
        sr.fit(x, frame.malignant, "none", base="logistic", cov="model"), elasticity
    )
    expected = np.c_[peer.margeff, peer.conf_int()][: 3 - elasticity]
    assert_allclose(ours.iloc[:, :3], expected, 1e-5)


def test_effects_pass_through_transforms_factors_and_interactions():
    frame = dataset("possum_diversity")
    weights = 1 + np.arange(len(frame)) % 3
    fit = sr.fit(COUNTS, frame, base="poisson", weights=weights, offset=frame.shrubs / 20)
    table = sr.marginal_effects(fit)

    def mean(**changes):
        predicted = fit.predict(frame.assign(**changes), offset=frame.shrubs / 20)
        return np.average(predicted, weights=weights)

    for name in ("bark", "stags", "habitat"):
        slope = (mean(**{name: frame[name] + 1e-6}) - mean(**{name: frame[name] - 1e-6})) / 2e-6
        assert table.effect[name] == pytest.approx(slope, rel=1e-4)
    change = mean(aspect="SW-NW") - mean(aspect="NW-NE")
    assert table.effect["aspect[SW-NW]"] == pytest.approx(change)
    assert ((table.lower <= table.effect) & (table.effect <= table.upper)).all()


@pytest.mark.parametrize("base", ["ols", "huber", "ar1"])
def test_a_linear_effect_is_its_coefficient(base):
    fit = sr.fit("stack_loss", dataset("stack_loss"), base=base)
    expected = fit.table()[["coef", "lower", "upper", "p_value"]][1:]
    assert_allclose(sr.marginal_effects(fit), expected, 1e-7)


def test_a_log_log_elasticity_is_its_coefficient():
    fit = sr.fit("stack_loss ~ log(air_flow)", dataset("stack_loss"), base="gamma")
    expected = fit.table()[["coef", "lower", "upper"]][1:]
    assert_allclose(sr.marginal_effects(fit, elasticity=True).iloc[:, :3], expected, 1e-7)


def test_an_elasticity_needs_fitted_values_of_one_sign():
    with pytest.raises(sr.DataError, match="pass through 0"):
        sr.marginal_effects(sr.fit(*collinear()), elasticity=True)


def test_aliased_effects_have_widened_intervals_or_none():
    x, y = collinear()
    with pytest.warns(sr.ShrinkregWarning):
        shrunk, plain = (sr.fit(np.c_[x, x[:, 0]], y, name) for name in ("adaptive", "none"))
    limits = shrunk.conf_int()
    assert_allclose(sr.marginal_effects(shrunk)[["lower", "upper"]], limits[1:], 1e-6)
    assert_allclose(sr.marginal_effects(plain).effect, plain.coef[1:], 1e-7)


def test_a_ratio_per_sd_is_the_same_for_grouped_trials_as_for_their_long_table():
    grouped = pd.DataFrame({"x": [1, 2, 3, 4], "n": [20, 30, 25, 10], "k": [2, 8, 10, 9]})
    fit = sr.fit("k ~ x", grouped, "none", base="logistic", trials="n")
    assert sr.ratios(fit, per="sd").per["x"] == pytest.approx(grouped.x.repeat(grouped.n).std())
