"""The library's advice, in the words of the command line."""

import re

_OPTION = re.compile(r'\b(base|scale|intercept|cov|interval)="([\w()=.]+)"(?: \(--\1 \2\))?')
_IN_PYTHON = re.compile(r" \(in Python, read=\{.*?\}\)")


def as_flags(text: str) -> str:
    """base="mm" becomes --base mm."""
    text = _OPTION.sub(r"--\1 \2", _IN_PYTHON.sub("", text))
    return text.replace("`diagnose`", "`shrinkreg diagnose`")
