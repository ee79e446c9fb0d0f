"""A base returns numbers and statuses; its family turns them into what a user reads."""

from importlib import import_module

from shrinkreg.bases import Base
from shrinkreg.model.families.family import Family


def family_of(base: Base) -> Family:
    return import_module(f"{__name__}.{base.family}").FAMILY
