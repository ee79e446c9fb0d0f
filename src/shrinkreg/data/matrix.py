"""The model's columns as a matrix. A large one is computed a block of rows at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkreg.arithmetic import Expression
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Matrix
from shrinkreg.core.zeros import as_extras
from shrinkreg.data import limits
from shrinkreg.data.cleaning import RowSample
from shrinkreg.data.coding import Coding
from shrinkreg.data.expressions import variables
from shrinkreg.data.frames import Frame
from shrinkreg.errors import DataError


@dataclass(frozen=True)
class Selected:
    """Some rows and columns of an array."""

    array: Array
    keep: Array | None
    columns: slice | Array
    shape: tuple[int, int]

    def __getitem__(self, rows: slice) -> Array:
        return self.array[rows if self.keep is None else self.keep[rows]][:, self.columns]

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds none of the array's other columns."""
        return np.asarray, (self[:],)


@dataclass(frozen=True)
class Stacked:
    """Separate columns, factors and transforms, side by side."""

    sample: RowSample
    coding: Coding
    codes: Mapping[Expression, Array]
    shape: tuple[int, int]

    def __getitem__(self, rows: slice) -> Array:
        frame, positions = self.sample.frame, self.sample.positions(rows)
        if not isinstance(positions, slice):
            positions = positions.astype(np.intp)  # once, and not for each column
        out = np.empty((self.shape[1], len(range(self.shape[0])[rows])))
        j = 0
        for (atom, first), *others in self.coding.layout.products:
            if not others and isinstance(atom, str) and atom not in self.codes:
                out[j] = frame[atom].values[positions]
                j += 1
                continue
            block = self._columns(atom, first, rows)
            for other in others:
                with np.errstate(all="ignore"):
                    block = block[:, None] * self._columns(*other, rows)
                block = block.reshape(block.shape[0] * block.shape[1], -1)
            out[j : j + len(block)] = block
            j += len(block)
        return out.T

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"sample": narrowed(self.sample, self.coding.predictors)}

    def _columns(self, atom: Expression, first: int, rows: slice) -> Array:
        if atom in self.codes:
            codes = self.codes[atom][rows]
            return codes == np.arange(first, len(self.coding.levels[atom]), dtype=np.int16)[:, None]
        return np.atleast_2d(self.sample.values(atom, self.coding.fitted, rows)).astype(float)


def narrowed(sample: RowSample, names: Sequence[str]) -> RowSample:
    """With no more of the table than these columns and the rows' labels, for a pickle."""
    frame = sample.frame
    if frame.source is None and set(names).issuperset(frame.names):  # an array, all of it used
        return sample
    columns = {name: frame[name]._replace(values=frame[name].values[:]) for name in names}
    values = [column.values for column in columns.values()]
    kept = Frame(tuple(names), values, frame.length, frame.labels, _columns=columns)
    return replace(sample, frame=kept)


def model_matrix(sample: RowSample, coding: Coding) -> Matrix:
    frame, shape = sample.frame, (len(sample), len(coding.layout.names))
    matrix: Matrix
    if frame.matrix is not None and coding.plain:
        columns = _as_slice([frame.position[name] for name in coding.predictors])
        if sample.keep is None and isinstance(columns, slice):
            return frame.matrix[:, columns]
        matrix = Selected(frame.matrix, sample.keep, columns, shape)
    else:
        for atom in coding.atoms:
            if isinstance(atom, str) and atom not in coding.levels:
                sample.values(atom, {}, slice(0))  # refuses text
        codes = {atom: _codes(sample, atom, levels) for atom, levels in coding.levels.items()}
        matrix = Stacked(sample, coding, codes, shape)
    if shape[0] * shape[1] <= limits.COPIED_VALUES:
        matrix = matrix[:]
    if not coding.plain:
        _refuse_undefined(matrix, sample, coding)
    return matrix


def further_columns(sample: RowSample, coding: Coding) -> dict[str, Array]:
    """Those of the formula that a base finds among the rows' extras."""
    if not coding.zero_terms:
        return {}
    matrix = np.asarray(model_matrix(sample, coding.zeros)[:], dtype=float, order="F")
    return as_extras(coding.zeros.layout.names, matrix)


def _as_slice(positions: list[int]) -> slice | Array:
    start = positions[0] if positions else 0
    stop = start + len(positions)
    return slice(start, stop) if positions == list(range(start, stop)) else np.array(positions)


def _codes(sample: RowSample, atom: Expression, levels: tuple[str, ...]) -> Array:
    name = variables(atom)[0]
    codes, found = sample.frame[name].coded(sample.positions())
    place = {level: code for code, level in enumerate(levels)}
    recoded = np.array([place.get(level, -1) for level in found], dtype=np.int16).take(codes)
    if (recoded < 0).any():  # they were learnt from these rows, or new rows without them dropped
        raise DataError(f"The levels of '{name}' changed while the data were read. Fit again.")
    return recoded


def _refuse_undefined(matrix: Matrix, sample: RowSample, coding: Coding) -> None:
    if isinstance(matrix, np.ndarray) and np.isfinite(matrix).all():
        return
    for atom in coding.atoms:
        if isinstance(atom, tuple) and atom not in coding.levels:
            for piece in sample.pieces():
                piece.finite(atom, coding.fitted, coding.labels[atom])
    if isinstance(matrix, np.ndarray) and sample.frame.small:
        name = coding.layout.names[np.isfinite(matrix).all(axis=0).argmin()]
        raise DataError(f"'{name}' is too large to compute. Rescale the columns in it.")
