"""`sr.validate`: how well a method predicts rows that it has not seen."""

from shrinkreg.analysis.validation.result import Validation, validate

__all__ = ["Validation", "validate"]
