"""Generated files. A valid table is read exactly, and another is refused only for a true cause."""

import codecs
import re
import unicodedata
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shrinkreg.data.files import read_table
from shrinkreg.errors import DataError

quick = settings(max_examples=120, deadline=None, derandomize=True, database=None)

LINE_ENDS = st.sampled_from(["\n", "\r\n", "\r"])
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

# Kinds of column, each giving pairs of a cell and the value that it stands for.
CENTS = st.integers(-(10**8), 10**8)
DAYS = st.dates(date(1900, 1, 1), date(2100, 1, 1))
KINDS = [
    CENTS.map(lambda n: (str(n), n)),
    CENTS.map(lambda n: (f"{n / 100:,.2f}", n / 100)),
    CENTS.map(lambda n: (f"(${-n / 100:.2f})" if n < 0 else f"${n / 100:.2f}", n / 100)),
    CENTS.map(lambda n: (f"{n}%", n / 100)),
    st.booleans().map(lambda truth: (str(truth).upper(), truth)),
    DAYS.map(lambda day: (day.isoformat(), pd.Timestamp(day))),
    DAYS.map(lambda day: (f"{day:%d.%m.%Y}", pd.Timestamp(day))),
    st.sampled_from(["clay", "sandy loam", "löss", "a;b", "a, b"]).map(lambda word: (word, word)),
]
COLUMNS = st.integers(3, 8).flatmap(
    lambda rows: st.lists(
        st.one_of([st.lists(kind, min_size=rows, max_size=rows) for kind in KINDS]),
        min_size=1,
        max_size=4,
    )
)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "table.csv"


def decoded(content, encoding):
    try:
        return codecs.getincrementaldecoder(encoding)().decode(content, final=True)
    except UnicodeError:
        return None


def quoted(cell):
    return '"' + cell.replace('"', '""') + '"'


def could_be_true(refusal, text, options):
    """Whether the text has what the refusal blames. An unknown refusal is never true."""
    if "is not text in the encoding" in refusal:
        return text is None or "\0" in text
    text = text or ""
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))[: options.get("last_row")]
    filled = [line for line in lines if re.search(r'[^\s,;|"]', line)]
    header = options.get("header", 1)
    has_quotes = '"' in text  # between which a row can span several lines
    last_two = set(lines[header:][-2:])
    ends_in_data = len(last_two) == 2 and all(
        re.fullmatch(r"[0-9]+(,[0-9]+)*", x) for x in last_two
    )
    causes = {
        r"is empty\.": has_quotes or not filled,
        r"Row \d+ is empty": has_quotes or "".join(lines[header - 1 : header]) not in filled,
        "no rows of data": has_quotes or not ends_in_data,
        "quotation mark": has_quotes,
        "looks like data": "header" not in options,
        "where the header has": has_quotes or len(filled) > 1,
        "is labelled|holds the (sums|means)": "totals" not in options or len(filled) > 3,
        "There is no column 'x'|'x' could be": "text" in options,
    }
    return any(holds and re.search(pattern, refusal) for pattern, holds in causes.items())


def read_or_refused(path, content, options):
    """The frame, or None after a refusal that could be true."""
    path.write_bytes(content)
    try:
        frame = read_table(path, options).frame
    except DataError as refusal:
        text = decoded(content, options.get("encoding", "utf-8"))
        assert could_be_true(str(refusal), text, options), refusal
        return None
    assert frame.columns.is_unique and frame.index.is_unique
    return frame


@quick
@given(GRIDS, st.sampled_from(",;\t "), LINE_ENDS, st.booleans(), OPTIONS)
def test_any_cells(path, grid, separator, end, named, options):
    names = [list("xyzw")[: len(grid[0])]] if grid and named else []
    text = end.join(separator.join(row) for row in names + grid)
    read_or_refused(path, text.encode(), options)

    # Quoted, and beside a column of numbers, the same cells can spoil only their own columns.
    one_line = [row for row in grid if not re.search(r"[\0\r\n]", "".join(row))]
    rows = [[f"{i}.25", *map(quoted, row)] for i, row in enumerate(one_line)]
    if rows:
        header = ["n", *"xyzw"][: len(rows[0])]
        path.write_bytes(end.join(map(",".join, [header, *rows])).encode())
        frame = read_table(path, {"separator": ",", "header": 1, "totals": "keep"}).frame
        assert list(frame.columns) == header
        assert frame["n"].tolist() == [float(row[0]) for row in rows]


@quick
@given(st.binary(max_size=60), st.sampled_from(["utf-8", "utf-16", "cp1252"]))
@example("löss".encode(), "utf-8")
@example("löss".encode("cp1252"), "utf-8")
def test_any_bytes(path, content, encoding):
    read_or_refused(path, content, {"encoding": encoding})

    # As one cell of a table, they are refused if and only if they are not text.
    bare = "utf-16-le" if encoding == "utf-16" else encoding  # without a byte-order mark
    content = content.translate(None, b'"\r\n')
    whole = 'x,word\n1.5,"<'.encode(encoding) + content + '>"\n2.5,b\n'.encode(bare)
    path.write_bytes(whole)
    options = {"encoding": encoding, "separator": ",", "text": "word", "totals": "keep"}
    if (word := decoded(content, bare)) is None:
        with pytest.raises(DataError, match=f"not text in the encoding '{encoding}'"):
            read_table(path, options)
    else:
        frame = read_table(path, options).frame
        assert frame["x"].tolist() == [1.5, 2.5]
        assert visible(frame["word"].iloc[0]) == visible(f"<{word}>")


def visible(label):
    return " ".join(unicodedata.normalize("NFC", label).replace("\0", "").split())


@quick
@given(
    st.lists(st.tuples(st.floats(allow_nan=False), st.floats(allow_nan=False)), min_size=1),
    st.sampled_from([",.", ";,", "\t."]),
)
@example([(1.234, 1.0)], "\t.")
@example([(1.234, 5.678)], "\t.")
@example([(10.0, 20.0), (11.0, 21.0), (12.0, 22.0), (33.0, 63.0)], ",.")
def test_a_table_of_numbers_is_read_exactly(path, rows, marks):
    separator, mark = marks
    frame = pd.DataFrame(rows, columns=["x", "y"])
    frame.to_csv(path, index=False, sep=separator, decimal=mark)
    options = {}
    if all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}|-?inf", repr(x)) for row in rows for x in row):
        options["decimal"] = mark  # nothing shows whether 1.234 is over a thousand
    try:
        table = read_table(path, options)
    except DataError as refusal:
        assert_holds_sums_or_means(frame.to_numpy(), str(refusal))
        table = read_table(path, options | {"totals": "keep"})
    table.require(["x", "y"])
    assert table.frame.to_numpy().tolist() == frame.to_numpy().tolist()


def assert_holds_sums_or_means(values, refusal):
    """The one cause for which a table of numbers may be refused."""
    found = re.match(r"Row (\d+) holds the (sums|means) of", refusal)
    assert found, refusal
    i = int(found[1]) - 2
    others = values[:i] if i else values[1:]
    with np.errstate(all="ignore"):
        summary = others.sum(axis=0) if found[2] == "sums" else others.mean(axis=0)
        assert np.allclose(values[i], summary, rtol=1e-3, atol=0.05), refusal


@quick
@given(COLUMNS, st.sampled_from(",;\t|"), LINE_ENDS, st.booleans(), st.booleans())
def test_a_table_as_people_write_it_is_read_exactly(path, columns, separator, end, title, source):
    names = ["n", *"xyzw"][: 1 + len(columns)]
    cells = zip(*([quoted(cell) for cell, _ in column] for column in columns), strict=True)
    rows = [names, *([f"{i}.5", *row] for i, row in enumerate(cells))]
    lines = [separator.join(row) for row in rows]
    above, below = ["Harvest", ""] if title else [], ["Source: us"] if source else []
    path.write_bytes(end.join([*above, *lines, *below]).encode())
    table = read_table(path, {"totals": "keep"})
    assert not table.faults and list(table.frame.columns) == names
    assert table.frame.index[0] == len(above) + 2
    for name, column in zip(names[1:], columns, strict=True):
        assert table.frame[name].tolist() == [value for _, value in column]
