"""`sr.select`: which terms to keep, what stands in for the others, and how firm that is."""

from shrinkreg.analysis.selection.result import Selection, select

__all__ = ["Selection", "select"]
