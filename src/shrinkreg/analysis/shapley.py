"""Shapley's shares: what each term adds to a fit, averaged over the orders in which terms enter.

An order is admissible if each term comes after its lower terms, and all such orders count alike.
`lower[j, k]` says that term k is lower than term j. Subset number s holds term j if bit j is set.
"""

import numpy as np
from numpy.random import Generator
from scipy.special import factorial

from shrinkreg.core.arrays import Array

ALIASED = 1e-11  # of a column's square: what rounding leaves of one that the others span
GIBBS_SWEEPS = 50


def every_subset(terms: int) -> Array:
    """(2^terms, terms) masks."""
    return (np.arange(2**terms)[:, None] >> np.arange(terms)) & 1 == 1


def admissible(lower: Array) -> Array:
    """(2^terms,) whether each subset holds the lower terms of all that it holds."""
    subsets = np.arange(2 ** len(lower))
    found = np.ones(len(subsets), bool)
    for j, k in np.argwhere(lower):
        found &= (subsets >> j & 1) <= (subsets >> k & 1)
    return found


def exact_shares(values: Array, lower: Array) -> Array:
    """(terms, members), from the values (2^terms, members) of all the subsets."""
    allowed = admissible(lower)
    up_to = _orders_reaching(allowed)
    onward = _orders_reaching(allowed[::-1])[::-1] / up_to[-1]
    shares = []
    for j in range(len(lower)):
        shape = (-1, 2, 2**j)  # the middle axis is then: without term j, and with it
        chance = up_to.reshape(shape)[:, 0] * onward.reshape(shape)[:, 1]
        pairs = values.reshape(*shape, values.shape[1])
        shares.append(np.tensordot(chance, pairs[:, 1] - pairs[:, 0], 2))
    return np.array(shares)


def _orders_reaching(allowed: Array) -> Array:
    """For each subset, in how many orders its terms can enter, through allowed subsets alone."""
    sizes = np.bitwise_count(np.arange(len(allowed)))
    terms = int(sizes[-1])
    if allowed.all():
        return factorial(np.arange(terms + 1))[sizes]
    orders = (sizes == 0).astype(float)
    for size in range(1, terms + 1):
        subsets = np.flatnonzero(allowed & (sizes == size))
        orders[subsets] = sum(orders[subsets & ~(1 << j)] for j in range(terms))
    return orders


def random_orders(lower: Array, count: int, rng: Generator) -> Array:
    """(count, terms) admissible orders. Each term gets a time, by Gibbs' sampler where it must lie
    between those of its lower and its higher terms."""
    times = rng.random((count, len(lower)))
    bound = np.flatnonzero(lower.any(axis=0) | lower.any(axis=1))
    times[:, bound] = (lower[bound].sum(axis=1) + 0.5) / len(lower)
    for j in np.tile(bound, GIBBS_SWEEPS):
        earliest = times[:, lower[j]].max(axis=1, initial=0)
        times[:, j] = rng.uniform(earliest, times[:, lower[:, j]].min(axis=1, initial=1))
    return times.argsort(axis=1)


def balanced(orders: Array, lower: Array) -> Array:
    """About as many orders, in which each term has each place equally often, if all may."""
    if lower.any():
        return orders
    starts = orders[: max(len(orders) // len(lower), 1)]
    return np.concatenate([np.roll(starts, turn, axis=1) for turn in range(len(lower))])


def explained_by_every_subset(gram: Array, sizes: Array) -> Array:
    """(2^terms, members) sums of squares, from cross-products (members, r + 1, r + 1) of columns
    of length about 1, with the response last. `sizes` are the terms' numbers of columns.

    Each term doubles the subsets, but takes its own columns out of what they have to carry.
    """
    left = np.moveaxis(gram, 0, -1)  # NumPy's loops are long with the subsets on the last axis
    for size in sizes:
        left = np.concatenate([left[size:, size:], swept(left, size)], axis=-1)
    return gram[:, -1, -1] - left.reshape(-1, len(gram))


def swept(gram: Array, columns: int) -> Array:
    """The cross-products (r, r, members) of what the first few columns leave of the others."""
    for _ in range(columns):
        row, pivot = gram[0, 1:], np.where(gram[0, 0] > ALIASED, gram[0, 0], np.inf)
        gram = gram[1:, 1:] - row[:, None] * (row / pivot)
    return gram


def gains_along(orders: Array, gram: Array, sizes: Array) -> Array:
    """(orders, members, terms): the sum of squares that each term adds when its turn comes."""
    owner = np.repeat(np.arange(len(sizes)), sizes)
    steadied = gram + ALIASED * np.eye(gram.shape[-1])
    gains = np.empty((len(orders), len(gram), len(owner)))
    for gain, order in zip(gains, orders, strict=True):
        columns = np.append(order.argsort()[owner].argsort(kind="stable"), -1)
        root = np.linalg.cholesky(steadied[:, columns][:, :, columns])
        gain[:, columns[:-1]] = root[:, -1, :-1] ** 2
    return gains @ (owner[:, None] == np.arange(len(sizes)))
