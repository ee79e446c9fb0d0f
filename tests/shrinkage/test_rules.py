"""Rules against their definitions, by brute force."""

import numpy as np
import pytest
from scipy.optimize import brentq
from support import collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import holdout, task_for
from shrinkreg.engine.cross_validation import Folds
from shrinkreg.shrinkage.catalogue import FILTERS
from shrinkreg.shrinkage.rules.directions import per_direction

X, Y = collinear(22, 4, 0.95, sigma=1.5, seed=7)
W = np.random.default_rng(8).uniform(0.3, 3, 22)
W /= W.mean()  # as a fit does
PREPARED = sr.fit(X, Y, "none").solution.prepared
LAM, ALPHA, S2 = PREPARED.problem.lam, PREPARED.problem.alpha, PREPARED.problem.sigma2
FIXED = {"k": np.array(0.07), "d": np.array(0.3), "r": np.array(3.0)}
TUNABLE = [name for name, estimator in FILTERS.items() if estimator.parameters]


def by_matrices(x, y, w, estimator, values, lengths=None):
    """The estimate from its textbook definition, as a function that predicts."""
    mean, level = np.average(x, 0, w), np.average(y, 0, w)
    z = (x - mean) / (np.sqrt(w @ (x - mean) ** 2) if lengths is None else lengths)
    lam, v = np.linalg.eigh(z.T * w @ z)
    slopes = v @ (estimator(lam, **values) * (v.T @ (z.T * w) @ (y - level)) / lam)
    return lambda new: level + (new - mean) * (z[0] / (x[0] - mean)) @ slopes


@pytest.mark.parametrize("name", TUNABLE)
@pytest.mark.parametrize("rule", ["loo", "cv"])
def test_held_out_losses_equal_refitting(name, rule):
    estimator = FILTERS[name]
    values = {parameter: FIXED[parameter] for parameter in estimator.parameters}
    prepared = sr.fit(X, Y, "none", weights=W).solution.prepared
    task = task_for(prepared, estimator)
    if rule == "loo":
        tests, loss = np.eye(22, dtype=bool), holdout.leave_one_out(prepared, task)
        lengths = np.sqrt(W @ (X - np.average(X, 0, W)) ** 2)
    else:
        tests, loss = Folds.of(Rows(X, Y)).test, holdout.cross_validation(prepared, task)
        lengths = None
    assert (tests.sum(axis=0) == 1).all()
    expected = sum(
        W[t] @ (Y[t] - by_matrices(X[~t], Y[~t], W[~t], estimator, values, lengths)(X[t])) ** 2
        for t in tests
    )
    assert loss.function(values) == pytest.approx(expected, rel=1e-9)


@pytest.mark.parametrize(("name", "parameter"), [(n, p) for n in TUNABLE for p in FILTERS[n].roots])
def test_closed_form_roots_reach_each_direction_s_best_factor(name, parameter):
    estimator = FILTERS[name]
    values = {other: FIXED[other] for other in estimator.parameters}
    roots = per_direction(task_for(PREPARED, estimator), estimator, parameter, values)
    best = LAM * ALPHA**2 / (S2 + LAM * ALPHA**2)
    np.testing.assert_allclose(estimator(LAM, **values | {parameter: roots}), best, rtol=1e-8)


def test_without_a_closed_form_the_smallest_root_is_taken():
    jkl = FILTERS["jkl"]  # falls to 0 at k = λ and rises again, so every level is met twice
    best = LAM * ALPHA**2 / (S2 + LAM * ALPHA**2)
    roots = [
        brentq(lambda k, a=a, b=b: jkl(a, k=k) - b, 0, a, xtol=1e-14)
        for a, b in zip(LAM, best, strict=True)
    ]
    assert sr.fit(X, Y, "jkl", k="opt_sum").tuning["k"] == pytest.approx(sum(roots), rel=1e-9)


@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        ("ridge(k=opt_harmonic)", 4 * S2 / (ALPHA**2).sum()),
        ("ridge(k=sqrt_hkb)", np.sqrt(4 * S2 / (ALPHA**2).sum())),
        ("kl(k=opt_min)", (S2 / (2 * ALPHA**2 + S2 / LAM)).min()),
        ("ntpkl(k=kl_median, d=0.2)", np.median(S2 / (2 * ALPHA**2 + S2 / LAM))),
        ("dk(k=opt_p_times_sum)", 4 * (S2 / (1.5 * (2 * ALPHA**2 + S2 / LAM))).sum()),
        ("ridge(k=p * sigma2 / sum(lam * alpha**2))", 4 * S2 / (LAM * ALPHA**2).sum()),
    ],
)
def test_printed_formulas(estimator, expected):
    assert sr.fit(X, Y, estimator).tuning["k"] == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("options", [{}, {"target": [0.3, 0.1, 0.2, 0.4]}])
def test_iterated_rule_of_lukman_et_al(options):
    fit = sr.fit(X, Y, "mtpe", **options)
    d2 = fit.solution.problem.alpha**2
    start = (d2 / (S2 / LAM + d2)).min() / 2
    k = 4 / ((LAM * d2 - start * (LAM * d2 + S2)) / (S2 * LAM)).sum()
    d = ((k * d2 - S2) / (LAM + k) ** 2).sum() / (
        k * (S2 + LAM * d2) / (LAM * (LAM + k) ** 2)
    ).sum()
    assert fit.unclipped == pytest.approx({"k": k, "d": d if d >= 0 else start})


@pytest.mark.filterwarnings("ignore:The rule .* at the edge")
@pytest.mark.parametrize("name", TUNABLE)
@pytest.mark.parametrize("rule", ["auto", "opt", "gcv"])
def test_no_point_of_a_dense_grid_beats_the_search(name, rule):
    estimator, spectral = FILTERS[name], sr.fit(X, Y, "spectral").solution.shrunk.factors
    losses = {
        "auto": lambda f: ((f - spectral) ** 2 * ALPHA**2).sum(-1),
        "opt": lambda f: (S2 * f**2 / LAM + (1 - f) ** 2 * ALPHA**2).sum(-1),
        "gcv": lambda f: (
            (17 * S2 + ((1 - f) ** 2 * LAM * ALPHA**2).sum(-1)) / (21 - f.sum(-1)) ** 2
        ),
    }
    axes = {"k": np.geomspace(1e-6, 1e4, 400), "d": np.linspace(0, 1, 101), "r": np.arange(5.0)}
    grid = np.meshgrid(*(axes[parameter] for parameter in estimator.parameters))
    factors = estimator(
        LAM, **{p: g[..., None] for p, g in zip(estimator.parameters, grid, strict=True)}
    )
    found = sr.fit(X, Y, name, **dict.fromkeys(estimator.parameters, rule)).solution.shrunk.factors
    assert losses[rule](found) <= losses[rule](factors).min() * (1 + 1e-7)


def test_evidence_maximises_the_marginal_likelihood():
    z = (X - X.mean(0)) / (X.std(0) * np.sqrt(22))

    def log_evidence(k):
        covariance, y = np.eye(22) + z @ z.T / k, Y - Y.mean()
        return -np.linalg.slogdet(covariance)[1] - 21 * np.log(y @ np.linalg.solve(covariance, y))

    k = sr.fit(X, Y, "ridge", k="evidence").tuning["k"]
    assert log_evidence(k) > max(log_evidence(k * c) for c in (0.01, 0.999, 1.001, 100))


def test_a_rule_outside_the_domain_is_clipped_and_says_so():
    fit = sr.fit("y ~ .", sr.datasets.load("portland_cement"), "liu", d="mm")
    assert fit.unclipped["d"] < 0 == fit.tuning["d"]
    assert any("clipped" in note for note in fit.notes)
    assert sr.fit(X, Y, "liu", d=-2).tuning == {"d": -2}


def test_a_filter_that_keeps_the_noise_says_so():
    assert any("noise" in note for note in sr.fit(X, Y, "kl", k=1).notes)
    assert not any("noise" in note for note in sr.fit(X, Y, "ridge", k=1).notes)


@pytest.mark.parametrize("rule", ["auto", "opt", "gcv", "loo", "cv", "opt_median", "hkb"])
@pytest.mark.parametrize("form", [lambda lam, k: (lam - k) / (lam + k), "(lam - k) / (lam + k)"])
def test_the_user_s_own_filter_takes_every_rule(rule, form):
    mine = sr.fit(X, Y, sr.Estimator("mine", form), k=rule)
    np.testing.assert_allclose(mine.coef, sr.fit(X, Y, "kl", k=rule).coef, rtol=1e-6)


def test_the_user_s_own_rule():
    fit = sr.fit(X, Y, "ridge", k=lambda c: c.sigma2 / (c.alpha**2).max(axis=-1))
    assert fit.tuning == pytest.approx(sr.fit(X, Y, "ridge", k="hk").tuning)
    with pytest.raises(sr.SpecificationError, match="one number"):
        sr.fit(X, Y, "ridge", k=lambda c: c.alpha[:2])


def test_a_default_in_the_user_s_function_is_kept_unless_given():
    power = sr.Estimator("power", lambda lam, k, c=1, xp=np: xp.power(lam / (lam + k), c))
    assert sr.fit(X, Y, power).tuning == pytest.approx(sr.fit(X, Y, "ridge").tuning | {"c": 1})
    assert sr.fit(X, Y, power, c=2).tuning["c"] == 2
    with pytest.raises(sr.SpecificationError, match="at most 3"):
        sr.fit(X, Y, sr.Estimator("many", "(lam + a + b) / (lam + c + e)"))


@pytest.mark.parametrize("text", ["lamda / (lamda + k)", "lam / (lam + sigma * k)"])
def test_a_name_from_the_data_is_not_tuned_as_a_parameter(text):
    with pytest.raises(sr.SpecificationError, match="would tune"):
        sr.Estimator("mine", text)
