"""Whether one fit has the smaller mean squared error, as a matrix or as a number."""

from shrinkreg.analysis.dominance.result import Dominance, dominance

__all__ = ["Dominance", "dominance"]
