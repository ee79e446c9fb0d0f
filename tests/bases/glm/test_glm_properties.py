"""What must hold for every generalised linear base."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import InParts, collinear

import shrinkreg as sr
from shrinkreg.bases import NegativeBinomial
from shrinkreg.bases.glm import starts
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.model.method import Method, base_of
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.rules import rules_for

BASES = ["logistic", "firth", "poisson", "negbin", "gamma"]
every_base = pytest.mark.parametrize("base", BASES)


def sample(base, n=80, p=3, shape=(), seed=0):
    x, signal = collinear(n, p, rho=0.8, sigma=0, seed=seed)
    eta = np.broadcast_to(0.3 + 0.7 * (signal - signal.mean()) / signal.std(), (*shape, n))
    model = base_of(base)
    distribution = model.distribution.with_dispersion(0.5)
    return x, distribution.draw(model.mean(eta), np.random.default_rng(seed + 1))


def solve(rows, base, estimator="ridge(k=0.05)", **options):
    method = Method.of(estimator, {"base": base, **options})
    coordinates = method.coordinates([f"x{j + 1}" for j in range(rows.width)])
    return shrink(prepare(rows, method.base, coordinates), method)


@every_base
def test_every_filter_and_rule_works(base):
    solution = solve(Rows(*sample(base, n=50)), base, "none")
    tried = set()
    for name, estimator in CATALOGUE.items():
        choices = [{}]
        for parameter in estimator.parameters:
            fresh = [r for r in rules_for(estimator, parameter) if (parameter, r) not in tried]
            tried |= {(parameter, rule) for rule in fresh}
            others = {other: 0.5 for other in estimator.parameters if other != "r"}
            choices += [others | {parameter: rule} for rule in fresh]
        for options in choices:
            found = shrink(solution.prepared, Method.of(name, {"base": base, **options}))
            assert found.status == 0, (name, options)
            assert np.isfinite(found.coef).all(), (name, options)
    assert len(tried) > 40


@every_base
@pytest.mark.parametrize("estimator", ["adaptive", "kl(k=hkb, free=x2)"])
def test_a_batch_equals_its_members(base, estimator):
    x, y = sample(base, shape=(120,))
    copies = np.random.default_rng(0).poisson(1.0, y.shape) * 1.0
    together = solve(Rows(x, y), base, estimator).coef
    resampled = solve(Rows(x, y[0], copies=copies), base, estimator).coef
    for i in (0, 57, 119):
        assert_allclose(together[i], solve(Rows(x, y[i]), base, estimator).coef, 1e-5, 1e-6)
        drawn = np.repeat(np.arange(len(x)), copies[i].astype(int))
        alone = solve(Rows(x[drawn], y[0, drawn]), base, estimator).coef
        assert_allclose(resampled[i], alone, 1e-5, 1e-6)


@every_base
def test_a_resample_that_loses_a_column_is_aliased_and_not_separated(base):
    x, y = sample(base)
    x[:, 2], y[:4] = np.arange(len(x)) < 4, [1, 1, 1, 1] if base == "gamma" else [0, 1, 0, 1]
    copies = np.ones((2, len(x)))
    copies[1, :4] = 0
    found = solve(Rows(x, y, copies=copies), base)
    assert not found.status.any()
    assert_allclose(found.coef[1], [*solve(Rows(x[4:, :2], y[4:]), base).coef, 0], 1e-5, 1e-9)


def test_each_resample_of_wide_data_has_its_own_rank():
    x, y = sample("gamma", n=8, p=12)
    copies = np.random.default_rng(0).poisson(2.0, (600, 8)) * 1.0
    assert_allclose(solve(Rows(x, y, copies=copies), "gamma").problem.p, (copies > 0).sum(1) - 1)


@every_base
def test_units_origin_and_order_change_nothing(base):
    x, y = sample(base)
    scale, order = np.array([1e6, 1e-5, 1.0]), np.random.default_rng(0).permutation(len(y))
    moved = ((x + np.array([0, 50, 1e6])) * scale)[order, ::-1]
    found = solve(Rows(moved, y[order]), base, "adaptive").coef
    assert_allclose(found[:0:-1] * scale, solve(Rows(x, y), base, "adaptive").coef[1:], 1e-6)


@every_base
@pytest.mark.parametrize("intercept", ["free", "none"])
def test_no_shrinkage_gives_the_base_and_total_shrinkage_the_free_columns(base, intercept):
    x, y = sample(base)
    rows, options = Rows(x, y), {"free": "x2", "intercept": intercept}
    unshrunk = solve(rows, base, "none", intercept=intercept)
    assert_allclose(solve(rows, base, "ridge(k=1e-13)", **options).coef, unshrunk.coef, 1e-7)
    if base == "firth":  # its penalty remains that of all the columns
        return
    own = unshrunk.prepared.base_fit
    fixed = NegativeBinomial(float(own.theta)) if base == "negbin" else base
    alone = solve(Rows(x[:, 1:2], y), fixed, "none", intercept=intercept).coef
    assert_allclose(solve(rows, base, "ridge(k=1e15)", **options).coef[[0, 2]], alone, 1e-7)


@every_base
def test_aliased_columns_share_their_effect(base):
    x, y = sample(base)
    alone = sr.fit(x, y, "none", base=base)
    for estimator in ("adaptive", "ridge(k=1e-9)"):
        with pytest.warns(sr.ShrinkregWarning, match="'x4' repeats 'x1'"):
            fit = sr.fit(np.c_[x, x[:, 0]], y, estimator, base=base)
        assert fit.coef.x1 == pytest.approx(fit.coef.x4)
        assert fit.p_values.x2 == pytest.approx(alone.p_values.x2, rel=1e-5)
    assert fit.coef.x1 * 2 == pytest.approx(alone.coef.x1, rel=1e-6)


@every_base
def test_the_default_fits_more_columns_than_rows(base):
    x, y = sample(base, n=25, p=40)
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit(x, y, base=base)
    assert np.isfinite(fit.conf_int()).all(axis=None)
    assert np.corrcoef(fit.fitted, y)[0, 1] > 0.2


@every_base
@pytest.mark.parametrize("n", [150, 30_000])
def test_blocks_and_the_sampled_start_change_nothing(base, n, monkeypatch):
    x, y = sample(base, n=n, p=5)
    rng = np.random.default_rng(3)
    rows = Rows(x, y, rng.uniform(0.5, 2, n), rng.normal(0, 0.1, n))
    found = [solve(each, base, free="x1").coef for each in (rows, InParts(rows, n // 3 + 1))]
    monkeypatch.setattr(starts, "sample", lambda rows: None)
    for coef in found:
        assert_allclose(coef, solve(rows, base, free="x1").coef, 1e-5, 1e-7)


def test_an_extreme_row_that_the_sample_misses_does_not_stop_convergence():
    x, y = sample("poisson", n=30_000, p=6)
    x[1, 0], y[1] = 3000, 50
    found = solve(Rows(x, y), "poisson", "none")
    assert found.status == 0
    assert np.abs((y - np.exp(found.coef[0] + x @ found.coef[1:])) @ x).max() < 1e-2


@pytest.mark.parametrize("trouble", ["rare level", "offset", "collinear", "sorted", "float32"])
def test_many_awkward_rows_reach_the_maximum(trouble):
    x, y = sample("logistic", n=30_000, p=6)
    if trouble == "rare level":
        x[:, 0], y[1:5] = np.isin(np.arange(len(x)), [1, 2, 3, 4]), [0, 1, 1, 1]
    elif trouble == "offset":
        x[:, 0] += 1e6
    elif trouble == "collinear":
        x[:, 0] = x[:, 1] + 1e-6 * x[:, 0]
    elif trouble == "sorted":
        x, y = x[np.argsort(y)], np.sort(y)
    found = solve(Rows(x.astype("f") if trouble == "float32" else x, y), "logistic", "none")
    x = x.astype("f").astype(float) if trouble == "float32" else x
    q = np.linalg.qr(np.c_[np.ones(len(x)), x - x.mean(axis=0)])[0]
    residual = y - 1 / (1 + np.exp(-found.coef[0] - x @ found.coef[1:]))
    assert found.status == 0
    assert np.abs(residual @ q).max() < 1e-6


@pytest.mark.parametrize("base", ["logistic", "firth"])
@pytest.mark.parametrize("estimator", ["spectral", "ridge", "liu(d=0.5)"])
def test_grouped_trials_equal_single_ones(base, estimator):
    x, successes = collinear(12, 3)[0], np.array([1, 0, 3, 2, 5, 1, 4, 2, 0, 3, 1, 2])
    grouped = sr.fit(x, successes, estimator, base=base, trials=np.full(12, 6), cov="model")
    single = sr.fit(
        x.repeat(6, 0),
        (np.arange(6) < successes[:, None]).ravel(),
        estimator,
        base=base,
        cov="model",
    )
    assert_allclose(grouped.table(), single.table(), 1e-4)
    assert grouped.aic == pytest.approx(single.aic, rel=1e-5)


@every_base
def test_exact_restrictions_hold(base):
    fit = sr.fit(*sample(base), base=base, restrictions="x1 + x2 = 0.1")
    assert fit.coef.x1 + fit.coef.x2 == pytest.approx(0.1)
    assert np.isfinite(fit.conf_int()).all(axis=None)


@every_base
@pytest.mark.parametrize("n", [50, 40_000])
def test_values_that_are_not_finite_are_found(base, n):
    x, y = sample(base, n=n)
    x[1, 1] = np.nan
    with pytest.raises(NotFiniteError):
        base_of(base).fit(Rows(x, y), True)


@every_base
def test_a_fit_can_be_pickled(base):
    fit = sr.fit(*sample(base), base=base)
    assert_allclose(pickle.loads(pickle.dumps(fit)).table(), fit.table())


def test_negbin_converges_on_either_side_of_poisson():
    x, y = sample("poisson", n=60, p=8, shape=(1500,))
    fit = NegativeBinomial().fit(Rows(x, y), True)
    assert not fit.status.any()
    assert 0.05 < np.isfinite(fit.theta).mean() < 0.5
