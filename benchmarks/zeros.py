"""Zero-inflated counts against statsmodels. With `coverage`, that of their intervals."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
from harness import Job, main
from scipy.special import expit

import shrinkreg as sr

SHAPES = [(100, 4, 0), (20_000, 20, 3)]  # the last are the zeros' predictors
PEERS = {"zip": "ZeroInflatedPoisson", "zinb": "ZeroInflatedNegativeBinomialP"}


def counts(base, eta, log_odds, rng):
    rates = np.exp(eta) * (rng.gamma(2, 0.5, len(eta)) if base == "zinb" else 1)
    return 1.0 * rng.poisson(rates) * (rng.random(len(eta)) > expit(log_odds))


def sample(base, n, p, q, rng):
    """Predictors with pairwise correlation 0.8, and about 30% of extra zeros."""
    x = np.sqrt(0.2) * rng.standard_normal((n, p)) + np.sqrt(0.8) * rng.standard_normal((n, 1))
    signal, z = x @ rng.normal(0.3, 1, p), rng.standard_normal((n, q))
    return x, z, counts(base, 1 + 0.5 * signal / signal.std(), 0.7 * z.sum(axis=1) - 1, rng)


def theirs(base, x, z, y):
    """By its default method, with enough iterations to converge."""
    from statsmodels.discrete import count_model

    ones = np.ones(len(y))
    with warnings.catch_warnings(record=True):
        model = getattr(count_model, PEERS[base])(y, np.c_[ones, x], np.c_[ones, z])
        return model.fit(maxiter=500, disp=False).bse


def ours(base, formula, frame):
    with warnings.catch_warnings(action="ignore"):
        fit = sr.fit(formula, frame, base=base)
    return fit.coef, fit.se


def jobs():
    for base in PEERS:
        for n, p, q in SHAPES:
            x, z, y = sample(base, n, p, q, np.random.default_rng(0))
            names = [f"x{j}" for j in range(p)], [f"z{j}" for j in range(q)]
            frame = pd.DataFrame(np.c_[x, z, y], columns=[*names[0], *names[1], "y"])
            formula = "y ~ " + " | ".join(" + ".join(part) or "1" for part in names)
            peer = {"statsmodels": partial(theirs, base, x, z, y)}
            name = f"Default {base} fit, {n:,} × {p}, with {q} for the zeros"
            yield Job(name, partial(ours, base, formula, frame), peer)


def coverage(reps=400):
    """Of the slopes' default 95% intervals at n = 100."""
    for base in PEERS:
        study = sr.Study(
            n=100, p=[4, 8], rho=0.9, beta="top", length=0.5, beta0=[0, 1.5], reps=reps,
            base=[f"{base}(share={share})" for share in (0, 0.2, 0.5)], coverage=True,
            estimators=["none", "adaptive"], **({"sigma": 0.7} if base == "zinb" else {}),
        )  # fmt: skip
        table = sr.simulate(study, workers=1).table
        print(table.groupby(["base", "estimator"]).coverage.agg(["min", "mean", "max"]).round(3))
        print("failed:", table.groupby("estimator").failed.sum().to_dict())


def single_fits(reps=150):
    """With a predictor of the zeros. An interval that is withheld is counted apart."""
    rng, truth, found = np.random.default_rng(0), np.array([1, 0.4, -0.3, -1, 1]), {}
    for base, case in ((base, case) for base in PEERS for case in ("plain", "weights", "clusters")):
        for _ in range(reps):
            frame = pd.DataFrame(rng.standard_normal((200, 3)), columns=["a", "b", "c"])
            eta, log_odds = 1 + 0.4 * frame.a - 0.3 * frame.b, frame.c - 1
            frame["y"], frame["mean"] = (
                counts(base, eta, log_odds, rng),
                np.exp(eta) * expit(-log_odds),
            )
            options = {
                "weights": {"weights": rng.lognormal(0, 0.7, 100)},
                "clusters": {"groups": np.arange(100) // 5},
            }.get(case, {})
            fit, new = sr.fit("y ~ a + b | c", frame[:100], base=base, **options), frame[100:]
            limits = fit.conf_int()[:5]
            held = ((limits.lower <= truth) & (truth <= limits.upper)).where(limits.lower.notna())
            mean, count = (fit.predict(new, kind) for kind in ("confidence", "prediction"))
            found.setdefault((base, case), []).append({
                "count": held[:3].mean(), "zeros": held[3:].mean(),
                "withheld": held[3:].isna().mean(),
                "mean": new["mean"].between(mean.lower, mean.upper).mean(),
                "new count": new.y.between(count.lower, count.upper).mean(),
            })  # fmt: skip
    print(pd.DataFrame({key: pd.DataFrame(each).mean() for key, each in found.items()}).T.round(3))


if __name__ == "__main__":
    if sys.argv[1:] == ["coverage"]:
        warnings.simplefilter("ignore", sr.ShrinkregWarning)
        coverage()
        single_fits()
    else:
        main(jobs())
