import numpy as np
import pytest

import shrinkreg as sr
from shrinkreg.model.method.lineup import labelled_methods, read_entries

MINE = sr.Estimator("Mine", "lam / (lam + 2 * k)")


@pytest.mark.parametrize(
    ("estimators", "labels"),
    [
        (" ridge(k=hkb) ", ["ridge(k=hkb)"]),
        (MINE, ["Mine"]),
        ((MINE, {"k": 0.5}), ["Mine(k=0.5)"]),
        (("none", "liu"), ["none", "liu"]),
        ([("kl(k=1)", {"base": sr.bases.Huber(c=2)})], ["kl(k=1, base=huber(c=2))"]),
        ({"A": "none", 2: (MINE, {"k": 1})}, ["A", "2"]),
    ],
)
def test_labels(estimators, labels):
    assert [entry.label for entry in read_entries(estimators)] == labels


def test_shared_options_reach_those_that_take_them_and_lack_their_own():
    entries = read_entries(["none", "ridge", "kl(k=2, base=ols)", MINE, "mine(k=3)", "none"])
    methods = labelled_methods(entries, {"k": 1, "base": "huber", "d": None})
    assert [method.label for method in methods.values()] == [
        "none(base=huber)",
        "ridge(k=1, base=huber)",
        "kl(k=2)",
        "Mine(k=1, base=huber)",
        "Mine(k=3, base=huber)",
    ]


def test_a_fit_keeps_its_method():
    x = np.random.default_rng(0).normal(size=(20, 3))
    fit = sr.fit(x[:, :2], x[:, 2], "ridge", k=2)
    methods = labelled_methods(read_entries(fit.method), {"base": "huber"})
    assert methods["ridge(k=2)"] is fit.method


@pytest.mark.parametrize(
    ("estimators", "options", "message"),
    [
        ([], {}, "at least one"),
        ([3], {}, "not int"),
        (["none"], {"k": 1}, "no parameter 'k'"),
        (["ridge(d=1)"], {}, r"In the estimator 'ridge\(d=1\)'"),
        ([("ridge(k=1)", {"k": 2})], {}, "both in"),
        ([sr.Estimator("f", "1"), sr.Estimator("f", "0.5")], {}, "both called 'f'"),
    ],
)
def test_refusals(estimators, options, message):
    with pytest.raises(sr.SpecificationError, match=message):
        labelled_methods(read_entries(estimators), options)
