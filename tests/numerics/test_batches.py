"""Arithmetic that runs across the members of a batch, against LAPACK."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shrinkreg.core.arrays import product
from shrinkreg.numerics import cholesky
from shrinkreg.numerics.special import log_product


def positive_definite(members, r):
    roots = np.random.default_rng(r).normal(size=(members, r + 3, r))
    return roots.mT @ roots


@pytest.mark.parametrize("members", [3, 400])
@pytest.mark.parametrize("r", [1, 7])
def test_inverses_and_solutions_are_lapacks(members, r):
    matrix = positive_definite(members, r)
    assert_allclose(cholesky.inverted(matrix.T.copy()).T, np.linalg.inv(matrix), atol=1e-10)
    right = np.random.default_rng(0).normal(size=(members, r, 2))
    expected = np.linalg.solve(matrix, right)
    assert_allclose(cholesky.solve_with_ridge(matrix, right, 0), expected, atol=1e-10)
    alone = cholesky.solve_with_ridge(matrix, right[..., 0], 0)
    assert_allclose(alone, expected[..., 0], atol=1e-10)


def test_an_indefinite_member_gets_finite_numbers():
    matrix = positive_definite(400, 3)
    matrix[0, 1, 1] = -1
    assert np.isfinite(cholesky.solve_with_ridge(matrix, np.ones((400, 3)), 1e-12)).all()


@pytest.mark.parametrize("value", [1e-200, 0.5, 3, 1e200])
def test_the_log_of_a_product_that_may_not_fit(value):
    assert_allclose(log_product(np.full((2, 4), value), axis=1), 4 * np.log([value, value]))


@pytest.mark.parametrize("right", [(300, 4, 2), (1, 4, 2), (4, 2)])
def test_many_small_products_are_numpys(right):
    a, b = (np.random.default_rng(0).normal(size=shape) for shape in ((300, 3, 4), right))
    assert_allclose(product(a, b), a @ b, atol=1e-14)
