"""The diagnosis says when the response looks like that of another base, and not otherwise."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import shrinkreg as sr

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

N = 400
RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(N, 2)), columns=["a", "b"])
ETA = 0.5 * X.a.to_numpy()
SHARES = RNG.beta(8 * expit(ETA), 8 * expit(-ETA))
RATINGS = 1 + np.digitize(RNG.logistic(ETA), [-1.5, -0.5, 0.5, 1.5])
COUNTS = RNG.poisson(np.exp(1.5 + ETA))
SPREAD = RNG.poisson(np.exp(2 + ETA) * RNG.gamma(3, 1 / 3, N))
KEPT = RNG.random(N) > 0.3


def trail(frame, **options):
    """The bases that are advised in turn, each piece of advice being followed as it is given."""
    options, steps = {"model": "y ~ a + b"} | options, []
    while remedy := dict(sr.diagnose(sr.fit(data=frame, **options)).verdict.remedy):
        assert remedy not in steps
        steps, options = [*steps, remedy], options | remedy
    return [step["base"] for step in steps]


@pytest.mark.parametrize(
    ("y", "base", "advised"),
    [
        (SHARES, "ols", ["beta"]),
        (RATINGS, "ols", ["ordinal"]),
        (RATINGS - 3, "ols", ["ordinal"]),
        (COUNTS * KEPT, "poisson", ["zip"]),
        (COUNTS * KEPT, "ols", ["poisson", "zip"]),
        (COUNTS * KEPT, "bell", ["zip"]),
        (SPREAD * KEPT, "poisson", ["zinb"]),
        (SPREAD * KEPT, "negbin", ["zinb"]),
        (RNG.poisson(np.exp(ETA) * RNG.gamma(0.5, 2, N)), "poisson", ["negbin"]),
        (COUNTS, "poisson", []),
        (0.05 + RNG.normal(ETA) / 200, "ols", []),
        (RNG.normal(ETA), "ols", []),
    ],
)
def test_the_advice_runs_and_ends(y, base, advised):
    assert trail(X.assign(y=y), base=base) == advised


@pytest.mark.parametrize("name", ["proportion", "rating", "time"])
def test_a_name_alone_says_nothing(name):
    frame = X.assign(**{name: RNG.normal(ETA)}, status=1 * KEPT)
    assert "The response" not in sr.diagnose(f"{name} ~ a + b", frame).headline


def test_a_guess_does_not_take_a_series_from_its_base():
    level = np.convolve(RNG.normal(size=N + 19), np.ones(20), "valid")
    frame = X.assign(y=0.5 + (level + ETA) / 60, year=1600 + np.arange(N))
    assert trail(frame) == ["ar1"]


def test_ordered_labels_are_a_rating_for_sure():
    levels = pd.Categorical.from_codes(RATINGS - 1, list("abcde"), ordered=True)
    assert sr.diagnose("y ~ a + b", X.assign(y=levels)).suggested_base == "ordinal"


TIMES, LEFT = RNG.exponential(np.exp(-ETA)), RNG.exponential(2, N)


@pytest.mark.parametrize("right", ["a + b", ".", "a + {status} + b"])
@pytest.mark.parametrize(
    ("time", "status", "end", "coding"),
    [
        ("time", "status", LEFT, [1, 2]),
        ("days", "vital status", LEFT, ["living", "dead"]),
        ("u", "v", 1.0, [1, 0]),  # only the pile at the end of follow-up tells
    ],
)
def test_a_censored_time_is_given_a_formula_that_runs(time, status, end, coding, right):
    events = end >= TIMES
    frame = X.assign(**{time: np.minimum(TIMES, end), status: np.take(coding, 1 * events)})
    formula = f"{time} ~ {right.format(status=f'`{status}`')}"
    fit = sr.fit(data=frame, **sr.diagnose(formula, frame).verdict.remedy)
    known = sr.fit(X, sr.Surv(frame[time], events), base="cox")
    pd.testing.assert_series_equal(fit.coef, known.coef)
    assert not sr.diagnose(fit).verdict.remedy
