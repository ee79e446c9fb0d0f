"""Bases that resist outliers."""

from shrinkreg.bases.base import Base
from shrinkreg.bases.robust.bisquare import Bisquare
from shrinkreg.bases.robust.huber import Huber
from shrinkreg.bases.robust.mm import MM

BASES: tuple[type[Base], ...] = (Huber, Bisquare, MM)
