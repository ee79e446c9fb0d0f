"""Whatever a study says, in Python or in a file: a result, or a refusal that names the cause."""

import dataclasses
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import shrinkreg as sr


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sigmas": 1}, "Did you mean 'sigma'"),
        ({"replications": 1}, "Did you mean 'reps'"),
        ({"beta": "botom"}, "Did you mean 'bottom'"),
        ({"design": "blok(size=2)"}, "Did you mean 'block'"),
        ({"errors": "t(dff=2)"}, "Did you mean 'df'"),
        ({"base": "logisitc"}, "Did you mean 'logistic'"),
        ({"estimators": ["none", "rigde"]}, "In the estimator 'rigde'.*Did you mean 'ridge'"),
        ({"estimators": ["kl(k=mien)"], "rules": {"mine": "sigma2"}}, "own are 'mine'"),
        ({"estimators": ["none", "none"]}, "listed twice"),
        ({"estimators": "ridge(target=[1, 2])"}, "must be 4 finite numbers"),
        ({"estimators": "none(base=logistic)"}, "needs a binary response"),
        ({"estimators": "ridge(k=1)", "k": [1, 2]}, "no estimator takes it"),
        ({"filters": {"mine": "__import__('os')"}}, "not plain arithmetic"),
        ({"filters": {"mine": {"formula": "k", "kk": [0, 1]}}}, "Did you mean 'k'"),
        ({"measures": {"mse": "sum(coef)"}}, "name of a column"),
        ({"rho": 1}, "between -1 and 1"),
        ({"n": []}, "empty list"),
        ({"n": 50.5}, "whole number"),
        ({"outliers": 10}, "0.1 is 10%"),
        ({"intercept": [0, 1]}, "beta0"),
        ({"beta": [1, 2], "p": 3}, "2 values, but there are 3"),
        ({"design": "equicorrelated", "rho": -0.5}, "cannot all have"),
        ({"correlation": [[1, 2], [2, 1]]}, "not positive definite"),
        ({"x": np.eye(3), "n": 5}, "Give x or n"),
        ({"base": "logistic", "sigma": [1, 2]}, "no effect"),
        ({"base": "poisson", "errors": "t"}, "no effect"),
    ],
)
def test_refusals(given, message):
    with pytest.raises(sr.SpecificationError, match=message):
        sr.Study(**given)


@pytest.mark.parametrize(
    "given",
    [
        {"n": 10**9},
        {"p": 5000},
        {"reps": 10**15},
        {"draws": 10**7},
        {"n": range(2, 10**12)},
        {"n": range(2, 1000), "sigma": range(1, 1000)},
        {"estimators": "tp", "k": range(1000), "d": range(1000)},
        {"reps": 10**8, "keep": True},
    ],
)
def test_a_study_past_a_limit_is_refused_before_any_work(given):
    with pytest.raises(sr.LimitError, match="at most"):
        sr.Study(**given)


def test_a_file_is_the_same_study(tmp_path):
    frame = sr.datasets.load("longley")
    frame.to_csv(tmp_path / "data.csv", index=False, sep=";")
    (tmp_path / "study.toml").write_text(
        """\ufeffversion = 1
        x = "data.csv"
        columns = ["gnp", "year"]
        beta = ["top", [1, 2]]
        reps = 1e2
        [filters]
        mine = { formula = "(lam - k) / (lam + k * d)", d = [0, 2] }
        [estimators]
        Mine = "mine(k=0.1)"
        """,
        encoding="utf-8",
    )
    mine = sr.Estimator("mine", "(lam - k) / (lam + k * d)", domains={"d": (0, 2)})
    study = sr.Study(
        x=frame[["gnp", "year"]],
        beta=["top", [1, 2]],
        reps=100,
        estimators={"Mine": (mine, {"k": 0.1})},
    )
    pd.testing.assert_frame_equal(
        sr.simulate(tmp_path / "study.toml").table, sr.simulate(study).table
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"beta = top", "line 1, column 8"),
        (b"version = 2", "version 2"),
        (b"[study]\nn = 5", "no study setting 'study'"),
        (b"[filters]\nmine = 'k'\nreps = 10", "above the first"),
        (b"[filters]\nmine = 'k'\nbase = 'huber'", "base comes after"),
        (b"[estimators]\nOLS = 'none'\nscale = 'none'", "scale comes after"),
        (b"estimators = ['mien']\n[filters]\nmine = 'k'", "own are 'mine'"),
        (b"errors = 't(3)'", r"as in t\(df=...\)"),
        ("n = 5".encode("utf-16"), "not UTF-8"),
        (b"n = " + b"[" * 5000, "not valid TOML"),
        (b"#" * 1_000_001, "at most 1,000,000 bytes"),
    ],
    ids=range(11),
)
def test_bad_files(tmp_path, content, message):
    (tmp_path / "study.toml").write_bytes(content)
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.Study.load(tmp_path / "study.toml")


def test_a_column_may_share_its_name_with_a_setting(tmp_path):
    (tmp_path / "x.csv").write_text("length,width\n1,2\n3,5\n4,4\n8,7\n9,11\n")
    (tmp_path / "study.toml").write_text("x = 'x.csv'\n[beta]\nwidth = 2\nlength = 1")
    assert list(sr.Study.load(tmp_path / "study.toml").cells[0].beta) == [1, 2]


def test_own_filters_join_the_default_field():
    study = sr.Study(filters={"mine": "lam / (lam + k)"}, beta="top", reps=20)
    row = sr.simulate(study).table.iloc[-1]
    assert (row.estimator, row.failed) == ("mine", 0)


WORDS = st.sampled_from(
    [
        "top",
        "bottom",
        "all",
        "none",
        "adaptive",
        "ridge",
        "kl",
        "tp(d=[0,2])",
        "ridge(k=cv)",
        "pcr",
        "ridge(target=beta/0)",
        "ridge(free=x1)",
        "mine",
        "mine(k=mine)",
        "hkb",
        "ols",
        "huber(c=0)",
        "logistic",
        "poisson",
        "negbin",
        "gamma",
        "ar1",
        "ar1(rho=2)",
        "t",
        "t(df=[1])",
        "contaminated(scale=1e30)",
        "heteroscedastic(slope=1e9)",
        "uniform",
        "block(size=0)",
        "shared(correlated=9)",
        "unit",
        "sd",
        "shrunk",
        "wald",
        "lam/(lam+k)",
        "1/0",
        "sigma2",
        "sum(coef)",
        "formula",
        "k",
        "x1",
        "Intercept",
    ]
)
TEXT = WORDS | st.text("abk(),=[]'1 .é\0", max_size=6)
NUMBERS = st.sampled_from([0, 1, 2, 3, 7, -1, 0.1, 0.5, 0.999999, 1e-30, 1e30, 10**40, 10**400])
LITERALS = st.sampled_from(["true", "false", "nan", "inf", "2020-01-01", "07:00:00"])
VALUES = st.recursive(
    (TEXT | NUMBERS).map(json.dumps) | LITERALS,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(TEXT.map(json.dumps), inner, max_size=2).map(
            lambda table: "{" + ", ".join(f"{k} = {v}" for k, v in table.items()) + "}"
        )
    ),
    max_leaves=4,
)
KEYS = st.sampled_from([field.name for field in dataclasses.fields(sr.Study)] + ["version", "cls"])
SMALL = {"n": "8", "reps": "2", "beta": '"top"', "estimators": '["none", "ridge"]'}
FILES = st.dictionaries(KEYS, VALUES, min_size=1, max_size=2).map(
    lambda given: "\n".join(f"{k} = {v}" for k, v in (SMALL | given).items()).encode()
)


@settings(
    max_examples=200,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(FILES | st.binary(min_size=4, max_size=30))
def test_any_file_gives_a_result_or_a_refusal(tmp_path, content):
    (tmp_path / "study.toml").write_bytes(content)
    try:
        with warnings.catch_warnings(action="ignore", category=sr.ShrinkregWarning):
            result = sr.simulate(sr.Study.load(tmp_path / "study.toml").replace(reps=2))
    except sr.ShrinkregError as refusal:
        assert str(refusal)
    else:
        assert (result.table.mse.notna() | (result.table.failed > 0)).all()
