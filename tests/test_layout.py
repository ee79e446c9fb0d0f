"""Rows can carry an event column, and coefficients can include thresholds.

The two bases here are written outside the package, to show that.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from statsmodels.miscmodels.ordinal_model import OrderedModel

import shrinkreg as sr
from shrinkreg.bases import Base, BaseFit, Poisson
from shrinkreg.core.factor import Factor, factorise
from shrinkreg.core.rows import Rows
from shrinkreg.model.fitting import fit_data
from shrinkreg.model.method import Method

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 3)) + RNG.normal(size=(150, 1)), columns=["a", "b", "c"])
ETA = X.to_numpy() @ [0.5, -0.3, 0.0]


@dataclass(frozen=True)
class Exponential(Base):
    """Survival times at a constant hazard: the events are Poisson over the time at risk."""

    name, title, source = "exponential", "exponential survival", ""
    known_dispersion = True

    def fit(self, rows, intercept):
        fit = Poisson().fit(self._as_counts(rows), intercept)
        return BaseFit(fit.information, fit.spread, fit.status)

    def held_out_loss(self, rows, eta, auxiliary, scale):
        return rows.y * np.exp(eta) - rows.extra["status"] * eta

    def _as_counts(self, rows):
        return replace(rows, y=rows.extra["status"], offset=np.log(rows.y), extra={})


@pytest.fixture
def survival():
    rng = np.random.default_rng(1)
    death, censoring = rng.exponential(np.exp(-ETA)), rng.exponential(2, len(X))
    frame = X.assign(time=np.minimum(death, censoring), died=1.0 * (death < censoring))
    return frame.mask((frame.index == 7)[:, None] & (frame.columns == "died"))


def survival_fit(frame, estimator):
    method = Method.of(estimator, {"base": Exponential()})
    return fit_data("time ~ .", frame, method, extra={"status": "died"})


def test_an_event_column_reaches_the_base_and_stays_out_of_the_predictors(survival):
    fit, used = survival_fit(survival, "none"), survival.dropna()
    peer = sm.GLM(
        used.died, sm.add_constant(used[list(X)]), sm.families.Poisson(), exposure=used.time
    ).fit(tol=1e-12)
    assert list(fit.terms) == ["Intercept", "a", "b", "c"]
    assert_allclose(fit.coef, peer.params, atol=1e-7)
    assert_allclose(fit.base_se, peer.bse, rtol=1e-5)


def test_an_event_column_follows_its_rows_into_folds(survival):
    """The same folds would give the same k only if each row kept its own event."""
    k = survival_fit(survival, "ridge(k=cv)").tuning["k"]
    shuffled = survival.sample(frac=1, random_state=0)
    assert 0 < k < np.inf
    assert survival_fit(shuffled, "ridge(k=cv)").tuning["k"] == pytest.approx(k, rel=1e-3)


def ordered_logit(x, y):
    """Slopes, then the first threshold and the log of the gap to the second."""
    x = np.ascontiguousarray(x)  # its Hessian is numerical, and shows the order of the sums
    return OrderedModel(y, x, distr="logit").fit(method="newton", disp=False)


@dataclass(frozen=True)
class Ordinal(Base):
    """Three ordered classes. The intercept is minus the first threshold."""

    name, title, source = "ordinal_example", "an ordered logit", ""
    known_dispersion = True

    def fit(self, rows, intercept):
        found, p = ordered_logit(rows.matrix, rows.y), rows.width
        order, signs = [p, *range(p), p + 1], np.r_[-1, np.ones(p + 1)]
        covariance = found.cov_params()[np.ix_(order, order)] * np.outer(signs, signs)
        root = np.linalg.cholesky(np.linalg.inv(covariance), upper=True)
        estimate, n = found.params[order] * signs, np.asarray(float(len(rows)))
        factor = Factor(root, root @ estimate, n, n, np.zeros(p + 1))
        return BaseFit(factor, factorise(Rows(rows.x, rows.y)).spread, auxiliary=("log gap",))


@pytest.fixture
def ratings():
    return X.assign(rating=np.digitize(np.random.default_rng(2).logistic(ETA), [-0.5, 1.0]))


def test_a_threshold_is_reported_after_the_slopes(ratings):
    fit = sr.fit("rating ~ .", ratings, "none", base=Ordinal())
    peer = ordered_logit(X.to_numpy(), ratings.rating.to_numpy())
    assert list(fit.table().index) == ["Intercept", "a", "b", "c", "log gap"]
    assert_allclose(fit.coef[["a", "b", "c", "log gap"]], peer.params[[0, 1, 2, 4]], atol=1e-8)
    assert_allclose(fit.base_se[["a", "b", "c", "log gap"]], peer.bse[[0, 1, 2, 4]], rtol=1e-6)
    assert fit.test("`log gap` = 0").p_value == pytest.approx(peer.pvalues[4], rel=1e-5)


def test_a_threshold_is_never_shrunk(ratings):
    """Ridge by its definition: a penalty on the scaled slopes alone, added to the quadratic."""
    fit = sr.fit("rating ~ .", ratings, "ridge", k=0.05, base=Ordinal())
    root = fit.solution.prepared.base_fit.information.root
    penalty = np.diag(np.r_[0, 0.05 * ((X - X.mean()) ** 2).sum(), 0])
    expected = np.linalg.solve(root.T @ root + penalty, root.T @ root @ fit.base_coef)
    assert_allclose(fit.coef, expected, atol=1e-9)


@pytest.mark.parametrize("estimator", ["adaptive", "elastic_net(k=0.5)", "liu(d=0.5)"])
def test_predictions_and_the_summary_leave_a_threshold_out_of_the_slopes(ratings, estimator):
    fit = sr.fit("rating ~ .", ratings, estimator, base=Ordinal(), target={"a": 0.1})
    eta = fit.coef["Intercept"] + X @ fit.coef[list(X)]
    predicted = fit.predict(ratings, "confidence")
    assert_allclose(predicted.prediction, eta)
    assert predicted.prediction.between(predicted.lower, predicted.upper).all()
    assert "log gap" in str(fit)


def test_a_threshold_is_refitted_within_an_exact_restriction(ratings):
    fit = sr.fit("rating ~ .", ratings, "none", base=Ordinal(), restrictions="a = c")
    peer = ordered_logit(np.c_[X.a + X.c, X.b], ratings.rating.to_numpy())
    assert_allclose(fit.coef[["a", "b", "c", "log gap"]], peer.params[[0, 1, 0, 3]], atol=1e-7)
