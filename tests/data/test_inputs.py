"""Every container gives the same rows, and whatever is dropped or set aside is reported."""

import datetime
import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shrinkreg.data import array_design, read_design
from shrinkreg.errors import DataError, SpecificationError

CONTAINERS = {
    "pandas": lambda f: f,
    "nullable": lambda f: f.convert_dtypes(),
    "arrow-backed": lambda f: f.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda f: f.astype(object),
    "categorical": lambda f: f.astype({"soil": "category"}),
    "polars": pl.from_pandas,
    "polars categorical": lambda f: pl.from_pandas(f).cast({"soil": pl.Categorical}),
    "lazy polars": lambda f: pl.from_pandas(f).lazy(),
    "arrow": lambda f: pa.Table.from_pandas(f, preserve_index=False),
    "lists": lambda f: f.to_dict("list"),
    "records": lambda f: f.to_dict("records"),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_agree_and_report_their_gaps(farm, container):
    farm.loc[[1003, 1005], "a"] = np.nan
    farm.loc[[1005, 1009], "soil"] = None
    design = read_design("y ~ .", CONTAINERS[container](farm))
    kept = farm.dropna()
    dummies = np.c_[kept.soil == "loam", kept.soil == "sand", kept.crop == "rye", kept.wet]
    assert design.names == ("a", "b", "plots", "soil[loam]", "soil[sand]", "crop[rye]", "wet")
    assert_array_equal(design.rows.matrix, np.c_[kept[["a", "b", "plots"]], dummies])
    assert_array_equal(design.rows.y, kept.y)
    assert design.warnings == ("Dropped 3 of 120 rows for missing values (2 in 'a', 2 in 'soil').",)
    assert_array_equal(np.asarray(design.index) % 1000, kept.index % 1000)
    assert_array_equal(design.recipe.build(design.frame).x, design.rows.matrix)


def test_arrays_lists_and_masks():
    x, y = np.arange(8).reshape(4, 2), np.array([1, 3, 2, 5])
    assert read_design(x, y).rows.x is x
    assert read_design(x.tolist(), y[:, None]).names == ("x1", "x2")
    assert read_design(pd.Series(x[:, 0], name="dose"), y).names == ("dose",)
    assert read_design(x).response is None
    assert array_design(x, y, ("id", "b")).names == ("id", "b")
    design = read_design(np.ma.masked_equal(x, 2), [1, 3, None, 5])
    assert design.rows.matrix.tolist() == [[0, 1], [6, 7]]
    assert "1 in 'y', 1 in 'x1'" in design.warnings[0]


@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        ([[1, 2], [3]], [1, 2], "differ in length"),
        (np.ones((3, 2)), [1, 2], "2 values, but the data have 3 rows"),
        (np.ones((3, 2)), np.ones((3, 2)), "one value for each row"),
        (np.ones((3, 2, 2)), np.ones(3), "3 dimensions"),
        (np.ones((0, 2)), np.ones(0), "no rows"),
        (np.ones((2, 2), complex), np.ones(2), "complex"),
        (np.array([[1, np.inf], [2, 3]]), np.ones(2), "'x2' is infinite in row 0"),
        (np.eye(2), np.full(2, np.nan), "No row is complete"),
        (pd.DataFrame(np.eye(2), columns=["a", "a"]), [1, 2], "2 columns are named 'a'"),
        (pd.DataFrame({"a": [[1], [2]]}), [1, 2], "type list"),
        (pd.DataFrame({"a": pd.interval_range(0, 2)}), [1, 2], "interval"),
        (pd.DataFrame({"a": [1, 2]}), pd.Series([1, 2], [1, 0]), "index of 'y' differs"),
        (pd.DataFrame({"a": [1, 2], "z": [3, 5]}), pd.Series([3, 5], name="z"), "among the"),
    ],
)
def test_bad_arrays(x, y, words):
    with pytest.raises(DataError, match=words):
        read_design(x, y)


def test_a_formula_needs_data():
    with pytest.raises(SpecificationError, match="needs data"):
        read_design("y ~ a / b.c")


def test_zero_weights_remove_rows_whatever_they_hold(farm):
    farm["w"] = np.where(farm.soil == "clay", 0, farm.b)
    farm.loc[farm.w == 0, ["a", "y"]] = [np.inf, np.nan]
    design = read_design("y ~ a + soil", farm, weights="w", groups="crop")
    kept = farm[farm.w > 0]
    assert design.names == ("a", "soil[sand]")
    assert_allclose(design.rows.weights, kept.w / kept.w.mean())
    assert_array_equal(design.groups, pd.factorize(kept.crop)[0])
    assert design.notes == (f"Left out {len(farm) - len(kept)} rows of zero weight.",)
    assert not design.warnings
    with pytest.raises(DataError, match="negative in row 1002"):
        read_design("b ~ plots", farm, weights=np.where(farm.index == 1002, -1, 1))


def test_trials_and_offsets(farm):
    farm["hits"] = farm.plots // 2
    design = read_design("hits ~ a", farm, trials="plots", weights=farm.b, offset="log(b)")
    assert design.has_trials
    assert_allclose(design.rows.y, farm.hits / farm.plots)
    assert_allclose(design.rows.weights, farm.plots * farm.b / np.average(farm.b, 0, farm.plots))
    assert_allclose(design.rows.offset, np.log(farm.b))
    with pytest.raises(DataError, match="not a count"):
        read_design("I(hits / plots) ~ a", farm, trials="plots")
    with pytest.raises(DataError, match="not a count"):
        read_design("plots ~ a", farm, trials="hits")


def test_two_level_responses(farm):
    assert read_design("wet ~ a", farm).levels == (False, True)
    design = read_design("crop ~ a", farm)
    assert design.levels == ("oats", "rye")
    assert_array_equal(design.rows.y, farm.crop == "rye")
    declared = pd.Categorical(farm.crop, ["rye", "unused", "oats"])
    assert read_design(farm[["a"]], declared).levels == ("rye", "oats")


@pytest.mark.parametrize(
    ("name", "values", "aside"),
    [
        ("farm", [f"farm {chr(200 + i)}" for i in range(120)], True),
        ("Unnamed: 0", range(120), True),
        ("plotID", np.arange(120)[::-1] * 7, True),
        ("No.", range(1, 121), True),
        ("sown", pd.date_range("2020", periods=120, tz="UTC"), True),
        ("blank", None, True),
        ("year", range(1900, 2020), False),
        ("acid", range(5, 245, 2), False),
        ("Date", range(45000, 45120), True),
        ("days since date", np.arange(120) % 30, False),
        ("has_id", np.arange(120) % 2, False),
        ("Sample No", np.arange(120) * 3, True),
        ("case", np.arange(120) % 5, False),
        ("Remarks", ["ok", "ok", "rain"] * 40, False),
        ("Remarks", ["ok", None, None] * 40, True),
        ("%", np.arange(120) * 2, False),
        ("NO", np.arange(120) * 3, False),
        ("index", np.linspace(0, 1, 120), False),
    ],
)
def test_row_labels_stay_out_of_the_dot(farm, name, values, aside):
    farm[name] = values
    design = read_design("y", farm)
    assert (name not in design.terms) == aside == any(name in n.text for n in design.notices)
    assert not read_design(f"y ~ . - `{name}`", farm).notices
    if values is not None:
        assert name in read_design(f"y ~ . + `{name}`", farm).terms


def test_doubtful_columns_get_a_true_note(farm):
    farm["X"], farm["block"] = range(1, 121), None
    farm.loc[[1000, 1040, 1080], "block"] = list("ABC")
    design = read_design("y", farm)
    assert "X" in design.names
    assert "'X' counts from 1 to 120" in design.warnings[0]
    assert read_design("y", farm[["y", "X"]]).warnings == ()  # a lone predictor is surely meant
    assert "only 3 of 120 rows" in read_design("y", farm).warnings[1]


def test_dates_decimals_and_numbers_in_text():
    frame = {
        "y": [decimal.Decimal("1.5"), 2, 3],
        "day": [datetime.date(1970, 1, 3), None, datetime.date(1970, 2, 1)],
        "dose": ["1.5", "2", "1e1"],
    }
    design = read_design("Y ~ day + dose", frame)
    assert design.rows.matrix.tolist() == [[2, 1.5], [31, 10]]
    assert design.rows.y.tolist() == [1.5, 3]
    assert design.notes == ("'day' is counted in days.",)


def test_a_mistyped_cell_is_refused_with_its_row(farm):
    farm["a"] = farm.a.astype(object)
    farm.loc[1017, "a"] = "1.2.3"
    with pytest.raises(DataError, match="row 1017"):
        read_design("y ~ .", farm)
    assert read_design("y ~ b", farm).names == ("b",)


def test_levels_that_look_alike_are_pointed_out(farm):
    farm.loc[1000, "soil"] = "clay "
    assert not read_design("y ~ soil", farm).warnings
    farm.loc[1000, "soil"] = "Clay."
    assert "'Clay.'" in read_design("y ~ soil", farm).warnings[0]


def _with_gap(x):
    x = x.copy()
    x[5, 5] = np.nan
    return x


LARGE = {
    "float32": lambda x: np.asfortranarray(x, dtype=np.float32),
    "gap": _with_gap,
    "one block": lambda x: pd.DataFrame(x).add_prefix("v"),
    "mixed": lambda x: pd.DataFrame(x).add_prefix("v").astype({"v3": np.float32}),
    "nullable": lambda x: pd.DataFrame(_with_gap(x)).astype("Float64"),
    "chunked": lambda x: pa.concat_tables(
        pa.table(list(half.T), list(map(str, range(50)))) for half in np.split(x, 2)
    ),
    "polars": pl.DataFrame,
}


@pytest.mark.parametrize("form", LARGE)
def test_large_predictors_are_not_copied(form):
    x = np.random.default_rng(0).integers(0, 99, (60_000, 50)).astype(float)
    given, y = LARGE[form](x), x[:, 0] + 1
    read_design(given, y)  # loads the libraries
    arrow = pa.total_allocated_bytes()
    tracemalloc.start()
    design = read_design(given, y)
    peak = tracemalloc.get_traced_memory()[1] + pa.total_allocated_bytes() - arrow
    tracemalloc.stop()
    assert peak < 0.1 * x.nbytes
    used = np.asarray(design.index)
    assert len(used) == len(x) - (form in ("gap", "nullable"))
    assert_array_equal(design.rows[3::700].matrix, x[used[3::700]])
    assert_array_equal(design.rows[29_990:30_010].matrix, x[used[29_990:30_010]])


def test_a_long_frame_is_learnt_in_pieces_with_the_same_result():
    x = 1e6 + np.arange(120_000.0) ** 0.5
    frame = pd.DataFrame({"y": x, "x": x, "k": np.arange(len(x)) // 50_000})
    columns = read_design("y ~ poly(x, 4) + C(k)", frame).rows.matrix
    basis = np.linalg.qr(np.vander((x - x.mean()) / x.std(), 5, increasing=True))[0]
    assert_allclose(np.abs(columns[:, :4]), np.abs(basis[:, 1:]), atol=1e-11)
    assert columns[:, 4:].sum(axis=0).tolist() == [50_000, 20_000]


def test_unchecked_reading_trusts_only_the_predictors():
    x, y = _with_gap(np.ones((60_000, 10))), np.ones(60_000)
    y[9] = np.nan
    assert len(read_design(x, y, check=False).rows) == 59_999
    assert len(read_design(x, y).rows) == 59_998


def test_text_is_read_as_it_was_meant(farm):
    codes = farm.assign(soil=["2023_1", "2023_2", "2024_1"] * 40)
    assert read_design("y ~ soil", codes).names == ("soil[2023_2]", "soil[2024_1]")
    x = farm[["a", "b"]].to_numpy()
    assert_allclose(read_design(x.astype("S"), farm.y).rows.matrix, x)


def test_polars_columns_that_arrow_lacks(farm):
    frame = pl.from_pandas(farm).with_columns(
        pl.col("plots").cast(pl.Int128), soil=pl.Series(farm.soil.tolist(), dtype=pl.Object)
    )
    design, expected = (read_design("y ~ plots + soil", data) for data in (frame, farm))
    assert design.names == expected.names
    assert_allclose(design.rows.matrix, expected.rows.matrix)


def test_lists_of_rows_keep_their_masks_and_names(farm):
    x = np.ma.masked_greater(farm[["a", "b"]].to_numpy(), 2.9)
    assert len(read_design(list(x), farm.y).rows) == (~x.mask.any(axis=1)).sum() < 120
    assert read_design("y ~ a", list(farm.itertuples())).names == ("a",)


def test_the_response_left_in_x_is_refused_however_it_is_given(farm):
    table = farm[["a", "b", "y"]]
    for y in (table[["b"]], pl.from_pandas(table).lazy().select("b"), table.y.to_numpy()):
        with pytest.raises(DataError, match="among the columns of X"):
            read_design(table, y)


def test_slips_in_the_arguments_are_named(farm):
    with pytest.raises(SpecificationError, match="formula and then its data"):
        read_design(farm, "y ~ a")
    with pytest.raises(DataError, match="trials are not a whole number"):
        read_design("plots ~ a", farm, trials=9.5)


def test_a_multiindex_column_with_one_level_is_known_by_it(farm):
    names = pd.MultiIndex.from_tuples([("x", "a"), ("y", "")])
    assert read_design("y", farm[["a", "y"]].set_axis(names, axis=1)).names == ("x.a",)


def test_runs_of_numbers_are_screened_like_other_columns(farm):
    x = np.random.default_rng(0).normal(size=(120, 30))
    x[5, 7], x[:, 28], x[:, 29] = np.nan, np.nan, np.arange(120) + 5
    wide = pd.DataFrame(x, columns=[*(f"v{j}" for j in range(29)), "id"], index=farm.index)
    design = read_design("y", pd.concat([farm[["soil"]], wide, farm[["y"]]], axis=1))
    assert_allclose(design.rows.matrix[:, 2:], np.delete(x, 5, axis=0)[:, :28])
    assert ["empty" in design.notes[0], "labels rows" in design.warnings[1]] == [True, True]


@pytest.mark.parametrize("name", ["mass ~kg", "a~b", "~ % ~"])
def test_a_response_may_have_a_tilde_in_its_name(name, tmp_path):
    frame = pd.DataFrame({name: [1.5, 4.0, 2.0, 8.0], "a": [3.0, 1.5, 4.0, 9.0]})
    frame.to_csv(tmp_path / "a.csv", index=False)
    for data in (frame, frame.to_dict("list"), tmp_path / "a.csv"):
        design = read_design(name, data)
        assert (design.response, design.names) == (name, ("a",))
        assert read_design(design.formula, data).response == name


def test_an_extra_column_holds_numbers_under_a_name_of_its_own(farm):
    with pytest.raises(DataError, match="'soil' holds text"):
        read_design("y ~ a", farm, extra={"status": "soil"})
    with pytest.raises(SpecificationError, match="cannot be called 'weights'"):
        read_design("y ~ a", farm, extra={"weights": "b"})
