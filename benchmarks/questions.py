"""Importance and selection, against pingouin, statsmodels and scikit-learn."""

import numpy as np
import pandas as pd
from harness import Job, main

import shrinkreg as sr


def mixed(n, p, rng, least_noise=0.3):
    """Columns that share ten factors, some of them closely."""
    x = rng.normal(size=(n, 10)) @ rng.normal(size=(10, p))
    x += rng.normal(size=(n, p)) * rng.uniform(least_noise, 3, p)
    return pd.DataFrame(x).add_prefix("x"), x[:, :3].sum(axis=1) + 5 * rng.normal(size=n)


def statsmodels_pruning(frame):
    from statsmodels.stats.outliers_influence import variance_inflation_factor

    while True:
        columns = np.c_[np.ones(len(frame)), frame]
        vifs = [variance_inflation_factor(columns, j) for j in range(1, columns.shape[1])]
        if max(vifs) < 10:
            return list(frame)
        frame = frame.drop(columns=frame.columns[np.argmax(vifs)])


def jobs():
    import pingouin
    from sklearn.feature_selection import RFECV
    from sklearn.linear_model import LinearRegression

    rng = np.random.default_rng(0)
    x, y = mixed(500, 15, rng)
    yield Job(
        "Exact Shapley shares of 15 terms, with our intervals",
        lambda: sr.importance(x, y).table,
        {"pingouin": lambda: pingouin.linear_regression(x, y, relimp=True)},
    )
    wide, _ = mixed(400, 200, rng, least_noise=1.5)  # the peer takes seconds for each that goes
    yield Job(
        "Pruning 200 columns by VIF",
        lambda: sr.select(wide, vif=10).keep,
        {"statsmodels": lambda: statsmodels_pruning(wide)},
    )
    small = mixed(200, 20, rng)
    yield Job(
        "Selection in ten folds, 200 × 20",
        lambda: sr.select(*small).keep,
        {"RFECV": lambda: RFECV(LinearRegression(), cv=10).fit(*small)},
    )


if __name__ == "__main__":
    main(jobs())
