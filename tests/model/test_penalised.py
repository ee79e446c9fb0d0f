import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from support import collinear

import shrinkreg as sr
from shrinkreg.bases import Logistic
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.engine import penalised, prepare, shrink
from shrinkreg.inference.intervals import default_interval
from shrinkreg.model.method import Method

DEFAULT, SPECTRAL = (Method.of(name, {"base": "logistic"}) for name in ("adaptive", "spectral"))


def solve(x, y, method=DEFAULT):
    return shrink(prepare(Rows(x, y), Logistic(), Coordinates()), method)


def sample(n, strength, members=()):
    x, signal = collinear(n, 4, rho=0.7, sigma=0)
    eta = np.broadcast_to(strength * (signal - signal.mean()) / signal.std(), (*members, n))
    return x, Logistic().distribution.draw(Logistic().mean(eta), np.random.default_rng(1))


@pytest.mark.parametrize("strength", [0, 2, 50])
def test_the_walk_agrees_with_fitting_every_component(strength):
    x, y = sample(60, strength)
    solution = solve(x, y, SPECTRAL)
    surface = solution.prepared.base_fit.surface
    fresh = prepare(Rows(x, y), Logistic(), Coordinates())
    likelihood = penalised.likelihood_problem(fresh, surface, np.asarray(True), np.asarray(True))
    null, prior = likelihood.null, SPECTRAL.estimator.penalise(likelihood, {}).prior
    modes, evidence = [], []
    for signal in prior.signal:
        axes = np.c_[null.free_root, null.directions * np.sqrt(signal / null.lam)]
        z, penalty, v = axes[0] + x @ axes[1:], np.diag([0.0, 1, 1, 1, 1]), np.zeros(5)
        for _ in range(40):
            mean = Logistic().mean(eta := z @ v)
            hessian = z.T * (mean * (1 - mean)) @ z + penalty
            v = v + np.linalg.solve(hessian, (y - mean) @ z - penalty @ v)
        fit = y @ eta - np.logaddexp(0, eta).sum() - v @ penalty @ v / 2
        modes.append(axes @ v)
        evidence.append(fit - np.linalg.slogdet(hessian)[1] / 2)
    weights = np.exp(prior.log_weights + evidence - max(evidence))
    weights /= 1 + prior.signal.sum(axis=1) / (len(y) * y.var()) / 25
    expected = (weights @ modes / weights.sum())[1:] * x.std(axis=0)
    assert solution.penalised
    assert_allclose(
        solution.coef[1:] * x.std(axis=0), expected, atol=0.02 + 0.1 * abs(expected).max()
    )
    assert Logistic().mean(Rows(x, y).linear_predictor(solution.coef)).sum() == pytest.approx(
        y.sum()
    )


def test_a_batch_counts_its_fallbacks_and_equals_its_members():
    x, y = sample(25, 3, (30,))
    y[0] = 1  # even the intercept has no estimate
    batch = solve(x, y)
    assert 3 < batch.fallback.sum() < 27
    assert list(np.flatnonzero(batch.status)) == [0]
    limits = np.array(default_interval(batch, 0.95))
    for i in (*np.flatnonzero(batch.fallback)[:2], *np.flatnonzero(~batch.fallback)[1:3]):
        alone = solve(x, y[i])
        assert_allclose(batch.coef[i], alone.coef, 1e-6)
        assert_allclose(limits[:, i], default_interval(alone, 0.95), 1e-3)


def test_ample_information_needs_only_the_filter_and_tends_to_the_maximum():
    solution = solve(*sample(20_000, 2))
    assert not solution.penalised
    assert_allclose(solution.coef, solution.problem.coef(1.0), rtol=0.03, atol=0.005)


@pytest.mark.filterwarnings("ignore::FutureWarning")  # the peer's, of defaults that will change
def test_breast_cancer_is_separated_and_still_well_calibrated():
    x, y = load_breast_cancer(return_X_y=True)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    ours, theirs = np.zeros((2, len(y)))
    options = {"solver": "newton-cholesky", "scoring": "neg_log_loss"}
    for test in np.arange(len(y)) % 3 == np.arange(3)[:, None]:
        solution = solve(x[~test], 1.0 * y[~test])
        assert solution.fallback
        ours[test] = Logistic().mean(solution.coef[0] + x[test] @ solution.coef[1:])
        peer = LogisticRegressionCV(**options).fit(x[~test], y[~test])
        theirs[test] = peer.predict_proba(x[test])[:, 1]
    assert log_loss(y, ours) < 1.1 * log_loss(y, theirs)


def test_a_target_draws_the_estimate():
    x, y = sample(40, 0)
    near = sr.fit(x, y, base="logistic", target=[0.02, 0, 0, 0]).coef.x1
    assert near - sr.fit(x, y, base="logistic").coef.x1 > 0.01
