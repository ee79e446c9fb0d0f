import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.stats import chi2
from support import FIXTURES, collinear, dataset

import shrinkreg as sr


def test_profile_intervals_and_tests_agree_with_r():
    """`confint`, which interpolates, and `drop1`."""
    fit = sr.fit(
        "species ~ stags + bark + aspect",
        dataset("possum_diversity"),
        "none",
        base="poisson",
        cov="model",
    )
    lower = [-0.774743, 0.033167, 0.015631, -0.262304, -0.256501, -0.951297]
    upper = [-0.021660, 0.066755, 0.064283, 0.474921, 0.480423, 0.004379]
    assert_allclose(fit.conf_int().T, [lower, upper], atol=5e-5)
    table = sr.likelihood_ratio(fit)
    assert_allclose(table.chi2, [30.460657934, 9.819093463, 8.3498974092], 1e-8)
    assert list(table.df) == [1, 1, 3]
    assert_allclose(fit.p_values[["stags", "bark"]], table.p_value[:2], 1e-7)


def test_the_likelihood_ratio_finds_what_wald_misses():
    fit = sr.fit("remission", dataset("cancer_remission"), base="logistic", cov="model")
    assert fit.p_values.li == pytest.approx(0.037, abs=5e-4)
    assert fit.conf_int().lower.li > 0


def test_firth_profile_by_brute_force():
    frame = pd.read_csv(FIXTURES / "cases/separation_quasi.csv")
    fit = sr.fit("y", frame, "none", base="firth", cov="model")
    x, y = np.c_[np.ones(len(frame)), frame[["x1", "x2", "flag"]]], frame.y.to_numpy()

    def least_deviance(flag):
        def deviance(rest):
            eta = x @ np.r_[rest, flag]
            information = x.T / (2 + 2 * np.cosh(eta)) @ x
            return 2 * (np.logaddexp(0, eta) - y * eta).sum() - np.linalg.slogdet(information)[1]

        return minimize(deviance, np.zeros(3)).fun

    losses = [least_deviance(b) for b in (*fit.conf_int().loc["flag"], 0)]
    losses = np.array(losses) - least_deviance(fit.coef.flag)
    assert_allclose(losses[:2], chi2.ppf(0.95, 1), 1e-6)
    assert fit.p_values.flag == pytest.approx(chi2.sf(losses[2], 1))
    assert sr.likelihood_ratio(fit, "flag").chi2.item() == pytest.approx(losses[2])


def test_a_separating_column_can_still_be_tested():
    frame = pd.read_csv(FIXTURES / "cases/separation_quasi.csv")
    with pytest.warns(sr.ShrinkregWarning):
        fit = sr.fit("y", frame, base="logistic")
    without, supremum = (
        sr.fit("y ~ x1 + x2", rows, "none", base="logistic").statistics["deviance"]
        for rows in (frame, frame[frame.flag == 0])
    )
    assert sr.likelihood_ratio(fit, "flag").chi2.item() == pytest.approx(without - supremum)


def test_least_squares_gets_the_f_test():
    fit = sr.fit("stack_loss", dataset("stack_loss"), cov="model")
    assert_allclose(sr.likelihood_ratio(fit).p_value, fit.p_values[1:], 1e-8)
    assert sr.likelihood_ratio(fit, fit.terms[1:]).F.item() == pytest.approx(59.9022, abs=1e-4)


def test_refusals():
    frame = dataset("stack_loss")
    with pytest.raises(sr.SpecificationError, match="Did you mean 'air_flow'"):
        sr.likelihood_ratio(sr.fit("stack_loss", frame), "airflow")
    with pytest.raises(sr.SpecificationError, match="Wald"):
        sr.likelihood_ratio(sr.fit("stack_loss", frame, base="huber"))


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_single_terms_of_wide_data_are_refused():
    x, y = collinear(12, 20)
    with pytest.raises(sr.EstimationError, match="more predictors than rows"):
        sr.likelihood_ratio(sr.fit(x, y > np.median(y), base="logistic"))
