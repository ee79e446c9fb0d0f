import pytest
from numpy.testing import assert_allclose
from support import dataset

import shrinkreg as sr


def test_down_weighted_rows_carry_the_users_labels():
    frame = dataset("stack_loss").set_axis([f"day {i}" for i in range(1, 22)])
    frame.loc["day 2", "air_flow"] = None
    with pytest.warns(sr.ShrinkregWarning, match="Dropped 1"):
        fit = sr.fit("stack_loss", frame, base="mm")
    table = fit.tables()["Down-weighted rows"]
    assert {"day 21", "day 4"} <= set(table.index)
    assert table.weight.is_monotonic_increasing and len(table) == fit.statistics["outlying rows"]
    assert "day 21" in str(fit.summary())


@pytest.mark.parametrize("base", ["huber", "mm", "ar1", "heteroscedastic"])
def test_a_restricted_fit_has_a_summary_and_predictions(base):
    frame = dataset("stack_loss")
    fit = sr.fit("stack_loss", frame, base=base, restrictions="acid_conc = 0")
    assert "water_temp" in str(fit.summary())
    assert fit.predict(frame, interval="prediction").notna().all(axis=None)


def test_weights_are_found_within_an_exact_restriction():
    frame = dataset("stack_loss")
    restricted = sr.fit("stack_loss", frame, base="huber", restrictions="acid_conc = 0")
    without = sr.fit("stack_loss ~ air_flow + water_temp", frame, base="huber")
    assert_allclose(sr.robust_weights(restricted), sr.robust_weights(without), atol=1e-6)


def test_other_bases_have_no_robust_weights():
    with pytest.raises(sr.SpecificationError, match="no robust weights"):
        sr.robust_weights(sr.fit("stack_loss", dataset("stack_loss")))


@pytest.mark.parametrize("base", ["huber", "mm", "ar1", "heteroscedastic"])
def test_a_two_level_response_is_sent_to_logistic(base):
    data = {"x": range(10), "y": ["no", "yes"] * 5}
    with pytest.raises(sr.DataError, match='base="logistic"'):
        sr.fit("y ~ x", data, base=base)
