"""The spectral estimator against its definition, with n-by-n matrices and numerical integration."""

import numpy as np
import pytest
from support import collinear

import shrinkreg as sr
from shrinkreg.shrinkage.posterior import FLOOR, SHAPES


def posterior_mean(x, y):
    n, p = x.shape
    lengths, y = x.std(axis=0) * np.sqrt(n), y - y.mean()
    z = (x - x.mean(axis=0)) / lengths
    lam, v = np.linalg.eigh(z.T @ z)
    log_weights, means = [], []
    for shape, weight in zip(SHAPES.exponents, SHAPES.weights, strict=True):
        variance = (lam + FLOOR) ** shape
        variance /= (variance * lam).mean()
        for r in np.exp(np.arange(-25, 16, 0.1)):
            prior = r * n / p * (v * variance) @ v.T
            marginal = np.eye(n) + z @ prior @ z.T
            solved = np.linalg.solve(marginal, y)
            log_weights.append(
                np.log(weight / np.sqrt(variance.mean()) * np.sqrt(r) / (1 + r))
                - np.linalg.slogdet(marginal)[1] / 2
                - (n - 1) / 2 * np.log(y @ solved)
            )
            means.append(prior @ z.T @ solved)
    return np.average(means, 0, np.exp(log_weights - np.max(log_weights))) / lengths


@pytest.mark.parametrize(
    ("p", "rho", "sigma"), [(1, 0, 2), (3, 0.99, 1), (6, 0.9, 0.2), (4, 0.5, 20)]
)
def test_it_is_the_posterior_mean(p, rho, sigma):
    x, y = collinear(20, p, rho, sigma)
    np.testing.assert_allclose(sr.fit(x, y, "spectral").coef[1:], posterior_mean(x, y), rtol=2e-3)


def test_it_beats_least_squares_on_collinear_data():
    x, _ = collinear(30, 6, 0.98)
    rng, errors = np.random.default_rng(0), np.zeros(2)
    for _ in range(60):
        beta = rng.normal(size=6) / x.std(axis=0)
        y = x @ beta + rng.normal(size=30)
        errors += [
            (((sr.fit(x, y, e).coef[1:] - beta) * x.std(axis=0)) ** 2).sum()
            for e in ("spectral", "none")
        ]
    assert errors[0] < 0.6 * errors[1]
