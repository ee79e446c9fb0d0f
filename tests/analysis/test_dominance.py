import numpy as np
import pytest
from support import FIXTURES, collinear

import shrinkreg as sr
from shrinkreg.shrinkage.catalogue import CATALOGUE

X, Y = collinear(n=30, p=3, rho=0.95, sigma=2)
LENGTHS = np.linalg.norm(X - X.mean(axis=0), axis=0)
BETA = np.array([0.3, -0.2, 0.5])


def mse_matrix(estimator, beta, sigma, **options):
    """Of the scaled slopes, from the estimator's response to each row: it is affine in y."""

    def slopes(y):
        return sr.fit(X, y, estimator, **options).coef.to_numpy()[1:] * LENGTHS

    at_y = slopes(Y)
    linear = np.array([slopes(Y + step) - at_y for step in np.eye(len(Y))]).T
    bias = at_y + linear @ (X @ beta - Y) - beta * LENGTHS
    return sigma**2 * linear @ linear.T + np.outer(bias, bias)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": "none"},
        {"free": "x2"},
        {"target": [0.2, 0, 0.4]},
        {"target_fraction": 0.9},
        {"restrictions": "x1 + x2 = 1"},
    ],
)
def test_margins_agree_with_brute_force(options):
    a, b = sr.fit(X, Y, "kl(k=0.01)", **options), sr.fit(X, Y, "liu(d=0.6)")
    result = sr.dominance(a, b, beta=BETA, sigma=2)
    gap = mse_matrix("liu(d=0.6)", BETA, 2) - mse_matrix("kl(k=0.01)", BETA, 2, **options)
    root = np.linalg.cholesky(np.corrcoef(X.T)) / 2
    expected = [np.linalg.eigvalsh(root.T @ gap @ root)[0], np.trace(gap)]
    np.testing.assert_allclose(result.table.margin, expected, rtol=1e-6)


def test_the_verdict_follows_the_eigenvalues_over_the_catalogue():
    rng, verdicts = np.random.default_rng(0), []
    values = {"k": 0.05, "d": 0.4, "r": 2}
    filters = [e for e in CATALOGUE.values() if e.linear]
    fits = [sr.fit(X, Y, e.name, **{n: values[n] for n in e.parameters}) for e in filters]
    for _ in range(150):
        a, b = (fits[i] for i in rng.choice(len(fits), 2, replace=False))
        result = sr.dominance(a, b, beta=rng.normal(size=3) * 10 ** rng.uniform(-2.5, 0))
        difference = result._pair.difference()
        verdicts.append(result.matrix)
        assert result.matrix == (difference.eigenvalues[0] > -1e-9)
    assert 20 < sum(verdicts) < 130


def test_the_plug_in_mse_is_the_fits_own():
    a, b = sr.fit(X, Y, "ridge"), sr.fit(X, Y, "none")
    np.testing.assert_allclose(sr.dominance(a, b).mse, [a.mse, b.mse])


def test_equal_filters_tie_even_on_ill_conditioned_data():
    frame, options = sr.datasets.load("longley"), {"scale": "none", "intercept": "none"}
    a, b = (sr.fit("employed", frame, e, **options) for e in ("dk(k=0.2, d=0.5)", "kl(k=0.3)"))
    result = sr.dominance(a, b)
    assert list(result.table.winner) == ["tie", "tie"] and not result.table.share_a.any()


def test_shares_agree_with_theobalds_condition_over_draws():
    fit, rng, nu = sr.fit(X, Y, "none"), np.random.default_rng(1), len(X) - 4
    sigma = fit.sigma * np.sqrt(nu / rng.chisquare(nu, 20_000))
    noise = rng.multivariate_normal(np.zeros(3), np.linalg.inv(np.corrcoef(X.T)), 20_000)
    scaled = fit.coef.to_numpy()[1:] * LENGTHS + sigma[:, None] * noise
    for k in (0.005, 0.02):
        form = np.linalg.inv(2 / k * np.eye(3) + np.linalg.inv(np.corrcoef(X.T)))
        share = np.mean(np.sum(scaled @ form * scaled, axis=1) < sigma**2)
        result = sr.dominance(sr.fit(X, Y, "ridge", k=k), sr.fit(X, Y, "none"))
        assert result.table.share_a["matrix"] == pytest.approx(share, abs=0.03)
    assert 0.02 < share < 0.98


def test_the_region_is_the_verdict_at_each_point():
    def result(k, d):
        return sr.dominance(sr.fit(X, Y, "ntpkl", k=k, d=d), sr.fit(X, Y, "ridge", k=k), beta=BETA)

    region = result(0.1, 0.5).region(k=[0.001, 0.03, 3], d=[0.1, 0.9])
    for (k, d), row in region.iterrows():
        there = result(k, d)
        np.testing.assert_allclose(row[:2].astype(float), there.table.margin)
        assert (row.matrix, row.scalar) == (there.matrix, there.scalar)
    assert 0 < region.scalar.sum() < 6
    assert (
        "for k up to about"
        in sr.dominance(sr.fit(X, Y, "ridge"), sr.fit(X, Y, "none")).sentences[-1]
    )


def test_aliased_columns_are_compared_where_they_can_be():
    with pytest.warns(sr.ShrinkregWarning):
        a, b = (sr.fit("y", FIXTURES / "cases/duplicate.csv", e) for e in ("ridge(k=1e-4)", "none"))
    result = sr.dominance(a, b)
    assert result.matrix and "that the data determine" in result.notes[-1]


def test_least_squares_needs_a_sandwich_to_meet_gls():
    gls = sr.fit(X, Y, "none", base="ar1")
    with pytest.raises(sr.SpecificationError, match='cov="HAC"'):
        sr.dominance(gls, sr.fit(X, Y, "none"))
    mended = sr.fit(X, Y, "none", cov="HAC")
    mse = sr.dominance(gls, mended).mse
    assert mse.iloc[1] / mse.iloc[0] == pytest.approx(
        (mended.se[1:] ** 2 @ LENGTHS**2) / (gls.se[1:] ** 2 @ LENGTHS**2)
    )


def test_refusals():
    a, b = sr.fit(X, Y, "ridge"), sr.fit(X, Y, "none")
    huber = sr.fit(X, Y, base="huber")
    for other, options, message in [
        (sr.fit(X, Y + (np.arange(30) == 3)), {}, "same rows"),
        (sr.fit(X, -Y), {}, "same rows"),
        (sr.fit(X[:, :2], Y), {}, "only one has 'x3'"),
        ("none", {}, "not str"),
        (b, {"beta": [1, 2]}, "2 values"),
        (b, {"beta": {"x1": 1}}, "no value for 'x2' and 'x3'"),
        (b, {"beta": [1, 2, np.nan]}, "finite"),
        (b, {"sigma": -1}, "positive"),
        (huber, {"sigma": 1}, "as a pair"),
    ]:
        with pytest.raises(sr.SpecificationError, match=message):
            sr.dominance(a, other, **options)
    with pytest.raises(sr.SpecificationError, match="different models"):
        sr.dominance(huber, sr.fit(X, Y, base="ar1"))


def test_a_shrinker_that_is_not_a_filter_is_refused():
    x, y = collinear()
    with pytest.raises(sr.SpecificationError, match="'elastic_net' is not a filter"):
        sr.dominance(sr.fit(x, y, "none"), sr.fit(x, y, "elastic_net", k=1))


def test_the_default_is_compared_with_its_tuning_held_fixed():
    a, b = sr.fit(X, Y), sr.fit(X, Y, "ridge", k=0.1)
    assert list(sr.dominance(a, b).mse) == pytest.approx([a.mse, b.mse])
    assert "flat prior" in sr.dominance(a, b).sentences[1]
    assert sr.dominance(a, a).table.winner.tolist() == ["tie", "tie"]

    # By the definition, from the linear map that takes the unshrunk slopes to the default's.
    shrunk, z = a.solution.shrunk, (X - X.mean(axis=0)) / LENGTHS
    linear = shrunk.jacobian @ shrunk.problem.vectors.T
    truth, unshrunk = BETA * LENGTHS, np.linalg.lstsq(z, Y)[0]
    bias = a.coef.to_numpy()[1:] * LENGTHS + linear @ (truth - unshrunk) - truth
    variance = 4 * np.trace(linear @ np.linalg.inv(z.T @ z) @ linear.T)
    verdict = sr.dominance(a, b, beta=BETA, sigma=2)
    assert verdict.mse["adaptive"] == pytest.approx(variance + bias @ bias)
    assert verdict.region(k=[0.1]).scalar_margin[0.1] == pytest.approx(verdict.table.margin.scalar)
