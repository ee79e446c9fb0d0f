import pytest

from shrinkreg.data.files import delimited, parquet, read_table


@pytest.fixture
def read(tmp_path):
    """Reads text as a file, and refuses as a model that uses every column would."""

    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        table = read_table(path, options)
        table.require(table.frame.columns)
        return table

    return read


@pytest.fixture
def column(read):
    """Reads cells as one column of a file, beside a column of whole numbers."""

    def column(*cells, separator=";", **options):
        rows = [f'{i}{separator}"{cell}"' for i, cell in enumerate(cells)]
        return read("\n".join([f"i{separator}x", *rows]), **options).frame["x"].tolist()

    return column


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 5000)
    monkeypatch.setattr(delimited, "BYTES_PER_COLUMN", 1)
    monkeypatch.setattr(parquet, "BLOCK_VALUES", 1)
    monkeypatch.setattr("shrinkreg.data.limits.LOADED", 1)
    monkeypatch.setattr(parquet, "FEWEST_BLOCK_ROWS", 100)
