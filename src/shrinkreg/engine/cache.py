"""Many methods on one set of rows, with each base fitted once."""

from __future__ import annotations

from collections.abc import Hashable, Mapping

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import RowSource
from shrinkreg.engine.prepared import Prepared, prepare


class BaseCache:
    """Fits each base to the rows once, and puts it in canonical form once for each coordinates.

    Args:
        rows: one sample, or a batch of them.
        known: fits to these rows that are already made and that hold in any coordinates, as a
            least-squares factor does. The rows are not read for these bases.
    """

    def __init__(self, rows: RowSource, known: Mapping[Base, BaseFit] | None = None) -> None:
        self.rows = rows
        self._known = known or {}
        self._fits: dict[Hashable, BaseFit] = {}
        self._prepared: dict[Hashable, Prepared] = {}

    def prepare(self, base: Base, coordinates: Coordinates) -> Prepared:
        """What `prepare(rows, base, coordinates)` gives."""
        if (found := self._prepared.get((base, coordinates_key(coordinates)))) is not None:
            return found
        fit = self._known.get(base) or self._fits.get(_model_key(base, coordinates))
        if fit is None:
            prepared = prepare(self.rows, base, coordinates)
        else:
            prepared = Prepared(self.rows, base, coordinates, fit)
        self.add(prepared)
        return prepared

    def add(self, prepared: Prepared) -> None:
        """Keep a fit to the same rows that was made elsewhere."""
        base, coordinates = prepared.base, prepared.coordinates
        self._fits[_model_key(base, coordinates)] = prepared.base_fit
        self._prepared[base, coordinates_key(coordinates)] = prepared


def coordinates_key(coordinates: Coordinates) -> Hashable:
    """Equal for equal coordinates, which hold arrays and so cannot be hashed themselves."""
    return _hashable(tuple(vars(coordinates).values()))


def _model_key(base: Base, coordinates: Coordinates) -> Hashable:
    """All that a base's fit depends on. Scales, targets and free columns act only afterwards."""
    return base, coordinates.intercept == "none", _hashable(coordinates.exact)


def _hashable(value: object) -> Hashable:
    if isinstance(value, np.ndarray):
        return value.shape, value.tobytes()
    return tuple(map(_hashable, value)) if isinstance(value, tuple) else value
