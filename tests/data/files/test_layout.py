import gzip
from datetime import date

import numpy as np
import pandas as pd
import pyarrow.csv
import pytest

import shrinkreg as sr
from shrinkreg.data.files import read_table
from shrinkreg.errors import DataError

NAMES = "town,x,z,y\n"
BODY = "Ayr,1.5,10,4.25\nBath,2.25,30,1.5\nCork,4,20,7\nDerby,3.5,70,2.75\n"
CLEAN = NAMES + BODY
FRAME = pd.DataFrame(
    {
        "town": ["Ayr", "Bath", "Cork", "Derby"],
        "x": [1.5, 2.25, 4, 3.5],
        "z": [10.0, 30, 20, 70],
        "y": [4.25, 1.5, 7, 2.75],
    }
)


def each_line(form, text=CLEAN):
    return "".join(form.format(line, i=i) + "\n" for i, line in enumerate(text.splitlines()))


SAME = {
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "aligned": each_line("  {} ", CLEAN.replace(",", "   ")),
    "european": CLEAN.replace(",", ";").replace(".", ","),
    "padded": CLEAN.replace(",", " , "),
    "quoted": each_line('"{}"', CLEAN.replace(",", '","')),
    "quoted after spaces": each_line('"{}"', CLEAN.replace(",", '", "')),
    "declared separator": "sep=:\n" + CLEAN.replace(",", ":"),
    "title": "Towns, 2024\n\n" + CLEAN,
    "padded title": "Towns,,,\n,,,\n" + CLEAN,
    "details": "Year,2024\nRows,4\nUnit,kg\n" + CLEAN,
    "comments": "# made by a, b and c\n" * 20 + CLEAN,
    "groups": ",inputs,inputs,output\n" + CLEAN,
    "merged names": "town,inputs,,\n,x,z,y\n" + BODY,
    "units": NAMES + ",kg,m,%\n" + BODY,
    "one unit": NAMES + ",kg,,\n" + BODY,
    "questions": NAMES + "Where?,How old?,How far?,How much?\n" + BODY,
    "bracketed units": NAMES + "(name),(kg),(m),(1000 t)\n" + BODY,
    "empty rows": CLEAN.replace("\n", "\n\n , ,,\n"),
    "empty columns": each_line(",{},,"),
    "separator after the data": NAMES + each_line("{},", BODY),
    "index": "," + NAMES + each_line("{i},{}", BODY),
    "index saved twice": "Unnamed: 0," + NAMES + each_line("{i},{}", BODY),
    "row names from R": (NAMES + each_line('"{i}",{}', BODY)).replace(",", "\t"),
    "header again": CLEAN.replace("Cork", NAMES + "Cork"),
    "footnotes": CLEAN + "\nSource: a, b, c, d, e, f\n* provisional,,,\nAll figures rounded\n",
    "total": CLEAN + "Total,11.25,130,15.5\n",
    "partial total": CLEAN + "TOTAL:,,130,\n",
    "total with a mean": CLEAN + "Grand total,11.25,130,3.9\n",
    "total in a column of numbers": CLEAN + ",Total,131,16\n",
    "statistics": CLEAN + "Mean,2.8,32.5,3.88\nSD,1.1,26.3,2.4\n\nSource: us\n",
    "subtotals": CLEAN.replace("Cork", "North total,3.75,40,5.75\nCork")
    + "Subtotal,7.5,90,9.75\nTotal,11.25,130,15.5\n",
}


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_clean_files_table(read, form):
    pd.testing.assert_frame_equal(read(SAME[form]).frame.reset_index(drop=True), FRAME)


def test_rows_keep_their_numbers_and_what_is_left_out_is_noted(read):
    table = read(
        'Title\n\nx,y,remark\n1,2,"two\nlines"\n\n3,5,\n4,9\nSum,8,\nSource: us\n'.replace(
            "Sum,8", "Sum,16"
        )
    )
    assert table.frame.index.tolist() == [4, 6, 7]
    notes = " ".join(map(str, table.notices))
    assert all(
        words in notes for words in ["row 3 as the header", "row 8 as totals", "row 9 as text"]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "is empty"),
        (BODY, "Row 1 .* looks like data.*--header 0"),
        (CLEAN + "Ely,1,5,20,3\n", "Row 6.* has 5 cells where the header has 4"),
        (CLEAN + "Ely,1,20\n", "Row 6.* has 3 cells where the header has 4"),
        ("x,y\n1,2,5\n2,3,5\n3,4,5\n", "Row 2.* has 3 cells"),
        ('x,y\n1,"a\n2,b\n3,c\n', "quotation mark .* row 2"),
        ('x,y\n1,a\n2,"\n3,"\n4,b\n', "quotation mark .* row 3"),
        ('x,y\n1,a\n2,"b\n', "quotation mark .* row 3"),
        (CLEAN + "Total,5,40,3\n", "Row 6 is labelled 'Total'.*--totals drop.*--totals keep"),
        (NAMES + "Total,11.25,130,15.5\n" + BODY, "Row 2 is labelled"),
        (CLEAN + "Min,1.5,10,1.5\nMax,4,70,7\n", "Row 6 is labelled 'Min'"),
        (NAMES + "Britain,11.25,130,15.5\n" + BODY, "Row 2 holds the sums"),
        (CLEAN + ",11.25,130,15.5\n", "Row 6 holds the sums"),
        (",g,y\n0,a,oops\n1,b,2\n2,a,3\n", "'oops' in row 2"),
        (CLEAN + "\ntown,low,high,n\nAyr,1,2,3\n", "'low' in row 7.*--last-row 5"),
        (NAMES + "Ely,1.x,2,3\n" + BODY, "'1.x' in row 2"),
        (NAMES + "Ely,one,,\n" + BODY, "'one' in row 2"),
        (CLEAN.replace("Cork", "Córk").encode("cp1252"), "not text.*--encoding"),
        (CLEAN.encode("utf-16"), "--encoding"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_cause(read, text, message):
    with pytest.raises(DataError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b,c,d\n" + CLEAN, {"header": 2}),
        (CLEAN + "Total,5,40,3\n", {"totals": "drop"}),
        (CLEAN + "\nother,table\n1,2\n", {"last_row": 5}),
        (CLEAN + 'a,"remark\n', {"last_row": 5}),
        (CLEAN.replace(",", "~"), {"separator": "~"}),
        (CLEAN.replace(",", "\t").encode("utf-16"), {"encoding": "utf-16"}),
        (gzip.compress(CLEAN.encode(), mtime=0), {"name": "table.csv.gz"}),
    ],
)
def test_options_settle_each_doubt(read, text, options):
    pd.testing.assert_frame_equal(read(text, **options).frame.reset_index(drop=True), FRAME)


def test_a_wide_footnote_is_not_the_header_of_a_narrow_table(read):
    assert read("x,y\n1,2\n3,4\nSource: a, b, c\n").frame.index.tolist() == [2, 3]


def test_commas_around_a_narrow_table_are_not_its_separator(read):
    text = "Shops, 2024\nname;x\nA;1,5\nB;2,5\nC;3,25\nSource: a, b\n"
    assert read(text).frame["x"].tolist() == [1.5, 2.5, 3.25]


@pytest.mark.parametrize("end", ["", "\n\n"])
def test_a_clean_file_takes_one_typed_read(read, monkeypatch, end):
    calls, read_csv = [], pyarrow.csv.read_csv
    monkeypatch.setattr(pyarrow.csv, "read_csv", lambda *a: calls.append(a) or read_csv(*a))
    assert len(read(NAMES + BODY * 500 + end).frame) == 2000
    ((*_, conversion),) = calls
    assert sorted(map(str, conversion.column_types.values())) == ["double"] * 3 + ["string"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("foot", ["\n\n", "\nSource: our survey\n", 'Note: "of\nours"'])
def test_a_long_table_ends_where_its_foot_begins(tmp_path, foot, newline):
    """Long enough for Arrow to read its body, with only the end read row by row."""
    rows = "".join(f"{'ab'[i % 2]},{i},{i / 4}\n" for i in range(12_000))
    path = tmp_path / "t.csv"
    path.write_text(f"g,x,y\n{rows}{foot}", newline=newline)
    table = read_table(path)
    assert table.frame.index.tolist() == list(range(2, 12_002))
    assert table.frame.to_numpy().tolist() == [["ab"[i % 2], i, i / 4] for i in range(12_000)]
    assert len(table.notes) == bool(foot.strip())


def test_a_large_file_with_a_gap_is_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sr.data.limits, "COPIED_VALUES", 0)
    calls, read_csv = [], pyarrow.csv.read_csv
    monkeypatch.setattr(pyarrow.csv, "read_csv", lambda *a: calls.append(a) or read_csv(*a))
    path = tmp_path / "t.csv"
    path.write_text("x,y\n1.5,2\n,3\n2.5,5\n4,4\n3,1\n")
    with pytest.warns(sr.ShrinkregWarning, match="Dropped 1 of 5 rows"):
        sr.fit("y ~ x", path, "none")
    assert len(calls) == 1


@pytest.mark.parametrize("door", ["file", "objects"])
def test_dates_of_any_century_are_counted_in_days(tmp_path, door):
    days = [date(1650, 3, 1), date(9999, 12, 31), date(2024, 2, 29)]
    data = {"day": np.array(days), "y": [1.0, 2.0, 4.0]}
    if door == "file":
        data = tmp_path / "t.csv"
        data.write_text("day,y\n1/3/1650,1\n31/12/9999,2\n29/2/2024,4\n")
    found = sr.data.read_design("y ~ day", data).rows.matrix[:, 0]
    assert found.tolist() == [(day - date(1970, 1, 1)).days for day in days]


def test_a_file_without_a_header(read):
    frame = read(BODY, header=0).frame
    assert frame.columns.tolist() == ["x1", "x2", "x3", "x4"]
    assert frame.index.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize(
    "text",
    [
        "grade,x,y\npoor,1,2\naverage,2,3\ngood,3,4\naverage,2,3\n",
        "film,x,y\nUp,1,2\nTotal Recall,5,3\nJaws,3,4\n",
        "name,x,y\nAnn,1,2\nMax,5,3\nBob,3,4\n",
        "op,x,y\nhip,1,2\nhip,1,1\ntotal knee,2,3\ntotal knee,7,1\n",
        "x,y\n1,0\n0,1\n1,1\n0,0\n2,2\n",
        "x,soil\n1,sand\n2,clay\n,sand\n",
        "x,z,y\nNA,NA,NA\n1,2,3\n4,6,5\n",
        "id,x,y\n# 1,1,2\n# 2,5,3\n# 3,3,\n",
        "fat,900,902,904\n1.5,0.1,0.2,0.3\n2.5,0.2,0.1,0.7\n",
        "country,2019\nA,1.5\nB,2.5\n",
        "g,m,l\n1,2,3\n4,6,5\n",
        "a,b\nx,u\ny,v\n",
        "body mass\n1\n2\n",
        'size,y\n5" pipe,1\n6" pipe,2\n',
        "tags,y\na;b,1\nc;d,2\n",
    ],
)
def test_no_real_row_is_taken_for_anything_else(read, text):
    names, *rows = text.splitlines()
    frame = read(text).frame
    assert (frame.columns.tolist(), len(frame)) == (names.split(","), len(rows))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN + "Means,2.81,32.5,3.88\nSEm ±,0.6,13,1.2\nCV (%),41,81,61\nLSD (0.05),1,9,2\n",
        CLEAN + "National average,2.81,32.5,3.88\n",
        NAMES + "(1),(2),(3),(4)\n" + BODY,
    ],
)
def test_the_furniture_of_a_published_table_is_not_data(read, text):
    pd.testing.assert_frame_equal(read(text).frame.reset_index(drop=True), FRAME)


def test_several_rows_of_labels_may_follow_the_header(read):
    text = NAMES + "Where?,How old?,How far?,How much?\nqa,qb,qc,qd\n" + BODY
    assert read(text, header=1).frame.index.tolist() == [4, 5, 6, 7]


def test_coarse_data_near_their_means_are_data(read):
    assert len(read("x,y\n0.1,0.4\n0.3,0.2\n0.3,0.4\n0.1,0.2\n0.2,0.3\n").frame) == 5
    rng = np.random.default_rng(0)
    for _ in range(50):
        frame = pd.DataFrame(rng.normal(5, 0.2, (15, 2)).round(1), columns=["x", "y"])
        assert len(read(frame.to_csv(index=False)).frame) == 15


def test_a_header_alone_gives_an_empty_table(read):
    frame = read(NAMES).frame
    assert (frame.columns.tolist(), len(frame)) == (FRAME.columns.tolist(), 0)


def test_a_firm_called_total_can_be_kept(read):
    assert len(read(CLEAN + "Total,5,40,3\n", totals="keep").frame) == 5


def test_notices_have_codes_and_the_rows_that_they_name(read):
    table = read("Title\nshop,x,y\n,kg,cm\na,1,5%\nb,2,7%\nc,4,9%\nTotal,7,21%\nSource: us\n")
    assert [(notice.code, notice.rows) for notice in table.notices] == [
        ("header_row", (2,)),
        ("units_row", (3,)),
        ("footnotes", (8,)),
        ("totals", (7,)),
        ("cell_format", ()),
    ]
