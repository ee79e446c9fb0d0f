"""Whatever a file holds, reading it gives a table or a refusal."""

from contextlib import suppress

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shrinkreg import ShrinkregError
from shrinkreg.data.files import read_table

quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)

CELLS = st.one_of(
    st.sampled_from(
        ["", " ", "NA", "-", "x", "y", "Total", "mean", "true", "kg", "Source: a", '"']
    ),
    st.sampled_from(["1", "2", "0", "1.5", "1,5", "1.234", "1,234", "5%", "$3", "(4)", "inf"]),
    st.sampled_from(["1e308", "1/2/2024", "31/1/24", "2024-01-31", "9999-12-31 23:59:99", "\0"]),
    st.text("0123456789.,-+eE%$() '/:", max_size=8),
    st.text(max_size=4),
)
GRIDS = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(CELLS, min_size=width, max_size=width), max_size=8)
)
OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "decimal": st.sampled_from(".,"),
        "header": st.integers(0, 3),
        "last_row": st.integers(0, 9),
        "date_order": st.sampled_from(["dmy", "ymd"]),
        "totals": st.sampled_from(["drop", "keep"]),
        "missing": CELLS,
        "text": st.just("x"),
    },
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table.csv"


def check(path, options):
    with suppress(ShrinkregError):
        frame = read_table(path, options).frame
        assert len(frame) and frame.columns.is_unique and frame.index.is_unique


@quick
@given(
    GRIDS, st.sampled_from(",;\t "), st.sampled_from(["\n", "\r\n", "\r"]), st.booleans(), OPTIONS
)
def test_any_cells(path, grid, separator, end, named, options):
    names = [list("xyzw")[: len(grid[0])]] if grid and named else []
    path.write_bytes(end.join(separator.join(row) for row in names + grid).encode())
    check(path, options)


@quick
@given(st.binary(max_size=60), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
def test_any_bytes(path, content, encoding):
    path.write_bytes(content)
    check(path, {"encoding": encoding})


@quick
@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.floats(allow_nan=False)), min_size=1),
    st.sampled_from([",.", ";,", "\t."]),
)
def test_a_table_of_numbers_is_read_exactly_or_refused(path, rows, marks):
    frame = pd.DataFrame(rows, columns=["x", "y"])
    frame.to_csv(path, index=False, sep=marks[0], decimal=marks[1])
    with suppress(ShrinkregError):
        table = read_table(path)
        table.require(["x", "y"])
        assert table.frame.to_numpy().tolist() == frame.to_numpy().tolist()
