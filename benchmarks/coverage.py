"""Measures how often 95% intervals hold the true slopes, and how wide they are.

    python benchmarks/coverage.py [least-squares] [methods] [bases] [fallbacks] [covariances]

It fails if a default interval covers less than 94% under least squares, or less than 90% under
any other base. Coverage is counted for each slope apart, and the least is reported.
"""

import sys
import warnings
from collections import defaultdict
from itertools import product

import numpy as np
from scipy.signal import lfilter

import shrinkreg as sr
from shrinkreg.bases import BASES
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.inference import intervals
from shrinkreg.inference.sandwich import robust
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.catalogue import ALL

LEVEL, FLOOR, OTHER_FLOOR = 0.95, 0.94, 0.90
DIRECTIONS = ("leading", "random", "sparse", "last")
BATCH = 1000
# Searching these two filters' k and d together would take four fifths of the time.
ESTIMATORS = [f"{name}(k=hkb)" if name in ("ntpkl", "mtpkl1") else name for name in ALL]


def cells(sizes, correlations, strengths):
    """The direction's name, X, β and a generator. A strength is the variance of Xβ."""
    grid = product(sizes, correlations, strengths, DIRECTIONS)
    for seed, ((n, p), rho, strength, direction) in enumerate(grid):
        rng = np.random.default_rng(seed)
        x = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
        x = (x - x.mean(axis=0)) / x.std(axis=0)
        vectors = np.linalg.eigh(x.T @ x)[1].T
        choices = vectors[-1], rng.normal(size=p), np.eye(p)[0], vectors[-min(p, n - 1)]
        beta = choices[DIRECTIONS.index(direction)]
        yield direction, x, beta * np.sqrt(strength) / (x @ beta).std(), rng


def responses(base, eta, count, rng):
    """Drawn from the model that the base is for."""
    eta = np.tile(eta, (count, 1))
    mean, noise = np.exp(1 + eta), rng.normal(size=eta.shape)
    if base in ("logistic", "firth"):
        return 1.0 * (rng.logistic(eta) > 0)
    if base == "poisson":
        return 1.0 * rng.poisson(mean)
    if base == "negbin":
        return 1.0 * rng.negative_binomial(3, 3 / (3 + mean))
    if base == "gamma":
        return rng.gamma(3, mean)
    if base == "inverse_gaussian":
        return rng.wald(mean, 10)
    if base == "ar1":
        noise[:, 0] /= np.sqrt(1 - 0.6**2)
        return eta + lfilter([1], [1, -0.6], noise)
    if base == "heteroscedastic":
        return eta + noise * np.exp(eta / 2)
    outliers = rng.random(eta.shape) < (0 if base == "ols" else 0.1)
    return eta + noise * np.where(outliers, 10, 1)


class Tally:
    """Hits and widths by row label and by cell."""

    def __init__(self):
        self.found = defaultdict(lambda: defaultdict(list))

    def add(self, label, cell, beta, limits, yardstick):
        lower, upper, low, high = (np.atleast_2d(a)[:, 1:] for a in (*limits, *yardstick))
        self.found[label][cell].append(
            ((lower <= beta) & (beta <= upper), (upper - lower) / (high - low))
        )

    def summary(self, label):
        """Each cell's coverage of each slope, and the geometric mean of the relative width."""
        parts = {
            cell: list(map(np.concatenate, zip(*v, strict=True)))
            for cell, v in self.found[label].items()
        }
        widths = [np.log(width.mean()) for _, width in parts.values()]
        return {cell: hits.mean(axis=0) for cell, (hits, _) in parts.items()}, np.exp(
            np.mean(widths)
        )

    def show(self, heading):
        print(f"\n| {heading} | Mean | {' | '.join(DIRECTIONS)} | Worst | Width |")
        print("|---|" + "--:|" * (3 + len(DIRECTIONS)))
        for label in self.found:
            coverage, width = self.summary(label)
            means = [
                np.mean([c.mean() for (_, d), c in coverage.items() if d == name])
                for name in DIRECTIONS
            ]
            figures = np.mean(means), *means, self.worst(label)
            print(
                f"| {label} | {' | '.join(f'{100 * f:.1f}' for f in figures)} | {width:.2f} |",
                flush=True,
            )

    def worst(self, label):
        return min(c.min() for c in self.summary(label)[0].values())


def batches(base, grid, replications):
    method = Method.of("none", {"base": base})
    for number, (direction, x, beta, rng) in enumerate(grid):
        for start in range(0, replications, BATCH):
            y = responses(base, x @ beta, min(BATCH, replications - start), rng)
            prepared = prepare(Rows(x, y), method.base, method.coordinates([]))
            yield (
                (number, direction),
                beta,
                prepared,
                intervals.base_normal(prepared).interval(LEVEL),
                robust(prepared).normal.interval(LEVEL),
            )


def linear_cells():
    return cells([(20, 3), (100, 7)], [0.8, 0.99], [0.25, 9])


def least_squares(replications=5000):
    """The default interval of every estimator."""
    tally = Tally()
    for cell, beta, prepared, own, wide in batches("ols", linear_cells(), replications):
        for name in ESTIMATORS:
            solution = shrink(prepared, Method.of(name))
            limits = intervals.default_interval(solution, LEVEL, wide)
            tally.add(f"`{name}`", cell, beta, limits, own)
    tally.show("Estimator")
    return all(tally.worst(label) >= FLOOR for label in tally.found)


def methods(replications=5000, bootstrapped=200):
    """Each interval method, on the default estimator and on ridge."""
    tally, estimators = Tally(), ("adaptive", "ridge(k=hkb)")
    for cell, beta, prepared, own, wide in batches("ols", linear_cells(), replications):
        for name in estimators:
            solution = shrink(prepared, Method.of(name))
            kinds = {"default": intervals.default_interval(solution, LEVEL, wide)}
            if name == "adaptive":
                kinds['cov="model"'] = intervals.default_interval(solution, LEVEL)
                kinds["posterior"] = intervals.posterior_interval(solution, LEVEL)
            kinds["wald"] = intervals.wald_interval(solution, LEVEL)
            for kind, limits in kinds.items():
                tally.add(f"`{kind}`, {name}", cell, beta, limits, own)
    for number, (direction, x, beta, rng) in enumerate(linear_cells()):
        for y, name in product(responses("ols", x @ beta, bootstrapped, rng), estimators):
            fit = sr.fit(x, y, name)
            limits = fit.conf_int(LEVEL, "bootstrap", draws=500, seed=rng).to_numpy().T
            tally.add(
                f"`bootstrap`, {name}",
                (number, direction),
                beta,
                limits,
                intervals.base_normal(fit.solution.prepared).interval(LEVEL),
            )
    tally.show("Method")
    return True


def bases(replications=1000):
    """Every estimator's default interval beside the model's, both in Wald's form."""
    tally, shown, held = Tally(), Tally(), True
    for base in (name for name in BASES if name != "ols"):
        count = replications // 4 if base == "mm" else replications
        for cell, beta, prepared, own, wide in batches(
            base, cells([(100, 4)], [0.95], [0.25, 1]), count
        ):
            solutions = {
                name: shrink(prepared, Method.of(name, {"base": base})) for name in ESTIMATORS
            }
            good = np.all([s.status == 0 for s in solutions.values()], axis=0)
            own = np.array(own)[:, good]
            shown.add(f"`{base}`, its own", cell, beta, own, own)
            for name, solution in solutions.items():
                limits = np.array(intervals.default_interval(solution, LEVEL, wide))[:, good]
                tally.add((base, name), cell, beta, limits, own)
                if name == "adaptive":
                    shown.add(f"`{base}`, default", cell, beta, limits, own)
        held &= all(tally.worst((base, name)) >= OTHER_FLOOR for name in ESTIMATORS)
    shown.show("Base")
    return held


def fallbacks(replications=1000):
    """Where the base has no interval: the default's, and the posterior's that it widens."""
    tally = Tally()
    for label, base, grid in (
        ("least squares, 20 × 30", "ols", cells([(20, 30)], [0.8], [1, 9])),
        ("least squares, 15 × 60", "ols", cells([(15, 60)], [0.3], [1, 49])),
        ("separated logistic, 25 × 5", "logistic", cells([(25, 5)], [0.8], [9, 25])),
    ):
        for cell, beta, prepared, *_ in batches(base, grid, replications):
            solution = shrink(prepared, Method.of("adaptive", {"base": base}))
            chosen = (solution.status == 0) & ~intervals.usable(solution.prepared)
            default = np.array(intervals.default_interval(solution, LEVEL))[:, chosen]
            posterior = np.array(intervals.posterior_interval(solution, LEVEL))[:, chosen]
            tally.add(f"{label}, `default`", cell, beta, default, posterior)
            tally.add(f"{label}, `posterior`", cell, beta, posterior, posterior)
    tally.show("Data")
    return True


def covariances(replications=500):
    """Default intervals where least squares' assumptions fail, with and without the remedy."""
    tally, groups = Tally(), np.arange(200) // 5
    for number, (direction, x, beta, rng) in enumerate(cells([(200, 3)], [0.9], [1])):
        shared = rng.normal(size=(40, 3))[groups]
        for noise in rng.normal(size=(replications, 200)):
            serial = lfilter([1], [1, -0.6], np.c_[x, noise], axis=0)
            for fault, columns, errors, remedy in (
                ("unequal variances", x, noise * (x[:, 0] - x[:, 1]) * 2, {"cov": "hc3"}),
                ("serial correlation", serial[:, :-1], serial[:, -1], {"cov": "hac"}),
                (
                    "40 clusters",
                    x + shared,
                    noise + rng.normal(size=40)[groups],
                    {"groups": groups, "cov": "cluster"},
                ),
            ):
                y = columns @ beta + errors
                choices = {'`cov="model"`': {"cov": "model"}, "default": {}}
                found = {
                    name: sr.fit(columns, y, **options).conf_int(LEVEL).to_numpy().T
                    for name, options in (choices | {f"`{remedy['cov']}`": remedy}).items()
                }
                for name, limits in found.items():
                    cell = number, direction
                    tally.add(f"{fault}, {name}", cell, beta, limits, found['`cov="model"`'])
    tally.show("Errors")
    return True


PARTS = {
    "least-squares": least_squares,
    "methods": methods,
    "bases": bases,
    "fallbacks": fallbacks,
    "covariances": covariances,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    if missed := [name for name in sys.argv[1:] or PARTS if not PARTS[name]()]:
        sys.exit(f"Coverage is too low in: {', '.join(missed)}")
