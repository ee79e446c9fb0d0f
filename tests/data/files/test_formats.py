import datetime
import decimal
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from shrinkreg.data import limits
from shrinkreg.data.files import read_blocks, read_table
from shrinkreg.errors import DataError, LimitError

ROWS = [["x", "y"], [1.234, 2], [2.345, 5], [0.1 + 0.7, 4]]


@pytest.fixture
def book(tmp_path):
    def book(cells=(), **sheets):
        made = openpyxl.Workbook()
        made.remove(made.active)
        for name, rows in sheets.items():
            sheet = made.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for place in cells:
            sheet[place] = "stray"
        made.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return book


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    n = 1000
    return pd.DataFrame(
        {
            "g": rng.choice(["a", "b, c", 'd "e"'], n),
            "x": np.where(rng.random(n) < 0.1, np.nan, rng.normal(size=n)),
            "day": pd.date_range("2020-01-13", periods=n, unit="us"),
            "y": rng.normal(size=n),
        }
    )


@pytest.mark.parametrize("options", [{}, {"decimal": ","}])
def test_a_sheets_typed_values_are_kept_exactly(book, options):
    day = datetime.datetime(2024, 1, 2, 3, 4)
    rows = [["Title"], [], [None, "x", "day", "ok"]]
    rows += [[None, x, day, True] for x in (1.234, "n/a", 1e-20, 0.1 + 0.7)]
    frame = read_table(book(data=rows), options).frame
    assert frame.index.tolist() == [4, 5, 6, 7]
    np.testing.assert_array_equal(frame["x"], [1.234, np.nan, 1e-20, 0.1 + 0.7])
    assert (frame["day"] == day).all() and frame["ok"].dtype == bool


def test_a_sheets_typed_numbers_do_not_settle_the_mark_of_its_text(book):
    table = read_table(book(data=[["x", "y"], [1.234, "1,234"], [2.5, "2,500"], [3, "7"]]))
    assert table.frame["x"].tolist() == [1.234, 2.5, 3] and "could be" in table.faults["y"]


def test_a_sheets_error_value_is_refused_with_its_row(book):
    with pytest.raises(DataError, match="'#DIV/0!' in row 5"):
        read_table(book(data=[*ROWS, ["#DIV/0!", 1]])).require(["x"])


def test_the_only_sheet_with_a_table_is_chosen(book):
    table = read_table(book(about=[["Notes"], ["by", "us"]], data=ROWS))
    assert table.notes == ("Read the sheet 'data'.",)


def test_several_tables_need_a_choice(book):
    path = book(first=ROWS, second=[*ROWS, [7, 8]])
    with pytest.raises(DataError, match=r"'first' and 'second'.*--sheet"):
        read_table(path)
    assert [len(read_table(path, {"sheet": s}).frame) for s in ("Second", 2, "1")] == [4, 4, 3]
    with pytest.raises(DataError, match="Did you mean 'second'"):
        read_table(path, {"sheet": "secnd"})


def test_a_workbook_past_a_limit_is_refused_before_it_is_loaded(book, monkeypatch):
    with pytest.raises(LimitError, match="column XFD and row 1,048,576"):
        read_table(book(["XFD1048576"], data=ROWS))
    path = book(data=ROWS)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2_000_000))
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 1_000_000)
    with pytest.raises(LimitError, match="unpack to at most 1 MB"):
        read_table(path)


def test_parquet_keeps_its_types(tmp_path):
    columns = {
        "n": pa.array([1, 2, 3], pa.int16()),
        "price": [decimal.Decimal("0.10"), decimal.Decimal("1.15"), None],
        "day": [datetime.date(2024, 1, 2)] * 3,
        "g": pa.array(["b", "a", "b"]).dictionary_encode(),
        "ok": [True, None, False],
        "nested": [[1], [], None],
        "__index_level_0__": [7, 8, 9],
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    frame = read_table(tmp_path / "t.parquet").frame
    kinds = ["int16", "float64", "datetime64[us]", "category", "boolean", "object"]
    assert frame.dtypes.astype(str).tolist() == kinds
    np.testing.assert_array_equal(frame["price"], [0.1, 1.15, np.nan])


@pytest.mark.parametrize("form", ["csv", "european", "multiline", "parquet"])
def test_blocks_join_up_to_the_frame_that_was_saved(tmp_path, small_blocks, frame, form):
    total = pd.DataFrame({"g": ["Total"], "x": frame["x"].sum(), "y": frame["y"].sum()})
    saved = pd.concat([frame, total], ignore_index=True)
    path = tmp_path / ("t.parquet" if form == "parquet" else "t.csv")
    if form == "parquet":
        frame.to_parquet(path)
    elif form == "european":
        saved.to_csv(path, index=False, sep=";", decimal=",", date_format="%d/%m/%Y")
    else:
        if form == "multiline":
            saved, frame = (table.replace("b, c", "b,\nc") for table in (saved, frame))
        path.write_text(saved.to_csv(index=False) + "Source: us\n" + ",,,\n" * 3000)
    blocks = list(read_blocks(path))
    progress = [block.progress for block in blocks]
    assert len(blocks) > 5 and progress == sorted(progress) and progress[0] < progress[-1] == 1
    frame.index += 1 if form == "parquet" else 2
    for joined in (pd.concat([block.frame for block in blocks]), read_table(path).frame):
        pd.testing.assert_frame_equal(joined, frame, check_exact=True)
    chosen = pd.concat([block.frame for block in read_blocks(path, columns=["Y", "x"])])
    pd.testing.assert_frame_equal(chosen, frame[["y", "x"]], check_exact=True)


@pytest.mark.parametrize("early", ["1.5", ""])
def test_a_column_that_changes_kind_in_a_later_block_is_refused(tmp_path, small_blocks, early):
    path = tmp_path / "t.csv"
    path.write_text("x,y\n" + f"{early},1\n" * 3000 + "word,1\n" * 3000)
    with pytest.raises(DataError, match="'word' in row 3002"):
        for block in read_blocks(path):
            block.require(["x"])
    assert read_table(path, {"text": "x"}).faults == {}


def test_a_file_too_large_to_load_can_still_be_read_in_blocks(tmp_path, frame, monkeypatch):
    monkeypatch.setattr(limits, "LOADABLE", 100)
    frame.to_parquet(tmp_path / "t.parquet")
    frame.to_csv(tmp_path / "t.csv")
    for path in tmp_path.iterdir():
        with pytest.raises(LimitError, match="at most 100 values"):
            read_table(path)
        assert sum(len(block.frame) for block in read_blocks(path)) == 1000


@pytest.mark.parametrize("name", ["t.xlsx", "t.xls", "t.parquet", "t.csv.gz", "t.sav", "t.rds"])
def test_a_file_that_is_not_what_its_name_says(read, name):
    with pytest.raises(DataError, match=r"(?i)cannot (be )?read"):
        read("x,y\n1,2\n", name)


def test_a_path_that_is_not_a_file(tmp_path):
    for path, message in [(tmp_path, "is a folder"), (tmp_path / "no.csv", "There is no file")]:
        with pytest.raises(DataError, match=message):
            read_table(path)
