"""A recipe repeats the fit's columns on new data, before and after a trip through JSON."""

import contextlib
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from shrinkreg.data import Recipe, read_design
from shrinkreg.errors import DataError, LimitError, ShrinkregError

FORMULA = "y ~ poly(a, 2) + scale(b) * soil + C(plots, 2) + wet + offset(log(b))"


def test_new_rows_get_the_fitted_levels_and_transforms(farm, tmp_path):
    design = read_design(FORMULA, farm)
    recipe = Recipe.from_dict(json.loads(json.dumps(design.recipe.to_dict())))
    assert recipe == design.recipe
    assert recipe.variables == ("a", "b", "soil", "plots", "wet")
    new = farm.iloc[:2, ::-1].rename(columns=str.upper)
    new.to_csv(tmp_path / "new.csv", index=False)
    for form in (new, pl.from_pandas(new), new.to_dict("list"), tmp_path / "new.csv"):
        rows = recipe.build(form)
        assert_allclose(rows.x, design.rows.matrix[:2])
        assert_allclose(rows.offset, design.rows.offset[:2])
    for one in (new.iloc[0], new.iloc[0].to_dict()):
        assert_allclose(recipe.build(one).x, design.rows.matrix[:1])


def test_gaps_keep_their_rows_and_so_do_new_levels_unless_all_are_new(farm):
    recipe = read_design("y ~ a + soil", farm).recipe
    new = pd.DataFrame({"soil": ["sand", None, "loam"], "a": [1, 2, None]}, index=list("pqr"))
    rows = recipe.build(new)
    assert_array_equal(rows.x, [[1, 0, 1], [np.nan] * 3, [np.nan] * 3])
    assert list(rows.index) == list("pqr")
    assert "2 rows" in rows.warnings[0]
    assert np.isnan(recipe.build(new[1:]).x).all()
    assert "'peat', in 1 row" in recipe.build(new.replace("sand", "peat")).warnings[0]
    with pytest.raises(DataError, match="a new level, 'peat', in row p"):
        recipe.build(new.replace("sand", "peat")[:1])
    with pytest.raises(DataError, match="no column 'a'"):
        recipe.build(new[["soil"]])
    with pytest.raises(DataError, match="'a' has 'much'"):
        recipe.build(new.assign(a="much"))


def test_levels_that_look_like_numbers_match_however_they_are_stored():
    recipe = read_design("y ~ C(k)", {"y": [1, 2, 3], "k": [10, 2, 3]}).recipe
    assert recipe.factors == {"k": ("2", "3", "10")}
    for k in ([10.0], ["10"], pd.Categorical([10])):
        assert recipe.build({"k": k}).x.tolist() == [[0, 1]]


def test_arrays_go_by_position_and_frames_never_do(farm):
    recipe = read_design("y ~ b + a", farm).recipe
    assert (
        recipe.build([1, 2]).x.tolist() == recipe.build(np.array([[1, 2]])).x.tolist() == [[1, 2]]
    )
    with pytest.raises(DataError, match="3 unnamed columns"):
        recipe.build(np.ones((2, 3)))
    with pytest.raises(DataError, match="no column 'x1'"):
        read_design(np.eye(2), np.ones(2)).recipe.build(farm[["a", "b"]])
    swapped = read_design("y ~ x2 + x1", {"y": [1, 2], "x1": [3, 4], "x2": [5, 7]}).recipe
    assert swapped.build({"x1": 1, "x2": 2}).x.tolist() == [[2, 1]]
    moved = read_design("y ~ b + x1", farm.assign(x1=farm.a)).recipe
    assert "1 in 'x1'" in moved.build(np.array([[1, np.nan]])).warnings[0]


def test_an_offset_given_as_a_vector_must_be_given_again(farm):
    recipe = read_design("y ~ a", farm, offset=farm.b).recipe
    with pytest.raises(DataError, match="pass offset="):
        recipe.build(farm)
    assert_array_equal(recipe.build(farm, offset="b").offset, farm.b)
    named = read_design("y ~ a", farm, offset="log(b)").recipe
    assert named.build({"a": [1, 2]}, offset=0.5).offset.tolist() == [0.5, 0.5]
    assert_allclose(named.build(farm, offset="log(plots)").offset, np.log(farm.plots))


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.integers()
    | st.sampled_from(["a", "C", "poly", "+", "eval", ""]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("a"), inner),
    max_leaves=4,
)


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], list | dict):
            yield from _places(value[key])


@settings(
    max_examples=300, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck)
)
@given(st.integers(0, 10_000), JSON | st.just(...))
def test_a_tampered_recipe_works_or_is_refused(farm, place, replacement):
    saved = read_design(FORMULA, farm).recipe.to_dict()
    places = list(_places(saved))
    holder, key = places[place % len(places)]
    if replacement is ...:
        del holder[key]
    else:
        holder[key] = replacement
    with contextlib.suppress(ShrinkregError):
        recipe = Recipe.from_dict(saved)
        rows = recipe.build(farm, offset=0)
        assert rows.x.shape == (len(farm), len(recipe.layout.names))
        assert np.isfinite(rows.x).all() or rows.warnings


@pytest.mark.parametrize("saved", [None, [], {}, {"version": 2}, "text"])
def test_other_things_are_not_recipes(saved):
    with pytest.raises(DataError, match="damaged"):
        Recipe.from_dict(saved)


def test_one_row_as_a_series_serves_a_model_of_one_variable(farm):
    assert read_design("y ~ a", farm).recipe.build(farm.iloc[3]).x.tolist() == [[farm.a.iloc[3]]]


def test_dates_are_not_taken_for_the_numbers_that_were_fitted(farm):
    days = pd.date_range("2020", periods=120)
    saved = read_design("y ~ a + day", farm.assign(day=days)).recipe.to_dict()
    recipe = Recipe.from_dict(saved)
    assert recipe.build({"a": 1, "day": days[:1]}).x.tolist() == [[1, 18262]]
    with pytest.raises(DataError, match="'a' holds dates, but held numbers"):
        recipe.build({"a": days, "day": days})
    assert recipe.build({"a": 1, "day": "2020-01-05"}).x.tolist() == [[1, 18266]]


def test_too_many_new_rows_are_refused_before_their_columns_are_built():
    recipe = read_design("y ~ C(g)", {"g": np.arange(1001), "y": np.ones(1001)}).recipe
    with pytest.raises(LimitError, match="at most 250,000 new rows"):
        recipe.build({"g": np.zeros(250_001)})


def test_a_model_without_variables_takes_any_unnamed_array(farm):
    assert read_design("y ~ 1", farm).recipe.build(np.ones((3, 2))).x.shape == (3, 0)
