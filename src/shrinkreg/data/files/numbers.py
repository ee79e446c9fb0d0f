"""Numbers as people write them: 1,234.5 or 1.234,5, ($12), 5 %."""

import re
from collections.abc import Iterable
from typing import NamedTuple

_ASCII = str.maketrans(
    "０１２３４５６７８９．，＋－％（）−–‒’\u00a0\u202f\u2009", "0123456789.,+-%()---'   "
)
_UNIT = r"(%|(?:US|[RACS]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₦₪₱฿]|USD|EUR|GBP|JPY|CHF|INR|Rs\.?|kr\.?|zł)"
_PLAIN = re.compile(r"(?ai)[-+]?(\d+|(0|\d{4,})\.\d+|\d+\.(\d\d?|\d{4,})|inf(inity)?)")
_BARE = r"[-+]?+\d++(?:\.\d++)?+"
_IS_BARE = re.compile(_BARE, re.ASCII).fullmatch
_ARE_BARE = re.compile(rf"(?:(?:{_BARE})?+\0)*+", re.ASCII).fullmatch
_HAS_DIGIT = re.compile(r"(?i)[\d−–‒-]|inf").search  # or a dash, which is zero in accounts
_MARKED = re.compile("[.,．，]").search
_ACCOUNTING_ZERO = re.compile(rf"{_UNIT} *-|- +{_UNIT}")
_WRITTEN = re.compile(
    rf"([-+( ]*){_UNIT}?([-+( ]*)([.,]?[0-9](?:[0-9.,' ]*[0-9])?[.,]?)"
    rf"(?:[eE]([-+]?[0-9]+))?([) ]*){_UNIT}?([) ]*)"
)
_DIGITS = {
    mark: re.compile(
        rf"([0-9]*|[1-9][0-9]{{0,2}}([{other}' ])[0-9]{{3}}(?:\2[0-9]{{3}})*{lakhs})"
        rf"(?:[{mark}]([0-9]*))?"
    )
    for mark, other, lakhs in [(".", ",", r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"), (",", ".", "")]
}


class WrittenNumber(NamedTuple):
    """A cell that is a number."""

    readings: dict[str, float]  # its value under each decimal mark with which it makes sense
    unit: str = ""  # a currency or a percent sign

    def value(self, mark: str | None) -> float | None:
        """None if it makes no sense with this mark, or depends on a mark that is not known."""
        values = {self.readings.get(each) for each in mark or ".,"}
        return values.pop() if len(values) == 1 else None


def parse_number(cell: str) -> WrittenNumber | None:
    """What a cell without padding says, if it is a number."""
    if _PLAIN.fullmatch(cell):
        return WrittenNumber(dict.fromkeys("." if "." in cell else ".,", float(cell)))
    cell = cell if cell.isascii() else cell.translate(_ASCII)
    if _ACCOUNTING_ZERO.fullmatch(cell):
        return WrittenNumber(dict.fromkeys(".,", 0.0))
    if len(cell) > 60 or not (written := _WRITTEN.fullmatch(cell)):
        return None
    opening, before, inner, digits, exponent, closing, after, last = written.groups("")
    sign = (opening + inner + closing + last).replace(" ", "")
    if sign not in ("", "+", "-", "()") or (before and after):
        return None
    # Moving the point in the text, rather than dividing, rounds only once.
    power = int(exponent or 0) - (2 if "%" in (before, after) else 0)
    readings = {}
    for mark, pattern in _DIGITS.items():
        if parts := pattern.fullmatch(digits):
            whole = parts[1] if parts[1].isdigit() else re.sub(r"\D", "", parts[1])
            size = float(f"{whole}.{parts[3] or 0}e{power}")
            readings[mark] = -size if sign in ("-", "()") else size
    return WrittenNumber(readings, before or after) if readings else None


def is_number(cell: str) -> bool:
    return bool(_IS_BARE(cell) or (_HAS_DIGIT(cell) and parse_number(cell)))


def are_bare_numbers(cells: Iterable[str]) -> bool:
    """Whether each is empty or like -12.5, which is found at once for a whole column."""
    return bool(_ARE_BARE("\0".join(cells) + "\0"))


def decimal_mark(
    columns: Iterable[Iterable[str]], separator: str | None, expected: str | None = None
) -> str | None:
    """The mark that most of these columns show. If none does, the `expected` one.

    Failing that, 1.234 is a decimal, except between semicolons. 1,234 is always in doubt.
    """
    shown, unsure = [], set[str]()
    for cells in columns:
        votes: list[str] = []
        for cell in filter(_MARKED, cells):
            if len(votes) == 9:
                break
            if number := parse_number(cell.strip()):
                unsure |= set(cell) if len(number.readings) > 1 else set()
                # Those who group thousands with points do not separate cells with commas.
                if len(number.readings) == 1 or (separator == "," and "," not in cell):
                    votes.append(next(iter(number.readings)))
        shown += [max(".,", key=votes.count)] if votes else []
        if separator == "," and "." in shown:
            return "."
    if separator == ";" and "," in unsure and "," not in shown:
        return expected  # semicolons hint at decimal commas, even beside decimal points
    if shown:
        return max(",." if separator == ";" else ".,", key=shown.count)
    return expected or ("." if "." in unsure and separator != ";" else None)
