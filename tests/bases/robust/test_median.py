from functools import reduce

import numpy as np
import pytest
from support import collinear

import shrinkreg as sr
from shrinkreg.bases.regression import Regression
from shrinkreg.bases.robust import scales
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows, RowSource

RNG = np.random.default_rng(0)
VALUES = {
    "odd": RNG.normal(size=501),
    "even and sorted": np.sort(RNG.lognormal(sigma=20, size=500)),
    "ties": RNG.integers(-3, 4, 500).astype(float),
    "two values": np.repeat([0.0, 7.0], 250),
}


class Hundreds(RowSource):
    width = 1

    def __init__(self, rows):
        self.parts = [rows[i : i + 100] for i in range(0, len(rows), 100)]

    def reduce_parts(self, function, merge):
        return reduce(merge, map(function, self.parts))


@pytest.mark.parametrize("kind", VALUES)
@pytest.mark.parametrize("error", [None, 1.001, 50])
@pytest.mark.parametrize("source", [Hundreds, lambda rows: rows])
def test_the_median_is_exact_whatever_the_guess(kind, error, source, monkeypatch):
    monkeypatch.setattr(scales, "KEPT", 30)
    y = VALUES[kind]
    rows, expected = source(Rows(np.arange(len(y))[:, None], y)), np.median(abs(y))
    residuals = Regression.of(rows, True, factorise(rows)).at(np.zeros((1, 2)))
    low, high = scales.middle(residuals, np.array([len(y)]), error and np.array([expected * error]))
    assert (low + high) / 2 == expected


@pytest.mark.parametrize("base", ["huber", "bisquare", "mm"])
@pytest.mark.parametrize("n", [40, 41])
def test_the_fit_is_continuous_in_fractional_copies(base, n):
    x, y = collinear(n)
    near = (
        sr.bases.BASES[base]().fit(Rows(x, y, copies=np.full(n, 1 + e)), True)
        for e in (-1e-7, 1e-7)
    )
    whole = sr.bases.BASES[base]().fit(Rows(x, y), True)
    for fit in near:
        np.testing.assert_allclose([*fit.coef, fit.scale], [*whole.coef, whole.scale], 1e-4)
