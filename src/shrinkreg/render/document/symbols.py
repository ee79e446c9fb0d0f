"""Characters that every writer must take care of: the unprintable, and exponents."""

import re

# Control characters, and those that reorder the text around them.
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
EXPONENT = re.compile(r"(?<=\d)e(-?\d+)")  # as `significant` writes it, for writers that raise it
# The places between the words of a name, such as Roof_Matl[WdShake], wt.loss or age:sex.
JOINTS = re.compile(r"(?<=[_:/ ])(?=[^_:/ ])|(?<=\w\.)(?=[^\W\d])|(?<=\w)(?=\[)")


def printable(text: object) -> str:
    """One line in which nothing can act on a terminal: an escape is spelt out as \\x1b."""
    if (line := f"{text}").isprintable():
        return line
    line = re.sub("[\t\n\r\u2028\u2029]+", " ", line)
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], line)
