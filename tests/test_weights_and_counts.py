"""On every base: the scale of the weights never matters, and counts equal the long table."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import collinear

import shrinkreg as sr
from shrinkreg.bases import BASES

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

N = 36
FORMULA = "y ~ a + poly(b, 2) + scale(c) + soil"
# Each case is a base, and what is needed beside it.
CASES = {name: {"base": name} for name in BASES} | {
    "trials": {"base": "logistic", "trials": "tried"},
    "rates": {"base": "poisson"},
}
UNORDERED = [case for case in CASES if not BASES[CASES[case]["base"]].ordered]


def table(case):
    rng = np.random.default_rng(1)
    x, y = collinear(N, 3, rho=0.7)
    eta = 0.6 * (y - y.mean()) / y.std()
    frame = pd.DataFrame(x, columns=list("abc")).assign(
        soil=np.resize(["clay", "loam", "sand"], N),
        farm=np.arange(N) // 3,
        w=rng.uniform(0.3, 3, N),
        times=rng.integers(1, 5, N),
        tried=rng.integers(2, 9, N),
    )
    support = BASES[CASES[case]["base"]]().distribution.support
    if case == "trials":
        return frame.assign(y=rng.binomial(frame.tried, 1 / (1 + np.exp(-eta))))
    if support.binary:
        return frame.assign(y=1 * (rng.logistic(size=N) < eta))
    amounts = np.exp(1 + eta) * rng.gamma(3, 1 / 3, N)
    if support.name == "proportion":
        return frame.assign(y=amounts / (5 + amounts))
    return frame.assign(y=rng.poisson(amounts) if support.whole and case != "rates" else amounts)


def formula(given):
    return f"Surv(y, tried > 3) {FORMULA[2:]}" if BASES[given["base"]].censored else FORMULA


def fitted(*arguments, **options):
    return lambda data, given: sr.fit(formula(given), data, *arguments, **options, **given)


def of_fit(read, *arguments, **options):
    return lambda data, given: read(fitted(*arguments, **options)(data, given))


def estimate(fit):
    return [*fit.coef, *fit.tuning.values(), fit.df, fit.n]


def figures(fit):
    return [*fit.statistics.values(), fit.mse]


def ratio_tests(fit):
    return sr.likelihood_ratio(fit) if fit.base.ratio_test else []


def predictions(fit):
    only_means = fit.base.distribution.support.binary or fit.base.censored
    interval = "confidence" if only_means else "prediction"
    return fit.predict(table("ols")[["a", "b", "c", "soil"]], interval)


def diagnosis(data, given):
    found = sr.diagnose(formula(given), data, **given)
    checks = found.checks.drop("serial correlation", errors="ignore")  # copies have no order
    return [found.n, *found.vif, *checks.select_dtypes("number").to_numpy().ravel()]


def comparison(data, given):
    found = sr.compare(FORMULA, data, ["none", "ridge(k=0.1)"], **given)
    return found.table.select_dtypes("number")


RESULTS = {
    "default": of_fit(estimate),
    "spectral": of_fit(estimate, "spectral"),
    "fixed k": of_fit(estimate, "ridge", k=2.0, scale="none"),
    "formula k": of_fit(estimate, "liu", d="opt_min", scale="sd"),
    "gcv": of_fit(estimate, "ridge", k="gcv"),
    "cv": of_fit(estimate, "ridge", k="cv"),
    "lasso": of_fit(estimate, "lasso"),
    "intervals": of_fit(lambda fit: fit.table()),
    "model intervals": of_fit(lambda fit: fit.table(), "none", cov="model"),
    "hc3": of_fit(lambda fit: fit.table(), "none", cov="hc3"),
    "clusters": of_fit(lambda fit: fit.table(), "none", groups="farm"),
    "posterior": of_fit(lambda fit: fit.conf_int(method="posterior")),
    "figures": of_fit(figures, "none"),
    "ratio tests": of_fit(ratio_tests, "none"),
    "effects": of_fit(sr.marginal_effects, "none"),
    "predictions": of_fit(predictions, "none"),
    "bootstrap": of_fit(lambda fit: fit.bootstrap(20).coef, "ridge", k=0.1),
    "diagnosis": diagnosis,
    "comparison": comparison,
}
# What every base must pass. The rest is the same code for all, and is tried on two.
EVERYWHERE = [
    "default",
    "fixed k",
    "cv",
    "intervals",
    "clusters",
    "figures",
    "predictions",
    "diagnosis",
]


def differences(first, second, names):
    """The results on which two calls, each a table and its options, disagree."""

    def same(name):
        a, b = (np.asarray(RESULTS[name](*call), float) for call in (first, second))
        return a.shape == b.shape and np.allclose(a, b, rtol=1e-4, atol=1e-7, equal_nan=True)

    return [name for name in names if not same(name)]


def long(frame):
    return frame.loc[frame.index.repeat(frame.times)].reset_index(drop=True)


def results_for(case):
    left_out = {"ar1": "clusters", "mm": "cv"}.get(case)  # which it lacks, or is slow at
    return [
        name for name in (RESULTS if case in ("ols", "trials") else EVERYWHERE) if name != left_out
    ]


@pytest.mark.parametrize("case", CASES)
def test_the_scale_of_the_weights_never_matters(case):
    frame, given = table(case), CASES[case] | {"weights": "w"}
    scaled = frame.assign(w=frame.w * 1234.5)
    assert differences((frame, given), (scaled, given), results_for(case)) == []
    assert differences((frame, given), (frame, CASES[case]), ["default"])


@pytest.mark.parametrize("case", UNORDERED)
def test_counts_give_the_long_table(case):
    frame, given = table(case), CASES[case]
    if case in ("huber", "gamma", "trials", "rates"):
        given = given | {"weights": "w"}
    counted = frame, given | {"counts": "times"}
    assert differences(counted, (long(frame), given), results_for(case)) == []


@pytest.mark.parametrize("case", ["ols", "poisson"])
def test_leaving_one_out_leaves_out_one_copy(case):
    frame = table(case)
    counted = sr.fit(FORMULA, frame, "ridge", k="loo", base=case, counts="times")
    assert_allclose(
        estimate(counted),
        estimate(sr.fit(FORMULA, long(frame), "ridge", k="loo", base=case)),
        rtol=1e-5,
    )


@pytest.mark.parametrize("prior", ["spectral", "flat", "g", "conjugate"])
def test_bayes(prior):
    frame = table("ols")
    ours = sr.bayes(FORMULA, frame.assign(w=frame.w / 77), prior, weights="w", counts="times")
    theirs = sr.bayes(FORMULA, long(frame), prior, weights="w")
    assert_allclose(ours.table(), theirs.table(), rtol=1e-6)
    assert_allclose(
        *(each.predict(frame.drop(columns="w"), "prediction") for each in (ours, theirs)), rtol=1e-6
    )
    if prior != "flat":
        assert ours.log_marginal_likelihood == pytest.approx(theirs.log_marginal_likelihood)


@pytest.mark.parametrize("case", ["ols", "trials", "rates"])
@pytest.mark.parametrize("door", ["blocks", "dask"])
def test_both_hold_in_blocks(case, door):
    frame, given = table(case).sort_values("w"), CASES[case] | {"weights": "w"}
    scaled = frame.assign(w=frame.w * 1e-9)  # and sorted, so that the blocks' means differ
    data = (
        iter([scaled[:10], scaled[10:]])
        if door == "blocks"
        else dd.from_pandas(scaled, 2, sort=False)
    )
    ours = sr.fit("y ~ a + b", data, counts="times", **given)
    assert_allclose(
        ours.table(), sr.fit("y ~ a + b", long(frame), **given).table(), rtol=1e-4, atol=1e-7
    )
