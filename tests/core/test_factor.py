"""The factor against exact arithmetic, by every route."""

from fractions import Fraction
from itertools import pairwise

import mpmath
import numpy as np
import pytest
from support import collinear

import shrinkreg as sr
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import by_cross_products, by_reflections, factorise
from shrinkreg.core.reduction import canonical
from shrinkreg.core.rows import Rows

EPS = np.finfo(float).eps


def exact_least_squares(x, y):
    """Coefficients and RSS, from cross-products in whole numbers and a 100-digit solve."""
    joint = np.c_[np.ones(len(y)), x, y]
    whole = np.array([[int(Fraction(v) * 2**120) for v in row] for row in joint], dtype=object)
    with mpmath.workdps(100):
        gram = mpmath.matrix((whole.T @ whole).tolist()) / 2**240
        q = gram.rows - 1
        coef = mpmath.lu_solve(gram[:q, :q], gram[:q, q])
        return np.array(coef.tolist(), float)[:, 0], float(gram[q, q] - (gram[q, :q] * coef)[0])


def conditioned(n, p, condition, offset, seed=0):
    rng = np.random.default_rng(seed)
    rotation = np.linalg.qr(rng.normal(size=(p, p)))[0]
    x = rng.normal(size=(n, p)) * np.geomspace(1, 1 / condition, p) @ rotation
    return x + offset, x @ rng.normal(size=p) + rng.normal(size=n) + offset


def solve(factor, **coordinates):
    return canonical(factor, Coordinates(**coordinates))


@pytest.mark.parametrize("offset", [0, 1e3, 1e6])
@pytest.mark.parametrize("condition", [1, 1e2, 3e2, 1e3, 1e5, 1e7, 1e8])
def test_fast_path_is_as_right_as_the_careful_one(condition, offset):
    x, y = conditioned(4000, 6, condition, offset)
    coef, rss = exact_least_squares(x, y)
    rows = Rows(x, y)
    careful = solve(by_reflections(rows, x.mean(axis=0), np.asarray(y.mean())))
    chosen = solve(factorise(rows))

    def error(problem):
        return np.abs(problem.coef(1.0) - coef)[1:].max() / np.abs(coef[1:]).max()

    assert error(careful) < 1000 * EPS * condition
    assert error(chosen) < max(1000 * EPS * condition, 2e-11)
    assert chosen.rss == pytest.approx(rss, rel=1e-10)


@pytest.mark.parametrize(("condition", "allowed"), [(10, True), (1e8, True), (1e14, False)])
def test_cross_products_are_used_only_where_they_are_safe(condition, allowed):
    x, y = conditioned(2000, 30, condition, 0)
    assert (by_cross_products(Rows(x, y), np.zeros(30), np.asarray(0.0)) is not None) == allowed


def dependent(kind, n):
    """Eight columns, and which of them the data do not determine."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 8))
    if kind == "repeat among near twins":
        x = x[:, :1] + 1e-3 * x
    if kind.startswith("repeat"):
        x[:, 6] = x[:, 2]
        return x, [2, 6]
    if kind == "sum far from zero":
        x[:, :3] = x[:, :3] * [1e-3, 1, 1e3] + 1e4
        x[:, 5] = x[:, :3] @ [1e3, -0.3, 1e-3]
        return x, [0, 1, 2, 5]
    if kind == "constants":
        x[:, 1], x[:, 4] = 0, 0.1
        return x, [1, 4]
    level = rng.integers(4, size=n)
    if kind == "rare dummies":  # in rows that evenly spaced ones miss
        level = level % 2
        level[[1, 7]], level[[11, 13]] = 2, 3
    x[:, 2:6] = level[:, None] == np.arange(4)
    return x, [2, 3, 4, 5]


DEPENDENCIES = ["repeat", "repeat among near twins", "sum far from zero", "constants"]
DEPENDENCIES += ["dummies", "rare dummies"]


@pytest.mark.parametrize("noise", [1, 1e-6])
@pytest.mark.parametrize("n", [3000, 40_000])
@pytest.mark.parametrize("kind", DEPENDENCIES)
def test_cross_products_find_dependencies_as_reflections_do(kind, n, noise):
    x, aliased = dependent(kind, n)
    rng = np.random.default_rng(1)
    y = (x - x.mean(axis=0)).sum(axis=1) + noise * rng.normal(size=n)
    given = Rows(x, y, weights=rng.uniform(0.5, 1.5, n)), x[:200].mean(axis=0), np.asarray(0.0)
    fast, careful = solve(by_cross_products(*given)), solve(by_reflections(*given))
    assert fast.p == careful.p == (6 if kind == "constants" else 7)
    assert list(np.flatnonzero(~fast.estimable()[1:])) == aliased
    np.testing.assert_allclose(fast.lam, careful.lam, rtol=1e-10)
    np.testing.assert_allclose(fast.coef(1.0)[1:], careful.coef(1.0)[1:], 1e-8, 1e-11)
    assert fast.rss == pytest.approx(careful.rss, rel=1e-11 / noise)


@pytest.mark.parametrize("gap", [1e-2, 1e-5, 1e-9])
@pytest.mark.parametrize("twins", [1, 3])
def test_near_twins_keep_their_digits_in_one_pass(twins, gap):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 4))
    x[:, -twins:] = x[:, :1] + gap * x[:, -twins:]
    y = x.sum(axis=1) + rng.normal(size=len(x))
    found = solve(by_cross_products(Rows(x, y), np.zeros(4), np.asarray(0.0)))
    coef, rss = exact_least_squares(x, y)
    assert np.abs(found.coef(1.0) - coef).max() < 1000 * EPS / gap * np.abs(coef).max()
    assert found.rss == pytest.approx(rss, rel=1e-10)


def test_a_pilot_that_misleads_costs_no_digits():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30_000, 3))
    x[::30, 0] = 1e-5 * x[::30, 1]  # in the pilot, one column is 100,000 times the other
    y = x.sum(axis=1) + rng.normal(size=len(x))
    found = solve(by_cross_products(Rows(x, y), np.zeros(3), np.asarray(0.0)))
    np.testing.assert_allclose(found.coef(1.0)[1:], exact_least_squares(x, y)[0][1:], rtol=1e-13)


def test_a_nearly_exact_fit_keeps_its_residual():
    x, _ = conditioned(4000, 6, 10, 0)
    y = x.sum(axis=1) + 1e-7 * np.random.default_rng(1).normal(size=4000)
    assert solve(factorise(Rows(x, y))).rss == pytest.approx(exact_least_squares(x, y)[1], rel=1e-7)


@pytest.mark.parametrize("cuts", [[1], [3, 4], [20], [2, 30, 59]])
def test_merged_parts_equal_the_whole(cuts):
    x, y = collinear(60, 5)
    x[:, 0] = 1.7e9 + np.arange(60)
    rows, edges = Rows(x, y, weights=np.linspace(0.5, 2, 60)), [0, *cuts, 60]
    merged = factorise(rows[: edges[1]])
    for start, stop in pairwise(edges[1:]):
        merged = merged.merge(factorise(rows[start:stop]))
    whole, parts = solve(factorise(rows)), solve(merged)
    np.testing.assert_allclose(parts.coef(1.0), whole.coef(1.0), rtol=1e-10)
    np.testing.assert_allclose([parts.rss, parts.n], [whole.rss, 60], rtol=1e-10)


@pytest.mark.parametrize("layout", ["C", "F", "float32", "int", "strided"])
def test_many_blocks_in_any_layout(layout):
    x, y = collinear(70_000, 6)
    x = {
        "C": x,
        "F": np.asfortranarray(x),
        "float32": x.astype(np.float32),
        "int": (x * 100).astype(int),
        "strided": np.repeat(x, 2, axis=1)[:, ::2],
    }[layout]
    expected = np.linalg.lstsq(np.c_[np.ones(len(y)), x.astype(float)], y)[0]
    np.testing.assert_allclose(sr.fit(x, y, "none").coef, expected, rtol=1e-9)


def test_copies_are_repeated_rows():
    x, y = collinear(20, 3)
    copies = np.random.default_rng(0).multinomial(20, np.full(20, 0.05), size=3)
    batch = solve(factorise(Rows(x, y, copies=copies.astype(float))))
    for member, times in enumerate(copies):
        alone = solve(factorise(Rows(x.repeat(times, axis=0), y.repeat(times))))
        np.testing.assert_allclose(batch.coef(0.5)[member], alone.coef(0.5), rtol=1e-9)
        assert batch.sigma2[member] == pytest.approx(alone.sigma2)


def test_a_large_offset_aliases_no_other_column():
    rng = np.random.default_rng(0)
    a = rng.normal(size=100)
    x = np.c_[1e13 + np.arange(100), a, a + 1e-7 * rng.normal(size=100)]
    assert solve(factorise(Rows(x, rng.normal(size=100)))).p == 3


def test_rank_survives_repetition():
    """Powers to the tenth, as hard as NIST's Filip; twenty merges repeat them a million times."""
    t = np.linspace(-8.8, -3.1, 82)
    x = t[:, None] ** np.arange(1, 11)
    for columns, rank in ((x, 10), (np.c_[x[:, :3], x[:, 0] - 3 * x[:, 2]], 3)):
        factor = factorise(Rows(columns, np.sin(t)))
        for _ in range(20):
            factor = factor.merge(factor)
        assert solve(factor).p == rank


def test_unscaled_columns_in_far_apart_units():
    x, y = collinear(30, 4)
    x = x * [1e-6, 1e12, 1, 1e5]
    coef, _ = exact_least_squares(x, y)
    np.testing.assert_allclose(sr.fit(x, y, "none", scale="none").coef, coef, rtol=1e-9)


@pytest.mark.parametrize("intercept", ["free", "none"])
def test_a_column_of_zeros_in_one_member_is_set_aside(intercept):
    x, y = collinear(120, 3)
    copies = np.ones((2, 120))
    copies[1, :2] = 0
    problem = solve(
        factorise(Rows(np.c_[x, np.arange(120) < 2], y, copies=copies)), intercept=intercept
    )
    assert problem.p.tolist() == [4, 3]
    assert problem.coef(1.0)[1, -1] == 0
