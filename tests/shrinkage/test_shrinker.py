"""A shrinker written outside the package, and the filters' shortcuts against the general forms."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import collinear

import shrinkreg as sr

X, Y = collinear(30, 4, 0.8, seed=3)


class Threshold(sr.Shrinker):
    """Soft thresholding of the scaled slopes, with no Jacobian."""

    name = "threshold"
    defaults = {"k": "cv"}  # noqa: RUF012

    def solve(self, problem, values):
        base = np.einsum("...jm,...m->...j", problem.vectors, problem.alpha)
        kept = np.maximum(np.abs(base) - values["k"][..., None], 0)
        return sr.Solved(problem, np.sign(base) * kept)


@pytest.mark.parametrize(
    "options", [{}, {"free": "x2", "target": [1, 0, 2, 0]}, {"restrictions": "x1 = 1 +/- 0.3"}]
)
def test_a_filter_s_statistics_are_those_of_its_jacobian(options):
    filtered = sr.fit(X, Y, "kl", k=0.1, **options).solution.shrunk
    general = sr.Solved(filtered.problem, filtered.scaled, lambda: filtered.jacobian)
    root = np.random.default_rng(0).normal(size=(5, 3))
    for a, b in [(filtered, general), (filtered.toward_base(0.3), general.toward_base(0.3))]:
        for name in ("alpha", "coef", "df", "df_saved", "rss", "bias", "mse", "covariance_root"):
            assert_allclose(getattr(b, name), getattr(a, name), 1e-10, 1e-12, err_msg=name)
        assert_allclose(b.carry(root), a.carry(root), 1e-10, 1e-12)
        assert_allclose(b.distance(0.5), a.distance(0.5), 1e-10)


def test_a_shrinker_needs_only_solve():
    fit, lengths = sr.fit(X, Y, Threshold(), k=3), np.linalg.norm(X - X.mean(axis=0), axis=0)
    base = fit.base_coef.to_numpy()[1:]
    assert_allclose(fit.coef.iloc[1:], np.sign(base) * np.maximum(np.abs(base) - 3 / lengths, 0))
    assert fit.residuals.mean() == pytest.approx(0, abs=1e-12)
    assert np.isnan(fit.df)
    assert np.isfinite(fit.conf_int()).all(axis=None)
    assert "threshold" in str(fit.summary()).lower()


def test_it_is_tuned_compared_and_studied_like_any_other():
    assert np.isfinite(sr.fit(X, Y, Threshold()).bootstrap(20).coef).all(axis=None)
    assert "threshold" in sr.compare(X, Y, [Threshold(), "ridge"]).table.index
    study = sr.Study(n=30, p=3, estimators=["none", Threshold()], reps=10)
    assert not sr.simulate(study).table.failed.any()
