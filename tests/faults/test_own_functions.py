"""A user's function gives the same result alone and in a batch, and a study does not mislead."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import collinear

import shrinkreg as sr
from shrinkreg.numerics.members import for_each_member

X, Y = collinear(30, 4, 0.9, seed=3)


def in_place(c):
    squares = c.alpha
    squares **= 2
    return c.p * c.sigma2 / squares.sum()


def guarded(c):
    try:
        return math.sqrt(c.sigma2)
    except Exception:
        return 0.0


RULES = {
    "sum": lambda c: c.p * c.sigma2 / np.sum(c.alpha**2),
    "last axis": lambda c: c.sigma2 / (c.alpha**2).max(axis=-1),
    "first axis": lambda c: c.sigma2 / (c.alpha**2).max(axis=0),
    "index": lambda c: c.sigma2 / c.alpha[0] ** 2 + c.lam[-1],
    "length": lambda c: len(c.alpha) * c.sigma2 / (c.alpha @ c.alpha),
    "branch": lambda c: 0.5 if c.sigma2 > 1 else 0.01,
    "rare branch": lambda c: 0.5 if np.any(c.sigma2 > 0.7) else 0.01,
    "where": lambda c: np.where(np.all(c.sigma2 < 1.4), 0.1, 0.7),
    "signed": lambda c: c.sigma2 / np.max(c.alpha) ** 2,
    "slopes": lambda c: c.sigma2 / np.linalg.norm(c.vectors @ c.alpha - 1),
    "mask": lambda c: c.sigma2 / np.mean(c.alpha[c.lam < 1] ** 2),
    "type": lambda c: c.sigma2 if isinstance(c.sigma2, float) else 0.0,
    "in place": in_place,
    "guarded": guarded,
    "signed text": "sigma2 / max(alpha)^2",
}
FILTERS = {
    "mean": lambda lam, k: lam / (lam + k * np.mean(lam)),
    "index": lambda lam, k: lam / (lam + k * lam[-1]),
    "normalised": lambda lam, k: (f := lam / (lam + k + 1e-9)) / f.max(),
    "branch": lambda lam, k: lam / (lam + k) if k < 0.05 else lam / (lam + 2 * k),
    "list": lambda lam, k: [one / (one + math.sqrt(k)) for one in lam],
    "data": lambda lam, k, sigma2, alpha: lam / (lam + k * sigma2 / np.sum(alpha**2)),
}


class Threshold(sr.Shrinker):
    """Written for one sample: it drops what is small beside the largest slope."""

    name = "threshold"
    defaults = {"d": "gcv"}  # noqa: RUF012

    def solve(self, problem, values):
        base = problem.vectors @ problem.alpha
        kept = np.abs(base) > values["d"] * np.abs(base).max()
        return sr.Solved(problem, base * kept, lambda: problem.vectors * kept[:, None])


class Inverted(sr.Shrinker):
    """Ridge, by a matrix inverse."""

    name = "inverted"
    defaults = {"k": "hkb"}  # noqa: RUF012

    def solve(self, problem, values):
        gram = problem.vectors @ np.diag(problem.lam) @ problem.vectors.T
        by_alpha = np.linalg.solve(gram + values["k"] * np.eye(len(gram)), gram @ problem.vectors)
        return sr.Solved(problem, by_alpha @ problem.alpha, lambda: by_alpha)


def assert_study_is_its_fits(estimator, options, reps, **settings):
    study = sr.Study(
        n=30, beta="equal", reps=reps, keep=True, estimators=[(estimator, options)], **settings
    )
    result = sr.simulate(study)
    for rep, slopes in enumerate(result.estimates[["x1", "x2", "x3", "x4"]].to_numpy()):
        x, y, _ = result.sample(rep)
        alone = sr.fit(x, y, estimator, base=study.base, **options)
        assert_allclose(slopes, alone.coef.iloc[1:], rtol=1e-5, atol=1e-8)


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
@pytest.mark.parametrize(("reps", "base"), [(4, "ols"), (20, "ols"), (4, "huber")])
def test_a_rule_in_a_study(rule, reps, base):
    assert_study_is_its_fits("ridge", {"k": rule}, reps, base=base)


@pytest.mark.filterwarnings("ignore:The rule .* at the edge")
@pytest.mark.parametrize("function", FILTERS.values(), ids=FILTERS)
@pytest.mark.parametrize(("k", "base"), [("hkb", "ols"), ("gcv", "ols"), (0.1, "gamma")])
def test_a_filter_in_a_study(function, k, base):
    sigma = 0.3 if base == "gamma" else 1
    assert_study_is_its_fits(sr.Estimator("mine", function), {"k": k}, 4, base=base, sigma=sigma)


@pytest.mark.parametrize(("own", "options"), [(Threshold(), {"d": 0.5}), (Inverted(), {})])
@pytest.mark.parametrize("base", ["ols", "huber"])
def test_a_shrinker_in_a_study(own, options, base):
    assert_study_is_its_fits(own, options, 4, base=base)


def test_the_pooled_rule_has_the_error_of_hkb():
    both = {"hkb": "ridge(k=hkb)", "mine": ("ridge", {"k": RULES["sum"]})}
    mse = sr.simulate(sr.Study(rho=0.99, sigma=3, estimators=both)).wide("mse")
    assert_allclose(mse["mine"], mse["hkb"])


SAME_AS_RIDGE = {
    "rule": ("ridge", {"k": RULES["sum"]}),
    "mutating rule": ("ridge", {"k": in_place}),
    "filter": (sr.Estimator("a", lambda lam, k: lam / (lam + float(k) + 0 * lam.sum())), {}),
    "shrinker": (Inverted(), {}),
}


@pytest.mark.parametrize(("own", "options"), SAME_AS_RIDGE.values(), ids=SAME_AS_RIDGE)
def test_folds_bootstraps_and_paths(own, options):
    options = {"k": "hkb"} | options
    mine, ridge = sr.fit(X, Y, own, **options), sr.fit(X, Y, "ridge", k="hkb")
    draws = 254  # the last batch has p members
    assert_allclose(*(fit.bootstrap(draws, seed=1).coef for fit in (mine, ridge)), rtol=1e-7)
    for folds in (3, 4, 10):  # with the fit to all the rows, 3 folds make a batch of p
        table = sr.compare(X, Y, {"a": (own, options), "b": "ridge(k=hkb)"}, folds=folds).table
        assert table.cv["a"] == pytest.approx(table.cv["b"])
    grid = [0.001, 0.01, 0.1, 1]
    assert_allclose(*(sr.path(X, Y, each, k=grid).coef for each in (own, "ridge")), rtol=1e-7)


@pytest.mark.parametrize("rule", ["auto", "gcv", "cv", "loo", "opt_median"])
def test_searches_see_one_candidate_at_a_time(rule):
    mine = sr.Estimator("mine", lambda lam, k: lam / (lam + np.max(k) * np.ones(len(lam))))
    expected = sr.fit(X, Y, "ridge", k=rule).tuning["k"]
    assert sr.fit(X, Y, mine, k=rule).tuning["k"] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("name", ["normalised", "branch", "data"])
def test_a_grid_of_p_values(name):
    mine, grid = sr.Estimator("mine", FILTERS[name]), [0.001, 0.01, 0.1, 1]
    fits, none = [sr.fit(X, Y, mine, k=k) for k in grid], sr.fit(X, Y, "none")
    assert_allclose(sr.path(X, Y, mine, k=grid).coef, [fit.coef for fit in fits])
    region = sr.dominance(fits[0], none).region(k=grid)
    assert_allclose(region.scalar_margin, [none.mse - fit.mse for fit in fits], rtol=1e-6)


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_a_filter_may_read_the_other_eigenvalues_of_wide_data():
    x, y = collinear(10, 20, 0.5, seed=1)
    fit = sr.fit(x, y, sr.Estimator("mine", lambda lam, k: lam / (lam + k * lam[1])), k=0.1)
    second = np.linalg.eigvalsh(np.corrcoef(x.T))[-2]
    assert_allclose(fit.coef, sr.fit(x, y, "ridge", k=0.1 * second).coef)


def test_plain_arithmetic_is_done_for_all_members_at_once():
    values, calls = np.random.default_rng(0).normal(size=(7, 3, 3)), []

    def function(v):
        calls.append(v)
        return np.where(v > v.mean(), v, 0) @ v / np.linalg.norm(v) + sum(v) - v[::-1].max(axis=0)

    found = for_each_member(lambda take: function(take(values, 1)), (7, 3), "It")
    assert len(calls) == 2  # once to check, and once for all
    assert_allclose(found, np.apply_along_axis(function, -1, values))


def test_errors_and_measures_are_those_of_single_replications():
    def centred(rng, shape):
        return (drawn := rng.exponential(size=shape)) - drawn.mean()

    measures = {"worst": lambda coef, truth: np.max(np.abs(coef - truth.beta))}
    study = sr.Study(beta="equal", errors=centred, measures=measures, reps=4, estimators="none")
    result, worst = sr.simulate(study), []
    for x, y, truth in map(result.sample, range(4)):
        assert np.mean(y - truth.eta) == pytest.approx(0, abs=1e-12)
        worst.append(np.abs(sr.fit(x, y, "none").coef.iloc[1:] - truth.beta).max())
    assert result.table.worst[0] == pytest.approx(np.mean(worst))


@pytest.mark.parametrize(
    "words",
    [lambda lam, sigma2, alpha: lam / (lam + sigma2 / alpha**2), "lam/(lam+sigma2/alpha^2)"],
)
def test_sigma2_and_alpha_mean_what_they_say(words):
    fit = sr.fit(X, Y, sr.Estimator("grr", words), scale="none")
    x, y = X - X.mean(axis=0), Y - Y.mean()
    ols, rss = np.linalg.lstsq(x, y)[:2]
    vectors = np.linalg.eigh(x.T @ x)[1]
    penalty = vectors * (rss / 25 / (vectors.T @ ols) ** 2) @ vectors.T
    assert fit.tuning == {}
    assert_allclose(fit.coef.iloc[1:], np.linalg.solve(x.T @ x + penalty, x.T @ y))


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("pcr * ridge", "name of an estimator"),
        (lambda lam, ridge: ridge, "name of an estimator"),
        ("lam / (lam + hkb)", 'give k="hkb"'),
        (lambda lam, sigma: lam / (lam + sigma), "would tune 'sigma'"),
        (lambda k, lam: lam / (lam + k), "would tune 'lam'"),
        (lambda lam, k: lam[:2], "a factor for each of 4"),
        (lambda lam, k: None, "must give numbers"),
    ],
)
def test_a_name_that_means_something_else_is_not_tuned(words, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.fit(X, Y, sr.Estimator("mine", words))


def notices(**settings):
    result = sr.simulate(sr.Study(**{"beta": "equal", "reps": 50} | settings))
    return {notice.code: notice.text for notice in result.notices}


def test_a_study_lists_what_it_tuned():
    found = notices(filters={"mine": "lam / (lam + s2 * d)"}, estimators="mine", d=0.5)
    assert "given for 's2' of 'mine'." in found["tuned_by_default"]
    assert "tuned_by_default" not in notices()


def test_firth_for_counts_draws_counts():
    study = sr.Study(base="firth(model=poisson)", beta=[0.2, 0.2], beta0=2, n=2000, reps=1)
    _, y, truth = sr.simulate(study.replace(estimators="none")).sample()
    assert (y % 1 == 0).all()
    assert np.mean((y - np.exp(truth.eta)) ** 2 / np.exp(truth.eta)) == pytest.approx(1, abs=0.1)


def test_the_share_clipped_is_a_column():
    study = sr.Study(n=30, beta="equal", reps=40, estimators=["none", "liu(d=opt_min)"])
    result = sr.simulate(study)
    fits = [sr.fit(*result.sample(rep)[:2], "liu", d="opt_min") for rep in range(40)]
    share = np.mean([fit.solution.tuned.unclipped["d"] < 0 for fit in fits])
    assert result.table.clipped.tolist() == [0, share]
    assert share > 0.5
    assert "clipped" in [notice.code for notice in result.notices]


def test_ties_are_shared():
    same = ["none", "liu(d=1)", "ridge(k=0)", "tp(k=0.3, d=1)"]
    result = sr.simulate(sr.Study(estimators=same, reps=100, draws=2))
    assert_allclose(result.table.wins, 50)
    assert_allclose(result.ranking[["wins", "best"]], [[0.25, 1]] * 4)
    assert not result.table.beats.any()


def test_leverage_keeps_the_collinearity():
    study = sr.Study(rho=0.99, beta="top", leverage=[0, 0.1], estimators="none", draws=5, reps=200)
    result = sr.simulate(study)
    clean, wild = (np.cov(result.sample(leverage=q).x.T) for q in (0, 0.1))
    assert_allclose(np.linalg.eigvalsh(wild)[:3], np.linalg.eigvalsh(clean)[:3], rtol=0.2)
    assert result.table.mse[1] > result.table.mse[0]
    assert "leverage" in [notice.code for notice in result.notices]


def test_one_draw_of_x_is_named():
    assert "for this X only" in notices()["one_draw"]
    assert "one_draw" not in notices(draws=2) | notices(x=X)
    assert "for this beta only" in notices(x=X, beta="random")["one_draw"]


def test_dominance_draws_from_a_flat_prior():
    cement = sr.datasets.load("portland_cement")
    a, b = (sr.fit("y ~ .", cement, "ridge", k=k, scale="none") for k in (0.001, 1))
    x, y = (part - part.mean(axis=0) for part in (cement.drop(columns="y").values, cement.y.values))
    lam, vectors = np.linalg.eigh(x.T @ x)
    ols, rss = np.linalg.lstsq(x, y)[:2]
    rng = np.random.default_rng(1)
    sigma2 = rss / rng.chisquare(8, (50_000, 1))
    alpha = vectors.T @ ols + rng.normal(size=(50_000, 4)) * np.sqrt(sigma2 / lam)
    mse = [((sigma2 * lam + k**2 * alpha**2) / (lam + k) ** 2).sum(axis=1) for k in (0.001, 1)]
    result = sr.dominance(a, b)
    assert result.table.share_a["scalar"] == pytest.approx(np.mean(mse[0] < mse[1]), abs=0.025)
    assert "a flat prior" in result.sentences[1]
    raw = (
        sr.fit("y ~ .", cement, "ridge", k=k, scale="none", intercept="shrunk") for k in (0.001, 1)
    )
    assert sr.dominance(*raw).table.share_a["scalar"] == pytest.approx(0.67, abs=0.02)


@pytest.mark.parametrize("source", ["variable", "computed variable", "file"])
def test_a_checkpoint_sees_what_a_filter_reads(source, tmp_path, monkeypatch):
    import os

    file = tmp_path / "power.txt"
    read = {
        "variable": lambda: os.environ["SHRINK_POWER"],
        "computed variable": lambda: os.environ["shrink_power".upper()],
        "file": file.read_text,
    }[source]
    filters = {"mine": lambda lam, k: (lam / (lam + k)) ** float(read())}
    study = sr.Study(beta="top", reps=20, filters=filters, estimators="mine(k=0.1)")
    results = []
    for power in "112":
        monkeypatch.setenv("SHRINK_POWER", power)
        file.write_text(power)
        results.append(sr.simulate(study, checkpoint=tmp_path / "cells"))
    assert [result.reused for result in results] == [0, 1, 0]
    pd.testing.assert_frame_equal(results[2].table, sr.simulate(study).table)


def test_small_k_wins_two_thirds_of_the_draws_on_raw_cement():
    cement, raw = sr.datasets.load("portland_cement"), {"scale": "none", "intercept": "shrunk"}
    result = sr.dominance(*(sr.fit("y ~ .", cement, "ridge", k=k, **raw) for k in (0.001, 1)))
    assert result.table.share_a["scalar"] == pytest.approx(0.67, abs=0.02)
