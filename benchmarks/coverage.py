"""Measures how often 95% intervals hold the true slopes, and how wide they are.

    python benchmarks/coverage.py [least-squares] [methods] [bases] [fallbacks] [covariances]
                                  [clusters] [small] [effects]

It fails if a default interval covers less than 94% under least squares, or less than 90% under
any other base, or if a row of the last three parts has a mean under 93%.
Coverage is counted for each slope apart, and the least is reported.
"""

import sys
import warnings
from collections import defaultdict
from itertools import product

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.special import expit

import shrinkreg as sr
from shrinkreg.bases import BASES
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.inference import intervals
from shrinkreg.inference.sandwich import robust
from shrinkreg.model.method import Method
from shrinkreg.shrinkage.catalogue import ALL

LEVEL, FLOOR, OTHER_FLOOR, HARD_FLOOR = 0.95, 0.94, 0.90, 0.93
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
    for base in (name for name in BASES if name != "ols" and not BASES[name].joint):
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
    """Default intervals where least squares' assumptions fail."""
    tally, groups = Tally(), np.arange(200) // 5
    hc3 = {"`hc3`": {"cov": "hc3"}}
    for number, (direction, x, beta, rng) in enumerate(cells([(200, 3)], [0.9], [1])):
        shared = rng.normal(size=(40, 3))[groups]
        for noise in rng.normal(size=(replications, 200)):
            for fault, columns, errors, remedy in (
                ("unequal variances", x, noise * (x[:, 0] - x[:, 1]) * 2, hc3),
                ("40 clusters", x + shared, noise + rng.normal(size=40)[groups], {}),
            ):
                y = columns @ beta + errors
                choices = {'`cov="model"`': {"cov": "model"}, "default": {}}
                found = {
                    name: sr.fit(columns, y, **options).conf_int(LEVEL).to_numpy().T
                    for name, options in (choices | remedy).items()
                }
                for name, limits in found.items():
                    cell = number, direction
                    tally.add(f"{fault}, {name}", cell, beta, limits, found['`cov="model"`'])
    tally.show("Errors")
    return True


def row(label, *figures):
    print(f"| {label} | {' | '.join(f'{100 * f:.1f}' for f in figures)} |", flush=True)


def holds(table, truth):
    return ((table.lower <= truth) & (truth <= table.upper)).to_numpy()


def clusters(replications=1000):
    """A treatment of whole clusters and a covariate, when clusters share a normal error."""
    print("\n| Clusters | Treatment | Covariate | Both, jointly | A treated mean |")
    print("|---|--:|--:|--:|--:|")
    even, uneven, held = np.full(40, 10), np.geomspace(2, 100, 20).astype(int), True
    for label, sizes, treated, options in (
        ("2 treated of 40", even, 2, {}),
        ("3 treated of 40", even, 3, {}),
        ("3 treated of 6", even[:6], 3, {}),
        ("5 treated of 20, of 2 to 100 rows", uneven, 5, {}),
        ("5 treated of 20, sampling weights", even[:20], 5, {"weights": "w"}),
        ("3 treated of 20, `poisson`", even[:20], 3, {"base": "poisson"}),
        ("5 treated of 20, `logistic`", 2 * even[:20], 5, {"base": "logistic"}),
        ("3 treated of 20, `huber`", even[:20], 3, {"base": "huber"}),
    ):
        rng, count, hits = np.random.default_rng(0), len(sizes), []
        g, base = np.arange(count).repeat(sizes), options.get("base", "ols")
        for _ in range(replications):
            frame = pd.DataFrame({"g": g, "t": 1 * (rng.permutation(count) < treated)[g]})
            frame["x"] = rng.normal(size=len(g)) + rng.normal(size=count)[g]
            frame["w"] = rng.lognormal(size=len(g))
            frame["y"] = responses(base, 0.5 * rng.normal(size=count)[g], 1, rng)[0]
            fit = sr.fit("y ~ t + x", frame, "none", groups="g", **options)
            mean = fit.predict({"t": [1], "x": [0]}, "confidence", scale="link")
            truth = 1 + 0.5**2 / 2 if base == "poisson" else 0
            hits.append([*holds(fit.conf_int()[1:], 0), accepts(fit), *holds(mean, truth)])
        row(label, *(shares := np.mean(hits, axis=0)))
        held &= shares.mean() >= HARD_FLOOR
    return held


def accepts(fit):
    try:
        return fit.test("t = 0, x = 0").p_value > 1 - LEVEL
    except sr.EstimationError:  # too few clusters for the test, which then rejects nothing
        return True


def small(replications=1000):
    """Bases that estimate a variance function, θ or a scale, from few rows for each column."""
    print("\n| Base | The model's | Default | Worst |\n|---|--:|--:|--:|")
    held = True
    for base, sizes in {
        "heteroscedastic": [(30, 8), (50, 8), (100, 16)],
        "negbin": [(20, 4), (30, 4), (50, 8)],
        "inverse_gaussian": [(20, 4), (30, 4)],
        "huber": [(20, 9), (40, 19)],
        "bisquare": [(12, 3), (20, 9), (40, 19)],
        "mm": [(12, 3), (20, 9)],
    }.items():
        for n, p in sizes:
            tally, count = Tally(), replications // 8 if base == "mm" else replications
            grid = cells([(n, p)], [0.8], [0.25, 1])
            for cell, beta, prepared, *limits in batches(base, grid, count):
                own, wide = np.array(limits)[:, :, np.broadcast_to(prepared.status == 0, count)]
                tally.add("model", cell, beta, own, own)
                tally.add("default", cell, beta, wide, own)
            model, default = (np.mean([*tally.summary(kind)[0].values()]) for kind in tally.found)
            row(f"`{base}`, {n} × {p}", model, default, tally.worst("default"))
            held &= default >= HARD_FLOOR
    return held


def effects(replications=50):
    """Where the base has no interval. The new rows are 20 like the data, and one on each axis."""
    print("\n| Data | Effects | Worst | Means | Worst | New observations |")
    print("|---|--:|--:|--:|--:|--:|")
    held = True
    for label, base, size, rho, strengths in (
        ("least squares, 20 × 30", "ols", (20, 30), 0.8, [1, 9]),
        ("least squares, 15 × 60", "ols", (15, 60), 0.3, [1, 49]),
        ("separated logistic, 25 × 5", "logistic", (25, 5), 0.8, [9, 25]),
        ("logistic, 20 × 30", "logistic", (20, 30), 0.3, [1, 9]),
    ):
        found = defaultdict(list)
        for _, x, beta, rng in cells([size], [rho], strengths):
            p, hits = len(beta), defaultdict(list)
            like = np.sqrt(1 - rho) * rng.normal(size=(20, p))
            new = np.r_[like + np.sqrt(rho) * rng.normal(size=(20, 1)), 2 * np.eye(p)]
            slope = 1 if base == "ols" else np.mean(expit(x @ beta) * expit(-x @ beta))
            for y in responses(base, x @ beta, 20 * replications, rng):
                if len(hits["means"]) == replications:
                    break
                if intervals.usable((fit := sr.fit(x, y, base=base)).solution.prepared):
                    continue
                hits["effects"].append(holds(sr.marginal_effects(fit), slope * beta))
                hits["means"].append(
                    holds(fit.predict(new, "confidence", scale="link"), new @ beta)
                )
                if base == "ols":
                    drawn = responses(base, new[:20] @ beta, 1, rng)[0]
                    hits["new"].append(holds(fit.predict(new[:20], "prediction"), drawn))
            for kind, each in hits.items():
                found[kind].append(np.mean(each, axis=0))
        figures = [f(found[kind]) for kind in ("effects", "means") for f in (np.mean, np.min)]
        row(label, *figures, *([np.mean(found["new"])] if found["new"] else []))
        held &= min(figures[::2]) >= HARD_FLOOR
    return held


PARTS = {
    "least-squares": least_squares,
    "methods": methods,
    "bases": bases,
    "fallbacks": fallbacks,
    "covariances": covariances,
    "clusters": clusters,
    "small": small,
    "effects": effects,
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    if missed := [name for name in sys.argv[1:] or PARTS if not PARTS[name]()]:
        sys.exit(f"Coverage is too low in: {', '.join(missed)}")
