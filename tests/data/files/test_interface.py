import os
import subprocess
import sys

import pytest

from shrinkreg.data.files import ReadOptions, find_column, write_atomically
from shrinkreg.errors import DataError, SpecificationError


def test_importing_loads_no_heavy_library():
    code = "import sys, shrinkreg.data.files, shrinkreg.datasets; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert not {b"pandas", b"pyarrow"} & set(loaded.stdout.split())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"decimals": ","}, "Did you mean 'decimal'"),
        ({"decimal": ";"}, "'.' or ','"),
        ({"encoding": "base64"}, "encoding"),
        ({"separator": "::"}, "one character"),
        ({"header": True}, "row's number"),
        ("utf-8", "as a dict"),
    ],
)
def test_bad_options_are_refused(given, message):
    with pytest.raises(SpecificationError, match=message):
        ReadOptions.of(given)


def test_options_from_a_dict():
    given = {"separator": "tab", "encoding": None, "missing": -999}
    assert ReadOptions.of(given) == ReadOptions(separator="\t", missing=("-999",))


def test_finding_a_column():
    columns = ["Body mass ", "x", "X", "ab", "AB"]
    assert [find_column(name, columns) for name in ("X", "body MASS")] == ["X", "Body mass "]
    with pytest.raises(DataError, match="'ab' or 'AB'"):
        find_column("Ab", columns)
    with pytest.raises(DataError, match="Did you mean 'Body mass '"):
        find_column("bodymas", columns)


def test_writing_keeps_permissions_and_links(tmp_path):
    plain, target, link = (tmp_path / name for name in ("plain", "target", "link"))
    plain.touch()
    write_atomically(target, "é\n")
    assert (target.read_bytes(), target.stat().st_mode) == ("é\n".encode(), plain.stat().st_mode)
    target.chmod(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "report.html"
    path.write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(DataError, match="No space left"):
        write_atomically(path, "new")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_writing_where_no_file_can_be(tmp_path):
    with pytest.raises(DataError, match="there is no folder"):
        write_atomically(tmp_path / "no" / "file", "")
    with pytest.raises(DataError, match="Cannot write"):
        write_atomically(tmp_path, "")
