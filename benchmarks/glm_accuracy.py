"""The default's error on logistic and count data, against its alternatives on the same samples.

Run `python benchmarks/glm_accuracy.py [BASE ...]`. Every figure is the default's error over the
other's, so below 1 the default wins.
"""

import itertools
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import shrinkreg as sr
from shrinkreg.bases import Logistic, NegativeBinomial, Poisson
from shrinkreg.bases.glm.generalised import GlmFit
from shrinkreg.core.status import Status

SEED, REPS = 2027, 12  # not a seed on which anything was chosen; X is drawn anew each time
AXES = {
    "n": (60, 250),
    "p": (3, 7, 15),
    "rho": (0.7, 0.95),
    "beta": ("leading", "random", "sparse", "last"),
    "signal": ("weak", "strong"),
}
SIGNAL = {"logistic": {"weak": 1, "strong": 3}, "counts": {"weak": 0.3, "strong": 0.9}}  # sd of η


class PenalisedIfSeparated(GlmFit):
    def needs_likelihood(self, width):
        return np.asarray(self.status == Status.SEPARATED)


class AlwaysPenalised(GlmFit):
    def needs_likelihood(self, width):
        return np.isin(self.status, (Status.OK, Status.SEPARATED))


class OneStepLogistic(Logistic):
    result = PenalisedIfSeparated


class PenalisedPoisson(Poisson):
    result = AlwaysPenalised


class PenalisedNegativeBinomial(NegativeBinomial):
    result = AlwaysPenalised


def peer():
    """Standardised, and tuned for log loss, which serves it better than its default of accuracy."""
    search = LogisticRegressionCV(
        scoring="neg_log_loss", l1_ratios=(0,), max_iter=1000, use_legacy_attributes=False
    )
    return make_pipeline(StandardScaler(), search)


def peer_coefficients(x, y):
    scaler, model = peer().fit(x, y)
    slopes = model.coef_[0] / scaler.scale_
    return np.r_[model.intercept_[0] - slopes @ scaler.mean_, slopes]


def ours(base):
    return lambda x, y: sr.fit(x, y, base=base).solution.coef


COMPARISONS = {  # the base that draws the data, the default, and its rivals
    "logistic": (
        Logistic(),
        ours("logistic"),
        {"LogisticRegressionCV": peer_coefficients, "one step": ours(OneStepLogistic())},
    ),
    "poisson": (Poisson(), ours("poisson"), {"penalised": ours(PenalisedPoisson())}),
    "negbin": (
        NegativeBinomial(2),
        ours("negbin"),
        {"penalised": ours(PenalisedNegativeBinomial())},
    ),
}


def cell(task):
    """For each rival, the ratios of coefficient MSE, of excess loss and of loss on new rows."""
    seed, name, (n, p, rho, beta, signal) = task
    rng, (truth, default, rivals) = np.random.default_rng([SEED, seed]), COMPARISONS[name]
    lag, likelihood = abs(np.subtract.outer(range(p), range(p))), truth.likelihood
    totals = np.zeros((1 + len(rivals), 3))
    for rep in range(REPS):
        correlation = rho ** (lag if rep % 2 else lag > 0)  # AR(1), or a shared factor
        vectors, root = np.linalg.eigh(correlation)[1], np.linalg.cholesky(correlation)
        choices = (vectors[:, -1], rng.normal(size=p), np.eye(p)[0], vectors[:, 0])
        b = choices[AXES["beta"].index(beta)]
        b = b * SIGNAL.get(name, SIGNAL["counts"])[signal] / np.sqrt(b @ correlation @ b)
        level = -0.5 if name == "logistic" else 0.5
        x, new = (rng.normal(size=(rows, p)) @ root.T for rows in (n, 2000))
        y = truth.distribution.draw(likelihood.mean(level + x @ b), rng)
        eta = level + new @ b
        outcomes = truth.distribution.draw(likelihood.mean(eta), rng)
        for total, method in zip(totals, [default, *rivals.values()], strict=True):
            with warnings.catch_warnings(action="ignore"):
                coef = method(x, y)
            fitted = coef[0] + new @ coef[1:]
            excess = likelihood.deviance(likelihood.mean(eta), fitted).mean()
            total += (
                ((coef[1:] - b) ** 2).sum(),
                excess,
                likelihood.deviance(outcomes, fitted).mean(),
            )
    return [
        (name, rival, n, p, rho, beta, signal, *(totals[0] / total))
        for rival, total in zip(rivals, totals[1:], strict=True)
    ]


def breast_cancer():
    """Held-out log loss in ten folds, ours and the peer's. Every training set is separated."""
    x, y = load_breast_cancer(return_X_y=True)
    predicted = np.zeros((2, len(y)))
    for train, test in StratifiedKFold(10, shuffle=True, random_state=SEED).split(x, y):
        with warnings.catch_warnings(action="ignore"):
            predicted[0, test] = sr.fit(x[train], y[train], base="logistic").predict(x[test])
        predicted[1, test] = peer().fit(x[train], y[train]).predict_proba(x[test])[:, 1]
    return [log_loss(y, each) for each in predicted]


def main(names):
    if "logistic" in names:
        print("Breast cancer log loss: {:.4f}, against {:.4f}".format(*breast_cancer()), flush=True)
    grid = itertools.product(COMPARISONS, itertools.product(*AXES.values()))
    with ProcessPoolExecutor(initializer=threadpool_limits, initargs=(1,)) as pool:
        rows = pool.map(cell, [(i, *task) for i, task in enumerate(grid) if task[0] in names])
        measures = ["coefficient MSE", "excess loss", "loss"]
        table = pd.DataFrame(itertools.chain(*rows), columns=["base", "rival", *AXES, *measures])
    for (name, rival), part in table.groupby(["base", "rival"]):
        logs = np.log(part[measures])
        groups = [logs.groupby(part[axis]).mean().T for axis in ("beta", "signal", "n")]
        summary = np.exp(pd.concat([logs.mean().rename("all"), *groups], axis=1))
        summary["worst cell"], summary["cells lost"] = part[measures].max(), (logs > 0).sum()
        print(f"\n{name}, against {rival}, {len(part)} cells\n{summary.round(2).to_string()}")


if __name__ == "__main__":
    main(sys.argv[1:] or COMPARISONS)
