"""A model with '- 1' whose columns add up to a constant, against the same one with an intercept."""

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr


def table(n=90):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(n, 2)), columns=["a", "b"])
    frame["g"], frame["h"] = rng.choice(list("pqr"), n), rng.choice(list("uv"), n)
    frame["y"], frame["k"] = 50 + frame.a + rng.normal(size=n), rng.poisson(np.exp(2 + frame.a / 3))
    return frame.join(pd.get_dummies(frame.g, dtype=float))


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("y ~ a + b + g", {}),
        ("y ~ a + g:h", {}),
        ("y ~ a + g + h", {"controls": "h"}),
        ("y ~ a + g + h", {"controls": "g"}),
        ("k ~ a * g", {"base": "poisson"}),
    ],
)
def test_a_factor_gets_no_credit_for_the_mean(model, options):
    usual, bare = (sr.fit(model + end, table(), "none", **options) for end in ("", " - 1"))
    for question in (sr.validate, sr.importance, lambda fit: sr.select(fit, draws=0)):
        pd.testing.assert_frame_equal(question(bare).table, question(usual).table, atol=1e-6)
    assert sr.select(bare, draws=0).formula == sr.select(usual, draws=0).formula


def test_nor_do_ready_made_indicators():
    usual, bare = (sr.fit(f"y ~ a + q + r {end}", table(), "none") for end in ("", "+ p - 1"))
    assert sr.validate(bare).gain.to_numpy() == pytest.approx(sr.validate(usual).gain)
    assert sr.importance(bare, draws=0).explained == pytest.approx(usual.statistics["R²"])
    assert sr.select(bare, draws=0).formula == "y ~ a"


def test_a_line_through_the_origin_is_left_as_it_is():
    frame = table()
    rmse = sr.validate("y ~ a + b - 1", frame).table.baseline.rmse
    assert rmse == pytest.approx(np.sqrt(np.mean(frame.y**2)))


def test_the_first_level_can_still_be_named():
    fit = sr.fit("y ~ a + g - 1", table(), "none", controls="g[p]")
    whole = sr.fit("y ~ a + g", table(), "none", controls="g")
    assert sr.validate(fit).gain.gain == pytest.approx(sr.validate(whole).gain.gain)
    assert "a" in sr.importance(fit, draws=0).table.index
    assert sr.select("y ~ a + b + g - 1", table(), prefer="g[p]", draws=0).keep == ["a", "g"]
