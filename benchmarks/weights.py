"""Coverage and error with sampling weights, exposures and amounts: python benchmarks/weights.py"""

import warnings

import numpy as np

import shrinkreg as sr

SAMPLES, ROWS = 400, 150
SLOPES = np.array([0.4, -0.3, 0.2, 0, 0])


def sample(case: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, dict]:
    """Predictors with correlation 0.7, a response, and the options of its fit."""
    x = np.sqrt(0.3) * rng.normal(size=(ROWS, 5)) + np.sqrt(0.7) * rng.normal(size=(ROWS, 1))
    eta, w = x @ SLOPES, rng.lognormal(0, 0.8, ROWS)
    y, base, weights = {
        "sampling weights, ols": (eta + rng.normal(size=ROWS), "ols", 1000 * w),
        "sampling weights, logistic": (rng.logistic(size=ROWS) < eta, "logistic", 1000 * w),
        "sampling weights, poisson": (rng.poisson(np.exp(eta)), "poisson", 1000 * w),
        "rates, mostly 0": (rng.poisson(0.3 * w * np.exp(eta)) / w, "poisson", w),
        "rates of many events": (rng.poisson(50 * w * np.exp(eta)) / (1e5 * w), "poisson", w),
        "amounts": (np.exp(eta) * rng.gamma(2, 500, ROWS), "poisson", None),
    }[case]
    return x, y, {"base": base, "weights": weights}


def measure(case: str) -> str:
    rng, covered, errors = np.random.default_rng(0), [], []
    for _ in range(SAMPLES):
        x, y, options = sample(case, rng)
        table = sr.fit(x, y, **options).table().iloc[1:]
        covered.append((table.lower <= SLOPES) & (table.upper >= SLOPES))
        errors.append([((table[name] - SLOPES) ** 2).sum() for name in ("coef", "base_coef")])
    shrunk, plain = np.mean(errors, axis=0)
    return f"| {case} | {np.mean(covered):.1%} | {shrunk / plain:.2f} |"


if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    print("| Case | Covers | MSE over the unshrunk fit's |\n|---|--:|--:|")
    for kind in ("ols", "logistic", "poisson"):
        print(measure(f"sampling weights, {kind}"))
    for case in ("rates, mostly 0", "rates of many events", "amounts"):
        print(measure(case))
