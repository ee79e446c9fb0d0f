"""The lasso and the elastic net against glmnet and the optimality conditions, and their tuning."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit
from support import collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink, task_for, traced
from shrinkreg.engine.cross_validation import Folds
from shrinkreg.model.method import Method
from shrinkreg.numerics.homotopy import Homotopy
from shrinkreg.numerics.squares import Squares

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

BIOPSY, POSSUMS = (sr.datasets.load(name) for name in ("breast_biopsy", "possum_diversity"))
MODELS = {
    "gaussian": ("employed ~ .", sr.datasets.load("longley"), "ols"),
    "binomial": ("malignant ~ .", BIOPSY, "logistic"),
    "separated": ("malignant ~ .", BIOPSY[:30], "logistic"),
    "poisson": ("species ~ shrubs + stumps + stags + bark + habitat + acacia", POSSUMS, "poisson"),
}
# glmnet 4.1-6 with thresh = 1e-22: the model, alpha, lambda and the coefficients.
# fmt: off
GLMNET = [
    ("gaussian", 1, 30, [-1350922.9, 0, 0.0074307921, -1.0856181, -0.45104641, 0, 725.50598]),
    ("gaussian", 0.5, 30,
     [-921266.21, 41.279392, 0.013751861, -1.0497015, -0.52587873, 0, 502.31626]),
    ("binomial", 1, 0.1, [-3.023906, 0.091778723, 0.14154412, 0.11368592, 0, 0, 0.19708569,
                          0.058863675, 0.032894659, 0]),
    ("binomial", 0.5, 0.1, [-3.8357321, 0.14099422, 0.11056799, 0.12245061, 0.066794506,
                            0.067227984, 0.15734878, 0.12164714, 0.078999452, 0]),
    ("separated", 1, 0.01, [-12.080752, 0.20551676, -0.036109802, 0, 0.88356822, -0.2147477, 0,
                            2.0998932, 0.47422815, 0]),
    ("poisson", 1, 0.15, [-0.41168364, 0, 0, 0.025884286, 0.020773856, 0.075022045, 0.0018039327]),
    ("poisson", 0.5, 0.15,
     [-0.56945373, 0, -0.077351271, 0.029426558, 0.027955887, 0.072810795, 0.0077766857]),
]
# fmt: on
MEANS = {"ols": lambda eta: eta, "logistic": expit, "poisson": np.exp}


def sample(n, p, base, seed, rho=0.7):
    rng = np.random.default_rng(seed)
    x = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    eta = x[:, :3] @ [1.0, -0.7, 0.5]
    draws = {"ols": eta + rng.normal(size=n), "logistic": 1.0 * (rng.random(n) < expit(2 * eta))}
    y = draws.get(base, 1.0 * rng.poisson(np.exp(eta / 2)))
    return x * rng.lognormal(0, 2, p) + rng.normal(0, 5, p), y


@pytest.mark.parametrize(("model", "alpha", "lam", "expected"), GLMNET)
def test_equals_glmnet(model, alpha, lam, expected):
    formula, frame, base = MODELS[model]
    unit = frame.employed.std(ddof=0) if base == "ols" else 1  # glmnet standardises the response
    absolute, squared = 2 * np.sqrt(len(frame)) * lam * alpha, lam * (1 - alpha) / unit
    options = {} if alpha == 1 else {"l1": "balanced"}
    name = "lasso" if alpha == 1 else "elastic_net"
    fit = sr.fit(formula, frame, name, base=base, k=absolute + squared, **options)
    assert_allclose(fit.coef, expected, 1e-6)
    assert bool(fit.solution.fallback) == (model == "separated")


def test_equals_glmnet_with_weights_an_offset_and_a_control():
    """glmnet rescales its penalty factors (0, 1, 1, 1, 1) to a mean of 1."""
    fit = sr.fit(
        "species ~ shrubs + stumps + stags + bark + habitat",
        POSSUMS,
        "lasso",
        base="poisson",
        k=2 * np.sqrt(len(POSSUMS)) * 0.15 * 5 / 4,
        weights=1 + POSSUMS.shrubs % 3,
        offset=np.log(POSSUMS.acacia + 1) / 4,
        controls="shrubs",
    )
    expected = [-0.73415158, 0.0051557139, 0, 0.03702294, 0.0052998207, 0.021973506]
    assert_allclose(fit.coef, expected, 1e-6)


@pytest.mark.parametrize("base", MEANS)
@pytest.mark.parametrize("seed", range(25))
def test_the_optimality_conditions_hold(base, seed):
    rng = np.random.default_rng(seed)
    n, p = rng.choice([15, 40, 150]), rng.choice([4, 12, 60, 130])
    x, y = sample(n, p, base, seed, rho=rng.choice([0, 0.7, 0.999]))
    if seed % 3 == 0:
        x[:, -1] = 2 * x[:, 0]
    w = rng.uniform(0.3, 3, n) if seed % 2 else np.ones(n)
    w /= w.mean()
    centred = x - w @ x / n
    lengths = np.sqrt(w @ centred**2)
    top = 2 * np.abs((w * y) @ centred / lengths).max()
    k, l1 = top * 10 ** rng.uniform(-3, 0), rng.choice([1, 1, 0.9, 0.1])
    fit = sr.fit(x, y, "elastic_net", base=base, k=k, l1=l1, weights=w)
    gamma = fit.coef.to_numpy()[1:] * lengths
    residual = w * (y - MEANS[base](fit.coef.iloc[0] + x @ fit.coef.iloc[1:]))
    pull = 2 * residual @ centred / lengths - 2 * k * (1 - l1) * gamma
    assert abs(residual.sum()) < 1e-7
    assert_allclose(pull[gamma != 0], k * l1 * np.sign(gamma[gamma != 0]), 1e-6)
    assert (np.abs(pull) <= k * l1 * (1 + 1e-6)).all()


@pytest.mark.parametrize("shape", [(50, 12), (15, 60)])
@pytest.mark.parametrize("rho", [0.5, 0.9999])
def test_the_homotopy_is_optimal_all_the_way(shape, rho):
    x, y = collinear(*shape, rho, sigma=3, seed=4)
    x = np.c_[x, -x[:, :4], x[:, 1] + x[:, 2], 0 * y]
    x, y = x - x.mean(axis=0), y - y.mean()
    t = np.abs(y @ x).max() * np.geomspace(2, 1e-5, 200)[:, None]
    coef = Homotopy(Squares(x.T[None], y[None]), y[None], np.array([np.linalg.matrix_rank(x)])).at(
        t
    )[:, 0]
    pull = (y - coef @ x.T) @ x / t
    assert_allclose(pull[coef != 0], np.sign(coef[coef != 0]), 1e-6)
    assert np.abs(pull).max() < 1 + 1e-6


@pytest.mark.parametrize(
    ("base", "shape"),
    [
        ("ols", (60, 8)),
        ("ols", (2_600, 8)),
        ("ols", (30, 120)),
        ("logistic", (60, 8)),
        ("poisson", (30, 120)),
    ],
)
@pytest.mark.parametrize("name", ["lasso(k=1)", "elastic_net(k=1, l1=0.9)"])
def test_the_cross_validation_loss_equals_refitting(base, shape, name):
    x, y = sample(*shape, base, 1)
    fit, expected = sr.fit(x, y, name, base=base), 0
    for test in Folds.of(Rows(x, y)).test:
        coef = sr.fit(x[~test], y[~test], name, base=base).coef.to_numpy()
        expected += fit.base.loss(y[test], coef[0] + x[test] @ coef[1:], 1).sum()
    task = task_for(fit.solution.prepared, fit.method.estimator)
    assert task.cross_validation(task).function(fit.method.settings) == pytest.approx(
        expected, 1e-3
    )


@pytest.mark.parametrize("name", ["lasso", "elastic_net", "pls"])
def test_merged_folds_choose_what_refitted_ones_do(name, monkeypatch):
    x, y = sample(300, 9, "ols", 2)
    options = {"controls": "x4", "weights": np.linspace(1, 3, 300), "target": {"x2": 1e-3}}
    refitted = sr.fit(x, y, name, **options)
    monkeypatch.setattr(traced, "MERGED_VALUES", 0)
    assert sr.fit(x, y, name, **options).tuning == pytest.approx(refitted.tuning)


@pytest.mark.parametrize("base", MEANS)
@pytest.mark.parametrize("name", ["lasso", "elastic_net"])
def test_counts_equal_the_long_table(base, name):
    x, y = sample(40, 6, base, 3)
    counts = np.random.default_rng(0).integers(1, 5, 40)
    short = sr.fit(x, y, name, base=base, counts=counts)
    long = sr.fit(x.repeat(counts, axis=0), y.repeat(counts), name, base=base)
    assert_allclose(short.coef, long.coef, 1e-6)


@pytest.mark.parametrize("base", ["logistic", "negbin"])
def test_a_batch_of_likelihoods_equals_its_members(base):
    x, y = sample(50, 5, base, 5)
    both, method = np.array([y, y[::-1]]), Method.of("lasso", {"base": base})
    coordinates = method.coordinates(list("abcde"))
    together = shrink(prepare(Rows(x, both), method.base, coordinates), method)
    for member, response in enumerate(both):
        assert_allclose(together.coef[member], sr.fit(x, response, "lasso", base=base).coef, 1e-5)


@pytest.mark.parametrize("name", ["lasso", "elastic_net", "pls"])
def test_blocks_are_tuned_and_fitted_from_their_factors(name):
    x, y = sample(900, 6, "ols", 6)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    streamed = sr.fit("y ~ .", (frame[i : i + 250] for i in range(0, 900, 250)), name)
    assert_allclose(streamed.coef, sr.fit("y ~ .", frame, name, **streamed.tuning).coef, 1e-8)
    assert np.std(streamed.predict(frame) - sr.fit("y ~ .", frame, name).fitted) < 0.05


def test_on_noise_it_keeps_almost_nothing():
    rng = np.random.default_rng(7)
    kept = [sr.fit(rng.normal(size=(80, 20)), rng.normal(size=80), "lasso").df for _ in range(20)]
    assert np.median(kept) <= 1


@pytest.mark.parametrize("name", ["lasso", "elastic_net", "lasso(k=3)", "pls(r=2)"])
@pytest.mark.parametrize("base", ["ols", "poisson"])
def test_no_baseline_or_origin_matters(name, base):
    formula = "species ~ aspect + eucalyptus * habitat + stags + I(stags^2) + bark"
    recoded = POSSUMS.assign(
        aspect=POSSUMS.aspect.replace({"NW-NE": "z"}),
        eucalyptus=POSSUMS.eucalyptus.replace({"regnans": "a"}),
        stags=POSSUMS.stags + 40,
    )
    first, second = (sr.fit(formula, frame, name, base=base) for frame in (POSSUMS, recoded))
    assert_allclose(first.fitted, second.fitted, 1e-6, 1e-8)
    assert first.df == pytest.approx(second.df, 1e-5)


@pytest.mark.parametrize("base", ["ols", "poisson"])
@pytest.mark.parametrize("k", [0.3, 2, 3.5, 6])
def test_a_factor_meets_the_conditions_of_the_group_lasso(base, k):
    fit = sr.fit("species ~ aspect + eucalyptus + habitat", POSSUMS, "lasso", base=base, k=k)
    for name in ("aspect", "eucalyptus", "habitat"):
        columns = pd.get_dummies(POSSUMS[[name]], drop_first=True, dtype=float).to_numpy(float)
        centred, coef = columns - columns.mean(axis=0), fit.coef.filter(like=name).to_numpy()
        basis = np.linalg.qr(centred)[0]
        pull, effect = 2 * basis.T @ fit.residuals / np.sqrt(len(coef)), basis.T @ centred @ coef
        assert_array_equal(coef != 0, coef.any())
        if coef.any():
            assert_allclose(pull, k * effect / np.linalg.norm(effect), 1e-7)
        else:
            assert np.linalg.norm(pull) <= k


def test_what_needs_a_maximum_is_refused_under_separation():
    for options in ({"k": 0}, {"k": "gcv"}, {"controls": list(BIOPSY)[:-2]}):
        with pytest.raises(sr.EstimationError, match="separation"):
            sr.fit("malignant ~ .", BIOPSY[:30], "lasso", base="logistic", **options)


@pytest.mark.parametrize(("base", "shape"), [("ols", (60, 8)), ("logistic", (40, 50))])
def test_a_path_holds_the_fits_and_marks_the_least_loss(base, shape):
    x, y = sample(*shape, base, 8)
    path = sr.path(x, y, "lasso", base=base)
    k = path.coef.index[len(path.coef) // 2]
    assert_allclose(path.coef.loc[k], sr.fit(x, y, "lasso", k=k, base=base).coef, 1e-6)
    assert path.cv.cv.idxmin() == pytest.approx(path.chosen["k"])
    assert path.table.kept.iloc[-1] == 0 < path.table.kept.iloc[-2]
    assert path.entries.kept.sum() == np.count_nonzero(path.marked.coef.iloc[1:])


@pytest.mark.parametrize("option", ["time", "groups"])
@pytest.mark.parametrize(
    ("base", "shape"), [("ols", (2_600, 8)), ("ols", (30, 40)), ("logistic", (90, 5))]
)
def test_the_folds_respect_time_and_clusters(option, base, shape):
    x, y = sample(*shape, base, 9)
    labels = np.arange(len(y)) // (1 if option == "time" else 3)
    path = sr.path(x, y, "lasso", base=base, k=[0.5], **{option: labels})
    task = task_for(path.marked.solution.prepared, path.estimator)
    scored = len(y) // 2 if option == "time" else len(y)
    loss = task.cross_validation(task).function({"k": np.array(0.5)})
    assert loss / scored == pytest.approx(path.cv.cv.iloc[0], 1e-3)


def test_the_summary_names_what_is_dropped_and_tests_nothing():
    fit = sr.fit("species ~ aspect + eucalyptus + habitat", POSSUMS, "lasso", base="poisson", k=2)
    text = " ".join(str(fit).split())
    assert "The lasso keeps 2 of 3 terms, and sets 'eucalyptus' to zero." in text
    assert "no standard errors or p-values" in text and "cond." not in text
    with pytest.raises(sr.SpecificationError, match="chose the terms"):
        fit.conf_int(method="wald")
    path = sr.path(fit, k=[0.5, 2, 8])
    assert "The first to enter" in str(path)
    assert path.plot().child_axes[0].get_xlabel() == "slopes that are not zero"
