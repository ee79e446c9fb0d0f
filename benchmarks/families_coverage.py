"""How often the default 95% intervals of the beta, Bell, probit and complementary log-log bases
hold the truth at n = 100, and how often a new count's does when the counts are overdispersed.

    python benchmarks/families_coverage.py [SAMPLES]

The predictors have correlation 0.8. "Least" is the coverage of the coefficient that fares worst.
"""

import sys
import warnings

import numpy as np

import shrinkreg as sr

N, SLOPES = 100, np.array([0.5, -0.3, 0.2, 0])
# The base, its intercept and its dispersion.
CELLS = [
    ("beta", 0, 1 / 30),
    ("beta", -2, 1 / 5),
    ("bell", 0.5, 0),
    ("probit", -0.3, 0),
    ("cloglog", -0.5, 0),
]
# Counts about a mean, whose variance is not Poisson's alone.
COUNTS = {
    "μ": lambda mean, rng: rng.poisson(mean),
    "4μ": lambda mean, rng: rng.poisson(rng.gamma(mean / 3, 3)),
    "μ + μ²/2": lambda mean, rng: rng.poisson(rng.gamma(2, mean / 2)),
}


def predictors(rng):
    return np.sqrt(0.2) * rng.normal(size=(N, len(SLOPES))) + np.sqrt(0.8) * rng.normal(size=(N, 1))


def holds(limits, values):
    return (limits.lower.to_numpy() <= values) & (values <= limits.upper.to_numpy())


def of_base(name, intercept, dispersion, samples):
    base, rng = sr.bases.BASES[name](), np.random.default_rng(0)
    law, coefficients, responses = base.distribution.with_dispersion(dispersion), [], []
    for _ in range(samples):
        x, new = predictors(rng), predictors(rng)
        y, later = (law.draw(base.mean(intercept + each @ SLOPES), rng) for each in (x, new))
        fit = sr.fit(x, y, base=base)
        coefficients.append(holds(fit.conf_int(), np.r_[intercept, SLOPES]))
        if not law.support.binary:
            responses.append(holds(fit.predict(new, "prediction"), later))
    each = np.mean(coefficients, axis=0)
    new = f"{np.mean(responses):.1%}" if responses else ""
    print(f"| {name} | {intercept} | {each.mean():.1%} | {each.min():.1%} | {new} |", flush=True)


def of_counts(variance, draw, samples):
    """In all, and in the fifth of the new rows with the largest means."""
    rng, held = np.random.default_rng(0), []
    for _ in range(samples):
        x, new = predictors(rng), predictors(rng)
        new = new[np.argsort(new @ SLOPES)]
        y, later = (draw(np.exp(2 + 2 * each @ SLOPES), rng) for each in (x, new))
        held.append(holds(sr.fit(x, y, base="poisson").predict(new, "prediction"), later))
    print(f"| {variance} | {np.mean(held):.1%} | {np.mean(held, axis=0)[-N // 5 :].mean():.1%} |")


if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    samples = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Base | Intercept | Coefficients | Least | New response |")
    for cell in CELLS:
        of_base(*cell, samples)
    print("| Variance under poisson | New count | Largest fifth |")
    for variance, draw in COUNTS.items():
        of_counts(variance, draw, samples // 4)
