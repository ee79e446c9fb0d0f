"""gls bases."""

from shrinkreg.bases.base import Base

BASES: tuple[type[Base], ...] = ()
