"""The words that describe an estimator."""

import contextlib
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import collinear

import shrinkreg as sr
from shrinkreg.model.fitting import fit_design
from shrinkreg.model.method import PAPER_NAMES, Method
from shrinkreg.model.method.equations import linear_equations

X, Y = collinear()


def test_a_string_means_the_same_as_options():
    written = sr.fit(X, Y, "TP(k=hkb, d=0.25, scale=sd, free=[x1], target={x2: -1})")
    spelt = sr.fit(X, Y, "tp", k="hkb", d=0.25, scale="sd", free=["x1"], target={"x2": -1})
    assert (written.coef == spelt.coef).all()


def test_ntpkl_takes_two_ds():
    np.testing.assert_allclose(
        sr.fit(X, Y, "ntpkl", k=0.1, d1=0.3, d2=1).coef, sr.fit(X, Y, "mtpkl1", k=0.1, d=0.3).coef
    )


@pytest.mark.parametrize("name", PAPER_NAMES)
def test_a_paper_s_name_is_a_filter_on_a_base(name):
    assert Method.of(name).label == Method.of(PAPER_NAMES[name].meaning).label


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        ("rigde", {}, "Did you mean 'ridge'"),
        ("ridge", {"k": "hkbb"}, "Did you mean 'hkb'"),
        ("ridge", {"d": 0.5}, "no parameter 'd'"),
        ("adaptive", {"k": 1}, "name one that does"),
        ("ridge(k=1)", {"k": 2}, "both"),
        ("ridge(1)", {}, "Name each option"),
        ("ridge", {"k": np.nan}, "NaN"),
        ("ridge", {"k": [1, 2]}, "one number"),
        ("ridge", {"k": np.array([1, 2])}, "one number"),
        ("ridge", {"scael": "sd"}, "Did you mean 'scale'"),
        ("ridge", {"intercept": False}, "'free', 'shrunk' or 'none'"),
        ("ridge", {"free": "x9"}, "no predictor 'x9'"),
        ("ridge", {"target": [1, 2]}, "4 finite numbers"),
        ("ridge", {"target_fraction": 2}, "from 0 to 1"),
        ("ridge", {"base": "hubber"}, "Did you mean 'huber'"),
        ("huber", {}, "is a base"),
        ("pcr", {"r": 1.5}, "whole number"),
        ("ridge(k=open('x'))", {}, "not plain arithmetic"),
        ("ridge(k=lam.real)", {}, "not plain arithmetic"),
        ("contraction(k=-1)", {}, "no finite value"),
    ],
)
def test_refusals_name_the_cause(estimator, options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(X, Y, estimator, **options)


def test_equations_take_any_column_name():
    matrix, value = linear_equations(
        "2 a+b - `a`/4 + 1 = b = cost, net; A", ["a", "b", "a+b", "cost, net"]
    )
    assert matrix.tolist() == [[0, -0.25, -1, 2, 0], [0, -0.25, 0, 2, -1], [0, 1, 0, 0, 0]]
    assert value.tolist() == [-1, -1, 0]


NAMES = st.sampled_from(["ridge", "tp", "pcr", "none", "mtpe", "ntpkl", "adaptive", "jkl", "x"])
KEYS = st.sampled_from(
    [
        "k",
        "d",
        "r",
        "d1",
        "base",
        "scale",
        "intercept",
        "free",
        "target",
        "target_fraction",
        "restrictions",
    ]
)
ATOMS = st.sampled_from(
    [
        *[
            "0",
            "1",
            "-1",
            "0.5",
            "1e999",
            "-1e999",
            "1e308",
            "1j",
            "None",
            "True",
            "inf",
            "nan",
            "auto",
            "hkb",
            "gcv",
            "loo",
            "x1",
            "x2",
            "sd",
            "none",
        ],
        *[
            "huber",
            "huber(c=0)",
            "huber(c=x)",
            "ar1(rho=2)",
            "lam",
            "sigma2",
            "sum(lam)",
            "9**9**9",
            "b''",
            "...",
            "''",
            "[]",
            "{}",
        ],
        *["'x1 = x2'", "'x1 = 1 +/- 0'", "'x1 = 1/0'", "{**a}", "f(*a)", "9" * 400],
    ]
)
VALUES = st.recursive(
    ATOMS,
    lambda inner: st.builds(
        str.format,
        st.sampled_from(["[{}, {}]", "{{{}: {}}}", "{} / {}", "max({}, {})"]),
        inner,
        inner,
    ),
    max_leaves=4,
)
CALLS = st.builds(
    lambda name, options: f"{name}({', '.join(f'{k}={v}' for k, v in options.items())})",
    NAMES,
    st.dictionaries(KEYS, VALUES, max_size=2),
)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(CALLS | st.text(max_size=30))
@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
def test_any_string_gives_a_finite_fit_or_a_refusal(text):
    with contextlib.suppress(sr.ShrinkregError):
        assert np.isfinite(sr.fit(X, Y, text).coef).all()


@pytest.mark.parametrize(
    "estimator", ["adaptive", "none", "kl(k=hk)", "ntpkl(d1=0.2, d2=gcv)", "ridge(k=sigma2 / n)"]
)
def test_a_method_survives_pickling(estimator):
    fit = sr.fit(X, Y, estimator)
    method = pickle.loads(pickle.dumps(fit.method))
    assert method.estimator is fit.method.estimator
    assert (fit_design(fit.design, method).coef == fit.coef).all()
