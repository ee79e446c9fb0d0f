"""The default logistic and Poisson fits, against the peers' fastest unpenalised fits, and against
`LogisticRegressionCV`, which tunes a penalty as ours does."""

import warnings
from functools import partial

import numpy as np
from harness import Job, main
from scipy.special import expit

import shrinkreg as sr

CASES = [
    ("logistic", 500_000, 50),
    ("poisson", 2_000_000, 8),
    ("logistic", 50_000, 200),
    ("logistic", 20_000, 20),
    ("poisson", 20_000, 20),
    ("logistic", 1_000, 10),
]
TOLERANCE = 1e-6  # on the peers' gradients, which leaves them no nearer the maximum than we are


def sample(n, p, base, seed=0):
    """Predictors with pairwise correlation 0.8, and a response from the base's own model."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((n, p))
    x *= np.sqrt(0.2)
    x += np.sqrt(0.8) * rng.standard_normal((n, 1))
    signal = x @ rng.normal(0.3, 1, p)
    signal /= signal.std()
    if base == "logistic":
        return x, 1.0 * (rng.random(n) < expit(1.5 * signal - 0.5))
    return x, 1.0 * rng.poisson(np.exp(0.5 * signal + 0.5))


def peers(x, y, base):
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LogisticRegression, PoissonRegressor

    newton = {"solver": "newton-cholesky", "tol": TOLERANCE}
    if base == "logistic":
        sklearn, family = LogisticRegression(C=np.inf, **newton), "binomial"
    else:
        sklearn, family = PoissonRegressor(alpha=0, **newton), "poisson"
    glum = GeneralizedLinearRegressor(family=family, alpha=0, gradient_tol=TOLERANCE)
    return {"scikit-learn": partial(sklearn.fit, x, y), "glum": partial(glum.fit, x, y)}


def coefficients(x, y, base):
    return sr.fit(x, y, base=base).coef


def cross_validated(x, y):
    from sklearn.linear_model import LogisticRegressionCV

    with warnings.catch_warnings(action="ignore"):  # that its defaults will change
        return LogisticRegressionCV().fit(x, y)


def jobs():
    for base, n, p in CASES:
        x, y = sample(n, p, base)
        ours = partial(coefficients, x, y, base)
        yield Job(f"Default {base} fit, {n:,} × {p}", ours, peers(x, y, base))
    x, y = sample(1_000, 10, "logistic")
    tuned = {"LogisticRegressionCV": partial(cross_validated, x, y)}
    ours = partial(coefficients, x, y, "logistic")
    yield Job("Default logistic fit, 1,000 × 10, tuned peer", ours, tuned)


if __name__ == "__main__":
    main(jobs())
