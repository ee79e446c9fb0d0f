"""Special functions for the inner loops of fits, as whole-array arithmetic.

SciPy's are found one value at a time, and would take most of a fit's time.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from shrinkreg.core.arrays import Array

SHIFT = 5  # from here, Stirling's series is good to ten digits
BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6])
_ORDERS = 2 * np.arange(1, len(BERNOULLI) + 1)
_STIRLING = np.stack([BERNOULLI / (_ORDERS * (_ORDERS - 1)), -BERNOULLI / _ORDERS, BERNOULLI])
MILLS_SCALE = 5.0  # the x that is mapped to the middle of the polynomial's range


class Remainder(NamedTuple):
    """R(x) = log Γ(x) − x log x + x. Those leading terms cancel between the gamma functions of a
    density, and would take its digits with them."""

    value: Array
    slope: Array  # x R′(x)
    bend: Array  # x² R″(x)


def gamma_remainder(x: Array) -> Remainder:
    """For x > 0. By Γ(x + 1) = x Γ(x), from the series further up."""
    small = x < SHIFT
    if not small.any():
        return _stirling(x)
    places = np.flatnonzero(small)
    found = _stirling(x + SHIFT * small)
    x, value, slope, bend = (part.take(places) for part in (x, *found))
    # (x + 1)(x + 2)(x + 3)(x + 4) and its derivatives, by way of a square.
    middle, shifted = x + 2.5, x + SHIFT
    square = middle * middle
    product = (square - 0.25) * (square - 2.25)
    first = middle * (4 * square - 5) / product
    second = first * first - (12 * square - 5) / product
    share = x / shifted
    log_share = np.log(share)
    value += np.log((shifted * shifted) ** 2 / product) - SHIFT - (x + 1) * log_share
    slope = share * slope - x * (log_share + first) - 1
    bend = share * (share * bend + x) + x * (x * second - 1) + 1
    for whole, part in zip(found, (value, slope, bend), strict=True):
        whole.reshape(-1)[places] = part
    return found


def _stirling(x: Array) -> Remainder:
    powers = np.empty((len(BERNOULLI), x.size))
    inverse = np.divide(1, x.reshape(-1), out=powers[0])
    square = inverse * inverse
    for k in range(1, len(powers)):
        np.multiply(powers[k - 1], square, out=powers[k])
    sums = _STIRLING @ powers
    sums[0] += np.log(inverse) / 2
    sums += np.array([[np.log(2 * np.pi) / 2], [-0.5], [0.5]])
    return Remainder(*sums.reshape(3, *x.shape))


def mills_ratio(x: Array) -> Array:
    """The normal tail beyond x ≥ 0 over the density at x, to the precision of x's own type."""
    near = MILLS_SCALE / (MILLS_SCALE + x)
    *others, last = _mills_polynomial(9 if x.dtype == np.float32 else 20)
    t = 2 * near - 1
    found = np.full_like(t, last)
    for coefficient in reversed(others):
        found *= t
        found += coefficient
    return np.multiply(found, near, out=found)


@cache
def _mills_polynomial(degree: int) -> list[float]:
    from scipy.special import erfcx

    def smooth(t: Any) -> Any:
        near = (t + 1) / 2
        return np.sqrt(np.pi / 2) * erfcx(MILLS_SCALE * (1 / near - 1) / np.sqrt(2)) / near

    return list(chebyshev.cheb2poly(chebyshev.chebinterpolate(smooth, degree)).tolist())


@np.errstate(over="ignore", under="ignore")
def log_product(values: Array, axis: int) -> Array:
    """Of values that are all above 1 or all below it, by one logarithm if the product fits."""
    product = values.prod(axis=axis)
    if product.min(initial=1) > 1e-300 and product.max(initial=1) < np.inf:
        return np.log(product)
    return np.log(values).sum(axis=axis)


def lambert(x: Array) -> Array:
    """W(x) for x ≥ 0, by Halley's steps from Winitzki's guess. Unless x is large, the first step is
    taken in single precision, which is quicker and is all that one step can reach."""
    x = np.asarray(x)
    moderate = x.max(initial=0) <= 1e6
    rough = x.astype(np.float32, copy=False) if moderate else x
    log = np.log(1 + rough)
    w = _halley(log * (1 - np.log(1 + log) / (2 + log)), rough)
    if not moderate:
        return _halley(_halley(w, x), x)
    return w if x.dtype == np.float32 else _halley(w.astype(float), x)


def _halley(w: Array, x: Array) -> Array:
    miss, slope = w - x * np.exp(-w), w + 1
    return w - miss / (slope - (w + 2) * miss / (2 * slope))
