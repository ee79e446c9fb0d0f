"""The part of a formula after '|'."""

import numpy as np
import pandas as pd
import pytest

from shrinkreg.core.zeros import zero_columns
from shrinkreg.data import Recipe, read_design
from shrinkreg.errors import SpecificationError

TABLE = pd.DataFrame(
    {
        "y": [0, 1, 0, 3, 2, 0],
        "a": [1.0, 2, 3, 4, 5, 7],
        "c": [1.0, 4, np.nan, 16, 25, 4],
        "soil": ["clay", "sand", "peat", "sand", "clay", "loam"],
    }
)


def test_its_columns_travel_beside_the_counts():
    design = read_design("y ~ a | sqrt(c) + soil", TABLE)
    assert design.names == ("a",)
    assert {name: list(values) for name, values in zero_columns(design.rows).items()} == {
        "zeros: sqrt(c)": [1, 2, 4, 5, 2],
        "zeros: soil[loam]": [0, 0, 0, 0, 1],
        "zeros: soil[sand]": [0, 1, 1, 0, 0],
    }


def test_new_rows_are_read_as_the_fitted_ones_were_even_by_a_saved_recipe():
    saved = read_design("y ~ a | center(c) + soil", TABLE).recipe.to_dict()
    new = pd.DataFrame({"a": 1.0, "c": [12.0, np.nan, 3], "soil": ["sand", "sand", "peat"]})
    rows = Recipe.from_dict(saved).build(new)
    np.testing.assert_allclose(rows.extra["zeros: center(c)"], [2, np.nan, np.nan])
    np.testing.assert_allclose(rows.extra["zeros: soil[sand]"], [1, np.nan, np.nan])


def test_each_part_has_its_own_dot():
    design = read_design("y ~ C(a) | . - soil", TABLE)
    assert list(zero_columns(design.rows)) == ["zeros: a", "zeros: c"]
    assert not zero_columns(read_design("y ~ . - soil | 1", TABLE).rows)


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ a | c | soil", "at most one"),
        ("y ~ a |", "write 1"),
        ("y ~ a | c - 1", "always has an intercept"),
        ("y ~ a | offset(c)", "never an offset"),
        ("y ~ a | y", "is the response"),
    ],
)
def test_refusals(formula, words):
    with pytest.raises(SpecificationError, match=words):
        read_design(formula, TABLE)
