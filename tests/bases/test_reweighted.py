"""Properties of every base that reweights or whitens least squares."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import FIXTURES, InParts, collinear

import shrinkreg as sr
from shrinkreg.bases import BASES
from shrinkreg.bases.robust import scales
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare, shrink
from shrinkreg.model.method import Method, base_of
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.rules import rules_for

NAMES = ["huber", "bisquare", "mm", "ar1", "heteroscedastic"]
VARIANTS = [*NAMES, "huber(stop_after=20)", "ar1(rho=ml)", "ar1(rho=0.4)"]


def sample(n=50, p=3, seed=0):
    x, y = collinear(n, p, seed=seed)
    y[::9] += 8
    return x, y


def solved(rows, base, estimator="ridge(k=0.05)", **options):
    """The coefficients, σ², the covariance's correction and the eigenvalues, side by side."""
    method = Method.of(estimator, {"base": base, **options})
    prepared = prepare(rows, method.base, method.coordinates([]))
    solution, problem = shrink(prepared, method), prepared.problem
    assert not solution.status.any()
    batch = solution.status.shape
    parts = (solution.coef, problem.sigma2[..., None], problem.lam)
    parts += (np.asarray(prepared.base_fit.inflation)[..., None],)
    return np.concatenate([np.broadcast_to(a, (*batch, a.shape[-1])) for a in parts], axis=-1)


@pytest.mark.parametrize("base", NAMES)
def test_units_origin_and_order_change_nothing(base):
    x, y = sample()
    units, columns = np.array([1e6, -1e-4, 3.0]), [2, 0, 1]
    rows = np.arange(len(y))[::-1] if base == "ar1" else np.random.default_rng(0).permutation(50)
    base = "ar1(rho=ml)" if base == "ar1" else base  # the likelihood is the same backward
    fit = sr.fit(x, y, base=base)
    other = sr.fit(((x + 1e3) * units)[rows][:, columns], (5 - 40 * y)[rows], base=base)
    assert_allclose(other.coef[1:], (-40 * fit.coef[1:] / units).iloc[columns], rtol=1e-6)
    assert_allclose(other.se[1:], (40 * fit.se[1:] / abs(units)).iloc[columns], rtol=1e-6)


@pytest.mark.parametrize("base", VARIANTS)
@pytest.mark.parametrize("intercept", ["free", "none"])
@pytest.mark.parametrize("varied", ["y", "weights", "offset", "copies"])
def test_a_batch_equals_its_members(base, intercept, varied):
    x, y = sample()
    rng, n = np.random.default_rng(1), len(y)
    shared = {"y": y, "weights": rng.uniform(0.5, 2, n), "offset": rng.normal(size=n)}
    values = {
        "y": y + rng.normal(size=(3, n)),
        "weights": rng.uniform(0.2, 3, (3, n)),
        "offset": rng.normal(size=(3, n)),
        "copies": np.arange(n) < np.array([[30], [41], [n]])
        if "ar1" in base
        else rng.poisson(1.5, (3, n)),
    }[varied]
    batch = solved(Rows(x, **shared | {varied: values}), base, intercept=intercept)
    for found, value in zip(batch, values, strict=True):
        if varied == "copies":
            each = np.arange(n).repeat(value)
            rows = Rows(x[each], **{name: a[each] for name, a in shared.items()})
        else:
            rows = Rows(x, **shared | {varied: value})
        assert_allclose(found, solved(rows, base, intercept=intercept), rtol=2e-6)


@pytest.mark.parametrize("base", NAMES)
def test_a_fold_that_loses_a_level_equals_the_fit_without_it(base):
    x, y = sample()
    x[:, 2] = np.arange(50) >= 44
    copies = np.arange(50) < np.array([[40], [50]])
    found = solved(Rows(x, y, copies=copies), base)[0]
    assert_allclose(found, solved(Rows(x[:40], y[:40]), base), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("base", [name for name in VARIANTS if name != "mm"])
@pytest.mark.parametrize("origin", [0, 1e7])
def test_rows_in_parts_give_the_same_fit(base, origin, monkeypatch):
    monkeypatch.setattr(scales, "KEPT", 40)
    monkeypatch.setattr(scales, "BINS", 64)
    x, y = sample(301)
    rng = np.random.default_rng(2)
    rows = Rows(x + origin, y, rng.uniform(0.5, 2, 301), rng.normal(size=301))
    assert_allclose(solved(InParts(rows, 100), base), solved(rows, base), rtol=1e-6)


@pytest.mark.parametrize("base", NAMES)
def test_rows_too_many_to_keep_give_the_same_fit(base, monkeypatch):
    x, y = sample(301)
    rows = Rows(x.astype(np.float32), np.stack([y, y[::-1]]), np.linspace(1, 2, 301))
    expected = solved(rows, base)
    monkeypatch.setattr("shrinkreg.core.basis.HELD_VALUES", 0)
    monkeypatch.setattr("shrinkreg.core.rows.BLOCK_VALUES", 400)
    assert_allclose(solved(rows, base), expected, rtol=1e-6)


def test_mm_refuses_rows_in_parts_by_name():
    with pytest.raises(sr.LimitError, match="'mm' needs all the rows"):
        solved(InParts(Rows(*sample()), 20), "mm")


@pytest.mark.parametrize("base", ["huber", "bisquare", "ar1", "heteroscedastic"])
def test_an_iterator_of_frames_gives_the_same_fit_and_a_summary(base, monkeypatch):
    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 0)
    x, y = sample(90)
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=y)
    fit = sr.fit("y ~ .", (frame[i : i + 40] for i in range(0, 90, 40)), base=base)
    assert_allclose(fit.coef, sr.fit("y ~ .", frame, base=base).coef, rtol=1e-7)
    assert "σ" in str(fit.summary())


@pytest.mark.parametrize("base", NAMES)
def test_every_filter_and_rule_works(base):
    method = Method.of("none", {"base": base})
    prepared = prepare(Rows(*sample(24)), method.base, method.coordinates([]))
    words = [*CATALOGUE]
    words += [f"ridge(k={rule})" for rule in rules_for(CATALOGUE["ridge"], "k")]
    words += [f"liu(d={rule})" for rule in rules_for(CATALOGUE["liu"], "d")]
    for word in words:
        solution = shrink(prepared, Method.of(word, {"base": base}))
        assert solution.status == 0 and np.isfinite(solution.coef).all(), word
    unshrunk = shrink(prepared, method).coef
    assert_allclose(shrink(prepared, Method.of("kl(k=0)", {"base": base})).coef, unshrunk)


@pytest.mark.parametrize("base", NAMES)
def test_an_offset_is_taken_from_the_response(base):
    x, y = sample()
    offset = np.sin(np.arange(50))
    assert_allclose(
        sr.fit(x, y + offset, base=base, offset=offset).coef, sr.fit(x, y, base=base).coef, 1e-6
    )


@pytest.mark.parametrize("base", ["huber", "bisquare", "ar1"])
def test_weights_are_inverse_variances(base):
    x, y = sample()
    root = np.linspace(0.5, 2, 50)
    fit = sr.fit(x, y, "none", base=base, weights=root**2)
    scaled = sr.fit(np.c_[root, x * root[:, None]], y * root, "none", base=base, intercept="none")
    assert_allclose([fit.coef, fit.se], [scaled.coef, scaled.se], rtol=1e-6)


@pytest.mark.parametrize("base", NAMES)
def test_aliased_columns_share_the_effect_and_leave_the_rest_alone(base):
    x, y = sample()
    twice = np.c_[x, x[:, 0]]
    with pytest.warns(sr.ShrinkregWarning, match="aliased"):
        default, plain = (sr.fit(twice, y, name, base=base) for name in ("adaptive", "none"))
    assert default.coef["x1"] == pytest.approx(default.coef["x4"])
    assert plain.coef[["x1", "x4"]].isna().all()
    once = sr.fit(x, y, "none", base=base)
    assert_allclose([plain.coef["x2"], plain.se["x2"]], [once.coef["x2"], once.se["x2"]], 1e-6)


@pytest.mark.parametrize("base", NAMES)
@pytest.mark.parametrize(
    ("case", "said"), [("wide", "the least-squares fit"), ("constant_response", "is constant")]
)
def test_without_residuals_the_fit_is_least_squares_and_says_so(base, case, said):
    frame = pd.read_csv(FIXTURES / "cases" / f"{case}.csv")
    with pytest.warns(sr.ShrinkregWarning):
        fit, plain = sr.fit("y ~ .", frame, base=base), sr.fit("y ~ .", frame)
    assert_allclose(fit.coef, plain.coef)
    assert said in " ".join(fit.notes)


@pytest.mark.parametrize("base", NAMES)
def test_values_that_are_not_finite_are_refused(base):
    x, y = sample()
    x[7, 1] = np.nan
    with pytest.raises(NotFiniteError):
        BASES[base]().fit(Rows(x, y), True)


@pytest.mark.parametrize("base", VARIANTS)
def test_a_base_can_be_pickled_and_hashed(base):
    assert {pickle.loads(pickle.dumps(base_of(base)))} == {base_of(base)}


@pytest.mark.parametrize(
    "base",
    [
        *("huber(c=0)", "huber(c=big)", "huber(c=True)", "bisquare(iterations=2.5)"),
        *("huber(stop_after=0)", "mm(subsets=-1)", "ar1(rho=1)", "ar1(rho=cochrane)"),
        *("ar1(rho=[1])", "ar1(gaps=3)", "ar1(gaps=[[0, 1]])", "ar1(iterations=0)"),
    ],
)
def test_a_bad_setting_is_refused_by_name(base):
    name, setting = base.split("=")[0].split("(")
    with pytest.raises(sr.SpecificationError, match=f"setting {setting} of the base '{name}'"):
        base_of(base)
