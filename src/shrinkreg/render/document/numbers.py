"""Numbers as people read them: a few significant digits, whatever the magnitude."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral

ABSENT = "–"
EXPONENT = re.compile(r"(?<=\d)e(-?\d+)")  # as `number` writes it, for writers that can raise it


@dataclass(frozen=True)
class Number:
    """A value with the text that shows it. CSV and JSON take the value, at full precision."""

    value: float
    text: str

    def __str__(self) -> str:
        return self.text


def number(value: float, digits: int = 4) -> Number:
    """To `digits` significant digits, so that nothing is shown as 0 unless it is 0."""
    if isinstance(value, Integral):
        return Number(value, f"{value:,}" if abs(value) > 9999 else str(value))
    if not math.isfinite(value):
        return Number(value, ABSENT if math.isnan(value) else "∞" if value > 0 else "-∞")
    if value == 0:
        return Number(value, "0")
    mantissa, _, power = f"{value:.{digits - 1}e}".partition("e")
    if not -4 <= (exponent := int(power)) < max(7, digits):
        return Number(value, f"{mantissa}e{exponent}")
    return Number(value, f"{value:{',' * (exponent > 3)}.{max(0, digits - 1 - exponent)}f}")


def brief(value: float, digits: int = 4) -> Number:
    """The same without trailing zeros, for a sentence."""
    mantissa, mark, power = number(value, digits).text.partition("e")
    if "." in mantissa:
        mantissa = mantissa.rstrip("0").rstrip(".")
    return Number(value, mantissa + mark + power)


def fixed(value: float, decimals: int = 2) -> Number:
    """To a fixed number of decimals, for a figure whose scale is known, such as a correlation."""
    return Number(value, f"{value:z.{decimals}f}") if abs(value) < 1e4 else number(value, 3)


def percent(share: float, decimals: int = 0) -> Number:
    return Number(share, f"{share:z,.{decimals}%}") if math.isfinite(share) else number(share)


def p_value(p: float) -> Number:
    if p < 0.001:
        return Number(p, "<0.001")
    return fixed(p, 4 if round(p, 3) in (0.01, 0.05) else 3)  # which side of the line it is on


def digits_to_show(values: Iterable[float], width: float, least: int = 4) -> int:
    """Enough significant digits to see a difference of `width` between values this large."""
    largest = max((abs(value) for value in values if math.isfinite(value)), default=0)
    if not 0 < width < largest:
        return least
    needed = 2 + math.floor(math.log10(largest)) - math.floor(math.log10(width))
    return max(least, needed) if needed <= 12 else least  # past that the width is only rounding
