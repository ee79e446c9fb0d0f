"""log Γ(x) without its leading terms, which cancel between the gamma functions of a density."""

from typing import NamedTuple

import numpy as np

from shrinkreg.core.arrays import Array

SHIFT = 8  # from here, the series is good to about thirteen digits
BERNOULLI = np.array([1 / 6, -1 / 30, 1 / 42, -1 / 30, 5 / 66, -691 / 2730, 7 / 6])
_ORDERS = 2 * np.arange(1, len(BERNOULLI) + 1)
_SERIES = BERNOULLI / (_ORDERS * (_ORDERS - 1)), -BERNOULLI / _ORDERS, BERNOULLI


class Remainder(NamedTuple):
    """R(x) = log Γ(x) − x log x + x. The two derivatives stay between −1 and 1."""

    value: Array
    slope: Array  # x R′(x)
    bend: Array  # x² R″(x)


def remainder(x: Array) -> Remainder:
    """For x > 0. All three take less time than SciPy's trigamma function alone."""
    small = x < SHIFT
    if not small.any():
        return _series(x)
    shifted = x + SHIFT
    found = _series(np.where(small, shifted, x))
    x, shifted = x[small], shifted[small]
    # Γ(x + 1) = x Γ(x). The factor x itself is kept apart, since it may be tiny.
    product, firsts, seconds = np.ones_like(x), np.zeros_like(x), np.zeros_like(x)
    for step in range(1, SHIFT):
        inverse = 1 / (x + step)
        product *= inverse
        firsts += inverse
        seconds += inverse * inverse
    share, value, slope, bend = x / shifted, *(part[small] for part in found)
    log_share = np.log(share)
    found.value[small] = (
        value + (SHIFT - 1) * np.log(shifted) - SHIFT - (x + 1) * log_share + np.log(product)
    )
    found.slope[small] = share * slope - x * (log_share + firsts) - 1
    found.bend[small] = share * (share * bend + x) + x * (x * seconds - 1) + 1
    return found


def _series(x: Array) -> Remainder:
    inverse = 1 / x
    square = inverse * inverse

    def summed(coefficients: Array) -> Array:
        found = coefficients[-1] * square
        for coefficient in coefficients[-2:0:-1]:
            found += coefficient
            found *= square
        found += coefficients[0]
        return found * inverse

    value, slope, bend = map(summed, _SERIES)
    return Remainder(value + np.log(2 * np.pi * inverse) / 2, slope - 0.5, bend + 0.5)
