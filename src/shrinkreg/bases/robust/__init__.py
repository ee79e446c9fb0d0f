"""Bases that resist outliers."""

from shrinkreg.bases.base import Base
from shrinkreg.bases.robust.m_estimate import Bisquare, Huber
from shrinkreg.bases.robust.mm import MM

BASES: tuple[type[Base], ...] = (Huber, Bisquare, MM)
