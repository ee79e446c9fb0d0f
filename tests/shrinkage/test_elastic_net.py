"""The elastic net against scikit-learn and its own optimality conditions, and through the API."""

import pickle
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet, Lasso
from support import collinear

import shrinkreg as sr
from shrinkreg.cli import main
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink, task_for
from shrinkreg.engine.cross_validation import Folds
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.catalogue import CATALOGUE

X, Y = collinear(40, 6, 0.9, sigma=3, seed=2)
NET = CATALOGUE["elastic_net"]
TIGHT = {"tol": 1e-14, "max_iter": 1_000_000}

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")


def lengths(x):
    return np.linalg.norm(x - x.mean(axis=0), axis=0)


def by_sklearn(x, y, k, l1, weights=None, **options):
    """Its objective is RSS / 2n + a r Σ|γ| + a (1 - r) Σγ² / 2."""
    total = len(y) if weights is None else weights.sum()
    absolute, squared = k * l1 / (2 * total), k * (1 - l1) / total
    if l1 == 1:
        peer = Lasso(absolute, **TIGHT, **options)
    else:
        strength = absolute + squared
        peer = ElasticNet(strength, l1_ratio=absolute / strength, **TIGHT, **options)
    peer.fit(x, y, sample_weight=weights)
    return np.r_[peer.intercept_, peer.coef_]


def in_unit_columns(x, y, k, l1, scale=None):
    scale = lengths(x) if scale is None else scale
    return by_sklearn(x / scale, y, k, l1) / np.r_[1, scale]


@pytest.mark.parametrize("shape", [(40, 6), (60, 25), (15, 40)])
@pytest.mark.parametrize("l1", [0.1, 0.5, 0.95, 1])
@pytest.mark.parametrize("k", [0.5, 5, 40])
def test_equals_scikit_learn_zeros_included(shape, l1, k):
    x, y = collinear(*shape, 0.7, sigma=3, seed=1)
    ours, theirs = sr.fit(x, y, "elastic_net", k=k, l1=l1).coef, in_unit_columns(x, y, k, l1)
    assert_allclose(ours, theirs, 1e-8, 1e-9)
    assert_array_equal(ours == 0, theirs == 0)


def test_weights_and_raw_coordinates():
    w = np.random.default_rng(0).uniform(0.2, 3, len(Y))
    w /= w.mean()
    options = {"k": 300, "l1": 0.8, "scale": "none"}
    ours = sr.fit(X, Y, "elastic_net", weights=w, **options).coef
    assert_allclose(ours, by_sklearn(X, Y, 300, 0.8, w), 1e-8)
    ours = sr.fit(X, Y, "elastic_net", intercept="none", **options).coef
    assert_allclose(ours, by_sklearn(X, Y, 300, 0.8, fit_intercept=False)[1:], 1e-8)


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ((X, Y), {}),
        ((X, Y), {"target_fraction": 0.3}),
        ((X, Y), {"cov": "hc3"}),
        ((X, Y), {"free": "x2"}),
        (collinear(12, 30), {}),
    ],
)
def test_without_the_absolute_values_it_is_ridge(data, options):
    net, ridge = (sr.fit(*data, name, k=0.3, **options) for name in ("elastic_net(l1=0)", "ridge"))
    for statistic in ("coef", "df", "bias", "cov", "mse", "aic"):
        assert_allclose(getattr(net, statistic), getattr(ridge, statistic), 1e-8, 1e-12)


@pytest.mark.parametrize("rule", ["auto", "opt", "gcv", "cv", "loo"])
def test_and_its_rules_are_ridge_s_to_within_a_rung(rule):
    net, ridge = (sr.fit(X, Y, name, k=rule) for name in ("elastic_net(l1=0)", "ridge"))
    assert net.tuning["k"] == pytest.approx(ridge.tuning["k"], rel=0.06)


def solved_exactly(matrix, vector):
    """Gauss-Jordan elimination, in fractions."""
    rows = np.column_stack([matrix, vector])
    for j in range(len(rows)):
        pivot = rows[j] / rows[j, j]
        rows = rows - np.outer(rows[:, j], pivot)
        rows[j] = pivot
    return rows[:, -1]


@pytest.mark.parametrize("l1", [0.5, 1])
@pytest.mark.parametrize("k", [1e-6, 1e-2, 100, 1e6])
def test_unscaled_longley_meets_the_optimality_conditions_in_exact_arithmetic(k, l1):
    frame = sr.datasets.load("longley")
    fit = sr.fit("employed ~ .", frame, "elastic_net", k=k, l1=l1, scale="none", intercept="shrunk")
    exact = np.vectorize(Fraction, otypes=[object])
    x = exact(np.c_[np.ones(len(frame)), frame.drop(columns="employed")])
    y, coef = exact(frame.employed.to_numpy(float)), fit.coef.to_numpy()
    threshold, ridge, active = Fraction(k * l1 / 2), Fraction(k * (1 - l1)), coef != 0
    used, signs = x[:, active], exact(np.sign(coef[active]))
    gram = used.T @ used + ridge * exact(np.eye(active.sum()))
    best = solved_exactly(gram, used.T @ y - threshold * signs)
    assert_allclose(coef[active], best.astype(float), rtol=1e-8)
    assert (np.abs(x[:, ~active].T @ (y - used @ best)) <= threshold).all()


def test_aliased_columns_share_and_a_constant_one_is_set_aside():
    x = np.c_[X, X[:, 0], X[:, 1] - X[:, 2]]
    fit = sr.fit(np.c_[x, np.ones(len(Y))], Y, "elastic_net", k=0.5, l1=0.9)
    assert_allclose(fit.coef, np.r_[in_unit_columns(x, Y, 0.5, 0.9), 0], 1e-8)
    assert fit.coef.x1 == pytest.approx(fit.coef.x7, rel=1e-10)
    lasso = sr.fit(x, Y, "elastic_net", k=0.5, l1=1)  # its coefficients are not unique; its fit is
    peer = in_unit_columns(x, Y, 0.5, 1)
    assert_allclose(lasso.fitted, peer[0] + x @ peer[1:], 1e-8)


@pytest.mark.parametrize("l1", [0.8, 1])
def test_df_is_that_of_the_derivative_and_there_is_no_standard_error(l1):
    method = Method.of("elastic_net", {"k": 10, "l1": l1})
    fit = sr.fit(X, Y, "elastic_net", k=10, l1=l1)
    nudged = Rows(X, Y + 1e-4 * np.eye(len(Y)))
    coef = shrink(prepare(nudged, method.base, Coordinates()), method).coef
    slopes = (coef - fit.coef.to_numpy()) / 1e-4
    assert l1 < 1 or fit.df == pytest.approx((fit.coef.iloc[1:] != 0).sum()) != 6
    assert 1 + fit.df == pytest.approx((np.c_[np.ones(len(Y)), X] * slopes).sum())
    assert fit.se.isna().all()
    assert sr.fit(X, Y, "elastic_net", k=10, l1=l1, cov="hc3").se.isna().all()


@pytest.mark.parametrize("rule", ["cv", "loo"])
def test_held_out_losses_equal_refitting(rule):
    task = task_for(sr.fit(X, Y, "none").solution.prepared, NET)
    if rule == "cv":
        tests, loss, scale = Folds.of(Rows(X, Y)).test, task.cross_validation(task), None
    else:
        tests, loss, scale = np.eye(len(Y), dtype=bool), task.leave_one_out(task), lengths(X)
    expected = 0
    for test in tests:
        coef = in_unit_columns(X[~test], Y[~test], 6, 0.9, scale)
        expected += ((Y[test] - coef[0] - X[test] @ coef[1:]) ** 2).sum()
    assert loss.function({"k": np.array(6.0), "l1": np.array(0.9)}) == pytest.approx(expected)


@pytest.mark.parametrize("l1", [0.5, 1])
def test_no_point_of_a_dense_grid_is_much_nearer_than_auto_s_rung(l1):
    fit = sr.fit(X, Y, "elastic_net", k="auto", l1=l1)
    spectral = sr.fit(X, Y, "spectral").solution.shrunk.factors
    grid = NET.solve(fit.solution.problem, {"k": np.geomspace(1e-4, 1e3, 500), "l1": np.array(l1)})
    assert fit.solution.shrunk.distance(spectral) <= grid.distance(spectral).min() * 1.05


@pytest.mark.parametrize("units", [1e-12, 1e9])
@pytest.mark.parametrize("name", ["lasso", "elastic_net"])
def test_the_default_tuning_follows_the_units_of_the_response(name, units):
    plain, scaled = (sr.fit(X, Y * c, name) for c in (1, units))
    assert_allclose(scaled.coef / units, plain.coef, 1e-5)


def test_a_large_k_leaves_the_target_exactly():
    for k in (1e6, np.inf):
        fit = sr.fit(X, Y, "elastic_net", k=k, target={"x2": 0.25})
        assert list(fit.coef.iloc[1:]) == [0, 0.25, 0, 0, 0, 0]
        assert fit.df == 0


@pytest.mark.parametrize(
    ("base", "k"), [("logistic", 1), ("poisson", 1), ("huber", 20), ("ar1", 20)]
)
def test_zeros_are_exact_on_other_bases(base, k):
    y = 1.0 * (np.median(Y) < Y) if base in ("logistic", "poisson") else Y
    fit = sr.fit(X, y, "elastic_net", base=base, k=k, l1=1)
    assert 0 < (fit.coef == 0).sum() < 6
    assert fit.df == pytest.approx(6 - (fit.coef == 0).sum())


def test_a_tight_stochastic_restriction_is_kept():
    coef = sr.fit(X, Y, "elastic_net", k=1, restrictions="x1 + x2 = 3 +/- 0.0001").coef
    assert coef.x1 + coef.x2 == pytest.approx(3, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"restrictions": "x1 = x2"}, "exact restrictions"),
        ({"k": "evidence"}, "filter's factors"),
        ({"k": "opt_median"}, "filter's factors"),
        ({"l1": "hkb"}, "no rule for l1"),
        ({"l1": 1.5}, "l1 from 0 to 1"),
        ({"k": -1}, "k .* at least 0"),
        ({"d": 0.5}, "no parameter 'd'"),
    ],
)
def test_what_makes_no_sense_is_refused(options, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit(X, Y, "elastic_net", **options)


def test_wide_data_need_some_penalty_and_dominance_needs_factors():
    with pytest.raises(sr.EstimationError, match="no unique"):
        sr.fit(*collinear(10, 20), "elastic_net", k=0)
    with pytest.raises(sr.SpecificationError, match="elastic_net"):
        sr.dominance(sr.fit(X, Y, "elastic_net"), sr.fit(X, Y, "none"))


def test_it_works_wherever_a_filter_does(tmp_path):
    fit = sr.fit(X, Y, "elastic_net", l1=0.9)
    assert "elastic net" in str(fit.summary()).lower()
    assert np.isfinite(fit.conf_int(method="bootstrap", draws=50)).all(axis=None)
    copy = pickle.loads(pickle.dumps(fit))
    assert (copy.df, copy.mse) == (fit.df, fit.mse)
    fit.save(tmp_path / "fit.json")
    assert_allclose(sr.load(tmp_path / "fit.json").predict(X), fit.fitted)
    assert np.isfinite(sr.compare(X, Y, ["elastic_net", "ridge"]).table.cv).all()
    assert not any("elastic" in label for label in sr.compare(X, Y).table.index)
    sr.report(fit).save(tmp_path / "report.html")
    assert "elastic net" in (tmp_path / "report.html").read_text("utf-8").lower()


def test_a_study_s_replications_are_its_fits():
    estimators = ["elastic_net", "elastic_net(k=2, l1=1)"]
    result = sr.simulate(
        sr.Study(n=30, p=4, beta="sparse", estimators=estimators, reps=20, keep=True)
    )
    x, y, _ = result.sample(7)
    for _, row in result.estimates.query("rep == 7").iterrows():
        coef = sr.fit(x, y, row.estimator).coef
        assert_allclose(row[coef.index].to_numpy(float), coef, 1e-6, 1e-9)
    assert not result.table.failed.any()


def test_the_command_takes_it(capsys):
    with pytest.raises(SystemExit) as stop:
        main(["fit", "portland_cement", "y ~ .", "--estimator", "elastic_net(k=5, l1=1)"])
    assert not stop.value.code
    assert "elastic net" in capsys.readouterr().out.lower()
