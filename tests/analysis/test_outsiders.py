"""scikit-learn estimators and plain functions in a comparison."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor
from support import collinear

import shrinkreg as sr
from shrinkreg.cli import main

X, Y = collinear(30, 3, 0.8, seed=2)
WHOLE = np.random.default_rng(0).integers(1, 4, 30)


@pytest.mark.parametrize("options", [{}, {"weights": WHOLE}, {"counts": WHOLE}])
def test_least_squares_scores_as_ours_does(options):
    def mine(x, y, sample_weight=None):
        return LinearRegression().fit(x, y, sample_weight).coef_

    found = sr.compare(X, Y, {"a": LinearRegression(), "b": mine, "ours": "none"}, **options)
    assert_allclose(found.table.cv, found.table.cv["ours"])
    assert_allclose(found.coef[["a", "b"]], found.coef[["ours", "ours"]])


def test_a_classifier_is_judged_by_the_deviance():
    rivals = ["none", LogisticRegression(C=1e12, tol=1e-10)]
    table = sr.compare(X, 1.0 * (WHOLE > 1), rivals, base="logistic").table
    assert table.cv.iloc[0] == pytest.approx(table.cv.iloc[1], rel=1e-4)


def test_a_rival_without_coefficients():
    found = sr.compare(X, Y, {"knn": KNeighborsRegressor(), "ridge": "ridge"}, folds=30)
    errors = Y - cross_val_predict(KNeighborsRegressor(), X, Y, cv=LeaveOneOut())
    assert found.table.cv["knn"] == pytest.approx(np.mean(errors**2))
    assert found.coef["knn"].isna().all()
    assert "nan" not in str(found.summary(coefficients=True)).lower()
    assert np.isfinite(sr.compare(X, Y, RandomForestRegressor(2)).table.cv).all()


def test_what_a_rival_cannot_take_is_refused():
    with pytest.raises(sr.SpecificationError, match="sample_weight"):
        sr.compare(X, Y, [KNeighborsRegressor()], weights=WHOLE)
    with pytest.raises(sr.SpecificationError, match="offset"):
        sr.compare(X, Y, [LinearRegression()], offset=WHOLE)
    with pytest.raises(sr.SpecificationError, match="both called"):
        sr.compare(X, Y, [lambda x, y: x[0], lambda x, y: x[1]])


def test_from_the_command(capsys):
    with pytest.raises(SystemExit):
        main(["compare", "longley", "employed", "-e", "ridge", "-e", "sklearn.Ridge(alpha=2)"])
    assert "sklearn.Ridge(alpha=2)" in capsys.readouterr().out
