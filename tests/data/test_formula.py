"""Formulas, against formulaic's own model matrices and against columns computed by hand."""

import contextlib
import subprocess
import sys

import formulaic
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from shrinkreg.data import read_design
from shrinkreg.errors import DataError, LimitError, ShrinkregError, SpecificationError

rank = np.linalg.matrix_rank


@pytest.mark.parametrize(
    "right",
    [
        *("a + b", "a * b - a", "0 + a", "-1 + soil + crop", "a - 1 + 1", "soil * crop"),
        *("soil:crop", "0 + soil:crop", "a:soil", "a + a:soil", "soil / a", "a %in% soil"),
        *("(a + b + soil)^2", "(a + soil + crop)**3 - a:soil", "soil + soil:crop", "soil:crop:a"),
        *("C(plots) + wet", "poly(a, 3):crop", "log(b) * scale(a)", "(soil + crop) / b"),
        *("a * b:soil", "a / b * soil", "a:(b + soil)^(2)", "a + -1", "a - -b", "(-a + b) * soil"),
    ],
)
def test_columns_span_what_formulaic_does_with_none_to_spare(farm, right):
    design = read_design(f"y ~ {right}", farm)
    ours = np.c_[np.ones((len(farm), int(design.intercept))), design.rows.matrix]
    theirs = formulaic.model_matrix(right, farm.astype({"soil": object, "crop": object}))
    assert ours.shape[1] == rank(ours) == rank(theirs) == rank(np.c_[ours, theirs])
    assert sorted(sum(design.terms.values(), ())) == list(range(len(design.names)))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("log(b)", lambda f: np.log(f.b)),
        ("np.log10(b + 1e1)", lambda f: np.log10(f.b + 10)),
        ("I(-a^2 / 2 + `b`)", lambda f: -(f.a**2) / 2 + f.b),
        ("I(plots ** -1)", lambda f: 1 / f.plots),
        ("I(a >= 0.5)", lambda f: f.a >= 0.5),
        ("sqrt(abs(center(a)))", lambda f: (f.a - f.a.mean()).abs() ** 0.5),
        ("scale(center(b)^2)", lambda f: ((s := (f.b - f.b.mean()) ** 2) - s.mean()) / s.std()),
        ("poly(b, 2, raw=TRUE)", lambda f: np.c_[f.b, f.b**2]),
        ("poly(b, degree=3)", lambda f: formulaic.model_matrix("0 + poly(b, 3)", f)),
    ],
)
def test_transforms(farm, term, expected):
    values = np.asarray(expected(farm), dtype=float).reshape(len(farm), -1)
    assert_allclose(read_design(f"y ~ {term}", farm).rows.matrix, values, atol=1e-12)


def test_small_integers_do_not_overflow():
    frame = pd.DataFrame({"y": [1.0, 2, 4], "k": np.int8([100, 120, 3]), "m": np.int8([90, 2, 5])})
    assert read_design("y ~ k:m + I(k * k)", frame).rows.matrix[0].tolist() == [10_000, 9000]


@pytest.mark.parametrize("choice", ["'sand'", 'base="sand"', "ref=sand", "Treatment('sand')"])
def test_a_chosen_baseline(farm, choice):
    design = read_design(f"y ~ C(soil, {choice})", farm)
    assert design.names == ("soil[clay]", "soil[loam]")
    assert_allclose(design.rows.matrix[:, 1], farm.soil == "loam")


def test_the_dot_leaves_out_columns_that_have_another_part(farm):
    design = read_design("log(b) ~ . - soil - crop + C(plots, 3) + offset(a)", farm, weights="wet")
    assert list(design.terms) == ["y", "C(plots, 3)"]
    assert design.response == "log(b)"
    assert_allclose(design.rows.offset, farm.a[farm.wet])


def test_names_stay_text_and_never_clash(farm):
    odd = ["<b>x</b>", "=SUM(A1)", "import os", "a:b", "Intercept", "back`tick", "Sepal.Length"]
    frame = farm[["y", "a", "b"]].assign(**{name: farm.a + j for j, name in enumerate(odd)})
    assert read_design("y", frame).names[2:6] == tuple(odd[:4])
    design = read_design("y ~ a:b + `a:b` + Intercept + exp(`import os` - Sepal.Length)", frame)
    assert design.names == ("`a:b`", "`Intercept`", "exp(`import os` - Sepal.Length)", "a:b")
    assert_allclose(design.rows.matrix[0, [0, 2]], [farm.a.iloc[0] + 3, np.exp(-4)])
    assert read_design("import os", frame).formula == "`import os` ~ ."


@pytest.mark.parametrize(
    ("formula", "error", "words"),
    [
        ("y ~ open('made', 'w')", SpecificationError, "no transform 'open'"),
        ("y ~ I(open('made', 'w').close())", SpecificationError, "cannot be used"),
        ("y ~ {open('made', 'w')}", SpecificationError, "cannot be read"),
        ("y ~ I([a for a in b])", SpecificationError, "cannot be used"),
        ("y ~ lg(a)", SpecificationError, "Did you mean 'log'"),
        ("y ~ soyl", DataError, "Did you mean 'soil'"),
        ("y ~ body mass", SpecificationError, "`body mass`"),
        ("y ~ a + a^2", SpecificationError, r"I\(x\^2\)"),
        ("y ~ a +", SpecificationError, "lacks a term"),
        ("y ~ a - * b", SpecificationError, "lacks a term"),
        ("y ~ (a + b", SpecificationError, "lacks a term"),
        ("y ~ a + b)", SpecificationError, "lacks a term"),
        ("y ~ (a + b)^9", SpecificationError, "whole number up to 8"),
        ("y ~", SpecificationError, "lacks a term"),
        ("y ~ 2 * a", SpecificationError, "inside I"),
        ("y + a ~ b", SpecificationError, "left of a formula"),
        ("y ~ y + a", SpecificationError, "is the response"),
        ("y ~ a:offset(b)", SpecificationError, "interaction"),
        ("y ~ C(soil, 'peat')", SpecificationError, "'clay', 'loam' or 'sand'"),
        ("y ~ log(soil)", DataError, "'soil' holds text"),
        ("y ~ log(plots - 1)", DataError, r"'log\(plots - 1\)' is infinite .* rows 10"),
        ("y ~ I(log(a) > 0)", DataError, "undefined"),
        ("y ~ poly(wet, 2)", DataError, "3 distinct values"),
        ("y ~ ." + " + ." * 8, LimitError, "at most 8 times"),
        ("soil ~ a", DataError, "exactly two levels"),
        ("y ~ I(" + "a + " * 100 + "a)", SpecificationError, "nested"),
        ("y ~ " + "(a + " * 1200 + "a" + ")" * 1200, LimitError, "nested"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refusals(farm, formula, error, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(error, match=words):
        read_design(formula, farm)
    assert not list(tmp_path.iterdir())


def test_expansions_past_the_limits_are_refused():
    wide = pd.DataFrame(np.ones((3, 1000))).add_prefix("x")
    with pytest.raises(LimitError, match="columns"):
        read_design("x0 ~ .^8", wide)
    k = np.arange(15_000)
    many = pd.DataFrame({"y": k, "f": k % 1999, "g": k % 1997, "h": k % 7, "i": k // 2})
    with pytest.raises(LimitError, match="levels"):
        read_design("y ~ C(i)", many)
    with pytest.raises(LimitError, match="200,000 columns"):
        read_design("y ~ C(f) * C(g)", many)
    with pytest.raises(LimitError, match="with 15,000 rows"):
        read_design("y ~ C(f) * C(h)", many)


def test_arrays_and_formulas_import_nothing_heavy():
    code = (
        "import sys, numpy as np; from shrinkreg.data import read_design;"
        "read_design(np.eye(3), np.ones(3)); read_design('y ~ .*a', dict(y=[1], a=[2], b=[3]));"
        "sys.exit(bool({'pandas', 'formulaic', 'pyarrow'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


NAMES = st.sampled_from(
    ["a", "b", "soil", "wet", "plots", "y", "`crop`", ".", "0", "1", "2", "1e308"]
)
PIECES = st.recursive(
    NAMES,
    lambda inner: st.one_of(
        st.tuples(inner, st.sampled_from([*"+-*/:^<,", "%in%", "=", ""]), inner).map(" ".join),
        st.builds(
            "{}({})".format,
            st.sampled_from(["", "I", "C", "log", "exp", "scale", "center", "poly", "offset"]),
            inner,
        ),
    ),
    max_leaves=6,
)


@settings(
    max_examples=200,
    deadline=None,
    derandomize=True,
    suppress_health_check=list(HealthCheck),
)
@given(st.just("y") | PIECES, PIECES | st.text("ab`'\"()+:~\\\n\0é² 1", max_size=8))
def test_any_formula_gives_finite_rows_or_a_refusal(farm, left, right):
    design = None
    with contextlib.suppress(ShrinkregError):
        design = read_design(f"{left} ~ {right}", farm)
    if design:
        assert np.isfinite(design.rows.matrix).all()
        assert len({*design.names, "Intercept"}) == design.rows.width + 1
        recipe = design.recipe.from_dict(design.recipe.to_dict())
        assert_allclose(recipe.build(farm).x, design.rows.matrix)


@pytest.mark.parametrize(
    ("in_r", "ours"),
    [
        ("as.factor(plots)", "C(plots)"),
        ("relevel(factor(soil), ref = 'sand')", "C(soil, base='sand')"),
        ("relevel(soil, 'loam')", "C(soil, base='loam')"),
        ("poly(a, 2, raw = T)", "a + I(a^2)"),
        ("log(b, 2) + log(plots, base = 10)", "log2(b) + log10(plots)"),
        ("sin(2 * pi * b)", "sin(6.283185307179586 * b)"),
    ],
)
def test_what_r_users_type(farm, in_r, ours):
    found, expected = (read_design(f"y ~ {right}", farm).rows.matrix for right in (in_r, ours))
    assert_allclose(found, expected)


def test_a_column_called_pi_is_not_the_number(farm):
    assert_allclose(read_design("y ~ I(2 * pi)", farm.assign(pi=farm.a)).rows.x[:, 0], 2 * farm.a)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("y ~ (a + b - 1)^2", "outside any brackets"),
        ("y ~ a + (0 + soil)", "outside any brackets"),
        ("y ~ a + (1 | soil)", "Random effects"),
        ("y ~ cbind(plots, b)", "only be the response"),
        ("y ~ I(soil == 'clay')", "for a factor write C"),
    ],
)
def test_what_r_allows_and_we_do_not(farm, text, advice):
    with pytest.raises(SpecificationError, match=advice):
        read_design(text, farm)
