import numpy as np
import pandas as pd
import pytest
from support import collinear

import shrinkreg as sr


def sample(n, base="ols"):
    x, y = collinear(n)
    if base == "logistic":
        y = 1.0 * (y + np.random.default_rng(0).normal(0, 6, n) > y.mean())
    return x.copy(), y.copy(), np.linspace(1, 2, n)


@pytest.mark.parametrize("base", ["ols", "huber", "logistic", "ar1"])
def test_changing_small_data_changes_no_result(base):
    x, y, weights = sample(60, base)
    new = x.copy()
    fit, expected = (
        sr.fit(a, b, base=base, weights=w) for a, b, w in ((x, y, weights), sample(60, base))
    )
    x[3], y[:], weights[:] = 99, 1 - y, weights[::-1]
    for read in (
        sr.Fit.table,
        lambda f: f.conf_int(method="bootstrap", draws=20),
        lambda f: f.predict(new, "confidence"),
        lambda f: f.residuals,
    ):
        np.testing.assert_array_equal(read(fit), read(expected))


def test_nor_the_result_of_an_analysis():
    x, y, _ = sample(60)
    found = sr.compare(x, y, ["none", "ridge"])
    x[:], y[:] = x[::-1], 0
    pd.testing.assert_frame_equal(found.table, sr.compare(*sample(60)[:2], ["none", "ridge"]).table)


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, lambda x: dict(enumerate(x.T))])
def test_nor_marginal_effects(form):
    x, y, _ = sample(60, "logistic")
    expected = sr.marginal_effects(sr.fit(x.copy(), y, base="logistic"))
    data = form(x)
    fit = sr.fit(data, y, base="logistic")
    data[0] *= 3
    np.testing.assert_allclose(sr.marginal_effects(fit), expected, rtol=1e-6)


@pytest.mark.parametrize("changed", range(3))
def test_large_data_are_not_copied_and_a_change_is_refused(changed):
    x, y, weights = arrays = sample(80_000)
    new = x[:5].copy()
    fit, expected = (sr.fit(x, y, weights=weights) for _ in range(2))
    assert np.shares_memory(fit.design.rows.x[:], x)
    table, limits, _ = expected.table(), expected.predict(new, "prediction"), fit.base_se
    arrays[changed][:] *= 2
    assert fit.table().equals(table) and fit.predict(new, "prediction").equals(limits)
    with pytest.raises(sr.DataError, match="changed in place"):
        _ = fit.residuals


def test_the_bootstrap_of_large_data_notices_one_changed_cell():
    x, y, _ = sample(80_000)
    fit = sr.fit(x, y)
    assert len(fit.bootstrap(20).coef) == 20
    y[1] += 1000
    with pytest.raises(sr.DataError, match="changed in place"):
        fit.bootstrap(20)
