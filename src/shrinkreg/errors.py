"""Refusals and warnings, and the wording that their messages share."""

import difflib
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path
from sys import _getframe


class ShrinkregError(ValueError):
    """A refusal. The message names the cause and what to do about it."""


class DataError(ShrinkregError):
    """The data cannot be read or used as they are."""


class SpecificationError(ShrinkregError):
    """The formula, estimator or options do not describe a model."""


class EstimationError(ShrinkregError):
    """The estimate asked for does not exist on these data."""


class LimitError(ShrinkregError):
    """The input is past a stated limit, or the job cannot be done in blocks."""


class ShrinkregWarning(UserWarning):
    """A result was returned, but it should not be used without reading this."""


def warn(message: str) -> None:
    """Warn at the user's own line, however deep inside the package the cause was found."""
    package, frame, level = str(Path(__file__).parent), _getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, ShrinkregWarning, stacklevel=level)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def row_name(label: object) -> str:
    """A row's label in a message. Python would spell out the type of each part of a tuple."""
    if isinstance(label, tuple):
        return f"({', '.join(listing([part]) for part in label)})"
    return str(label).removesuffix(" 00:00:00")  # a date needs no time


def listing(items: Iterable[object], most: int = 8, last: str = "and") -> str:
    """Items as a phrase: "'a', 'b' and 'c'", cut short after `most`."""
    words = [f"'{item}'" if isinstance(item, str) else row_name(item) for item in items]
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return f" {last} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def unknown(kind: str, word: object, choices: Iterable[str]) -> str:
    """The message for a name that is not among the choices, with the nearest one that is."""
    folded = {choice.casefold(): choice for choice in choices}
    near = difflib.get_close_matches(str(word).casefold()[:200], folded, n=1)
    if near:
        return f"There is no {kind} '{word}'. Did you mean '{folded[near[0]]}'?"
    advice = f" Choose from {listing(folded.values(), most=16, last='or')}." if folded else ""
    return f"There is no {kind} '{word}'.{advice}"


def require_known(
    kind: str, words: Iterable[object], choices: Collection[str], where: str = ""
) -> None:
    """Refuse the first of the words that is not among the choices. `where` opens the message."""
    for word in words:
        if word not in choices:
            raise SpecificationError(where + unknown(kind, word, choices))
