"""Cross-validation folds, as the copies of each row that a fold trains on and is scored on."""

import numpy as np

from shrinkreg.core.arrays import Array, dot
from shrinkreg.core.basis import Basis
from shrinkreg.core.factor import factorise
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import by_row

FOLDS = 10


def folds(rows: Rows, ordered: bool, count: int = FOLDS) -> tuple[Array, Array]:
    """Masks (folds, ..., n) of the training rows and of the held-out rows."""
    n = len(rows)
    if ordered:  # each stretch of the later half is forecast from all that came before it
        edges = np.unique(np.linspace((n + 1) // 2, n, count + 1).round())[:, None]
        before = np.arange(n) < edges
        return before[:-1], before[1:] & ~before[:-1]
    count = min(count, n)
    fold = _ranks(rows) % count
    held_out = fold == np.arange(count).reshape(-1, *(1,) * fold.ndim)
    return ~held_out, held_out


def _ranks(rows: Rows) -> Array:
    """By response, then by leverage. Dealing rows out in this order balances the folds, and needs
    no seed: neither the order of rows and columns nor their units can change it."""
    keys = [rows.y]
    if (np.diff(np.sort(rows.y), axis=-1) == 0).any():
        plain = Rows(rows.x, np.zeros(len(rows)))
        basis = Basis.of(factorise(plain), intercept=True)
        leverage = by_row(plain, lambda block: dot(q := basis.columns(block), q))
        leverage = leverage.astype(np.float32)  # so that rounding breaks no tie
        keys.insert(0, np.broadcast_to(leverage, rows.y.shape))
    return np.lexsort(keys).argsort(axis=-1)
