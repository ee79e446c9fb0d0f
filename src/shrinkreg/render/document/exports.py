"""Documents for other programs: CSV and JSON, with every digit."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from shrinkreg.render.document.blocks import Block, Facts, Notes
from shrinkreg.render.document.symbols import printable
from shrinkreg.render.document.table import ShownNumber, Table

JSON_VERSION = 1


def to_csv(tables: list[Table]) -> str:
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    for count, table in enumerate(tables):
        if count:
            writer.writerow([])
        if len(tables) > 1:
            writer.writerow([_csv_cell(table.title)])
        names, columns = zip(*_columns(table), strict=True)
        writer.writerow(map(_csv_cell, names))
        writer.writerows(zip(*(map(_csv_cell, column) for column in columns), strict=True))
    return buffer.getvalue()


def to_json(
    title: str, blocks: Iterable[Block | None], data: Mapping[str, Any] | None, notes: Notes | None
) -> str:
    content = {"format_version": JSON_VERSION, "title": title}
    content |= _content(blocks) if data is None else data
    content["notes"] = [sentence for sentence, _ in notes.entries()] if notes else []
    return json.dumps(_json_value(content), indent=2, allow_nan=False) + "\n"


def _records(table: Table) -> list[dict[str, Any]]:
    names, columns = zip(*_columns(table), strict=True)
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def _content(blocks: Iterable[Block | None]) -> dict[str, Any]:
    content: dict[str, Any] = {"text": [], "facts": {}, "tables": []}
    for block in blocks:
        match block:
            case Table():
                content["tables"].append({"title": block.title, "rows": _records(block)})
            case Facts():
                content["facts"].update(block.values)
            case Notes():
                content["text"] += [sentence for sentence, _ in block.entries()]
            case str():
                content["text"].append(block)
    return content


def _columns(table: Table) -> Iterator[tuple[str, list[Any]]]:
    frame = table.frame
    for level, name in enumerate(frame.index.names if table.has_stub else []):
        yield _name(name or "name"), frame.index.get_level_values(level).tolist()
    for j, name in enumerate(frame.columns):
        yield _name(name), frame.iloc[:, j].tolist()


def _name(name: Any) -> str:
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def _csv_cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if type(value) is float:
        return "" if math.isnan(value) else value
    if not isinstance(value, str):
        return _json_value(value)
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _json_value(value: Any) -> Any:
    """In the types that JSON has. A Series is an object by its index, and a frame is its rows."""
    match value:
        case str() | int() | None:
            return value
        case float() if math.isnan(value):
            return None
        case float():
            return float(value) if math.isfinite(value) else str(value)
        case ShownNumber():
            return _json_value(value.value)
        case list() | tuple():
            return [_json_value(item) for item in value]
    if hasattr(value, "columns"):
        return _json_value(_records(Table(value))) if len(value.columns) else []
    if hasattr(value, "items"):
        return {_name(key): _json_value(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _json_value(value.tolist())
    return None if str(value) in ("<NA>", "NaT") else str(value)
