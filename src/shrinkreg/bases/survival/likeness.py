"""Whether a response is a censored time, with its status in another column of the table."""

import re

import numpy as np

from shrinkreg.bases.likeness import Evidence, Likeness, TwoValued
from shrinkreg.core.arrays import Array

TIME = re.compile(r"time|dur|surv|spell|follow|day|week|month|^years$|^t\d?$", re.IGNORECASE)
STATUS = re.compile(r"stat(us)?$|event|cens|dea[dt]|died|delta|fail|relapse|^d\d?$", re.IGNORECASE)
EVENT = re.compile(r"dea[dt]|died|event|fail|relapse", re.IGNORECASE)
FEWEST_TIMES = 10
PILE, FEWEST_PILED = 0.05, 5  # the share and number of rows at the last time
LEAST_SKEW = 1.1  # the mean over the median
CLEAR = 2.5  # standard errors between the two statuses' mean times


def censored_time(seen: Evidence) -> Likeness | None:
    """Random censoring can leave no trace in the values. So short of a pile of rows at the end of
    follow-up, the two names must agree with values that are skewed or differ by status."""
    y = seen.y
    if y.min() < 0 or len(np.unique(y)) < FEWEST_TIMES:
        return None
    last, timed = y == y.max(), TIME.search(seen.response)
    has_pile = last.sum() >= max(FEWEST_PILED, PILE * len(y))
    named = []
    for column in seen.two_valued() if timed or has_pile else ():
        as_last = column.second == column.second[last][0]
        if has_pile and as_last[last].mean() > 0.9 and as_last[~last].mean() < 0.1:
            return _likeness(seen, column, second=not column.second[last][0])
        if timed and STATUS.search(column.name):
            named.append((_longer(y, column.second), column))
    if not named:
        return None
    longer, column = max(named, key=lambda each: abs(each[0]))
    if abs(longer) < CLEAR and y.mean() < LEAST_SKEW * np.median(y):
        return None
    return _likeness(seen, column, _second_is_event(column, longer))


def _longer(y: Array, second: Array) -> float:
    """In standard errors, how much longer the times with the second status are."""
    return float(np.corrcoef(y / y.max(), second)[0, 1] * np.sqrt(len(y)))


def _second_is_event(column: TwoValued, longer: float) -> bool:
    """A column named for censoring is coded either way, and the censored times are the longer."""
    first, second = (bool(EVENT.search(value)) for value in column.values)
    if first != second:
        return second
    name = column.name.lower()
    return "cens" not in name or longer < (-CLEAR if "censored" in name else CLEAR)


def _likeness(seen: Evidence, column: TwoValued, second: bool) -> Likeness:
    event, events = column.values[int(second)], np.count_nonzero(column.second == second)
    text = (
        f"The response '{seen.response}' looks like a time that ended in an event where "
        f"'{column.name}' is {event}, and was cut short in the other {len(seen.y) - events:,} rows."
    )
    advice = "If so, this fit takes those for events too: use {}."
    usual = second and column.values in (("0", "1"), ("1", "2"), ("False", "True"))
    return Likeness("a censored time", text, advice, True, (column.name, "" if usual else event))
