"""Regression with correlated predictors."""

from shrinkreg.errors import ShrinkregError, ShrinkregWarning

__all__ = ["ShrinkregError", "ShrinkregWarning"]
