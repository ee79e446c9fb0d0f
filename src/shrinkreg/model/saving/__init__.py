"""A fit as a JSON file: what prediction needs, and none of the rows. Loading runs no code."""

from shrinkreg.model.saving.reading import load
from shrinkreg.model.saving.saved import SavedFit
from shrinkreg.model.saving.writing import save

__all__ = ["SavedFit", "load", "save"]
