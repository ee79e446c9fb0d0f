"""Each posterior against dense textbook formulas, and the adaptive one against its own prior."""

import numpy as np
import pytest
from scipy import integrate, linalg, special, stats
from support import collinear

import shrinkreg as sr

pytestmark = pytest.mark.filterwarnings("ignore:.*(more predictors|No degrees of freedom|aliased)")

X, Y = collinear(15, 3)
SHAPES = {"tall": (X, Y), "wide": collinear(8, 12), "aliased": (np.c_[X, X[:, 0]], Y)}


def textbook(x, y, covariance, mean, shape, rate, weights):
    """The normal-inverse-gamma update, with a flat prior on the intercept."""
    x = np.c_[np.ones(len(x)), x]
    precision = np.pad(np.linalg.inv(covariance), (1, 0))
    mean = np.r_[0, mean]
    spread = np.linalg.inv(precision + (x.T * weights) @ x)
    centre = spread @ (precision @ mean + (x.T * weights) @ y)
    scatter = (
        2 * rate + weights @ (y - x @ centre) ** 2 + (centre - mean) @ precision @ (centre - mean)
    )
    dof = 2 * shape + len(y) - 1
    return centre, spread, scatter / dof, dof


@pytest.mark.parametrize("data", SHAPES)
@pytest.mark.parametrize("form", ["k", "covariance"])
def test_the_conjugate_posterior(data, form):
    x, y = SHAPES[data]
    n, p = x.shape
    weights, mean = np.linspace(0.4, 1.6, n), np.linspace(-1, 1, p)
    covariance = np.eye(p) / 2 + (0.3 * np.outer(mean, mean) if form == "covariance" else 0)
    setting = {"k": 2, "scale": "none"} if form == "k" else {"covariance": covariance}
    post = sr.bayes(x, y, "conjugate", target=mean, shape=3, rate=2, weights=weights, **setting)
    centre, spread, sigma2, dof = textbook(x, y, covariance, mean, 3, 2, weights)
    law = stats.t(dof, centre, np.sqrt(sigma2 * spread.diagonal()))
    expected = np.c_[centre, law.std(), *law.interval(0.9), law.sf(0)]
    np.testing.assert_allclose(post.table(0.9), expected, rtol=1e-6, atol=1e-9)

    new = np.c_[np.ones(3), x[:3] + np.arange(p)]
    scales = np.sqrt(sigma2 * (((new @ spread) * new).sum(axis=1) + 1 / 4))
    found = post.predict(new[:, 1:], "prediction", weights=4)
    np.testing.assert_allclose(
        found.T, [new @ centre, *stats.t.interval(0.95, dof, new @ centre, scales)]
    )

    # Given the intercept, y is multivariate t; integrate the intercept out numerically.
    marginal = stats.multivariate_t(
        x @ mean, 2 / 3 * (np.diag(1 / weights) + x @ covariance @ x.T), df=6
    )
    grid = centre[0] + law.std()[0] * np.linspace(-40, 40, 2001)
    evidence = np.log(integrate.trapezoid(marginal.pdf(y - grid[:, None]), grid))
    assert post.log_marginal_likelihood == pytest.approx(evidence, abs=1e-6)

    draws = post.sample(40_000)
    whitened = np.linalg.solve(
        np.linalg.cholesky(spread * sigma2 * dof / (dof - 2)), (draws - centre).T
    )
    np.testing.assert_allclose(whitened @ whitened.T / 40_000, np.eye(p + 1), atol=0.04)


def test_the_flat_prior_gives_least_squares():
    post, fit = sr.bayes(X, Y, "flat"), sr.fit(X, Y, "none", cov="model")
    np.testing.assert_allclose(post.mean, fit.coef)
    np.testing.assert_allclose(post.interval(), fit.conf_int())
    np.testing.assert_allclose(post.predict(X, "prediction"), fit.predict(X, "prediction"))
    precision = post.sample(20_000, sigma=True).sigma ** -2
    assert stats.kstest(precision * 11 * fit.sigma**2, stats.chi2(11).cdf).pvalue > 0.01
    assert np.isnan(post.log_marginal_likelihood)


def test_the_g_prior_has_its_known_mean_and_bayes_factor():
    post, fit = sr.bayes(X, Y, "g(g=20)"), sr.fit(X, Y, "none")
    np.testing.assert_allclose(post.mean[1:], 20 / 21 * fit.coef[1:])
    null = sr.bayes("y ~ 1", {"y": Y}, "g")
    factor = (11 * np.log(21) - 14 * np.log(1 + 20 * (1 - fit.statistics["R²"]))) / 2
    assert post.log_marginal_likelihood - null.log_marginal_likelihood == pytest.approx(factor)


@pytest.mark.parametrize("data", SHAPES)
def test_the_spectral_posterior_is_the_mixture_of_its_conjugate_priors(data):
    x, y = SHAPES[data]
    post, fit = sr.bayes(x, y), sr.fit(x, y, "spectral")
    np.testing.assert_allclose(post.mean, fit.coef, rtol=1e-5)
    np.testing.assert_allclose(post.interval(), fit.conf_int(method="posterior"))

    prior, problem = fit.solution.prepared.posterior, fit.solution.problem
    seen = problem.lam > 0
    vectors, lengths = problem.vectors[:, seen], problem.inverse_lengths
    basis, n = np.c_[vectors, linalg.null_space(vectors.T)] * lengths[:, None], len(y)
    logs, tails, lower = [], [], post.interval().lower.to_numpy()
    for g in np.flatnonzero(prior.weights > 1e-8):
        variances = np.full(len(basis), prior.unseen[g])
        variances[: seen.sum()] = prior.signal[g, seen] / problem.lam[seen]
        root = basis * np.sqrt(variances)  # the slopes are root z, with z standard normal
        centre, spread, sigma2, dof = textbook(
            x @ root, y, np.eye(len(root)), 0 * lengths, 0, 0, np.ones(n)
        )
        evidence = np.linalg.slogdet(spread)[1] / 2 + special.gammaln(dof / 2)
        logs.append(prior.log_prior[g] + evidence - dof / 2 * np.log(np.pi * dof * sigma2))
        back = linalg.block_diag(1, root)
        scales = np.sqrt(sigma2 * (back @ spread @ back.T).diagonal())
        tails.append(special.stdtr(dof, (lower - back @ centre) / scales))
    assert post.log_marginal_likelihood == pytest.approx(special.logsumexp(logs), abs=1e-4)
    np.testing.assert_allclose(special.softmax(logs) @ tails, 0.025, atol=1e-4)
    np.testing.assert_allclose((post.sample(40_000) < lower).mean(), 0.025, atol=0.004)


@pytest.mark.parametrize(
    ("data", "prior", "options", "message"),
    [
        ("wide", "flat", {}, "more predictors"),
        ("aliased", "g", {}, "'x4' repeats 'x1'"),
        ("tall", "conjugat", {}, "Did you mean 'conjugate'"),
        ("tall", "flat", {"g": 3}, "no setting of the prior 'flat'"),
        ("tall", "g", {"g": -1}, "positive number"),
        ("tall", "conjugate", {"shape": 2}, "rate"),
        ("tall", "conjugate", {"covariance": np.ones((3, 3))}, "positive definite"),
        ("tall", "conjugate", {"covariance": 1, "k": 1}, "not both"),
        ("tall", "adaptive", {"base": "huber"}, "normal errors"),
    ],
)
def test_refusals(data, prior, options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.bayes(*SHAPES[data], prior, **options)
