import numpy as np

from shrinkreg.bases import BaseFit, Huber, LeastSquares
from shrinkreg.core.coordinates import Coordinates, Equations
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows
from shrinkreg.engine import BaseCache, prepare

RNG = np.random.default_rng(0)
ROWS = Rows(RNG.normal(size=(40, 3)), RNG.standard_t(3, size=40))


def test_equal_coordinates_share_the_canonical_form_and_others_the_fit():
    cache = BaseCache(ROWS)
    first = cache.prepare(Huber(), Coordinates(target=np.ones(4)))
    assert cache.prepare(Huber(), Coordinates(target=np.ones(4))) is first
    other = cache.prepare(Huber(), Coordinates(target=np.zeros(4)))
    assert other is not first and other.base_fit is first.base_fit


def test_another_model_is_fitted_afresh():
    cache = BaseCache(ROWS)
    exact = Equations(np.array([[0.0, 1, 1, 0]]), np.ones(1))
    for coordinates in (Coordinates(), Coordinates(intercept="none"), Coordinates(exact=exact)):
        cached, alone = cache.prepare(Huber(), coordinates), prepare(ROWS, Huber(), coordinates)
        np.testing.assert_array_equal(cached.problem.coef(1.0), alone.problem.coef(1.0))


def test_a_known_fit_serves_all_coordinates_of_its_base():
    known = BaseFit(factorise(ROWS))
    cache = BaseCache(ROWS, {LeastSquares(): known})
    assert cache.prepare(LeastSquares(), Coordinates(intercept="none")).base_fit is known
    assert cache.prepare(Huber(), Coordinates()).base_fit is not known
