"""Intervals, robust covariances, prediction and the scikit-learn adapters, against their peers."""

from functools import partial

import numpy as np
import statsmodels.api as sm
from harness import Job, main
from sklearn.linear_model import BayesianRidge, LogisticRegressionCV, RidgeCV

import shrinkreg as sr
from shrinkreg.sklearn import ShrinkageClassifier, ShrinkageRegressor

ALPHAS = np.logspace(-4, 4, 30)
DRAWS = 2000


def sample(n, p):
    rng = np.random.default_rng(n + p)
    x = 0.3 * rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return x, x @ rng.normal(size=p) / np.sqrt(p) + rng.normal(size=n)


def looped_bootstrap(x, y):
    rng, unshrunk = np.random.default_rng(0), sm.OLS(y, sm.add_constant(x)).fit()
    draws = [
        RidgeCV(ALPHAS).fit(x, unshrunk.fittedvalues + rng.choice(unshrunk.resid, len(y))).coef_
        for _ in range(DRAWS)
    ]
    return np.quantile(draws, [0.025, 0.975], axis=0)


def our_intervals(x, y, estimator="adaptive", method="default", **options):
    draws = {"draws": DRAWS} if method == "bootstrap" else {}
    return sr.fit(x, y, estimator, **options).conf_int(method=method, **draws)


def our_table(x, y):
    return sr.fit(x, y).table()


def their_intervals(x, y, kind, settings):
    return sm.OLS(y, sm.add_constant(x)).fit(cov_type=kind, cov_kwds=settings).conf_int()


def jobs():
    for n, p in (50, 5), (1000, 20):
        x, y = sample(n, p)
        yield Job(
            f"{DRAWS:,} re-tuned bootstrap draws, {n:,} × {p}",
            partial(our_intervals, x, y, "adaptive", "bootstrap"),
            {"a loop over RidgeCV": partial(looped_bootstrap, x, y)},
        )

    x, y = sample(500_000, 50)
    yield Job(
        "Fit with its table of robust intervals, 500,000 × 50",
        partial(our_table, x, y),
        {"statsmodels OLS with HC3": partial(their_intervals, x, y, "HC3", {})},
    )

    x, y = sample(100_000, 30)
    groups = np.arange(len(y)) // 50
    for ours, kind, theirs in (
        ({"cov": "hac(lags=18)"}, "HAC", {"maxlags": 18}),
        ({"groups": groups}, "cluster", {"groups": groups}),
    ):
        yield Job(
            f"Fit with {kind} intervals, 100,000 × 30",
            partial(our_intervals, x, y, **ours),
            {"statsmodels OLS": partial(their_intervals, x, y, kind, theirs)},
        )
    fit, peer = sr.fit(x, y), sm.OLS(y, sm.add_constant(x)).fit()
    yield Job(
        "Prediction intervals, 100,000 × 30",
        partial(fit.predict, x, "prediction"),
        {
            "statsmodels OLS": lambda: peer.get_prediction(np.c_[np.ones(len(x)), x]).conf_int(
                obs=True
            )
        },
    )

    for n, p in (50, 5), (100_000, 30):
        x, y = sample(n, p)
        peers = {"RidgeCV": RidgeCV(ALPHAS), "BayesianRidge": BayesianRidge()}
        yield Job(
            f"`ShrinkageRegressor`, {n:,} × {p}",
            partial(ShrinkageRegressor().fit, x, y),
            {name: partial(peer.fit, x, y) for name, peer in peers.items()},
        )
        tuned = LogisticRegressionCV(
            solver="newton-cholesky",
            scoring="neg_log_loss",
            l1_ratios=(0,),
            use_legacy_attributes=False,
        )
        yield Job(
            f"`ShrinkageClassifier`, {n:,} × {p}",
            partial(ShrinkageClassifier().fit, x, y > 0),
            {"LogisticRegressionCV": partial(tuned.fit, x, y > 0)},
        )


if __name__ == "__main__":
    main(jobs())
