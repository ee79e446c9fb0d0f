"""Generalised linear models."""

from shrinkreg.model.families.family import Family

FAMILY = Family()
