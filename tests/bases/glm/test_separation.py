import numpy as np
import pytest
from scipy.optimize import linprog
from support import FIXTURES

import shrinkreg as sr
from shrinkreg.bases import Logistic, Poisson
from shrinkreg.bases.glm import separation
from shrinkreg.core.rows import Rows
from shrinkreg.core.status import Status

CASES = [
    ("separation_complete", "logistic", "Complete separation: a .* 'x1' and 'x2' pre.* all 60"),
    ("separation_quasi", "logistic", "Quasi-complete separation: 'flag' .* 7 of the 80"),
    ("poisson_zero_group", "poisson", "'closed' picks out 8 of the 70"),
    ("poisson_zero_group", "negbin", "'closed' picks out 8 of the 70"),
]


@pytest.mark.parametrize(("case", "base", "cause"), CASES)
def test_it_is_named_and_each_way_out_works(case, base, cause):
    path = FIXTURES / f"cases/{case}.csv"
    for estimator in ("none", "ridge(k=1)", "kl"):
        with pytest.raises(sr.EstimationError, match=f"{cause}.*default estimator.*firth"):
            sr.fit("y", path, estimator, base=base)
    with pytest.warns(sr.ShrinkregWarning, match=cause):
        fit = sr.fit("y", path, base=base)
    assert fit.base_coef.isna().all()
    assert np.isfinite(fit.conf_int()).all(axis=None)
    firth = "firth" if base == "logistic" else "firth(model=poisson)"
    assert np.isfinite(sr.fit("y", path, "kl", base=firth).table()).all(axis=None)


def separated_rows(x, side):
    """By one program with a variable for each row: how many can be moved by 1."""
    x, n = np.c_[np.ones(len(x)), x], len(x)
    result = linprog(
        np.r_[np.zeros(x.shape[1]), -np.abs(side)],
        np.c_[-side[:, None] * x, np.diag(np.abs(side))],
        np.zeros(n),
        np.c_[x * (side == 0)[:, None], np.zeros((n, n))],
        np.zeros(n),
        [(None, None)] * x.shape[1] + [(0, 1)] * n,
    )
    return round(-result.fun)


@pytest.mark.parametrize("base", [Logistic(), Poisson()])
@pytest.mark.parametrize("discrete", [False, True])
def test_verdicts_and_counts_agree_with_a_plain_program(base, discrete):
    rng = np.random.default_rng(4)
    x = rng.integers(0, 3, (20, 3)) - 1.0 if discrete else rng.normal(size=(20, 3))
    eta = x @ [2.5, 2, 0.5] if base.name == "logistic" else x @ [1, 0.5, 0] - 2
    y = base.distribution.draw_replications(base.mean(eta), rng, 40)
    fit = base.fit(Rows(x, y), True)
    expected = np.array([separated_rows(x, base.distribution.support.side(each)) for each in y])
    assert 3 < np.count_nonzero(expected) < 37
    assert (fit.status == Status.SEPARATED.where(expected > 0)).all()
    for member in np.flatnonzero(expected)[:4]:
        assert separation.describe(fit.surface.take(member)).rows == expected[member]


@pytest.mark.parametrize("gap", [1e-2, 1e-5])
def test_the_least_overlap_is_no_alarm(gap):
    x = np.r_[np.linspace(-3, -1, 10), gap, -gap, np.linspace(1, 3, 10)]
    assert Logistic().fit(Rows(x[:, None], 1.0 * (np.arange(22) > 10)), True).status == 0


@pytest.mark.parametrize(("n", "p"), [(30_000, 5), (1500, 70)])
def test_a_rare_level_is_found_among_many_rows_or_columns(n, p):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, p))
    y = Logistic().distribution.draw(Logistic().mean(x[:, 0]), rng)
    x[:, 3], y[[7, 900, 1201]] = np.isin(np.arange(len(x)), [7, 900, 1201]), 1
    with pytest.warns(sr.ShrinkregWarning, match=f": 'x4' predicts .* in 3 of the {n:,}"):
        fit = sr.fit(x, y, base="logistic")
    assert fit.coef.x1 == pytest.approx(1, abs=15 / n**0.5)
    assert 0 < fit.coef.x4 < 100


def test_a_free_column_that_separates_has_no_estimate():
    with pytest.raises(sr.EstimationError, match=r"'flag'.*Shrink those columns too"):
        sr.fit("y", FIXTURES / "cases/separation_quasi.csv", base="logistic", free="flag")


@pytest.mark.parametrize("base", ["logistic", "probit", "ordinal"])
def test_a_column_that_varies_only_in_perfectly_predicted_rows_is_not_aliased(base):
    x = np.sort(np.random.default_rng(1).normal(size=44))
    table = {"x": x, "extreme": 1.0 * (np.arange(44) > 40), "y": 1.0 * (x > 0)}
    if base == "ordinal":
        table["y"] = np.arange(44) // 11
    with pytest.warns(sr.ShrinkregWarning) as caught:
        sr.fit("y ~ x + extreme", table, base=base)
    assert ["eparation" in str(each.message) for each in caught] == [True]


def test_nor_is_one_that_picks_out_every_zero_of_inflated_counts():
    rng = np.random.default_rng(0)
    x, male = rng.normal(size=200), 1.0 * (rng.random(200) < 0.6)
    with pytest.warns(sr.ShrinkregWarning) as caught:
        sr.fit(np.c_[x, male], male * rng.poisson(25 * np.exp(x / 10)), base="zip")
    assert ["Separation" in str(each.message) for each in caught] == [True]


@pytest.mark.parametrize("count", 10.0 ** np.arange(5, 12))
def test_it_is_found_in_a_small_group_beside_huge_counts(count):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        x, small = rng.normal(size=60), np.arange(60) < 6
        y = (x + rng.logistic(size=60) > 0) | small
        with pytest.raises(sr.EstimationError, match="separation"):
            sr.fit(np.c_[x, small], y, "none", base="logistic", counts=np.where(small, 5, count))
