import numpy as np
from numpy.testing import assert_allclose

from shrinkreg.numerics.roots import Secants, find_root

ROOTS = np.array([0.01, 1.0, 7.5, 40.0])


def test_bisection_rescues_newtons_method_where_it_diverges():
    def arctan(x, members):
        return np.arctan(x - ROOTS[members]), 1 / (1 + (x - ROOTS[members]) ** 2)

    x, converged = find_root(arctan, np.zeros(4), -50.0, 50.0, tolerance=1e-12)
    assert converged.all()
    assert_allclose(x, ROOTS, rtol=1e-12)


def test_a_cycle_within_the_bracket_is_broken():
    def square_root(x, members):
        return np.sign(x) * np.sqrt(np.abs(x)), 0.5 / np.sqrt(np.maximum(np.abs(x), 1e-300))

    x, converged = find_root(square_root, np.ones(1), -2.0, 2.0, tolerance=1e-12)
    assert converged.all()
    assert_allclose(x, 0, atol=1e-11)


def test_secants_need_no_upper_end_and_retreat_from_failures():
    secants = Secants(np.zeros(4), -(ROOTS**2))

    def square(x, members):
        value = np.where(x < 3 * ROOTS[members], x**2 - ROOTS[members] ** 2, np.nan)
        return value, secants.slope(x, value, members)

    x, converged = find_root(square, np.full(4, 2.0), 0.0, np.inf, tolerance=1e-12)
    assert converged.all()
    assert_allclose(x, ROOTS, rtol=1e-10)


def test_a_function_that_always_fails_does_not_converge():
    def failing(x, members):
        return x * np.nan, x * np.nan

    assert not find_root(failing, np.ones(2), 0.0, 2.0, tolerance=1e-3).converged.any()
