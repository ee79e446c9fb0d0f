"""Results and their user share no table. Before pandas 3, a new table may be a view of an array."""

import inspect
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import shrinkreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

FORMULA = "y ~ a + b + soil"
# The methods and functions that give a table or an array, and need no argument.
METHODS = ["table", "conf_int", "predict", "sample", "wide", "paired", "calibration"]
FUNCTIONS = [sr.marginal_effects, sr.likelihood_ratio]


def table():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 40)) + rng.normal(size=40)
    soil = np.resize(["clay", "loam", None, "sand"], 40)
    columns = {"a": a, "b": b, "soil": soil, "w": rng.uniform(1, 2, 40), "y": a + noise}
    return pd.DataFrame(columns, pd.RangeIndex(100, 140, name="plot"))


def readers(result):
    for name in dir(result):
        with suppress(sr.SpecificationError):  # some are for other estimators
            if name[0] == "_":
                continue
            if not inspect.ismethod(getattr(result, name)):
                yield name, lambda name=name: getattr(result, name)
            elif name in METHODS:
                getattr(result, name)()
                yield name, getattr(result, name)
    if isinstance(result, sr.Fit):
        for function in FUNCTIONS:
            with suppress(sr.SpecificationError):
                function(result)
                yield function.__name__, lambda function=function: function(result)


def content(value):
    if isinstance(value, pd.Series | pd.DataFrame):  # pandas' own repr is slow, and leaves rows out
        value = value.to_numpy().tolist(), [(list(each), each.names) for each in value.axes]
    return repr(value)


def spoil(value):
    if isinstance(value, pd.Series | pd.DataFrame):
        value.iloc[:] = value.iloc[::-1].to_numpy(copy=True)
        for labels in value.axes:
            labels.names = ["spoilt"] * labels.nlevels
    elif isinstance(value, np.ndarray):
        value[...] = 0
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            spoil(each)
        value.clear()


RESULTS = {
    "fit": lambda data: sr.fit(FORMULA, data, weights="w"),
    "unshrunk": lambda data: sr.fit("y ~ a + b", data, "none", base="huber"),
    "test": lambda data: sr.fit(FORMULA, data).test("a = 0, b = 0"),
    "bootstrap": lambda data: sr.fit(FORMULA, data, "ridge").bootstrap(20),
    "bayes": lambda data: sr.bayes(FORMULA, data),
    "diagnose": lambda data: sr.diagnose(FORMULA, data),
    "path": lambda data: sr.path(FORMULA, data),
    "compare": lambda data: sr.compare(FORMULA, data, ["none", "ridge"]),
    "select": lambda data: sr.select(FORMULA, data),
    "importance": lambda data: sr.importance(FORMULA, data),
    "validate": lambda data: sr.validate(FORMULA, data),
    "dominance": lambda data: sr.dominance(*(sr.fit(FORMULA, data, "ridge", k=k) for k in (0, 1))),
    "shrink": lambda data: sr.shrink(sm.OLS(data.y, sm.add_constant(data[["a", "b"]])).fit()),
    "study": lambda data: sr.simulate(sr.Study(x=data[["a", "b"]], reps=20)),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_editing_what_a_result_hands_out_changes_nothing(kind):
    data = table()
    result = RESULTS[kind](data)
    every = dict(readers(result)) | {"summary": lambda: result}
    before = {name: content(read()) for name, read in every.items()}
    for read in every.values():
        spoil(read())
    assert [name for name, read in every.items() if content(read()) != before[name]] == []
    pd.testing.assert_frame_equal(data, table())


@pytest.mark.parametrize("kind", RESULTS)
def test_editing_the_data_afterwards_changes_nothing(kind):
    data = table()
    result, untouched = RESULTS[kind](data), RESULTS[kind](table())
    spoil(data)
    assert repr(result) == repr(untouched)
    for (name, read), (_, expected) in zip(readers(result), readers(untouched), strict=True):
        if isinstance(value := read(), pd.Series | pd.DataFrame):
            assert content(value) == content(expected()), name
