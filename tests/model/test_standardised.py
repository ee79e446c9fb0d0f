"""Standardised coefficients, against fits to columns that were standardised beforehand."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkreg as sr

rng = np.random.default_rng(0)
TABLE = pd.DataFrame({"a": rng.lognormal(3, 0.5, 80), "b": rng.normal(5, 2, 80)})
TABLE["g"] = rng.choice(["k", "l", "m"], 80)
TABLE["y"] = TABLE.a * TABLE.b / 20 + (TABLE.g == "l") + rng.normal(size=80)


@pytest.mark.parametrize("options", [{}, {"base": "huber"}, {"counts": 1 + np.arange(80) % 3}])
def test_they_are_the_slopes_of_z_scores_and_a_factors_steps(options):
    found = sr.fit("y ~ a + b + g", TABLE, **options).table().std_coef
    scored = sr.fit("scale(y) ~ scale(a) + scale(b) + g", TABLE, **options).coef
    assert_allclose(found, [0, *scored.iloc[1:]], rtol=1e-5)


def test_a_glms_are_on_the_links_scale():
    found = sr.fit("I(y > 5) ~ a + b", TABLE, base="logistic").std_coef
    scored = sr.fit("I(y > 5) ~ scale(a) + scale(b)", TABLE, base="logistic").coef
    assert_allclose(found.iloc[1:], scored.iloc[1:], rtol=1e-5)


def test_powers_and_products_are_cleared_of_their_lower_terms():
    cleared = TABLE.assign(
        a2=sr.fit("I(a^2) ~ a", TABLE, "none").residuals,
        a3=sr.fit("I(a^3) ~ a + I(a^2)", TABLE, "none").residuals,
        ab=sr.fit("I(a * b) ~ a + b", TABLE, "none").residuals,
    )
    expected = sr.fit("y ~ a + b + a2 + a3 + ab", cleared, "none").std_coef
    for table in TABLE, TABLE.assign(a=100 * TABLE.a + 1990, b=TABLE.b - 7):
        found = sr.fit("y ~ a * b + I(a^2) + I(a^3)", table, "none").std_coef
        assert_allclose(found, expected, rtol=1e-6)


def test_the_summary_shows_them_where_there_is_room():
    assert "std." in str(sr.fit("y ~ a + b", TABLE))
    assert "std." not in str(sr.fit("y ~ a + log(a * b + 1000)", TABLE))
