import numpy as np
import pandas as pd
import pytest
from scipy import integrate
from support import FIXTURES, collinear

import shrinkreg as sr
from shrinkreg.explain.wording import linear, percent, rows_named


def case(name, **options):
    return sr.diagnose("y", pd.read_csv(FIXTURES / f"cases/{name}.csv"), **options)


def classic(name, **options):
    frame = sr.datasets.load(name)
    return sr.diagnose(frame.columns[-1], frame, **options)


@pytest.mark.parametrize(
    ("name", "equation", "combinations"),
    [
        ("duplicate", "length_copy = length", ["length + length_copy"]),
        ("dummy_trap", "north + centre + south = 1", ["north - south", "centre - south"]),
        ("rounded_sum", "closing = opening + inflow", None),
    ],
)
def test_exact_dependencies(name, equation, combinations):
    d = case(name)
    (found,) = d.dependencies
    assert found.equation == equation and found.exact and d.severity == "exact"
    assert d.harmed == list(found.columns) and len(d.unharmed) == 1
    assert combinations in (None, list(d.combinations.index))


def test_cement_is_a_mixture_whose_differences_are_known():
    d, frame = classic("portland_cement"), sr.datasets.load("portland_cement")
    assert d.dependencies[0].equation.startswith("x1 + x2 + x3 + x4 ≈ 97.")
    fit = sr.fit(frame.columns[-1], frame, "none")
    contrast = np.array([0, 0, 1, 0, -1])
    row = d.combinations.loc["x2 - x4"]
    assert row.estimate == pytest.approx(contrast @ fit.coef)
    assert row.se == pytest.approx(np.sqrt(contrast @ fit.cov @ contrast))


def test_planted_dependencies_are_found_among_sixty_columns():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 60))
    x[:, 1] = 5 + 2 * x[:, 0] + 0.05 * rng.normal(size=300)
    x[:, 40] = x[:, 10] - x[:, 20] + 3 * x[:, 30] + 0.05 * rng.normal(size=300)
    x[:, 59] = x[:, 50] + x[:, 51]
    d = sr.diagnose(x, x.sum(axis=1) + rng.normal(size=300))
    expected = {("x1", "x2"), ("x11", "x21", "x31", "x41"), ("x51", "x52", "x60")}
    assert {found.columns for found in d.dependencies} == expected
    assert len(d.unharmed) == 51 and max(map(len, d.sentences)) < 400


@pytest.mark.parametrize("seed", range(8))
def test_an_equation_holds_as_printed_in_any_units_and_order(seed):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(50, 3)) @ rng.normal(size=(3, 6)) + 0.03 * rng.normal(size=(50, 6))
    frame = pd.DataFrame(z * 10.0 ** rng.integers(-3, 6, 6) + 1e4, columns=list("abcdef"))
    d = sr.diagnose(frame)
    assert len(d.dependencies) >= 3
    for found in d.dependencies:
        left, right = (frame.eval(side) for side in found.equation.split(" ≈ "))
        assert np.sqrt(np.mean((left - right) ** 2)) == pytest.approx(found.error, rel=0.04)
        assert found.error**2 / frame[found.column].var(ddof=0) == pytest.approx(1 - found.r2)
    other = sr.diagnose(pd.DataFrame(z, columns=frame.columns).iloc[::-1, ::-1])
    assert {frozenset(e.columns) for e in other.dependencies} == {
        frozenset(e.columns) for e in d.dependencies
    }


def test_many_columns_on_one_factor_make_one_sentence():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 60)) + 5 * rng.normal(size=(300, 1))
    d = sr.diagnose(x, x[:, 0] + rng.normal(size=300))
    assert "all 60 predictors" in d.headline and "one common factor" in d.sentences[0]
    assert len(d._collinearity.groups) == 1 and "the sum of the slopes" in " ".join(d.sentences)


def test_causes_that_are_not_in_the_data_are_named():
    rng = np.random.default_rng(0)
    assert sr.diagnose(rng.normal(size=(66, 60))).headline.startswith("Having so few rows")
    frame = pd.DataFrame({"age": rng.uniform(30, 60, 100)})
    assert "centring" in sr.diagnose("~ age + I(age**2)", frame).sentences[0]
    assert "blurs no slope, only an intercept" in " ".join(case("timestamp").sentences)


def test_masked_outliers_are_told_from_good_leverage_points():
    d = classic("hawkins_bradu_kass")
    assert list(d.unusual.kind) == ["outlier with leverage"] * 10 + ["leverage"] * 4
    assert list(d.unusual.index) == list(range(14)) and d.suggested_base == "mm"
    assert 'Rows 0 to 9 are outliers: consider base="mm"' in d.headline
    assert "They create collinearity" in " ".join(d.sentences)
    assert classic("hawkins_bradu_kass", base="huber").suggested_base == "mm"
    assert classic("hawkins_bradu_kass", base="mm").suggested_base is None


def test_the_four_known_rows_of_stack_loss_are_named():
    assert list(classic("stack_loss").unusual.index) == [0, 2, 3, 20]


def test_one_typo_is_found_in_a_large_sample():
    x, y = collinear(n=9000)
    y[4321] += 500
    x[777, 2] *= 1e7
    d = sr.diagnose(x, y)
    assert dict(d.unusual.kind) == {777: "outlier with leverage", 4321: "outlier"}


def test_a_rare_level_is_no_outlier():
    x, y = collinear(n=60)
    rare = np.arange(60) < 2
    assert sr.diagnose(np.c_[x, rare], y + 50 * rare).unusual.empty


def test_clean_data_seldom_raise_an_alarm():
    advice = [sr.diagnose(*collinear(n=30, p=3, seed=seed)).suggested_base for seed in range(60)]
    assert sum(map(bool, advice)) <= 5


@pytest.mark.parametrize("base", ["huber", "ar1", "heteroscedastic"])
def test_each_fault_calls_for_its_base(base):
    x, y = collinear(n=200, sigma=0)
    errors = np.random.default_rng(1).normal(size=200)
    faults = {
        "huber": errors + 9 * (np.arange(200) % 17 == 0),
        "ar1": np.convolve(errors, 0.7 ** np.arange(20))[:200],
        "heteroscedastic": errors * np.exp(0.6 * (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()),
    }
    d = sr.diagnose(x, y + faults[base], time=np.arange(200))
    assert d.suggested_base == base and d.checks.flagged.sum() == 1
    assert sr.diagnose(x, y + faults[base], base=base).suggested_base is None


def test_true_weights_leave_nothing_to_flag():
    x, y = collinear(n=200, sigma=0)
    sd = np.exp((x[:, 0] - x[:, 0].mean()) / x[:, 0].std())
    y = y + sd * np.random.default_rng(1).normal(size=200)
    assert not sr.diagnose(x, y, weights=sd**-2).checks.flagged.any()


def test_durbin_watson_against_its_exact_distribution():
    frame = sr.datasets.load("longley")
    check = classic("longley").checks.loc["serial correlation"]
    assert check.statistic == pytest.approx(2.559488, rel=1e-6)
    x = frame.iloc[:, :-1]
    null = np.linalg.svd(np.c_[np.ones(16), (x - x.mean()) / x.std()])[0][:, 7:]
    mu = np.linalg.svd(np.diff(null, axis=0), compute_uv=False) ** 2 - check.statistic

    def imhof(u):
        return np.sin(np.arctan(mu * u).sum() / 2) / u / np.prod(1 + (mu * u) ** 2) ** 0.25

    above = 0.5 + integrate.quad(imhof, 0, np.inf)[0] / np.pi
    assert check.p == pytest.approx(2 * min(above, 1 - above), abs=0.02)


def test_separation_is_named_and_the_rest_still_works():
    d = case("separation_quasi", base="logistic")
    assert d.checks.flagged["separation"] and "'flag'" in " ".join(d.sentences)
    np.testing.assert_allclose(d.vif, case("separation_quasi").vif)
    assert "separation" not in case("separation_none", base="logistic").checks.index
    assert case("separation_none").suggested_base == "logistic"


def test_overdispersed_counts_call_for_negbin():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2))
    mean = np.exp(1.5 + 0.3 * x[:, 0])
    wild = rng.poisson(mean * rng.gamma(2, 0.5, 200))
    assert sr.diagnose(x, wild, base="poisson").suggested_base == "negbin"
    assert sr.diagnose(x, rng.poisson(mean), base="poisson").suggested_base is None
    assert sr.diagnose(x, rng.poisson(np.exp(x[:, 0]))).suggested_base == "poisson"


@pytest.mark.parametrize("n", [2, 3, 4, 6, 9, 14])
@pytest.mark.parametrize("p", [1, 2, 3])
def test_tiny_and_degenerate_data_get_a_whole_diagnosis(n, p):
    rng = np.random.default_rng([n, p])
    for x in (rng.normal(size=(n, p)), rng.integers(0, 2, (n, p)), np.ones((n, p))):
        for y in (rng.normal(size=n), 2.5 * x[:, 0] + 3, np.full(n, 0.7)):
            d = sr.diagnose(x, y)
            assert "nan" not in " ".join([d.headline, *d.sentences, *d.notes])
            assert len(d.columns) == len(d.gvif) == p
            for table in (d.overall, d.condition, d.proportions, d.unusual, d.checks):
                assert table.ndim in (1, 2)


def test_wording():
    assert rows_named([1, 2, 3, 7, 9, 10]) == "rows 1 to 3, 7, 9 and 10"
    assert rows_named(["Ohio"]) == "row 'Ohio'"
    assert linear({"a b": -1, "c": 0.5}, 2) == "2 - `a b` + 0.5*c"
    assert [percent(s) for s in (0.92, 0.9861, 0.99614)] == ["92%", "99%", "99.61%"]


def test_the_words_claim_no_more_than_the_data_show():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 2)) + 3.3 * rng.normal(size=(200, 1))
    found = sr.diagnose(x, rng.binomial(6, 0.4, 200))
    assert found.severity == "moderate" and found.sentences[0].startswith("The predictors overlap")
    assert found.suggested_base is None and 'consider base="poisson"' in found.headline
    assert "Predictions" not in " ".join(sr.diagnose(x + 100 * x[:, :1]).sentences)


def test_findings_carry_the_rows_and_the_remedy_that_they_name():
    d = sr.diagnose("y ~ .", sr.datasets.load("hawkins_bradu_kass"))
    found = {notice.code: notice for notice in d.notices}
    assert found["outliers"].rows == d.verdict.rows == tuple(d.unusual.index[:10])
    assert found["outliers"].remedy == d.verdict.remedy == {"base": "mm"}
    assert found["leverage"].rows == tuple(d.unusual.index) and not found["leverage"].remedy
    resisted = sr.diagnose("y ~ .", sr.datasets.load("hawkins_bradu_kass"), base="mm")
    assert not any(notice.remedy for notice in resisted.notices)


@pytest.mark.parametrize(("lone_level", "advised"), [(False, "mm"), (True, None)])
def test_a_slow_robust_base_is_not_fitted_to_advise_it(lone_level, advised, monkeypatch):
    monkeypatch.setattr("shrinkreg.analysis.diagnosis.result.MOST_SEARCH_WORK", 0)
    monkeypatch.setattr(sr.bases.BASES["mm"], "fit", pytest.fail)
    frame = sr.datasets.load("hawkins_bradu_kass")
    frame = frame.assign(lone=1.0 * (np.arange(len(frame)) == 50)) if lone_level else frame
    assert sr.diagnose("y ~ .", frame).suggested_base == advised


def test_terms_that_overlap_at_each_level_are_told_once():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(20, 1, 90), "g": list("abc") * 30})
    frame["y"] = rng.normal(size=90)
    sentences = sr.diagnose("y ~ x * g", frame).sentences
    assert sum(" overlap" in sentence for sentence in sentences) == 1
