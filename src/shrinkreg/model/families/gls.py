"""Feasible GLS."""

from shrinkreg.model.families.linear import Continuous

FAMILY = Continuous()
