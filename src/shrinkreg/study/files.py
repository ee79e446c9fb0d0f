"""Study files: TOML whose keys are the settings of `Study`. Nothing in one is ever evaluated."""

import os
import tomllib
from collections.abc import Container
from typing import Any

from shrinkreg import checks
from shrinkreg.data.files import expanded
from shrinkreg.errors import DataError, SpecificationError
from shrinkreg.study import limits

VERSION = 1
LARGEST = "bytes in its file"


def read_settings(path: str | os.PathLike[str], known: Container[str]) -> dict[str, Any]:
    try:
        with (file := expanded(path)).open("rb") as stream:
            content = stream.read(limits.LIMITS[LARGEST] + 1)
        size = max(len(content), file.stat().st_size)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read the study '{path}': {cause}.") from None
    limits.within_limit(LARGEST, size)
    try:
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise DataError(f"The study '{path}' is not UTF-8 text. Save it as that.") from None
    except (ValueError, RecursionError) as error:
        raise SpecificationError(
            f"The study '{path}' is not valid TOML: {error}. Write one setting on each line, with "
            'words in quotes, as in n = [50, 100] and beta = "top".'
        ) from None
    if (version := settings.pop("version", VERSION)) != VERSION:
        raise SpecificationError(
            f"The study '{path}' has version {checks.brief(version)}, and this shrinkreg reads "
            f"version {VERSION}. Upgrade shrinkreg."
        )
    _refuse_strays(path, settings, known)
    if isinstance(settings.get("x"), str):
        settings["x"] = file.parent / expanded(settings["x"])
    return settings


def _refuse_strays(path: object, settings: dict[str, Any], known: Container[str]) -> None:
    """A setting added at the end of a file would pass for an estimator, a filter or a slope."""
    for table, entries in settings.items():
        by_column = table == "beta" and "x" in settings  # whose names are checked against X's
        if by_column or table not in known or not isinstance(entries, dict):
            continue
        for key in entries:
            if key in known:
                raise SpecificationError(
                    f"In '{path}', {key} comes after [{table}], so TOML reads it as part of that. "
                    "Move it above the first heading in brackets or, if it belongs there, give it "
                    "a name that no setting has."
                )
