"""The default sees the model and not its coding, and stays where the data allow."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special, stats

import shrinkreg as sr
from shrinkreg.data import limits

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

# The base, the rows, and whether the response is a threshold of the linear predictor.
SAMPLES = {
    "ols": ("ols", 90, False),
    "huber": ("huber", 120, False),
    "small logistic": ("logistic", 90, False),
    "separated logistic": ("logistic", 70, True),
    "large logistic": ("logistic", 4000, False),
    "poisson": ("poisson", 120, False),
    "negbin": ("negbin", 200, False),
}
TERMS = ["g", "h", "flag", "x", "I(x^2)", "z", "w", "x:z", "g:z", "v"]
CASES = [(name, shape) for name in SAMPLES for shape in ("tall", "aliased", "wide")]
CASES.remove(("large logistic", "wide"))


def response(base, eta, rng):
    if base == "logistic":
        return 1.0 * (rng.random(len(eta)) < special.expit(eta))
    if base == "poisson":
        return rng.poisson(np.exp(1 + eta / 2))
    if base == "negbin":
        return rng.negative_binomial(3, 3 / (3 + np.exp(1 + eta / 2)))
    return eta + (rng.standard_t(3, len(eta)) if base == "huber" else rng.normal(size=len(eta)))


def sample(name, shape, seed=0):
    """The base, the terms and the frame."""
    (base, n, separated), rng = SAMPLES[name], np.random.default_rng(seed)
    n = 40 if shape == "wide" else n
    g, h = rng.permutation(n) % 4, rng.permutation(n) % 2
    x, z, w, v = rng.normal(size=(4, n)) + rng.normal(size=n) + 0.3 * g
    eta = 0.5 * x - 0.15 * x**2 - 0.4 * w + 0.15 * z * (g == 1) + 0.8 * (g == 2) - 0.3 * h
    y = 1.0 * (eta > np.median(eta)) if separated else response(base, eta, rng)
    frame = pd.DataFrame({"y": y, "x": x, "z": z, "w": w, "v": v, "flag": rng.random(n) < 0.4})
    frame = frame.assign(g=np.array(list("abcd"))[g], h=np.array(["no", "yes"])[h])
    more = {}
    if shape == "aliased":  # a sum of two slopes, and a factor that is nested in another
        more = {"total": w + v, "pair": np.where(g < 2, "ab", "cd")}
    elif shape == "wide":
        more = {f"n{j}": column for j, column in enumerate(rng.normal(size=(50, n)) + w / 2)}
    return base, [*TERMS, *more], frame.assign(**more)


def formula(terms):
    return "y ~ " + " + ".join(terms)


def linear_predictor(base, terms, frame, **options):
    fit = sr.fit(formula(terms), frame, base=base, **options)
    return fit.predict(frame, scale="link").sort_index()


def another_baseline(terms, frame):
    return [
        term.replace("g", "C(g, base='c')") if term[0] == "g" else term for term in terms
    ], frame


def another_level_order(terms, frame):
    g, h = pd.Categorical(frame.g, list("dbac")), pd.Categorical(frame.h, ["yes", "no"])
    return terms, frame.assign(g=g, h=h, flag=~frame.flag)


def another_origin(terms, frame):
    return terms, frame.assign(x=frame.x + 1990, z=frame.z - 40, w=frame.w + 273)


def other_units(terms, frame):
    return terms, frame.assign(x=frame.x * 1000, z=frame.z / -250, v=frame.v * 1e-6)


def another_order(terms, frame):
    turned = [":".join(term.split(":")[::-1]) for term in terms[::-1]]
    return turned, frame.sample(frac=1, random_state=0)


def another_spelling(terms, frame):
    spelt = {"x": "poly(x, 2)", "I(x^2)": "poly(x, 2)", "x:z": "I((x - 3) * z)"}
    return [spelt.get(term, term) for term in terms], frame


def assert_same(found, expected):
    assert expected.std() > 0.01, "a fit that is shrunk to a constant would pass any recoding"
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-5 * expected.std())


@pytest.mark.parametrize(
    "recode",
    [
        another_baseline,
        another_level_order,
        another_origin,
        other_units,
        another_order,
        another_spelling,
    ],
)
@pytest.mark.parametrize(("name", "shape"), CASES)
def test_fitted_values_do_not_depend_on_the_coding(name, shape, recode):
    base, terms, frame = sample(name, shape)
    assert_same(linear_predictor(base, *recode(terms, frame)), linear_predictor(base, terms, frame))


@pytest.mark.parametrize("base", ["ols", "poisson"])
@pytest.mark.parametrize(
    "right", ["0 + g + h + x + I(x^2)", "g / x + z", "g + h + g:z + h:z", "g:h + w"]
)
def test_nor_do_they_where_a_margin_is_left_out(base, right):
    _, _, frame = sample(base, "tall")
    terms = right.split(" + ")
    expected = linear_predictor(base, terms, frame)
    for recode in (another_level_order, another_origin):
        assert_same(linear_predictor(base, *recode(terms, frame)), expected)


@pytest.mark.parametrize("base", ["ols", "poisson"])
@pytest.mark.parametrize("controls", ["g", "x", "I(x^2)", "g:z"])
def test_nor_do_they_with_controls(base, controls):
    _, terms, frame = sample(base, "tall")
    expected = linear_predictor(base, terms, frame, controls=controls)
    for recode in (another_level_order, another_origin, another_order):
        assert_same(linear_predictor(base, *recode(terms, frame), controls=controls), expected)


@pytest.mark.parametrize("source", ["file", "dask"])
@pytest.mark.parametrize(("name", "shape"), CASES)
def test_blocks_give_the_fit_of_the_frame(name, shape, source, tmp_path, monkeypatch):
    base, terms, frame = sample(name, shape)
    expected = linear_predictor(base, terms, frame)
    data = dd.from_pandas(frame, npartitions=2)
    if source == "file":
        monkeypatch.setattr(limits, "LOADED", 0)
        data = data.to_csv(tmp_path / "part-*.csv", index=False)
    fit = sr.fit(formula(terms), data, base=base)
    with pytest.raises(sr.LimitError):  # so the rows were not simply loaded
        _ = fit.fitted
    assert_same(fit.predict(frame, scale="link"), expected)


@pytest.mark.parametrize("levels", [2, 3, 5, 9, 30])
@pytest.mark.parametrize("base", ["ols", "huber", "logistic", "poisson", "negbin"])
def test_a_factor_still_removes_its_confounding(base, levels):
    """Simpson's paradox: y rises with x between the groups, and falls with it within them."""
    group = np.arange(max(8 * levels, 60) * (4 if base == "logistic" else 1)) % levels
    centre, checked = stats.zscore(group), 0
    for seed in range(8):
        rng = np.random.default_rng(seed)
        within = rng.normal(size=len(group))
        y = response(base, 1.2 * centre - 0.4 * within, rng)
        frame = pd.DataFrame({"y": y, "x": 4 * centre + within, "g": [f"g{k}" for k in group]})
        fit = sr.fit("y ~ x + g", frame, base=base)
        crude = sr.fit("y ~ x", frame, "none", base=base).coef["x"]
        if crude > 0 > fit.base_coef["x"] + fit.base_se["x"]:
            checked += 1
            assert fit.coef["x"] < 0, f"seed {seed}"
    assert checked >= 3


def unshrunk(base, x, y):
    """statsmodels' estimate, its covariance at the estimated dispersion, and the tests' df."""
    if base == "ols":
        fit = sm.OLS(y, x).fit()
    elif base == "huber":
        fit = sm.RLM(y, x).fit()
    elif base == "negbin":
        start = np.r_[sm.GLM(y, x, sm.families.Poisson()).fit().params, 0.3]
        alpha = sm.NegativeBinomial(y, x).fit(start, "newton", disp=0).params[-1]
        fit = sm.GLM(y, x, sm.families.NegativeBinomial(alpha=alpha)).fit()
    else:
        family = sm.families.Binomial() if base == "logistic" else sm.families.Poisson()
        fit = sm.GLM(y, x, family).fit(scale="X2" if base == "poisson" else None)
    return fit.params, fit.cov_params(), fit.df_resid if base in ("ols", "huber") else 1e9


def reach(base, frame, estimator):
    """For each slope and family, how far the estimate is toward the edge of its 99% region."""
    noise = [name for name in frame if name.startswith("n")]
    fit = sr.fit(formula(["g", "h", "x", "I(x^2)", "w", "v", *noise]), frame, estimator, base=base)
    columns = {f"g[{level}]": frame.g == level for level in "bcd"}
    columns |= {"h[yes]": frame.h == "yes", "I(x^2)": frame.x**2, "Intercept": 1}
    x = frame.assign(**columns)[fit.terms].to_numpy(float)
    coef, cov, dof = unshrunk(base, x, frame.y.to_numpy())
    regions = [["g[b]", "g[c]", "g[d]"], ["x", "I(x^2)"], *zip(["h[yes]", "w", "v", *noise])]
    found = {}
    for names in regions:
        at = fit.terms.get_indexer(list(names))
        gap = (fit.coef.to_numpy() - coef)[at]
        edge = len(at) * stats.f.ppf(0.99, len(at), dof)
        found[names[0]] = np.sqrt(gap @ np.linalg.solve(cov[np.ix_(at, at)], gap) / edge)
    return pd.Series(found)


def tempting(base, n, seed):
    """Effects that only weak directions carry, among many columns that have none."""
    rng = np.random.default_rng(seed)
    g, h = rng.permutation(n) % 4, rng.permutation(n) % 2
    common, (own, x, v, *noise) = rng.normal(size=n), rng.normal(size=(15, n))
    size = (8 if base in ("logistic", "negbin") else 4) / np.sqrt(n)
    eta = size * (own - 0.6 * x**2 + 0.6 + 1.5 * (g == 2)) + 0.5 * common
    columns = {f"n{j}": common + column for j, column in enumerate(noise)}
    columns |= {"x": x + 10, "v": common + v / 10, "w": common + v / 10 + own / 20}
    frame = pd.DataFrame(columns).assign(y=response(base, eta, rng))
    return frame.assign(g=np.array(list("abcd"))[g], h=np.array(["no", "yes"])[h])


@pytest.mark.parametrize(
    ("base", "n"),
    [
        ("ols", 40),
        ("ols", 300),
        ("huber", 200),
        ("logistic", 200),
        ("logistic", 4000),
        ("poisson", 150),
        ("negbin", 400),
    ],
)
def test_estimates_stay_in_the_unshrunk_regions(base, n):
    frames = [tempting(base, n, seed) for seed in range(10)]
    found = pd.DataFrame([reach(base, frame, "adaptive") for frame in frames])
    assert found.max().max() <= 1 + 1e-4, found.max().nlargest(3)
    assert any(reach(base, frame, "spectral").max() > 1 for frame in frames), "they do not tempt"


def test_the_regions_of_overdispersed_counts_are_at_their_dispersion():
    for seed in range(10):
        frame = tempting("negbin", 300, seed)
        assert reach("poisson", frame, "adaptive").max() <= 1 + 1e-4
