"""The default logistic and Poisson fits, against the fastest unpenalised fits of the peers."""

from functools import partial

import numpy as np
from harness import Job, main
from scipy.special import expit

import shrinkreg as sr

SHAPES = [(500_000, 50), (2_000_000, 8), (50_000, 200), (20_000, 20), (1_000, 10)]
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


def jobs():
    for n, p in SHAPES:
        for base in ("logistic", "poisson"):
            x, y = sample(n, p, base)
            ours = partial(coefficients, x, y, base)
            yield Job(f"Default {base} fit, {n:,} × {p}", ours, peers(x, y, base))


if __name__ == "__main__":
    main(jobs())
