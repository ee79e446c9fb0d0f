"""The data have the distributions that the settings name."""

import numpy as np
import pytest

import shrinkreg as sr
from shrinkreg.study.samples import Population

OUTSIDE = np.random.default_rng(0)
LAGS = abs(np.arange(4)[:, None] - np.arange(4))
FIRST_THREE = np.outer([1, 1, 1, 0], [1, 1, 1, 0])


def population(**settings):
    return Population(sr.Study(**{"beta": "top", "estimators": "none"} | settings).cells[0], 0)


@pytest.mark.parametrize(
    ("design", "expected"),
    [
        ("shared", np.full((4, 4), 0.36)),
        ("equicorrelated", np.full((4, 4), 0.6)),
        ("ar1", 0.6**LAGS),
        ("block(size=2)", np.kron(np.eye(2), np.full((2, 2), 0.6))),
        ("uniform(correlated=3)", 0.6 * FIRST_THREE),
        ("shared_last", np.where(FIRST_THREE, 0.36, 0.6)),
    ],
)
def test_correlations(design, expected):
    x = population(design=design, n=100_000, rho=0.6).x
    np.testing.assert_allclose(np.corrcoef(x.T)[LAGS > 0], expected[LAGS > 0], atol=0.012)
    spread = np.sqrt(1 / 12) if design.startswith("uniform") else 1
    np.testing.assert_allclose(x.std(axis=0)[:3], spread, rtol=0.01)


def test_a_correlation_matrix():
    x = population(correlation=(-0.5) ** LAGS, n=50_000).x
    np.testing.assert_allclose(np.cov(x.T), (-0.5) ** LAGS, atol=0.03)


def test_directions_of_beta():
    for name, which in (("top", -1), ("bottom", 0)):
        truth = population(beta=name, intercept="none", length=2).truth
        gram = truth.x.T @ truth.x
        np.testing.assert_allclose(gram @ truth.beta, np.linalg.eigvalsh(gram)[which] * truth.beta)
        assert np.linalg.norm(truth.beta) == pytest.approx(2)
        assert truth.beta[0] > 0
    assert list(population(beta="sparse").truth.beta) == [1, 0, 0, 0]
    assert list(population(beta=[0.8, 0.1, 0.6]).truth.beta) == [0.8, 0.1, 0.6]


def test_responses_completed_from_sufficient_statistics_are_independent_normals():
    drawn = population(n=8, p=3, sigma=2)
    errors = (drawn.rows(range(40_000)).y - drawn.truth.eta) / 2
    np.testing.assert_allclose(errors.T @ errors / 40_000, np.eye(8), atol=0.025)
    np.testing.assert_allclose((errors**4).mean(axis=0), 3, atol=0.2)
    np.testing.assert_allclose(np.corrcoef(errors.T**2), np.eye(8), atol=0.025)


def expit(eta):
    return 1 / (1 + np.exp(-eta))


# The mean from the linear predictor and the variance from the mean, at sigma = 0.5.
ADDITIVE = (lambda eta: eta, lambda mu: 0.25)
MOMENTS = {
    **dict.fromkeys(["ols", "huber", "bisquare", "mm", "ar1"], ADDITIVE),
    "logistic": (expit, lambda mu: mu * (1 - mu)),
    "firth": (expit, lambda mu: mu * (1 - mu)),
    "firth(model=poisson)": (np.exp, lambda mu: mu),
    "poisson": (np.exp, lambda mu: mu),
    "negbin": (np.exp, lambda mu: mu + 0.25 * mu**2),
    "gamma": (np.exp, lambda mu: 0.25 * mu**2),
    "inverse_gaussian": (np.exp, lambda mu: 0.25 * mu**3),
}


def assert_moments(y, mean, variance):
    """Each row's, within 4.5 standard errors and a few percent."""
    assert (abs(y.mean(axis=0) - mean) < 4.5 * np.sqrt(variance / len(y))).all()
    np.testing.assert_allclose(y.var(axis=0), variance, rtol=0.06)


@pytest.mark.parametrize("base", MOMENTS)
def test_each_base_draws_responses_with_the_mean_and_variance_of_its_theory(base):
    sigma = None if base.startswith(("logistic", "firth", "poisson")) else 0.5
    drawn = population(n=6, base=base, sigma=sigma, length=0.3, beta0=0.5)
    mean, variance = MOMENTS[base]
    mu = mean(drawn.truth.eta)
    assert_moments(drawn.rows(range(60_000)).y, mu, variance(mu))


def test_heteroscedastic_responses_have_a_variance_that_follows_x1():
    drawn = population(n=6, base="heteroscedastic", sigma=0.5)
    x1 = drawn.x[:, 0]
    relative = np.exp(x1 / x1.std())
    variance = 0.25 * relative / relative.mean()
    assert_moments(drawn.rows(range(60_000)).y, drawn.truth.eta, variance)


def test_ar1_responses_are_serially_correlated():
    y = population(n=4, p=1, base="ar1").rows(range(60_000)).y
    np.testing.assert_allclose(np.corrcoef(y.T), 0.5**LAGS, atol=0.02)


def test_a_base_for_unusual_errors_gets_them_by_default():
    cells = sr.Study(beta="top", base=["ols", "ar1", "heteroscedastic", "logistic"]).cells
    assert [cell.labels["errors"] for cell in cells] == ["normal", "ar1", "heteroscedastic", None]


def test_outliers():
    clean, wild = (population(base="huber", outliers=q).rows(range(9)).y for q in (0, 0.1))
    added = np.sort(wild - clean, axis=1)
    np.testing.assert_allclose(added[:, -5:] / clean.max(axis=1, keepdims=True), 10)
    assert not added[:, :-5].any()
    clean, wild = (population(base="logistic", outliers=q).rows(range(9)).y for q in (0, 0.1))
    assert (abs(wild - clean).sum(axis=1) == 5).all()


def test_leverage_moves_x_and_leaves_y():
    clean, wild = (population(base="huber", leverage=q) for q in (0, 0.06))
    moved = abs(wild.x - clean.x) / clean.x.std(axis=0)
    np.testing.assert_allclose((moved[moved.any(axis=1)] ** 2).mean(axis=1), [100] * 3)
    np.testing.assert_array_equal(wild.rows(range(3)).y, clean.rows(range(3)).y)


@pytest.mark.parametrize(
    "settings", [{}, {"errors": "contaminated", "outliers": 0.1}, {"base": "negbin"}]
)
def test_a_replication_does_not_depend_on_its_batch(settings):
    drawn = population(n=300, **settings)
    whole = drawn.rows(range(200)).y
    np.testing.assert_allclose(drawn.rows(range(61, 131)).y, whole[61:131], atol=1e-12)
    assert len(np.unique(whole, axis=0)) == 200


def test_own_x_is_standardised_unless_beta_is_given():
    frame = sr.datasets.load("longley")
    drawn = population(x=frame, columns=". - employed", r2=0.8)
    np.testing.assert_allclose(drawn.x.std(axis=0, ddof=1), 1)
    assert drawn.truth.sigma**2 == pytest.approx(drawn.truth.eta.var() / 4)
    fit = sr.fit("employed ~ gnp + year", frame, "none")
    drawn = population(x=frame, columns=["year", "gnp"], beta=fit.coef, sigma=fit.sigma)
    np.testing.assert_allclose(drawn.truth.eta, fit.predict(frame))


def test_own_design_errors_and_generator():
    drawn = population(
        n=5,
        p=2,
        design=lambda rng, n, p, rho: rho * np.arange(n * p).reshape(n, p),
        errors=lambda rng, shape: np.ones(shape),
        sigma=3,
    )
    assert drawn.x[4, 1] == 0.9 * 9
    np.testing.assert_allclose(drawn.rows(range(2)).y[1], drawn.truth.eta + 3)
    study = sr.Study(beta="top", estimators="none", generator=lambda rng, t: 2 * t.eta, reps=3)
    assert sr.simulate(study).table.mse[0] == pytest.approx(1)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"generator": lambda rng, truth: [1, 2]}, "50 numbers at each call"),
        ({"generator": lambda rng, truth: truth.eta * np.nan}, "missing, infinite"),
        ({"generator": lambda rng, truth: truth.eta, "base": "logistic"}, "binary"),
        ({"errors": lambda rng, shape: OUTSIDE.normal(size=shape)}, "two results from one seed"),
        ({"design": lambda rng, n, p, rho: OUTSIDE.normal(size=(n, p))}, "for the design"),
        ({"design": lambda rng, n, p, rho: np.ones(n)}, "50 rows of 4"),
        ({"measures": {"all": lambda coef, truth: coef}}, "one number for each replication"),
        ({"base": "poisson", "beta0": 800}, "too large to draw"),
    ],
)
def test_unusable_data_are_refused(settings, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.simulate(sr.Study(beta="top", estimators="none", reps=3, **settings))
