"""How often 95% intervals hold the true slopes: the simulated tables of docs/accuracy.md.

    python benchmarks/coverage.py [bases] [cases] [methods]

Unless a case says otherwise, there are 100 rows and four predictors that correlate at 0.8.
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import shrinkreg as sr

SAMPLES = 400  # of each case


def bases():
    """Each base on its own model, with 20 draws of X and β, and 25 responses for each."""
    found = {}
    for base in sr.bases.BASES:
        study = sr.Study(
            base=base, n=100, p=4, design="equicorrelated", rho=0.8, beta="random", length=0.5,
            draws=20, reps=25, coverage=True, estimators=["adaptive"],
        )  # fmt: skip
        found[base] = sr.simulate(study).table.coverage.item()
    each = pd.Series(found)
    print(
        f"Over the {len(each)} bases, coverage runs from {each.min():.1%} (`{each.idxmin()}`) to "
        f"{each.max():.1%} (`{each.idxmax()}`).\n"
    )


# A case gives X, y, the true slopes and the options of the fit.


def linear(rng, n=100, p=4):
    x = np.sqrt(0.2) * rng.normal(size=(n, p)) + np.sqrt(0.8) * rng.normal(size=(n, 1))
    beta = rng.normal(size=p) / np.sqrt(p)
    return x, x @ beta + rng.normal(size=n), beta, {}


def unequal_variances(rng):
    x, _, beta, _ = linear(rng)
    return x, x @ beta + 2 * (x[:, 0] - x[:, 1]) * rng.normal(size=len(x)), beta, {}


def sampling_weights(rng):
    x, y, beta, _ = linear(rng)
    return x, y, beta, {"weights": rng.lognormal(0, 0.8, len(x))}


def overdispersed(rng):
    x, _, beta, _ = linear(rng)
    return x, rng.poisson(rng.gamma(2, np.exp(1 + x @ beta) / 2)), beta, {"base": "poisson"}


def few_rows(rng):
    x, y, beta, _ = linear(rng, 20, 9)
    return x, y, beta, {"base": "bisquare"}


def wide(rng):
    return linear(rng, 20, 30)


def clusters(rng, named):
    """The predictors and the errors each share half of their variance within a cluster."""
    x, _, beta, _ = linear(rng)
    groups = np.arange(len(x)) // 10
    x = x + linear(rng, 10)[0][groups]
    errors = rng.normal(size=len(x)) + rng.normal(size=10)[groups]
    return x, x @ beta + errors, beta, {"groups": groups} if named else {}


def series(rng, options, uneven=False):
    """Predictors and errors whose correlation with the period before is 0.9."""
    x, y, beta, _ = linear(rng, 300)
    x, y = (lfilter([np.sqrt(1 - 0.9**2)], [1, -0.9], each, axis=0)[-100:] for each in (x, y))
    size = np.abs(x[:, 0] - x[:, 1]) if uneven else 1
    return x, x @ beta + size * (y - x @ beta), beta, options


CASES = {
    "Independent normal errors": linear,
    "Unequal variances": unequal_variances,
    "Sampling weights": sampling_weights,
    "Overdispersed counts, `poisson`": overdispersed,
    "20 rows and 9 predictors, `bisquare`": few_rows,
    "20 rows and 30 predictors": wide,
    "10 clusters, with `groups=`": partial(clusters, named=True),
    "10 clusters, not named": partial(clusters, named=False),
    "A time series, `ar1`": partial(series, options={"base": "ar1"}),
    'A time series, `cov="hac"`': partial(series, options={"cov": "hac"}),
    "The same with unequal variances": partial(series, options={"cov": "hac"}, uneven=True),
}


def judged(limits, beta):
    """Whether each slope is covered, and the width of its interval."""
    lower, upper = limits.to_numpy()[1:].T
    return (lower <= beta) & (beta <= upper), upper - lower


def cases():
    """The textbook interval is the unshrunk fit's, with the model's own covariance."""
    print("| Case | Default | Textbook | Width over the textbook's |\n|---|--:|--:|--:|")
    for name, case in CASES.items():
        rng, ours, textbook = np.random.default_rng(0), [], []
        for _ in range(SAMPLES):
            x, y, beta, options = case(rng)
            plain = options | {"cov": "model", "groups": None}
            try:
                ours.append(judged(sr.fit(x, y, **options).conf_int(), beta))
            except sr.EstimationError:  # a robust base may have no estimate on so few rows
                continue
            if case is not wide:
                textbook.append(judged(sr.fit(x, y, "none", **plain).conf_int(), beta))
        covered, widths = np.moveaxis(ours, 1, 0)
        rest = "none |"
        if textbook:
            held, usual = np.moveaxis(textbook, 1, 0)
            rest = f"{held.mean():.0%} | {np.median(widths / usual):.2f}"
        print(f"| {name} | {covered.mean():.0%} | {rest} |".replace("|  |", "| |"), flush=True)
    print()


def methods():
    """The default estimator on least squares. The bootstrap has fewer samples, of 300 draws."""
    study = sr.Study(
        n=30, p=4, design="equicorrelated", rho=[0.8, 0.99], r2=[0.2, 0.9], reps=1000,
        coverage=True, estimators=["adaptive"],
    )  # fmt: skip
    kinds = ("default", "posterior", "wald")
    results = {kind: sr.simulate(study.replace(interval=kind)) for kind in kinds}
    found = {kind: result.table[["coverage", "width"]] for kind, result in results.items()}

    def bootstrapped(cell):
        samples = (results["default"].sample(rep, **cell) for rep in range(100))
        each = [
            judged(sr.fit(x, y).conf_int(method="bootstrap", draws=300, seed=rep), truth.beta)
            for rep, (x, y, truth) in enumerate(samples)
        ]
        return np.mean(each, axis=(0, 2))

    cells = results["default"].table[["rho", "r2", "beta"]].to_dict("records")
    found["bootstrap"] = pd.DataFrame(map(bootstrapped, cells), columns=["coverage", "width"])
    print("| `method` | Mean coverage | Worst design | Width over the default's |")
    print("|---|--:|--:|--:|")
    for kind, table in found.items():
        width = np.exp(np.log(table.width / found["default"].width).mean())
        covered = f"{table.coverage.mean():.0%} | {table.coverage.min():.0%}"
        print(f'| `"{kind}"` | {covered} | {width:.2f} |')


if __name__ == "__main__":
    parts = {part.__name__: part for part in (bases, cases, methods)}
    if not set(sys.argv[1:]) <= set(parts):
        sys.exit(__doc__)
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    for name in sys.argv[1:] or parts:
        parts[name]()
