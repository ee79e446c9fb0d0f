"""Bounds and sign constraints, against SciPy's and scikit-learn's constrained solvers."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import LinearConstraint, lsq_linear, minimize
from scipy.special import expit
from sklearn.linear_model import Lasso
from support import collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.shrinkage.catalogue import CATALOGUE

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

X, Y = collinear(40, 6, 0.9, sigma=3, seed=2)
BOUNDS = ["x1 <= 0", "0.2 <= x2 <= 0.3", "x3 + x4 ≥ 2 * x5 + 1"]


def box(low, high):
    lows = [f"x{j} >= {value:.17g}" for j, value in enumerate(low, 1) if np.isfinite(value)]
    return lows + [f"x{j} <= {value:.17g}" for j, value in enumerate(high, 1) if np.isfinite(value)]


def keeps_to_bounds(coef):
    x1, x2, x3, x4, x5 = np.asarray(coef)[..., 1:6].T
    return np.all((x1 <= 0) & (x2 >= 0.2) & (x2 <= 0.3) & (x3 + x4 >= 2 * x5 + 1 - 1e-8))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("shape", "k"), [((40, 8), 0), ((40, 8), 0.3), ((12, 30), 0.3)])
def test_least_squares_and_ridge_equal_scipy_s_bounded_least_squares(shape, k, seed):
    (n, p), rng = shape, np.random.default_rng(seed)
    x, y = collinear(n, p, 0.99, sigma=3, seed=seed)
    x = x * rng.lognormal(0, 3, p)
    centred = x - x.mean(axis=0)
    lengths = np.linalg.norm(centred, axis=0)
    low, high = rng.choice([0, -1, -np.inf], p), rng.choice([2, np.inf], p)
    system = np.vstack([centred / lengths, np.sqrt(k) * np.eye(p)])
    peer = lsq_linear(system, np.r_[y - y.mean(), np.zeros(p)], (low, high), "bvls", 1e-14)
    fit = sr.fit(
        x, y, f"ridge(k={k})" if k else "none", restrictions=box(low / lengths, high / lengths)
    )
    assert_allclose(fit.coef.iloc[1:] * lengths, peer.x, 1e-7, 1e-8)
    assert abs(fit.residuals.sum()) < 1e-8
    if not k:
        assert fit.df == pytest.approx((peer.active_mask == 0).sum(), abs=1e-6)


@pytest.mark.parametrize("base", ["ols", "logistic", "poisson"])
def test_general_inequalities_beside_an_equation_give_the_constrained_maximum(base):
    x = np.c_[np.ones(len(Y)), (X - X.mean(axis=0)) / X.std(axis=0)]
    y = Y if base == "ols" else 1.0 * (np.median(Y) < Y)
    mean, cumulant = {
        "ols": (lambda eta: eta, lambda eta: eta**2 / 2),
        "logistic": (expit, lambda eta: np.logaddexp(0, eta)),
        "poisson": (np.exp, np.exp),
    }[base]
    rows = [
        [0, 1, 0, 0, 0, 0, 0],
        [0, 0, 1, 0, 0, 0, 0],
        [0, 0, 0, 1, 1, -2, 0],
        [0, 1, 0, 0, 0, 0, 1],
    ]
    peer = minimize(
        lambda b: (cumulant(x @ b).sum() - y @ x @ b, (mean(x @ b) - y) @ x),
        np.zeros(7),
        jac=True,
        method="SLSQP",
        constraints=[
            LinearConstraint(rows[:3], [-np.inf, 0.2, 1], [0, 0.3, np.inf]),
            LinearConstraint(rows[3], 0.1, 0.1),
        ],
        tol=1e-15,
    )
    fit = sr.fit(x[:, 1:], y, "none", base=base, restrictions=[*BOUNDS, "x1 + x6 = 0.1"])
    assert_allclose(fit.coef, peer.x, atol=1e-5)


@pytest.mark.parametrize("shape", [(40, 8), (20, 120)])
def test_a_positive_lasso_equals_scikit_learn_s(shape):
    x, y = collinear(*shape, 0.9, sigma=3, seed=3)
    x[:, ::2] *= -1
    signs = [f"x{j + 1} >= 0" for j in range(shape[1])]
    fit = sr.fit(x, y, "lasso", k=0.5, scale="none", restrictions=signs)
    peer = Lasso(0.25 / len(y), positive=True, tol=1e-14, max_iter=10**6).fit(x, y)
    assert_allclose(fit.coef.iloc[1:], peer.coef_, 1e-7)
    assert (sr.fit(x, y, "lasso", k=0.5, scale="none").coef.iloc[1:] < 0).any()
    assert (sr.fit(x, y, "lasso", restrictions=signs).coef.iloc[1:] >= 0).all()


@pytest.mark.parametrize("name", sorted(CATALOGUE.keys() - {"pretest", "stein", "positive_stein"}))
def test_every_shrinker_keeps_to_them_and_is_unmoved_by_slack_ones(name):
    assert keeps_to_bounds(sr.fit(X, Y, name, restrictions=BOUNDS).coef)
    assert_array_equal(sr.fit(X, Y, name, restrictions="x1 <= 1e6").coef, sr.fit(X, Y, name).coef)


@pytest.mark.parametrize("base", ["ols", "huber", "ar1", "logistic", "firth", "negbin"])
@pytest.mark.parametrize("name", ["adaptive", "none", "lasso(k=0.3)"])
def test_a_batch_equals_its_members_on_every_kind_of_base(base, name):
    x, y = collinear(120, 6, 0.9, sigma=6, seed=2)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    y = y if base in ("ols", "huber", "ar1") else 1.0 * (np.median(y) < y)
    fit = sr.fit(x, y, name, base=base, restrictions=BOUNDS)
    rows = Rows(x, np.array([y[::-1], y]))
    together = shrink(prepare(rows, fit.base, fit.solution.prepared.coordinates), fit.method)
    assert keeps_to_bounds(together.coef)
    assert_allclose(together.coef[1], fit.coef, 1e-4, 1e-5)


def test_they_hold_in_the_bootstrap_a_path_and_a_saved_fit(tmp_path):
    fit = sr.fit(X, Y, restrictions=BOUNDS)
    assert fit.se.isna().all()
    assert keeps_to_bounds(fit.bootstrap(50).coef)
    path = sr.path(fit, "ridge", k=[0.01, 1, 100])
    assert keeps_to_bounds(path.coef)
    assert path.table.df[1] == pytest.approx(sr.fit(X, Y, "ridge", k=1, restrictions=BOUNDS).df)
    assert pickle.loads(pickle.dumps(fit)).df == fit.df
    fit.save(tmp_path / "fit.json")
    assert_allclose(sr.load(tmp_path / "fit.json").predict(X), fit.fitted)


@pytest.mark.parametrize(
    ("restrictions", "message"),
    [
        (["x1 >= 1", "x1 <= 0"], "contradict"),
        (["x1 >= 1", "x2 > 0", "x1 + x2 = 0.5"], "contradict"),
        ("x1 >= 0 +/- 1", "only an equation"),
        ("Intercept >= 0", "slopes that are shrunk"),
        ("x1 >=", "Cannot read"),
        ("1 >= 0", "must name a coefficient"),
    ],
)
def test_what_cannot_hold_is_refused(restrictions, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit(X, Y, restrictions=restrictions)


def test_an_inequality_is_no_hypothesis():
    with pytest.raises(sr.SpecificationError, match="only be a restriction"):
        sr.fit(X, Y).test("x1 >= 0")
