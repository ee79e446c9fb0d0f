"""Shapley shares against every order of the terms, each fitted by statsmodels."""

from functools import cache
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import shrinkreg as sr
from shrinkreg.analysis import importance as module
from shrinkreg.analysis import shapley

FAMILIES = {"logistic": sm.families.Binomial(), "poisson": sm.families.Poisson()}


def table(n=90, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 3)) + rng.normal(size=(n, 1)), columns=list("abc"))
    frame["g"], frame["w"] = rng.choice(list("pqr"), n), rng.integers(1, 4, n)
    eta = 0.5 * frame.a - 0.3 * frame.b + 0.2 * frame.a * frame.b + 0.6 * (frame.g == "q")
    frame["ols"] = eta + rng.normal(size=n)
    frame["logistic"] = (eta + rng.logistic(size=n) > 0).astype(int)
    frame["poisson"] = rng.poisson(np.exp(eta / 2))
    return frame


def brute_force(frame, base, terms, before=(), always=("1",), weights=None):
    @cache
    def explained(subset):
        formula = f"{base} ~ {' + '.join([*always, *sorted(subset)])}"
        fit = smf.glm(formula, frame, family=FAMILIES.get(base), var_weights=weights).fit()
        return 1 - fit.deviance / fit.null_deviance

    orders = [o for o in permutations(terms) if all(o.index(a) < o.index(b) for a, b in before)]
    steps = {t: [frozenset(o[: o.index(t)]) for o in orders] for t in terms}
    return {t: np.mean([explained(s | {t}) - explained(s) for s in steps[t]]) for t in terms}


@pytest.mark.parametrize("base", ["ols", *FAMILIES])
@pytest.mark.parametrize("weights", [None, "w"])
def test_factors_enter_whole_and_products_follow_their_main_effects(base, weights):
    frame = table()
    fit = sr.fit(f"{base} ~ a * b + c + g", frame, base=base, weights=weights)
    before = [("a", "a:b"), ("b", "a:b")]
    right = brute_force(
        frame, base, ["a", "b", "c", "g", "a:b"], before, weights=frame.get(weights)
    )
    assert sr.importance(fit).table.share.to_dict() == pytest.approx(right, abs=1e-6)


def test_controls_come_first_and_groups_count_as_one():
    frame = table()
    fit = sr.fit("ols ~ a + b + c + g", frame, controls="g")
    found = sr.importance(fit, groups={"pair": ["a", "b"]}).table.share
    right = brute_force(frame, "ols", ["a + b", "c"], always=["g"])
    assert [found["pair"], found["c"]] == pytest.approx(list(right.values()))
    assert found.sum() == pytest.approx(fit.statistics["R² unshrunk"])


def test_first_and_last():
    frame = table()
    found = sr.importance("ols ~ a * b + c", frame, draws=0).table

    def r2(terms):
        return smf.ols(f"ols ~ {terms}", frame).fit().rsquared

    assert found["first"]["a:b"] == pytest.approx(r2("a * b") - r2("a + b"))
    assert found["first"]["c"] == pytest.approx(r2("c"))
    assert found["last"]["a"] == pytest.approx(r2("a + b + c") - r2("b + c"))


def test_origins_copies_and_constants_change_nothing_that_they_should_not():
    frame = table()
    formula = "ols ~ a + I(a^2) + I(a^3) + b"
    plain = sr.importance(formula, frame).table
    with pytest.warns(sr.ShrinkregWarning):
        moved = sr.importance(formula, frame.assign(a=frame.a + 200)).table
    pd.testing.assert_frame_equal(plain, moved, atol=1e-7)
    with pytest.warns(sr.ShrinkregWarning):
        found = sr.importance("ols ~ a + b + c + k", frame.assign(c=2 * frame.a, k=3.0)).table.share
    assert (found["a"], found["k"]) == pytest.approx((found["c"], 0))
    assert found.sum() == pytest.approx(smf.ols("ols ~ a + b", frame).fit().rsquared)


@pytest.mark.parametrize("base", ["ols", "logistic"])
def test_counts_give_the_long_table(base):
    frame, formula = table(), f"{base} ~ a + b + g"
    short = sr.importance(formula, frame, base=base, counts="w", draws=2000).table
    long = sr.importance(formula, frame.loc[frame.index.repeat(frame.w)], base=base, draws=2000)
    pd.testing.assert_series_equal(short.share, long.table.share, atol=1e-7)
    pd.testing.assert_series_equal(short.upper, long.table.upper, rtol=0.06)


@pytest.mark.parametrize("base", ["ols", "logistic"])
def test_sampled_orders_are_within_their_stated_error(base, monkeypatch):
    frame = table(200).join(
        pd.DataFrame(np.random.default_rng(1).normal(size=(200, 4))).add_prefix("x")
    )
    fit = sr.fit(f"{base} ~ a * b + a * c + g + x0 + x1 + x2 + x3", frame, base=base)
    exact = sr.importance(fit, draws=0)
    monkeypatch.setattr(module, "MOST_EXACT", 3)
    monkeypatch.setattr(module, "MOST_ORDERS", 300)
    sampled = sr.importance(fit, draws=0)
    assert (exact.orders, sampled.orders) == (0, 300)
    assert ((sampled.table.share - exact.table.share).abs() < 4 * sampled.table.error.max()).all()
    assert sampled.table.error.max() < 0.003
    assert sampled.explained == pytest.approx(exact.explained)


def test_random_orders_are_uniform_over_the_admissible_ones():
    lower = np.zeros((4, 4), bool)
    lower[2, :2] = True
    orders = shapley.random_orders(lower, 16_000, np.random.default_rng(0))
    seen, times = np.unique(orders, axis=0, return_counts=True)
    assert [*map(tuple, seen)] == [
        o for o in permutations(range(4)) if o.index(2) > max(o.index(0), o.index(1))
    ]
    assert times == pytest.approx(2000, rel=0.08)


def test_intervals_cover_the_true_shares_and_zero():
    rng, truth = np.random.default_rng(0), np.array([1, 0.25, 0]) / 2.25
    covered = []
    for _ in range(60):
        x = rng.normal(size=(100, 3))
        found = sr.importance(
            x, x @ [1, 0.5, 0] + rng.normal(size=100), draws=100
        ).table.sort_index()
        covered.append((found.lower <= truth) & (truth <= found.upper))
    assert np.mean(covered, axis=0).min() >= 0.9


@pytest.mark.parametrize("base", ["huber", "bisquare", "mm"])
def test_a_robust_base_shares_out_an_exact_fit_as_least_squares_does(base):
    """Far from zero, the residuals' rounding is larger than the robust scale."""
    month = np.arange(200)
    frame = pd.DataFrame({"year": 1988 + month // 12, "month": 1 + month % 12, "t": 1.0 + month})
    frame["other"] = 350 + month / 8 + np.random.default_rng(0).normal(size=200)
    expected = sr.importance("t ~ year + month + other", frame).table.share
    found = sr.importance("t ~ year + month + other", frame, base=base).table.share
    assert found.to_dict() == pytest.approx(expected.to_dict(), abs=1e-6)


def test_a_robust_base_is_not_led_by_an_outlier():
    frame = table(600)
    frame["ols"] = frame.a + np.random.default_rng(1).normal(size=600)
    clean = sr.importance("ols ~ a + c", frame).table.share
    frame.loc[frame.c.idxmax(), "ols"] = 3000
    assert sr.importance("ols ~ a + c", frame).table.index[0] == "c"
    robust = sr.importance("ols ~ a + c", frame, base="mm").table.share
    assert robust.to_dict() == pytest.approx(clean.to_dict(), abs=0.015)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"groups": ["a", "b"]}, "terms that count as one"),
        ({"groups": {"one": ["a"], "two": ["a"]}}, "in another group"),
        ({"groups": {"one": ["z"]}}, "no predictor 'z'"),
        ({"groups": {"c": ["a"]}}, "another term's name"),
        ({"groups": {"one": ["a", "b:c"], "two": ["c", "a:b"]}}, "neither can come first"),
        ({"restrictions": "a = b"}, "restrictions"),
        ({"draws": 3}, "draws"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(sr.ShrinkregError, match=words):
        sr.importance("ols ~ a * b + b * c", table(), **options)


def test_most_is_not_owed_to_a_minority():
    x = np.random.default_rng(0).normal(size=(3000, 9))
    found = sr.importance(x[:, 1:], x @ [1, 1.8, *[1] * 7], draws=0)
    assert found.table.of_explained["x1"] < 0.5
    assert "The leading term is 'x1'" in found.headline
    assert "Most is owed to 'x1'" in sr.importance(x[:, 1:], x[:, 0] + x[:, 1], draws=0).headline


def test_the_units_of_a_panel():
    frame = table()
    frame["unit"], frame["t"] = np.divmod(np.arange(len(frame)), 5)
    found = sr.importance("ols ~ a + b", frame, time="t", groups="unit", draws=20)
    fit = sr.fit("ols ~ a + b", frame, time="t", groups="unit")
    pd.testing.assert_frame_equal(found.table, sr.importance(fit, draws=20).table)
    with pytest.raises(sr.ShrinkregError, match="already joins terms"):
        sr.importance("ols ~ a + b", frame, time="t", groups={"pair": ["a", "b"]})
