"""Scales, intercepts, weights, free columns, targets and restrictions, against normal equations."""

import numpy as np
import pytest
from support import collinear

import shrinkreg as sr

K = 0.3


def penalised(x, y, w, scale, intercept, free, target):
    a = np.c_[np.ones(len(y)), x]
    centred = a - (intercept == "free") * np.average(a, 0, w)
    squares = w @ centred**2
    penalty = {"unit": squares, "sd": squares / (w.sum() - w.mean()), "none": 1 + 0 * squares}[
        scale
    ]
    penalty[[0] * (intercept == "free") + free] = 0
    used = slice(int(intercept == "none"), None)
    a, penalty, target = a[:, used], K * penalty[used], target[used]
    inverse = np.linalg.inv(a.T * w @ a + np.diag(penalty))
    return inverse @ (a.T * w @ y + penalty * target), inverse @ (a.T * w @ a) @ inverse


@pytest.mark.parametrize("scale", ["unit", "sd", "none"])
@pytest.mark.parametrize("intercept", ["free", "shrunk", "none"])
@pytest.mark.parametrize("free", [[], [2, 4]])
@pytest.mark.parametrize("shape", [(30, 5), (8, 12), (70, 90)])
@pytest.mark.filterwarnings("ignore:There are more predictors", "ignore:No degrees")
def test_ridge_in_any_coordinates(scale, intercept, free, shape):
    x, y = collinear(*shape)
    rng = np.random.default_rng(1)
    w, target = rng.uniform(0.5, 2, len(y)), rng.normal(size=1 + shape[1])
    options = {"scale": scale, "intercept": intercept, "free": [f"x{j}" for j in free]}
    given = target[int(intercept == "none") :]
    fit = sr.fit(x, y, "ridge", k=K, weights=w, target=given, **options)
    coef, cov = penalised(x, y, w / w.mean(), scale, intercept, free, target)
    np.testing.assert_allclose(fit.coef, coef, rtol=1e-7, atol=1e-9)
    np.testing.assert_allclose(fit.cov / fit.sigma**2, cov / w.mean(), rtol=1e-6, atol=1e-8)


def test_exact_restrictions_give_constrained_ridge():
    x, y = collinear()
    fit = sr.fit(x, y, "ridge", k=K, restrictions="x1 + 2*x2 = 1; x3 = x4")
    r, c = np.array([[1, 2, 0, 0], [0, 0, 1, -1]]), x - x.mean(0)
    kkt = np.block([[c.T @ c + K * np.diag((c**2).sum(0)), r.T], [r, np.zeros((2, 2))]])
    np.testing.assert_allclose(fit.coef[1:], np.linalg.solve(kkt, np.r_[c.T @ y, 1, 0])[:4])
    np.testing.assert_allclose(sr.fit(x, y, "ridge", k=K, restrictions=(r, [1, 0])).coef, fit.coef)


@pytest.mark.parametrize("base", sr.bases.BASES)
@pytest.mark.parametrize("estimator", ["adaptive", "none", "kl(k=0.01)", "liu(d=cv)"])
@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_exact_restrictions_hold_on_every_base(base, estimator):
    x, y = collinear(80, 3, 0.7, sigma=3)
    y = {
        "binary": y > 2,
        "censored": sr.Surv(np.exp(y / 9), np.arange(80) % 4 > 0),
        "graded": np.digitize(y, [0, 2, 4]),
        "positive": np.exp(y / 9),
        "count": np.exp(y / 3).round(),
        "proportion": 1 / (1 + np.exp(y / 9)),
    }.get(sr.bases.BASES[base]().distribution.support.name, y)
    fit = sr.fit(x, y, estimator, base=base, restrictions="x1 - x2 = 0.05")
    assert fit.coef["x1"] - fit.coef["x2"] == pytest.approx(0.05)
    if estimator == "none" and base not in ("mm", "heteroscedastic"):
        plain = sr.fit(
            np.c_[x[:, 0] + x[:, 1], x[:, 2]], y, "none", base=base, offset=0.05 * x[:, 0]
        )
        np.testing.assert_allclose(fit.coef.drop("x1"), plain.coef, rtol=1e-5)


def test_a_restriction_can_settle_aliased_columns():
    x, y = collinear(30, 2)
    fit = sr.fit(np.c_[x, x[:, 0]], y, "none", restrictions="x1 = x3")
    assert fit.coef["x3"] == pytest.approx(sr.fit(x, y, "none").coef["x1"] / 2)


def test_the_default_respects_a_tight_stochastic_restriction():
    x, y = collinear(sigma=3)
    assert sr.fit(x, y, restrictions="x1 = 1.5 +/- 0.001").coef["x1"] == pytest.approx(
        1.5, abs=0.003
    )
    loose = sr.fit(x, y, restrictions="x1 = 1.5 +/- 1e6")
    np.testing.assert_allclose(loose.coef, sr.fit(x, y).coef, rtol=1e-3)


@pytest.mark.parametrize(
    ("restrictions", "message"),
    [
        ("x1 + x9 = 1", "no coefficient 'x9'"),
        ("x1 * x2 = 1", "linear equations"),
        ("x1 = 1, 2 x1 = 3", "repeat or contradict"),
        ("Intercept = 0", "slopes that are shrunk"),
        ("1 = 1", "must name a coefficient"),
        (([1, 2], 0), "4 columns"),
    ],
)
def test_bad_restrictions(restrictions, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit(*collinear(), restrictions=restrictions)
