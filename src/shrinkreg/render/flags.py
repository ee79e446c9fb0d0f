"""The library's advice, in the words of the command line."""

import re
from collections.abc import Iterable

from shrinkreg.notice import Notice

_RENAMED = {"method": "interval", "restrictions": "restrict"}
_OPTION = re.compile(r'\b(base|scale|intercept|cov|interval)="([\w()=.]+)"(?: \(--\1 \2\))?')
_BARE_OPTION = re.compile(
    r"\b(trials|groups|weights|counts|offset|event|time|cov)=(?=[ ,.;]|$)(?: \(--\1\))?"
)
_IN_PYTHON = re.compile(r" \(in Python, read=\{.*?\}\)")


def flag_for(option: str) -> str:
    """target_fraction becomes --target-fraction."""
    return f"--{_RENAMED.get(option, option).replace('_', '-')}"


def as_flags(text: str) -> str:
    """base="mm" becomes --base mm, and trials= becomes --trials."""
    text = _OPTION.sub(r"--\1 \2", _IN_PYTHON.sub("", text))
    text = _BARE_OPTION.sub(r"--\1", text)
    return text.replace("`diagnose`", "`shrinkreg diagnose`")


def as_in_the_file(text: str, notices: Iterable[Notice]) -> str:
    """With a word on numbering, if the text holds one of these notices and that one names rows.

    Row 2 of a file is the first row of data, which a reader would otherwise take for row 1.
    """
    names_rows = any(notice.rows and notice.text in text for notice in notices)
    return f"{text} Rows are numbered as in the file." if names_rows else text
