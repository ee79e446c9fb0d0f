"""Numbers, names and formulas as people read them, in a sentence or in a table."""

import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral

from shrinkreg.errors import listing

ABSENT = "–"
USUAL_LEVELS = (0.01, 0.05, 0.1)  # of significance


def significant(value: float, digits: int = 4) -> str:
    """To `digits` significant digits, so that nothing is shown as 0 unless it is 0."""
    if isinstance(value, Integral):
        return f"{value:,}" if abs(value) > 9999 else str(value)
    if math.isnan(value):
        return ABSENT
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
    exponent = int(power)
    if not -4 <= exponent < max(7, digits):
        return f"{mantissa}e{exponent}"
    decimals = max(0, digits - 1 - exponent)
    return f"{value:,.{decimals}f}" if exponent > 3 else f"{value:.{decimals}f}"


def number(value: float, digits: int = 3) -> str:
    """The same without trailing zeros, which belong in a table and not in a sentence."""
    mantissa, mark, power = significant(value, digits).partition("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    return mantissa + mark + power


def fixed(value: float, decimals: int = 2) -> str:
    """To a fixed number of decimals, for a figure whose scale is known, such as a correlation."""
    return f"{value:z.{decimals}f}" if abs(value) < 1e4 else significant(value, 3)


def span(low: float, high: float, digits: int = 2) -> str:
    """Such as "2.1 to 3.5", or one number if both ends read the same."""
    ends = number(low, digits), number(high, digits)
    return ends[0] if ends[0] == ends[1] else " to ".join(ends)


def percent(share: float, decimals: int = 0) -> str:
    """Just under 100%, it takes more decimals, to show how far short it falls."""
    if not math.isfinite(share):
        return significant(share)
    if 0.99999 < share < 1:
        return "over 99.999%"
    if 0.99 < share < 1:
        decimals = max(decimals, -math.floor(math.log10(1 - share)) - 1)
    return f"{share:z,.{decimals}%}"


def confidence(level: float) -> str:
    """An interval's level, as it was given: "95%" or "97.5%"."""
    return f"{100 * level:.6g}%"


def probability(p: float) -> str:
    """To three decimals, or as many more as show on which side of a usual level it lies."""
    if p < 0.001:
        return "<0.001"
    decimals = 3
    while decimals < 8 and round(p, decimals) in USUAL_LEVELS and p not in USUAL_LEVELS:
        decimals += 1
    return fixed(p, decimals)


def p_value(p: float) -> str:
    """Such as "p = 0.0496", with the digits that a table would show."""
    return "p < 0.001" if p < 0.001 else f"p = {probability(p)}"


def digits_to_show(values: Iterable[float], width: float, least: int = 4) -> int:
    """Enough significant digits to see a difference of `width` between values this large."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if not 0 < width < largest:
        return least
    needed = 2 + math.floor(math.log10(largest)) - math.floor(math.log10(width))
    return max(least, needed) if needed <= 12 else least  # past that the width is only rounding


def option(**values: str) -> str:
    """Options of `sr.fit` as advice spells them: base="mm". The command rewrites them as flags."""
    return " with ".join(f'{name}="{value}"' for name, value in values.items())


def joined(phrases: Sequence[str], last: str = "and") -> str:
    return f" {last} ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def columns_named(members: Sequence[str]) -> str:
    if len(members) <= 8:
        return listing(members)
    return f"{len(members):,} columns ({listing(members, 6)})"


def rows_named(labels: Sequence[object]) -> str:
    """Such as "rows 1 to 10 and 21": runs of consecutive numbers are joined."""
    noun = "rows" if len(labels) > 1 else "row"
    if not all(isinstance(label, int) for label in labels):
        return f"{noun} {listing(labels)}"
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
    return f"{noun} {joined(words)}"


def linear(weights: Mapping[str, float], constant: float = 0) -> str:
    """Such as "2 + a - 0.5*b", as a formula would spell it."""
    parts = [(constant, f"{abs(constant):.15g}")] if constant or not weights else []
    for name, weight in weights.items():
        multiplier = "" if abs(weight) == 1 else f"{abs(weight):.15g}*"
        parts.append((weight, multiplier + spelt(name)))
    text = " ".join(f"{'-' if value < 0 else '+'} {word}" for value, word in parts)
    return f"-{text[2:]}" if text[0] == "-" else text[2:]


def spelt(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def cited(text: str, source: str) -> str:
    return f"{text} ({source})" if source else text
