"""Numbers and formulas as they read in a sentence."""

import math
from collections.abc import Mapping, Sequence

from shrinkreg.errors import listing


def number(value: float, digits: int = 3) -> str:
    """A few significant digits, without an exponent where people would not write one."""
    if math.isinf(value):
        return "infinite"
    return f"{value:,.0f}" if 10**digits - 0.5 <= abs(value) < 1e7 else f"{value:.{digits}g}"


def span(low: float, high: float, digits: int = 2) -> str:
    ends = number(low, digits), number(high, digits)
    return ends[0] if ends[0] == ends[1] else " to ".join(ends)


def percent(share: float) -> str:
    """With enough decimals to show how far it falls short of 100%."""
    if share > 0.99999:
        return "over 99.999%"
    return f"{share:.{max(0, -math.floor(math.log10(1 - share)) - 2 + (share > 0.99))}%}"


def p_value(p: float) -> str:
    return "p < 0.001" if p < 0.001 else f"p = {p:.2g}"


def joined(phrases: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def columns_named(members: Sequence[str]) -> str:
    if len(members) <= 8:
        return listing(members)
    return f"{len(members):,} columns ({listing(members, 6)})"


def rows_named(labels: list[object]) -> str:
    """Such as "rows 1 to 10 and 21": runs of consecutive numbers are joined."""
    if not all(isinstance(label, int) for label in labels):
        names = (str(label).removesuffix(" 00:00:00") for label in labels)  # a date needs no time
        return f"row{'s' * (len(labels) > 1)} {listing(names)}"
    runs: list[list[int]] = []
    for label in labels:
        assert isinstance(label, int)
        if runs and label == runs[-1][-1] + 1:
            runs[-1].append(label)
        else:
            runs.append([label])
    words = [w for r in runs for w in ([f"{r[0]} to {r[-1]}"] if len(r) > 2 else map(str, r))]
    if len(words) > 8:
        return f"{len(labels):,} rows ({', '.join(words[:6])}, …)"
    return f"row{'s' * (len(labels) > 1)} " + joined(words)


def linear(weights: Mapping[str, float], constant: float = 0, most: int | None = None) -> str:
    """Such as "2 + a - 0.5*b", as a formula would spell it, cut short after `most` terms."""
    parts = [(constant, f"{abs(constant):.15g}")] if constant or not weights else []
    for name, weight in list(weights.items())[:most]:
        parts.append((weight, f"{abs(weight):.15g}*" * (abs(weight) != 1) + spelt(name)))
    text = " ".join(f"{'-' if value < 0 else '+'} {word}" for value, word in parts)
    text = "-" * (text[0] == "-") + text[2:]
    return text if len(weights) <= (most or len(weights)) else f"{text} + … ({len(weights)} terms)"


def spelt(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]
