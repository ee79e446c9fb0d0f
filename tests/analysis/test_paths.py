import numpy as np
import pytest
from support import FIXTURES, collinear, dataset, reference

import shrinkreg as sr
from shrinkreg.shrinkage.catalogue import CATALOGUE


@pytest.mark.parametrize("name", ["portland_cement", "stack_loss"])
@pytest.mark.parametrize(
    ("estimator", "parameter", "values"),
    [("ridge", "k", [0.001, 0.01, 0.1, 1]), ("liu", "d", [0, 0.25, 0.5, 0.9])],
)
def test_reference_rows(name, estimator, parameter, values):
    frame = dataset(name)
    path = sr.path(frame.columns[-1], frame, estimator, **{parameter: values})
    statistics = path.table.assign(press=path.press)
    tables = {"coef": path.coef, "coef_scaled": path.scaled, "vif": path.vif}
    for value in values:
        for quantity, table in tables.items():
            expected = reference(name, f"{estimator}_{quantity}", f"{parameter}={value}")
            np.testing.assert_allclose(table.loc[value], expected, rtol=1e-9)
        expected = reference(name, f"{estimator}_stat", f"{parameter}={value}")
        np.testing.assert_allclose(statistics.loc[value, expected.index], expected, rtol=1e-9)


@pytest.mark.parametrize(
    "name", [name for name, e in CATALOGUE.items() if e.parameters and name != "pretest"]
)
def test_every_filter_agrees_with_a_fit(name):
    x, y = collinear()
    path = sr.path(x, y, name)
    point = path.table.index.to_frame().iloc[len(path.table) // 2 + 1]
    fit, at = sr.fit(x, y, name, **point), len(path.table) // 2 + 1
    np.testing.assert_allclose(path.coef.iloc[at], fit.coef)
    np.testing.assert_allclose(path.table[["mse", "df"]].iloc[at], [fit.mse, fit.df])


@pytest.mark.parametrize("base", ["ols", "huber", "logistic", "ar1"])
def test_every_base_agrees_with_compare(base):
    x, y = collinear(n=90, sigma=6)
    y = 1.0 * (y > np.median(y)) if base == "logistic" else y
    path = sr.path(x, y, "tp", k=[0.01, 1], d=0.3, base=base)
    comparison = sr.compare(x, y, ["tp(k=0.01)", "tp(k=1)"], d=0.3, base=base)
    table = comparison.table.sort_values("k")
    assert path.parameters == ("k",) and path.fixed == {"d": 0.3}
    np.testing.assert_allclose(path.coef, comparison.coef.T)
    np.testing.assert_allclose(path.cv, table[["cv", "cv_se"]])
    np.testing.assert_allclose(path.table.error, table.error, rtol=1e-9)


def test_the_optima_lie_beside_the_rules_choices():
    x, y = collinear(rho=0.98, sigma=3)
    optima = sr.path(x, y).optima.k
    for criterion, rule in {"gcv": "gcv", "mse": "opt", "error": "auto", "cv": "cv"}.items():
        assert optima[criterion] == pytest.approx(
            sr.fit(x, y, "ridge", k=rule).tuning["k"], rel=0.2
        )


def test_a_fit_lends_its_filter_and_marks_its_choice():
    x, y = collinear()
    fit = sr.fit(x, y, "tp", k="hkb", d=0.2, free="x1")
    path = sr.path(fit, d=[0, 0.2])
    assert path.chosen == fit.tuning and path.table.mse.unstack().shape == (41, 2)
    assert list(path.scaled) == ["x2", "x3", "x4"]
    assert sr.path(fit, "liu").parameters == ("d",)
    assert sr.path(sr.fit(x, y)).estimator.name == "ridge"


def test_points_without_an_estimate_are_gaps():
    file = FIXTURES / "cases/duplicate.csv"
    path = sr.path("y", file, k=[0, 0.1])
    assert list(path.table.df.isna()) == [True, False] and "repeats" in path.notes[-1]
    with pytest.raises(sr.EstimationError, match="repeats"):
        sr.path("y", file, "kl")


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        ("adaptive", {}, "no parameter to vary"),
        ("ridge", {"k": 1}, "no parameter to vary"),
        ("ridge", {"k": ["a"]}, "list of numbers"),
        ("ridge", {"k": []}, "list of numbers"),
        ("ridge", {"d": [0, 1]}, "no parameter 'd'"),
        ("pcr", {"r": [0.5]}, "whole numbers"),
        ("tp", {"k": range(1000)}, "limit is 5,000"),
    ],
)
def test_refusals(estimator, options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.path(*collinear(), estimator, **options)


def test_a_shrinker_that_is_not_a_filter_has_a_path_but_no_factors():
    x, y = collinear()
    path = sr.path(x, y, "elastic_net", l1=1)
    assert path.table.df.iloc[0] == pytest.approx(4) and path.table.df.iloc[-1] == 0
    k = path.table.index[50]
    np.testing.assert_allclose(path.coef.loc[k], sr.fit(x, y, "elastic_net", k=k, l1=1).coef)
    assert path.cv.notna().all(axis=None) and path.table.max_vif.isna().all()
    for name in ("factors", "vif"):
        with pytest.raises(sr.SpecificationError, match="needs a filter"):
            getattr(path, name)


@pytest.mark.parametrize("estimator", ["ridge", "lasso"])
def test_the_summary_warns_of_dropped_rows_as_that_of_a_fit_does(estimator):
    frame = dataset("portland_cement")
    path = sr.path("y ~ .", frame.assign(x1=frame.x1.mask(frame.index < 3)), estimator)
    assert list(path.summary().notes.warnings) == list(path.design.warnings) != []


@pytest.mark.parametrize("analysis", [sr.path, sr.compare])
def test_a_table_after_a_fit_is_not_taken_for_an_estimator(analysis):
    longley = sr.datasets.load("longley")
    with pytest.raises(sr.SpecificationError, match="leave out 'data'"):
        analysis(sr.fit("employed ~ gnp + year", longley), longley)
