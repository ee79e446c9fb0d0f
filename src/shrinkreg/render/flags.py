"""The library's advice, in the words of the command line."""

import re
from collections.abc import Iterable

from shrinkreg.notice import Notice

_RENAMED = {"method": "interval", "restrictions": "restrict"}
_NAMES = "base|scale|intercept|cov|interval|method|draws|seed|times|"
_NAMES += "trials|groups|weights|counts|offset|event|time|controls"
# An option with its value or with none, and then perhaps the same as a flag, in brackets.
_OPTION = re.compile(rf'\b({_NAMES})=(?:"([^"]+)"|(?=[ ,.;:]|$))(?: \(--\1(?: \2)?\))?')
_IN_PYTHON = re.compile(r" \(in Python, read=\{.*?\}\)")


def flag_for(option: str) -> str:
    """target_fraction becomes --target-fraction."""
    return f"--{_RENAMED.get(option, option).replace('_', '-')}"


def as_flags(text: str) -> str:
    """base="mm" becomes --base mm, and trials= becomes --trials."""
    text = _OPTION.sub(_as_flag, _IN_PYTHON.sub("", text))
    return text.replace("`diagnose`", "`shrinkreg diagnose`")


def _as_flag(option: re.Match[str]) -> str:
    name, value = option.groups()
    if value is None:
        return flag_for(name)
    return flag_for(name) + (f" {value}" if re.fullmatch(r"[\w.]+", value) else f' "{value}"')


def as_in_the_file(text: str, notices: Iterable[Notice]) -> str:
    """With a word on numbering, if the text holds one of these notices and that one names rows.

    Row 2 of a file is the first row of data, which a reader would otherwise take for row 1.
    """
    names_rows = any(notice.rows and notice.text in text for notice in notices)
    return f"{text} Rows are numbered as in the file." if names_rows else text
