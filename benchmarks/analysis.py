"""Diagnosing and comparing: speed against peers or, with `alarms` or `curves`, error rates."""

import sys

import numpy as np
from harness import Job, main
from scipy.signal import lfilter

import shrinkreg as sr

ALPHAS = np.logspace(-4, 4, 30)
SHAPES = ((15, 4), (30, 3), (30, 10), (100, 5), (200, 30), (2000, 5))


def sample(n, p, rng):
    x = rng.normal(size=(n, p)) + 3 * rng.normal(size=(n, 1))
    return x, x @ rng.normal(1, 1, p) + np.sqrt(p) * rng.normal(size=n)


def statsmodels_vifs(x):
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    columns = np.column_stack([np.ones(len(x)), x])
    return [variance_inflation_factor(columns, j) for j in range(1, columns.shape[1])]


def ridge_cv_loop(x, y, estimators):
    """Each estimator scaled and tuned on all the rows, and again in each of ten folds."""
    from sklearn.linear_model import RidgeCV
    from sklearn.model_selection import KFold
    from sklearn.preprocessing import StandardScaler

    for _ in range(estimators):
        RidgeCV(ALPHAS).fit(StandardScaler().fit_transform(x), y)
        for train, test in KFold(10).split(x):
            scaler = StandardScaler().fit(x[train])
            model = RidgeCV(ALPHAS).fit(scaler.transform(x[train]), y[train])
            np.mean((y[test] - model.predict(scaler.transform(x[test]))) ** 2)


def jobs():
    rng = np.random.default_rng(0)
    x, _ = sample(20_000, 30, rng)
    yield Job(
        "All VIFs, 20,000 × 30",
        lambda: sr.diagnose(x).vif,
        {"statsmodels": lambda: statsmodels_vifs(x)},
    )
    for n, p in ((100, 8), (5_000, 30)):
        data = sample(n, p, rng)
        count = len(sr.compare(*data).fits) - 1  # the model with no predictors is no estimator
        yield Job(
            f"Default compare, {n:,} × {p}",
            lambda data=data: sr.compare(*data).table,
            {"RidgeCV in a loop": lambda data=data, count=count: ridge_cv_loop(*data, count)},
        )


def faulty(fault, n, p, rng):
    """Collinear normal predictors, and errors of scale 1 but for one fault."""
    x = rng.normal(size=(n, p)) + 3 * rng.normal(size=(n, 1))
    errors, bad = rng.normal(size=n), rng.permutation(n)[: max(n // 10, 1)]
    if fault == "skewed predictors":
        x = np.exp(x / 3)
    elif fault == "outliers":
        errors[bad] += 8
    elif fault == "masked outliers":
        x[bad] = 15 + rng.normal(size=(len(bad), p))
        errors[bad] += 10
    elif fault == "serial correlation":
        for t in range(1, n):
            errors[t] += 0.6 * errors[t - 1]
    elif fault == "unequal variance":
        errors *= np.exp(0.5 * x[:, 0] / x[:, 0].std())
    return x, x @ rng.normal(1, 1, p) + errors


def alarms(replications=200):
    """How often a base is advised: any on clean data, and a right one where there is a fault."""
    remedies = {
        "none": None,
        "skewed predictors": None,
        "outliers": ("huber", "mm"),
        "masked outliers": ("mm",),
        "serial correlation": ("ar1",),
        "unequal variance": ("heteroscedastic",),
    }
    print("| Fault |", " | ".join(f"{n:,} × {p}" for n, p in SHAPES), "|")
    print("|---|" + "--:|" * len(SHAPES))
    for fault, right in remedies.items():
        rates = []
        for n, p in SHAPES:
            rng = np.random.default_rng([n, p, 1])
            count = replications if right is None else replications // 4
            samples = (faulty(fault, n, p, rng) for _ in range(count))
            advice = [sr.diagnose(*data, time=np.arange(n)).suggested_base for data in samples]
            rates.append(np.mean([base in right if right else bool(base) for base in advice]))
        print(f"| {fault} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)


def curved(case, n, p, rng):
    """A table and the options for it. Only the last three cases have a curve."""
    x, y = faulty(case, n, p, rng)
    first = x[:, 0] / x[:, 0].std()
    options = {"base": case} if case in ("logistic", "poisson") else {}
    if case == "logistic":
        y = rng.logistic(size=n) < first
    elif case == "poisson":
        y = rng.poisson(np.exp(1 + first / 2) * rng.gamma(4, 1 / 4, n))
    elif case == "wandering series":
        x = x.cumsum(axis=0)
        y = x.sum(axis=1) + lfilter([1], [1, -0.9], rng.normal(size=n))
    elif case == "a log":
        y, x[:, 0] = y - x[:, 0] + 2 * first, np.exp(first)
    elif case in ("a square", "a wave"):
        y += 0.7 * first**2 if case == "a square" else 1.5 * np.sin(2.5 * first)
    return (x, y), options


def curves(replications=200):
    """How often curvature is flagged."""
    shapes = (30, 3), (100, 5), (1000, 5)
    print("| Case |", " | ".join(f"{n:,} × {p}" for n, p in shapes), "|")
    print("|---|" + "--:|" * len(shapes))
    straight = ["none", "skewed predictors", "masked outliers", "unequal variance"]
    straight += ["wandering series", "logistic", "poisson"]
    for case in [*straight, "a log", "a square", "a wave"]:
        rates = []
        for n, p in shapes:
            rng = np.random.default_rng([n, p, 2])
            count = replications if case in straight else replications // 4
            samples = (curved(case, n, p, rng) for _ in range(count))
            checks = (sr.diagnose(*data, **options).checks for data, options in samples)
            rates.append(np.mean([each.flagged.get("curvature", False) for each in checks]))
        print(f"| {case} |", " | ".join(f"{rate:.1%}" for rate in rates), "|", flush=True)


if __name__ == "__main__":
    rates = {"alarms": alarms, "curves": curves}.get("".join(sys.argv[1:]))
    rates() if rates else main(jobs())
