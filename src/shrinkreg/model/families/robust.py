"""Robust fits."""

from shrinkreg.model.families.linear import Continuous

FAMILY = Continuous()
