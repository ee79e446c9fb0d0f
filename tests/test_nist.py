"""NIST's certified regressions."""

import numpy as np
import pandas as pd
import pytest
from support import shared

import shrinkreg as sr

DIGITS = {"filip": 7, "wampler5": 5.5, "wampler4": 7, "wampler1": 8.5, "wampler3": 8.5}
DIGITS |= dict.fromkeys(["norris", "pontius", "noint1", "noint2", "longley", "wampler2"], 11)

pytestmark = pytest.mark.filterwarnings("ignore:Severe collinearity")


def problem(name):
    def read(file):
        return pd.read_csv(shared(f"data/nist/{file}.csv"))

    model, data = read("models").set_index("dataset").loc[name], read(name)
    x = data.drop(columns="y").to_numpy(float)
    x = x if name == "longley" else x ** np.arange(1, model.degree + 1)
    certified = read("certified").query("dataset == @name and term.str.startswith('b')")
    return x, data.y.to_numpy(float), "free" if model.intercept else "none", certified


def digits(ours, certified):
    return -np.log10(np.abs(np.asarray(ours) / np.asarray(certified) - 1).max() + 1e-16)


@pytest.mark.parametrize("name", DIGITS)
def test_certified_coefficients(name):
    x, y, intercept, certified = problem(name)
    fit = sr.fit(x, y, "none", intercept=intercept)
    assert digits(fit.coef, certified.estimate) >= DIGITS[name]
    if certified.std_error.all():
        assert digits(fit.se, certified.std_error) >= DIGITS[name]


@pytest.mark.parametrize("name", DIGITS)
def test_repeating_the_rows_takes_the_fast_path_and_keeps_the_digits(name):
    x, y, intercept, certified = problem(name)
    repeats = 60_000 // len(y)
    fit = sr.fit(np.tile(x, (repeats, 1)), np.tile(y, repeats), "none", intercept=intercept)
    assert digits(fit.coef, certified.estimate) >= DIGITS[name]
