"""Folds, and cross-validation of a base that has an extra column and a coefficient of its own."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import collinear

import shrinkreg as sr
from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows
from shrinkreg.engine.cross_validation import Folds
from shrinkreg.model.fitting import fit_data
from shrinkreg.model.method import Method

X, Y = collinear(n=43, p=4, rho=0.9, sigma=2)
FRAME = pd.DataFrame(X, columns=[*"abcz"]).assign(y=Y)


@dataclass(frozen=True)
class Covariate(Base):
    """Least squares with the slope of an extra column as an auxiliary coefficient. It must agree
    with least squares in which that column is a free predictor."""

    name, title, source = "covariate", "least squares with a covariate", ""

    def fit(self, rows, intercept):
        wider = replace(rows, x=np.column_stack([rows.matrix, rows.extra["z"]]))
        return BaseFit(factorise(wider), factorise(rows).spread, auxiliary=("z",))

    def held_out_loss(self, rows, eta, auxiliary, scale):
        return (rows.y - eta - auxiliary[..., 0] * rows.extra["z"]) ** 2


def both_ways(estimator):
    method = Method.of(estimator, {"base": Covariate()})
    auxiliary = fit_data("y ~ .", FRAME, method, extra={"z": "z"})
    return auxiliary, sr.fit("y ~ .", FRAME, estimator, free="z")


@pytest.mark.parametrize("estimator", ["ridge(k=cv)", "kl(k=loo)", "elastic_net(k=cv, l1=0.5)"])
def test_the_rules_see_extras_and_auxiliary_coefficients(estimator):
    auxiliary, free = both_ways(estimator)
    assert auxiliary.tuning == pytest.approx(free.tuning, rel=1e-5)


def test_the_analyses_see_extras_and_auxiliary_coefficients():
    (auxiliary, free), unshrunk = both_ways("ridge(k=0.1)"), both_ways("none")
    tables = [sr.compare(fit).table.drop("no predictors").sort_index() for fit in (auxiliary, free)]
    assert_allclose(*(table[["cv", "cv_se", "error"]] for table in tables), rtol=1e-5, atol=1e-9)
    paths = [sr.path(fit, k=[0.01, 1]) for fit in (auxiliary, free)]
    for name in ("coef", "table", "cv", "press"):
        assert_allclose(*(getattr(path, name) for path in paths), rtol=1e-7)
    assert_allclose(sr.dominance(auxiliary, unshrunk[0]).mse, sr.dominance(free, unshrunk[1]).mse)
    assert sr.diagnose(auxiliary).n == 43


def test_a_diagnosis_is_of_the_slopes_given_the_auxiliary_coefficients():
    residuals = FRAME[[*"abc"]].apply(lambda c: c - np.polyval(np.polyfit(FRAME.z, c, 1), FRAME.z))
    assert_allclose(sr.diagnose(both_ways("none")[0]).vif, sr.diagnose(residuals).vif)


@pytest.mark.parametrize("groups", [None, np.arange(43) // 6])
def test_every_row_is_held_out_once(groups):
    folds = Folds.of(Rows(X, Y), 10, groups=groups)
    assert len(folds) == (10 if groups is None else 8)
    assert (folds.test.sum(axis=0) == 1).all() and (folds.train == ~folds.test).all()
    assert [len(part) for part in folds.split(7)] == [len(folds) // 2] * 2


def test_ordered_folds_train_only_on_the_past():
    folds = Folds.of(Rows(X, Y), 5, ordered=True)
    assert list(folds.test.sum(axis=0)) == [0] * 22 + [1] * 21
    assert list(folds.train.sum(axis=1)) == list(folds.test.argmax(axis=1))
