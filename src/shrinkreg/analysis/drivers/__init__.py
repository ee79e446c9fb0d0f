"""A model as its reader thinks of it: a few drivers of the response, each with one effect."""

from shrinkreg.analysis.drivers.changes import Change, Effect, effects_of
from shrinkreg.analysis.drivers.evidence import default_limits, evidence_for
from shrinkreg.analysis.drivers.grouping import Driver, drivers_of

__all__ = [
    "Change",
    "Driver",
    "Effect",
    "default_limits",
    "drivers_of",
    "effects_of",
    "evidence_for",
]
