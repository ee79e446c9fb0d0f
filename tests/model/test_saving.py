import contextlib
import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import FIXTURES, collinear

import shrinkreg as sr
from shrinkreg.bases import BASES

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

X, Y = collinear(60, 3, sigma=2)
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(X, columns=list("abc")).assign(
    soil=RNG.choice(["clay", "loam", "sand"], 60),
    hours=RNG.uniform(1, 3, 60),
    y=Y,
    event=RNG.choice(["no", "yes"], 60),
    count=RNG.negative_binomial(3, 0.3, 60),
    size=RNG.gamma(3, size=60),
)
RESPONSES = {
    "binary": "event",
    "censored": "Surv(size, count > 2)",
    "count": "count",
    "graded": "I(1 + (count > 4) + (count > 8))",
    "positive": "size",
    "proportion": "I(size / 20)",
}
WIDE = collinear(10, 14)
SPECIAL = {
    "wide": lambda: (sr.fit(*WIDE), WIDE[0] + 1),
    "wide, no intercept": lambda: (sr.fit(*WIDE, intercept="none"), WIDE[0] + 1),
    "aliased": lambda: (sr.fit(X[:, [0, 1, 1]], Y, "none"), np.r_[X, X[:, [0, 1, 1]]]),
    "separated": lambda: (sr.fit(X, X[:, 0] > X[:, 0].mean(), base="logistic"), X),
    "clustered": lambda: (sr.fit(X, Y, groups=np.arange(60) // 5, weights=FRAME.hours), X),
    "no predictors": lambda: (sr.fit("y ~ 1", FRAME), FRAME),
    "no signal": lambda: (sr.fit("size ~ a", FRAME, "ridge", k="gcv"), FRAME),
    "restricted": lambda: (sr.fit(X, Y, restrictions="x1 + x2 = 1"), X),
}


def assert_round_trip(fit, new, path):
    fit.save(path)
    saved = sr.load(path)
    pd.testing.assert_series_equal(saved.coef, fit.coef, check_exact=True)
    assert (saved.tuning, saved.n, saved.label) == (fit.tuning, fit.n, fit.method.label)
    only_means = fit.base.distribution.support.binary or fit.base.censored
    for interval in [None, "confidence", "prediction"][: 3 - only_means]:
        options = {"interval": interval, "level": 0.9} if interval else {}
        if fit.base.scales and interval == "confidence":
            options["scale"] = fit.base.scales[0]
        found = saved.predict(new, **options)
        assert np.isfinite(found).all(axis=None)
        np.testing.assert_allclose(found, fit.predict(new, **options), rtol=1e-12)


@pytest.mark.parametrize("base", BASES)
def test_every_base_predicts_as_it_did(base, tmp_path):
    response = RESPONSES.get(BASES[base]().distribution.support.name, "y")
    formula = f"{response} ~ poly(a, 2) + b + soil + offset(log(hours))"
    assert_round_trip(sr.fit(formula, FRAME, "ridge", base=base), FRAME.head(9), tmp_path / "f")


@pytest.mark.parametrize("case", SPECIAL)
def test_hard_cases_predict_as_they_did(case, tmp_path):
    assert_round_trip(*SPECIAL[case](), tmp_path / "fit.json")


def test_a_forecast_needs_the_last_row_which_is_saved_only_on_request(tmp_path):
    fit, path = sr.fit(X, Y, base="ar1"), tmp_path / "fit.json"
    fit.save(path)
    assert not any(repr(float(value)) in path.read_text() for value in (*X.ravel(), *Y))
    with pytest.raises(sr.SpecificationError, match="last_row=True"):
        sr.forecast(sr.load(path), X[:3])
    fit.save(path, last_row=True)
    pd.testing.assert_frame_equal(sr.forecast(sr.load(path), X[:3]), sr.forecast(fit, X[:3]))


def test_the_size_is_linear_in_a_wide_fits_columns_and_free_of_the_rows(tmp_path):
    def size(n, p):
        sr.fit(*collinear(n, p)).save(tmp_path / "fit.json")
        return (tmp_path / "fit.json").stat().st_size

    assert size(10, 2000) < 2.2 * size(10, 1000)
    assert size(20_000, 4) < 1.1 * size(20, 4)


def test_a_version_1_file_still_predicts():
    saved = sr.load(FIXTURES / "saved_fit_v1.json")
    frame = sr.datasets.load("stack_loss")
    fit = sr.fit(saved.formula, frame, "kl", k=0.01, cov="model")
    np.testing.assert_allclose(saved.predict(frame, "prediction"), fit.predict(frame, "prediction"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        (b"a,b\n1,2\n", "not JSON"),
        (b"\x80\x04\x95", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b'{"coef": {}}', "not a saved fit"),
        (b'{"format": "shrinkreg fit", "version": 3}', "version 3 .* Upgrade"),
        (b'{"format": "shrinkreg fit", "version": 1}', "damaged: it lacks 'recipe'"),
    ],
    ids=range(7),
)
def test_other_files_are_refused(content, message, tmp_path):
    if content is not None:
        (tmp_path / "fit.json").write_bytes(content)
    with pytest.raises(sr.DataError, match=message):
        sr.load(tmp_path / "fit.json")


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    path, frame = tmp_path_factory.mktemp("fuzz") / "fit.json", FRAME.assign(c=FRAME.b)
    texts = []
    for formula, rows, base in [
        ("y ~ log(hours) + b + c + soil", 60, "ols"),
        ("y ~ poly(a, 2) + b + hours + soil", 5, "ols"),
        ("y ~ a + b", 60, "ar1"),
        ("y ~ a + b", 60, "heteroscedastic"),
        ("count ~ a + soil", 60, "poisson"),
        ("size ~ a", 60, "gamma"),
    ]:
        sr.fit(formula, frame.head(rows), base=base).save(path, last_row=base == "ar1")
        texts.append(path.read_text())
    return path, texts


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=3)
    | st.sampled_from([*BASES, "a", "log", 10**400, 1e308, 0]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


@given(st.data())
@settings(max_examples=200, deadline=None, derandomize=True, database=None)
def test_a_damaged_file_gives_a_result_or_a_refusal(originals, data):
    path, texts = originals
    node = record = json.loads(texts[data.draw(st.integers(0, len(texts) - 1))])
    while True:
        key = data.draw(st.sampled_from(list(node) if isinstance(node, dict) else range(len(node))))
        if not (node[key] and isinstance(node[key], dict | list) and data.draw(st.integers(0, 5))):
            break
        node = node[key]
    if data.draw(st.integers(0, 4)):
        node[key] = data.draw(JSON)
    else:
        del node[key]
    path.write_text(json.dumps(record))
    with contextlib.suppress(sr.ShrinkregError), warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # finite numbers can still overflow
        saved = sr.load(path)
        assert saved.coef.index.is_unique and repr(saved)
        assert saved.predict(FRAME.head(3), "prediction").shape == (3, 3)
        sr.forecast(saved, FRAME.head(3))
