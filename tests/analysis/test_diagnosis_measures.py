import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, collinear, dataset, reference, reference_table

import shrinkreg as sr
from shrinkreg.data.blocks import iterators

DATASETS = ["portland_cement", "stack_loss", "apple_juice", "aircraft_damage"]
EXPECTED = pd.read_csv(FIXTURES / "cases/expected.csv", dtype={"term": str})
MEASURES = ["vif", "eigenvalue", "condition_number", "condition_index"]
MODELS = {
    "zero_weights.csv": ("y ~ x1 + x2 + x3", {"weights": "w"}),
    "missing_inf.csv": ("y ~ x1 + count", {}),
    "levels.csv": ("y ~ x1 + x2 + soil", {}),
}


def diagnosed(name, **options):
    frame = dataset(name)
    return sr.diagnose(frame.columns[-1], frame, **options)


def case(file):
    formula, options = MODELS.get(file, ("y ~ .", {}))
    return sr.diagnose(formula, pd.read_csv(FIXTURES / "cases" / file), **options)


@pytest.mark.parametrize("name", DATASETS)
def test_every_reference_row(name):
    d, table = diagnosed(name), reference_table()
    table = table[table.dataset == name]
    ours = {
        **{measure: d.columns[measure] for measure in d.columns},
        "eigenvalue": d.eigenvalues.rename(str),
        "condition_index": d.condition_indices.rename(str),
        "condition_number": d.condition,
        "overall": d.overall,
    }
    rows = table[table.quantity.isin(ours)]
    assert rows.quantity.nunique() >= 10
    for row in rows.itertuples():
        assert ours[row.quantity][row.term] == pytest.approx(row.value, rel=1e-9), row
    for component, shares in d.proportions.iterrows():
        expected = reference(name, "variance_proportion", f"component={component}")
        np.testing.assert_allclose(shares, expected, rtol=1e-8)
    assert d._varying.gvif([0, 1]) == pytest.approx(reference(name, "gvif").iloc[0], rel=1e-9)
    np.testing.assert_allclose(d.gvif.adjusted[2:], reference(name, "gvif_adjusted")[1:], rtol=1e-9)


@pytest.mark.parametrize(
    ("name", "base", "family"),
    [("apple_juice", "logistic", "binomial"), ("aircraft_damage", "poisson", "poisson")],
)
def test_a_glm_weighs_the_rows_by_its_information(name, base, family):
    expected = reference(name, "glm_vif", f"family={family}")
    np.testing.assert_allclose(diagnosed(name, base=base).vif, expected, rtol=1e-6)


@pytest.mark.parametrize("file", EXPECTED.file[EXPECTED.quantity.isin(MEASURES)].unique())
def test_hard_cases(file):
    d = case(file)
    ours = [d.vif.dropna(), d.eigenvalues, [d.condition["centred"]], d.condition_indices]
    for quantity, values in zip(MEASURES, ours, strict=True):
        expected = EXPECTED.value[(EXPECTED.file == file) & (EXPECTED.quantity == quantity)]
        if len(expected):
            np.testing.assert_allclose(values, expected, rtol=1e-4 if "rounded" in file else 1e-6)
    assert "nan" not in " ".join([d.headline, *d.sentences])


def test_constant_columns_and_wide_data_are_said_so():
    d = case("constant_column.csv")
    assert np.isnan(d.vif["setting"]) and "'setting' is constant" in d.sentences[0]
    assert np.isfinite(d.condition).all()
    d = case("wide.csv")
    assert d.severity == "wide" and "more predictors (20) than 12 rows" in d.headline
    assert d.vif.isna().all() and np.isinf(d.condition).all() and not d.dependencies
    assert d.eigenvalues.sum() == pytest.approx(20) and d.proportions.empty


def test_gvif_is_the_ratio_of_determinants_whatever_the_baseline():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.choice(list("abcd"), 200, p=[0.01, 0.3, 0.3, 0.39])})
    frame["x"] = rng.normal(size=200) + 2 * (frame.g == "c")
    d = sr.diagnose("~ g + x", frame)
    r = d.correlations.to_numpy()
    assert d.gvif.gvif["g"] == pytest.approx(np.linalg.det(r[:3, :3]) / np.linalg.det(r))
    assert d.gvif.adjusted["g"] == pytest.approx(d.gvif.gvif["g"] ** (1 / 6))
    other = sr.diagnose("~ g + x", frame.replace({"a": "z"}))
    np.testing.assert_allclose(other.gvif, d.gvif)
    assert "levels of 'g' are compared with a rarer one" in d.sentences[0] and not other.harmed


def test_whole_weights_act_as_repeated_rows():
    x, y = collinear(rho=0.97)
    weights = np.arange(40) % 3 + 1
    weighted = sr.diagnose(x, y, weights=weights)
    repeated = sr.diagnose(x.repeat(weights, axis=0), y.repeat(weights))
    np.testing.assert_allclose(weighted.vif, repeated.vif)
    np.testing.assert_allclose(weighted.proportions, repeated.proportions)


def test_every_way_in_agrees():
    x, y = collinear()
    expected = np.linalg.inv(np.corrcoef(x.T)).diagonal()
    fit = sr.fit(x, y, "ridge", scale="none", free="x1", restrictions="x2 = x3")
    for d in (sr.diagnose(x), sr.diagnose(x, y), sr.diagnose(pd.DataFrame(x)), sr.diagnose(fit)):
        np.testing.assert_allclose(d.vif, expected)
        np.testing.assert_allclose(d.tolerance, 1 / expected)
    plain = sr.fit(x, y)
    assert sr.diagnose(plain)._varying.factor is plain.solution.prepared.base_fit.information


def test_without_an_intercept_columns_are_not_centred():
    x, y = collinear()
    unit = x / np.linalg.norm(x, axis=0)
    d = sr.diagnose(sr.fit(x, y, intercept="none"))
    np.testing.assert_allclose(d.vif, np.linalg.inv(unit.T @ unit).diagonal())
    assert d.condition["belsley"] == pytest.approx(np.linalg.cond(unit))
    assert d.condition["raw"] == pytest.approx(np.linalg.cond(x))


def test_blocks_are_read_once(monkeypatch):
    monkeypatch.setattr(iterators, "GATHERED_VALUES", 10)
    x, y = collinear(n=300, rho=0.97)
    frame = pd.DataFrame(x).add_prefix("x").assign(y=y)
    d = sr.diagnose("y ~ .", (frame[start : start + 50] for start in range(0, 300, 50)))

    def refuse(*_):
        raise AssertionError("a second pass")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(d.design.rows), "reduce_parts", refuse)
        assert d.headline and d.sentences and len(d.combinations) and d.unusual.empty
        np.testing.assert_allclose(d.vif, np.linalg.inv(np.corrcoef(x.T)).diagonal())
    assert "read in blocks" in d.notes[-1]


def test_refusals():
    x, y = collinear()
    with pytest.raises(sr.SpecificationError, match="no response"):
        sr.diagnose(x, base="logistic")
    with pytest.raises(sr.SpecificationError, match="no predictors"):
        sr.diagnose("y ~ 1", pd.DataFrame({"y": y}))
    with pytest.raises(sr.SpecificationError, match="leave out 'weights'"):
        sr.diagnose(sr.fit(x, y), weights=np.ones(40))
    with pytest.raises(sr.DataError):
        sr.diagnose(x, y, base="logistic")


@pytest.mark.parametrize("base", ["ols", "huber"])
def test_a_restriction_is_not_taken_for_collinearity(base):
    x, y = collinear()
    restricted = sr.diagnose(sr.fit(x, y, base=base, restrictions="x1 = x2"))
    np.testing.assert_allclose(restricted.vif, sr.diagnose(x, y, base=base).vif)


@pytest.mark.parametrize(
    "formula", ["g + k + x1*x2", "g + I(x1 + x2) + x1*x2", "0 + k + g + x1*x2"]
)
def test_a_constant_or_aliased_column_changes_no_leverage(formula):
    frame = sr.datasets.load("portland_cement").assign(k=2.0, g=[*"abc"] * 4 + ["a"])
    found, plain = sr.diagnose(f"y ~ {formula}", frame), sr.diagnose("y ~ g + x1*x2", frame)
    q = np.linalg.qr(np.c_[np.ones(13), plain.design.rows.matrix]).Q
    np.testing.assert_allclose(found._rows.whole.leverage, (q**2).sum(axis=1), rtol=1e-9)
    np.testing.assert_allclose(found.checks.statistic, plain.checks.statistic)


@pytest.mark.parametrize("intercept", ["", "0 + "])
def test_controls_are_adjusted_for_and_are_never_findings(intercept):
    rng, state = np.random.default_rng(0), np.arange(120) % 12
    a, b, c, e = rng.normal(size=(4, 120))
    frame = pd.DataFrame({"a": a + 3 * state, "b": a + b / 10 - state, "c": c, "y": a + c + e})
    frame = frame.assign(state=state, region=state // 4, area=np.sqrt(state))
    formula = f"y ~ {intercept}C(state) + C(region) + a + b + c + area"
    found = sr.diagnose(formula, frame, controls=["state", "region"])

    within = (frame - frame.groupby("state").transform("mean"))[[*"abcy"]]
    inverse = np.linalg.inv(within[[*"abc"]].corr())
    np.testing.assert_allclose(found.vif, [*inverse.diagonal(), np.nan])
    assert (found.n, found.harmed, found.constant) == (120, ["a", "b"], [])
    assert list(found.gvif.index) == ["a", "b", "c", "area"]
    assert "The controls determine 'area'" in found.headline and "'a' and 'b'" in found.headline
    assert not any(word in str(found).split("\n\n", 1)[1] for word in ("state", "region"))

    x, y = within[[*"abc"]].to_numpy(), within.y
    slopes, (rss,), *_ = np.linalg.lstsq(x, y)
    se = np.sqrt(rss / (120 - 15) * np.linalg.inv(x.T @ x)[:2, :2].sum())
    assert list(found.combinations.loc["a + b"][:2]) == pytest.approx([slopes[:2].sum(), se])


def test_a_fit_lends_its_controls_to_the_diagnosis():
    fit = sr.fit("y ~ .", sr.datasets.load("portland_cement"), controls=["x3", "x4"])
    assert list(sr.diagnose(fit).vif.index) == ["x1", "x2"]
    assert len(sr.diagnose(fit, controls=[]).vif) == 4
