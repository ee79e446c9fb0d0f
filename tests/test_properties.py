"""What must hold for every shrinker and rule in the catalogue."""

import numpy as np
import pytest
from support import collinear

import shrinkreg as sr
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.catalogue import CATALOGUE, FILTERS
from shrinkreg.shrinkage.rules import rules_for

FIXED = {"k": 0.2, "d": 0.4, "r": 2, "l1": 0.7, "significance": 0.3}
# Parameters at which a filter is 1. Those that hold r = 4 keep all four directions.
NO_SHRINKAGE = {"k": 0, "d": 1, "r": 4, "l1": 0.5}
NO_SHRINKAGE_AT_ZERO_D = {"liu_type1", "liu_type2"}

pytestmark = pytest.mark.filterwarnings("ignore:The rule .* at the edge")


def fixed(name):
    return {parameter: FIXED[parameter] for parameter in CATALOGUE[name].parameters}


def every_rule(name):
    """Options that use each rule of each parameter, the others being fixed; then all at auto."""
    estimator = CATALOGUE[name]
    for parameter in estimator.parameters:
        for rule in rules_for(estimator, parameter):
            if rule != "evidence" or name in (
                "ridge",
                "contraction",
                "liu",
                "tp",
            ):  # needs 0 ≤ f < 1
                yield fixed(name) | {parameter: rule}
    yield {}


def solve(rows, name, options):
    method = Method.of(name, options)
    names = [f"x{j + 1}" for j in range(rows.width)]
    return shrink(prepare(rows, method.base, method.coordinates(names)), method)


@pytest.mark.parametrize("name", CATALOGUE)
def test_units_origin_and_order_change_nothing(name):
    x, y = collinear(24, 4, seed=1)
    rng = np.random.default_rng(2)
    rows, columns = rng.permutation(24), rng.permutation(4)
    units, origin = np.array([1e-4, -3, 50, 1e6]), np.array([1, -200, 0, 1e8])
    # Σ|γ| scales with the response as neither RSS nor Σγ² does. And these losses have
    # kinks, beside which a search fixes a flat minimum to fewer digits.
    y_unit, atol = (1, 1e-5) if CATALOGUE[name].selects else (1000, 1e-7)
    moved = Rows((x * units + origin)[rows][:, columns], y_unit * y[rows] + 70 * y_unit)
    for options in every_rule(name):
        before, after = solve(Rows(x, y), name, options), solve(moved, name, options)
        assert before.status == after.status == 0, options
        np.testing.assert_allclose(
            after.coef[1:] * units[columns] / y_unit,
            before.coef[1:][columns],
            rtol=1e-5,
            atol=atol,
            err_msg=str(options),
        )


@pytest.mark.parametrize("name", CATALOGUE)
@pytest.mark.parametrize("varying", ["y", "weights"])
def test_a_batch_equals_its_members(name, varying):
    x, y = collinear(16, 3, seed=3)
    rng = np.random.default_rng(4)
    batch = {
        "y": y + rng.normal(size=(2, 16)) * [[0.1], [2]],
        "weights": rng.uniform(0.2, 3, (2, 16)),
    }
    for options in every_rule(name):
        together = solve(Rows(**{"x": x, "y": y, varying: batch[varying]}), name, options)
        alone = solve(Rows(**{"x": x, "y": y, varying: batch[varying][1]}), name, options)
        assert together.status[1] == alone.status == 0, options
        np.testing.assert_allclose(together.coef[1], alone.coef, 1e-6, 1e-8, err_msg=str(options))


@pytest.mark.parametrize("name", [name for name, e in CATALOGUE.items() if not e.tunes_itself])
@pytest.mark.parametrize(
    "coordinates",
    [{}, {"scale": "none", "intercept": "shrunk"}, {"free": "x2", "target": [1, 2, 3, 4]}],
)
def test_no_shrinkage_gives_the_base(name, coordinates):
    x, y = collinear()
    values = NO_SHRINKAGE | {"r": 5} | ({"d": 0} if name in NO_SHRINKAGE_AT_ZERO_D else {})
    options = {parameter: values[parameter] for parameter in CATALOGUE[name].parameters}
    expected = np.linalg.lstsq(np.c_[np.ones(len(y)), x], y)[0]
    np.testing.assert_allclose(sr.fit(x, y, name, **options, **coordinates).coef, expected, 1e-9)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize(
    "extra", [{}, {"target_fraction": 0.6}, {"free": "x1", "target": [0, 1, -1, 0.5]}]
)
def test_bias_and_covariance_agree_with_simulation(name, extra):
    x, y = collinear(25, 4, seed=5)
    fit, truth = sr.fit(x, y, name, **fixed(name), **extra), sr.fit(x, y, "none")
    draws = 20_000
    samples = truth.fitted.to_numpy() + fit.sigma * np.random.default_rng(6).normal(
        size=(draws, 25)
    )
    errors = solve(Rows(x, samples), name, fixed(name) | extra).coef - truth.coef.to_numpy()
    se = fit.se.to_numpy()
    assert (np.abs(errors.mean(axis=0) - fit.bias) < 4 * se / np.sqrt(draws)).all()
    assert (
        np.abs(np.cov(errors.T) - fit.cov.to_numpy()) < 4 * np.outer(se, se) * np.sqrt(2 / draws)
    ).all()
    shrunk = slice(1 + ("free" in extra), None)
    squared = ((errors * np.r_[0, x.std(axis=0) * 5])[:, shrunk] ** 2).sum(axis=1)
    assert abs(squared.mean() - fit.mse) < 4 * squared.std() / np.sqrt(draws)


@pytest.mark.parametrize("rho", [0.5, 0.99, 0.99999])
@pytest.mark.parametrize("estimator", ["adaptive", "ridge", "kl", "tp"])
def test_the_default_tends_to_least_squares_as_the_noise_vanishes(rho, estimator):
    gaps = []
    for sigma in (1e-4, 1e-6, 1e-8, 0):
        x, y = collinear(30, 5, rho, sigma)
        gaps.append(np.abs(sr.fit(x, y, estimator).coef / sr.fit(x, y, "none").coef - 1).max())
    assert gaps[0] < 0.05
    assert gaps[1] < 1e-5
    assert max(gaps[2:]) < 1e-7


def test_the_default_tends_to_least_squares_as_rows_accumulate():
    dfs = [sr.fit(*collinear(n, 5, 0.99, sigma=3)).df for n in (50, 5_000, 200_000)]
    assert dfs[0] < 3 < dfs[1] < 4.95 < dfs[2] < 5
