"""Milliseconds for each feature and interface at several sizes, to find a corner that is slow."""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import polars as pl

import shrinkreg as sr
from shrinkreg.sklearn import ShrinkageClassifier, ShrinkageRegressor

SHAPES = [(60, 4), (5_000, 20), (50_000, 20), (80, 400)]
TUNED = ["ridge", "ridge(k=cv)", "ridge(k=loo)", "tp", "ntpkl", "jkl(k=cv)", "rk"]


def sample(n, p):
    """Skewed predictors, and a response that suits each base."""
    rng = np.random.default_rng(n)
    x = rng.gamma(3, size=(n, p)) + 3 * rng.normal(size=(n, 1))
    eta = (x - 3) @ rng.normal(size=p)
    eta /= eta.std()
    events = 1.0 * (rng.logistic(size=n) < eta)
    counts = 1.0 * rng.negative_binomial(5, 5 / (5 + np.exp(0.4 * eta + 1)))
    return x, dict.fromkeys(sr.bases.BASES, eta + rng.normal(size=n)) | {
        **dict.fromkeys(["logistic", "firth"], events),
        "cox": sr.Surv(np.exp(-eta - 2 * events), np.arange(n) % 4 > 0),
        "ordinal": 1.0 + np.digitize(eta + 2 * events, [-0.5, 0.5, 2]),
        **dict.fromkeys(["poisson", "negbin"], counts),
        **dict.fromkeys(["gamma", "inverse_gaussian"], rng.gamma(4, np.exp(0.4 * eta) / 4)),
    }


def features(x, responses, folder):
    y = responses["ols"]
    frame = pd.DataFrame(x).add_prefix("v").assign(y=y)
    frame.to_csv(folder / "data.csv", index=False)
    frame.to_parquet(folder / "data.parquet")
    mixed = frame.astype({"v0": int, "v1": "float32"}).copy()
    mixed["g"] = np.resize(list("abc"), len(y))
    arrays = {"C order": x, "Fortran order": np.asfortranarray(x), "float32": x.astype("f")}
    tables = {"pandas": frame, "mixed pandas": mixed, "Polars": pl.from_pandas(frame)}
    tables |= {"CSV": folder / "data.csv", "Parquet": folder / "data.parquet"}
    arrays["integers"] = (50 * x).astype(int)
    fit, logistic = partial(sr.fit, x, y), partial(sr.fit, x, responses["firth"], base="logistic")
    return {
        **{name: partial(sr.fit, array, y) for name, array in arrays.items()},
        **{name: partial(sr.fit, "y", table) for name, table in tables.items()},
        "regressor": partial(ShrinkageRegressor().fit, x, y),
        "classifier": partial(ShrinkageClassifier().fit, x, responses["logistic"]),
        **{estimator: partial(fit, estimator) for estimator in TUNED},
        **{
            f"{base}, with summary": lambda base=base: str(sr.fit(x, responses[base], base=base))
            for base in sr.bases.BASES
        },
        "posterior intervals": lambda: fit().conf_int(method="posterior"),
        "bootstrap": lambda: fit().conf_int(method="bootstrap"),
        "HC3": lambda: fit(cov="hc3").se,
        "predict": lambda: fit().predict(x, "prediction"),
        "save and load": lambda: (fit().save(folder / "fit.json"), sr.load(folder / "fit.json")),
        **{
            f.__name__: lambda f=f: str(f(x, y))
            for f in (sr.diagnose, sr.compare, sr.path, sr.bayes)
        },
        "dominance": lambda: str(sr.dominance(fit(), fit("ridge"))),
        "marginal effects": lambda: sr.marginal_effects(logistic()),
        "likelihood ratios": lambda: sr.likelihood_ratio(logistic()),
        "report": lambda: sr.report("y", frame).to_html(),
    }


def milliseconds(feature):
    try:
        return f"{1000 * min(harness.once(feature)[0] for _ in range(2)):.1f}"
    except sr.ShrinkregError:
        return "refused"


if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    table = {}
    with tempfile.TemporaryDirectory() as folder:
        for n, p in SHAPES:
            found = features(*sample(n, p), Path(folder))
            table[f"{n:,} × {p}"] = {name: milliseconds(job) for name, job in found.items()}
    print(pd.DataFrame(table).to_string())
