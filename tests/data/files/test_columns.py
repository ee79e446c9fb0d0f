import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.data.files import read_table
from shrinkreg.errors import DataError

nan = np.nan


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,234.5", "12", "1,000,000"], [1234.5, 12, 1e6]),
        (["1.234,5", "1.000", "0,25"], [1234.5, 1000, 0.25]),
        (["1 234,5", "12\u00a0000", "7"], [1234.5, 12000, 7]),
        (["1'234.5", "2’000"], [1234.5, 2000]),
        (["12,34,567.5", "3"], [1234567.5, 3]),
        (["1,5e3", "2,0E-2"], [1500, 0.02]),
        (
            ["$1,200.50", "-$3", "$-4", "($5.25)", "$ (6)", "$ -", "8"],
            [1200.5, -3, -4, -5.25, -6, 0, 8],
        ),
        (["12,5 €", "-3 €"], [12.5, -3]),
        (["5%", "12.3 %", "(1.1%)", "0"], [0.05, 0.123, -0.011, 0]),
        (["−1.5", "-2.5", "+3", ".5", "4."], [-1.5, -2.5, 3, 0.5, 4]),
        (["１２．５", " 7 "], [12.5, 7]),
        (["1.5", "NA", "n/a", "-", ".", "?", "None", "#N/A", "", "NaN"], [1.5] + [nan] * 9),
        (["inf", "-Infinity", "$1"], [np.inf, -np.inf, 1]),
    ],
)
def test_numbers_as_people_write_them(column, cells, values):
    np.testing.assert_array_equal(column(*cells), values)


@pytest.mark.parametrize("form", ["{}", "${}", " {} "])
@pytest.mark.parametrize("mark", ".,")
def test_doubles_are_read_exactly(column, form, mark):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=300) * 10.0 ** rng.integers(-300, 300, 300)).tolist()
    assert column(*(form.format(repr(v).replace(".", mark)) for v in values)) == values


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2.5", "3.O"], "'3.O' in row 4, which is not a number"),
        (["1", "#DIV/0!", "3"], "'#DIV/0!' in row 3"),
        (["1", "2", "10²"], "row 4"),
        (["1", "2", "(3"], "row 4"),
        (["1.5", "2.5", "1,23,4"], "row 4"),
        (["<1"] * 9 + list("234567"), r"'<1' in row 2 \(the first of 9"),
        (["1.5", "2.25", "3,5"], "'3,5' in row 4, but the decimal mark"),
        (["1,234", "2,500", "7"], "could be 1234 or 1.234.*--decimal"),
        (["1.234", "2.500", "7"], "could be 1.234 or 1234.*--decimal"),
        (["5%", "6%", "7"], "row 4, but its other numbers are in %"),
        (["$5", "$6", "€7"], "row 4, but its other numbers are in \\$"),
        (["true", "false", "ture"], "'ture' in row 4"),
        ([f"{i}.5 kg" for i in range(12)], "a number with a unit"),
        (["01/02/2024", "03/04/2024"], "--date-order"),
        (["2024-01-31", "2024-02-30", "2024-03-31"], "'2024-02-30' in row 3, which is not a date"),
        (["31/01/2024", "28/02/2024", "03/31/2024"], "row 4"),
    ],
)
def test_a_doubtful_cell_is_refused_with_its_row(column, cells, message):
    with pytest.raises(DataError, match=f"Column 'x' has .*{message}"):
        column(*cells)


def test_options_settle_each_doubt(column):
    assert column("1,234", "7", decimal=",") == [1.234, 7]
    assert column("1,234", "7", decimal=".") == [1234, 7]
    assert column("01/02/2024", date_order="mdy") == [pd.Timestamp(2024, 1, 2)]
    assert column("24/02/01", date_order="ymd") == [pd.Timestamp(2024, 2, 1)]
    assert column("1", "02", "3+", "NA", text="X") == ["1", "02", "3+", "NA"]
    cells = "1", "-999.0", "#REF!"
    np.testing.assert_array_equal(column(*cells, missing=[-999, "#REF!"]), [1, nan, nan])


def test_other_columns_settle_the_decimal_mark(read):
    assert read("a;b\n1.234;0,5\n2.000;1,5\n").frame["a"].tolist() == [1234, 2000]
    assert read("a;b\n1.234;0.5\n2.000;1.5\n").frame["a"].tolist() == [1.234, 2]
    assert read('a,b\n"1,234",0.5\n"2,000",1.5\n').frame["a"].tolist() == [1234, 2000]


def test_columns_that_may_differ_in_their_marks_are_not_guessed(read):
    with pytest.raises(DataError, match="could be 9408 or 9"):
        read("a;b\n9,408;5.3e+12\n11,246;6.8e+12\n")


def test_one_stray_comma_does_not_make_thousands_of_the_decimals(column):
    with pytest.raises(DataError, match="decimal mark"):
        column("1.234", "2.345", "3,5", separator=",")


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24", "Jan 31, 2024"],
)
def test_dates(column, cell):
    assert column(cell, cell) == [pd.Timestamp(2024, 1, 31)] * 2


def test_times_and_zones(column):
    cells = "1/31/2024 2:30 PM", "2/1/2024 12:00:01 AM", "2024-03-01T01:00:00+02:00"
    expected = "2024-01-31 14:30", "2024-02-01 00:00:01", "2024-02-29 23:00"
    assert column(*cells) == list(map(pd.Timestamp, expected))


def test_labels_lose_only_invisible_differences(column):
    assert column("café", "cafe\u0301", " a\u00a0b ", "a b") == ["café", "café", "a b", "a b"]
    assert column("None", "-", "+", "5 mg") == ["None", "-", "+", "5 mg"]
    assert column("TRUE", "false") == [True, False]


def test_a_mess_matters_only_in_a_column_that_is_used(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("x,y,z,z,\n1,2,5,6,\n2,oops,7,8,remark\n3,4,9,1,\n")
    table = read_table(path)
    table.require(["x"])
    for name, message in [("y", "row 3"), ("z", "Columns 3 and 4"), ("(column 5)", "no name")]:
        with pytest.raises(DataError, match=message):
            table.require([name])


def test_what_was_read_into_the_cells_is_noted(read):
    notes = " ".join(read("a;b;c\n5%;1,5;(2)\n6%;-;3\n7%;2,5;4\n").notes)
    for words in [
        "0.05) in 'a'",
        "decimal mark in 'b'",
        "'-' as missing in 'b'",
        "negative in 'c'",
    ]:
        assert words in notes
    assert read("a,b\n1.5,x\nNA,y\n").notes == ()


def test_a_frames_mistyped_column_is_refused_by_its_index():
    frame = pd.DataFrame({"x": [1.5, "2,5x", None, "3"], "y": [1, 2, 4, 3]}, index=list("abcd"))
    with pytest.raises(DataError, match=r"'2,5x' in row b.*astype"):
        sr.fit("y ~ x", frame)


@pytest.mark.parametrize(
    "cells", [["0", "1", "3+", "2", "3+"], ["50-", "55-"], ["1", "2", "5-9", "5-9"], ["a", "A"]]
)
def test_classes_are_labels(column, cells):
    assert column(*cells) == cells
