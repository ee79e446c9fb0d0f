"""Bases that resist outliers."""

from shrinkreg.bases.base import Base
from shrinkreg.bases.robust.bisquare import Bisquare
from shrinkreg.bases.robust.huber import Huber

BASES: tuple[type[Base], ...] = (Huber, Bisquare)
