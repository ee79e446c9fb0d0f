import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import collinear, dataset

import shrinkreg as sr
from shrinkreg.bases.glm import maximum
from shrinkreg.numerics import newton

X = collinear(40, 2)[0]
BINARY, COUNTS = np.arange(40) % 2, np.arange(40) % 5


@pytest.mark.parametrize(
    ("y", "base", "advice"),
    [
        (COUNTS, "logistic", "poisson.*trials"),
        (COUNTS - 1.5, "firth", 'base="ols"'),
        (BINARY + 1, "logistic", "Recode it as 0 and 1.*event="),
        (COUNTS / 4, "logistic", "proportions.*trials"),
        (BINARY * 0, "logistic", "same outcome"),
        (COUNTS - 1, "poisson", 'needs counts.*base="ols"'),
        (COUNTS + 0.5, "negbin", "whole counts.*poisson.*offset"),
        (COUNTS * 0, "poisson", "0 in every row"),
        (np.where(BINARY, "yes", "no"), "poisson", 'base="logistic"'),
        (COUNTS, "gamma", "positive values.*poisson"),
        (BINARY, "gamma", "positive values.*logistic"),
    ],
)
def test_an_unsuitable_response_is_refused_with_the_base_to_use(y, base, advice):
    with pytest.raises(sr.DataError, match=advice):
        sr.fit(X, y, base=base)


def test_labels_booleans_and_gaps_in_the_response():
    expected = sr.fit(X[1:], BINARY[1:], base="logistic").coef
    for y in (BINARY == 1, np.where(BINARY, "yes", "no")):
        assert_allclose(sr.fit(X[1:], y[1:], base="logistic").coef, expected)
    with pytest.warns(sr.ShrinkregWarning, match="missing"):
        assert_allclose(sr.fit(X, np.r_[np.nan, BINARY[1:]], base="logistic").coef, expected)


def test_overdispersion_is_a_warning_with_its_remedy():
    frame = dataset("possum_diversity")
    with pytest.warns(sr.ShrinkregWarning, match="Overdispersion.*negbin"):
        fit = sr.fit("stags ~ shrubs + bark", frame, base="poisson")
    assert fit.statistics["Pearson χ²/df"] > 3
    assert "Rate ratios" in str(sr.fit("stags ~ shrubs + bark", frame, base="negbin").summary())


def test_few_events_are_noted():
    fit = sr.fit(X, np.arange(40) % 5 == 0, "none", base="logistic")
    assert any("4 events per variable" in note and "firth" in note for note in fit.notes)
    assert "Odds ratios" in str(fit.summary())


def test_a_fit_that_does_not_converge_is_refused(monkeypatch):
    monkeypatch.setattr(maximum, "maximise", lambda *a: newton.maximise(*a, iterations=1))
    with pytest.raises(sr.EstimationError, match="did not converge"):
        sr.fit(X, COUNTS, base="poisson")
