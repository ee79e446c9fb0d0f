"""The laws from which a study draws X, and the errors and outliers of an additive response.

Any other response is drawn by its base. Errors come a block of replications at a time, in one call
for each stream, so that a replication's values do not depend on how many follow it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from shrinkreg import checks
from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.errors import SpecificationError
from shrinkreg.study import limits

LEVERAGE = 10  # standard deviations of a predictor, in the root mean square


class Predictors:
    uses_rho: ClassVar[bool] = True

    def check(self, p: int, rho: float) -> None:
        """Refuse what cannot be drawn, before any work starts."""

    def draw(self, rng: Generator, n: int, p: int, rho: float) -> Array:
        raise NotImplementedError


@dataclass(frozen=True)
class MixedNormal(Predictors):
    """Standard normal columns, of which the first `correlated` (by default all) are mixed."""

    correlated: int | None = None

    def check(self, p: int, rho: float) -> None:
        if self.correlated is not None and checks.whole("correlated", self.correlated) > p:
            raise SpecificationError(f"correlated is {self.correlated}, but p is only {p}.")

    def draw(self, rng: Generator, n: int, p: int, rho: float) -> Array:
        x, m = rng.standard_normal((n, p)), int(self.correlated or p)
        x[:, :m] = self.mix(rng, x[:, :m], rho)
        return x

    def mix(self, rng: Generator, z: Array, rho: float) -> Array:
        raise NotImplementedError


class SharedFactor(MixedNormal):
    """McDonald and Galarneau's. The correlation of two columns is rho², not rho."""

    def mix(self, rng: Generator, z: Array, rho: float) -> Array:
        return np.sqrt(1 - rho**2) * z + rho * rng.standard_normal((len(z), 1))


class SharedLast(MixedNormal):
    """The same as many papers print it: the last column's own z is the shared factor."""

    def mix(self, rng: Generator, z: Array, rho: float) -> Array:
        return np.sqrt(1 - rho**2) * z + rho * z[:, -1:]


class Autoregressive(MixedNormal):
    def mix(self, rng: Generator, z: Array, rho: float) -> Array:
        return autoregressive(z, rho)


class Equicorrelated(MixedNormal):
    def check(self, p: int, rho: float) -> None:
        super().check(p, rho)
        if 1 + (self.group(p) - 1) * rho <= 0:
            raise SpecificationError(
                f"{self.group(p)} predictors cannot all have the correlation {rho:g} with each "
                "other. Raise rho."
            )

    def group(self, p: int) -> int:
        return int(self.correlated or p)

    def mix(self, rng: Generator, z: Array, rho: float) -> Array:
        return _equicorrelated(z, rho)


@dataclass(frozen=True)
class Blocks(Equicorrelated):
    """Independent groups of `size` columns."""

    size: int = 2

    def group(self, p: int) -> int:
        return min(checks.whole("size", self.size), super().group(p))

    def mix(self, rng: Generator, z: Array, rho: float) -> Array:
        size = self.group(z.shape[1])
        starts = range(0, z.shape[1], size)
        return np.hstack([_equicorrelated(z[:, j : j + size], rho) for j in starts])


class Uniform(Equicorrelated):
    """Uniform on (0, 1), through the normal copula that gives them the correlation rho."""

    def check(self, p: int, rho: float) -> None:
        super().check(p, min(rho, 2 * np.sin(np.pi * rho / 6)))

    def draw(self, rng: Generator, n: int, p: int, rho: float) -> Array:
        from scipy.special import ndtr

        return ndtr(super().draw(rng, n, p, 2 * np.sin(np.pi * rho / 6)))


class Correlated(Predictors):
    """Normal, with the user's correlation or covariance matrix."""

    uses_rho = False

    def __init__(self, matrix: Any) -> None:
        matrix = checks.numbers("correlation", matrix, (None, None), "a square matrix")
        if len(matrix) != len(matrix.T) or not np.allclose(matrix, matrix.T):
            raise SpecificationError("correlation must be a square, symmetric matrix.")
        limits.within_limit("predictors", len(matrix))
        try:
            self.root = np.linalg.cholesky(matrix, upper=True)
        except np.linalg.LinAlgError:
            raise SpecificationError(
                "No predictors have this correlation matrix: it is not positive definite "
                f"(its least eigenvalue is {np.linalg.eigvalsh(matrix)[0]:.3g})."
            ) from None

    def draw(self, rng: Generator, n: int, p: int, rho: float) -> Array:
        return rng.standard_normal((n, p)) @ self.root


@dataclass(frozen=True, eq=False)
class OwnMatrix(Predictors):
    """The user's own X."""

    uses_rho = False
    x: Array

    def draw(self, rng: Generator, n: int, p: int, rho: float) -> Array:
        return self.x


@dataclass(frozen=True)
class OwnFunction(Predictors):
    """By the user's function."""

    function: Callable[[Generator, int, int, float], Any]

    def draw(self, rng: Generator, n: int, p: int, rho: float) -> Array:
        x = self.function(rng, n, p, rho)
        return checks.numbers("The design's X", x, (n, p), f"{n} rows of {p} numbers")


DESIGNS: dict[str, type[Predictors]] = {
    "shared": SharedFactor,
    "shared_last": SharedLast,
    "equicorrelated": Equicorrelated,
    "ar1": Autoregressive,
    "block": Blocks,
    "uniform": Uniform,
}


def autoregressive(z: Array, rho: float) -> Array:
    """A stationary series of variance 1 along the last axis, from independent z of variance 1."""
    series = z * np.sqrt(1 - rho**2)
    series[..., 0] = z[..., 0]
    lag = 1
    while lag < z.shape[-1]:  # the recursion, in log n steps
        series[..., lag:] += rho**lag * series[..., :-lag]
        lag *= 2
    return series


def _equicorrelated(z: Array, rho: float) -> Array:
    mean = z.mean(axis=1, keepdims=True)
    return np.sqrt(1 - rho) * (z - mean) + np.sqrt(1 + (z.shape[1] - 1) * rho) * mean


Shape = tuple[int, int]  # replications and rows


class Errors:
    """Errors in units of sigma."""

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        raise NotImplementedError

    def covariance(self, basis: Array, x: Array) -> Array | None:
        """Of the errors' projections on an orthonormal basis, where it is finite and known."""
        return None


@dataclass(frozen=True)
class NormalErrors(Errors):
    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return rng.standard_normal(shape)

    def covariance(self, basis: Array, x: Array) -> Array:
        return np.eye(basis.shape[1])


@dataclass(frozen=True)
class StudentErrors(Errors):
    df: float = 3

    def __post_init__(self) -> None:
        checks.number("df", self.df, " of at least 1", lambda df: df >= 1)

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return rng.standard_t(self.df, shape)

    def covariance(self, basis: Array, x: Array) -> Array | None:
        return self.df / (self.df - 2) * np.eye(basis.shape[1]) if self.df > 2 else None


@dataclass(frozen=True)
class ContaminatedErrors(Errors):
    """Normal, but `scale` times as wide with probability `share`."""

    share: float = 0.1
    scale: float = 10

    def __post_init__(self) -> None:
        checks.share("share", self.share)
        checks.positive("scale", self.scale)

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        wide = rng.spawn(1)[0].random(shape) < self.share
        return rng.standard_normal(shape) * np.where(wide, float(self.scale), 1)

    def covariance(self, basis: Array, x: Array) -> Array:
        return (1 + self.share * (self.scale**2 - 1)) * np.eye(basis.shape[1])


@dataclass(frozen=True)
class HeteroscedasticErrors(Errors):
    """Normal, with a variance of mean 1 whose log has this slope on the standardised x1."""

    slope: float = 1

    def __post_init__(self) -> None:
        checks.number("slope", self.slope)

    def _variance(self, x: Array) -> Array:
        log = self.slope * (x[:, 0] - x[:, 0].mean()) / (x[:, 0].std() or 1)
        variance = np.exp(log - log.max())
        return variance / variance.mean()

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return rng.standard_normal(shape) * np.sqrt(self._variance(x))

    def covariance(self, basis: Array, x: Array) -> Array:
        return (basis.T * self._variance(x)) @ basis


@dataclass(frozen=True)
class SerialErrors(Errors):
    """Stationary AR(1), of variance 1."""

    rho: float = 0.5

    def __post_init__(self) -> None:
        checks.correlation("The errors' rho", self.rho)

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        return autoregressive(rng.standard_normal(shape), self.rho)

    def covariance(self, basis: Array, x: Array) -> Array:
        # Ω = L + Lᵀ - I, where L holds rho^(i - j) on and below the diagonal.
        start = basis.T.copy()
        start[:, 1:] /= np.sqrt(1 - self.rho**2)
        lower = autoregressive(start, self.rho) @ basis
        return lower + lower.T - np.eye(len(lower))


@dataclass(frozen=True)
class OwnErrors(Errors):
    function: Callable[[Generator, Shape], Any]

    def draw(self, rng: Generator, shape: Shape, x: Array) -> Array:
        """A replication at a time, since the function may centre or scale all that it draws."""
        one = (1, shape[1])
        drawn = [np.array(self.function(rng, one), ndmin=2) for _ in range(shape[0])]
        if misshapen := [errors for errors in drawn if errors.shape != one]:
            checks.numbers("The errors", misshapen[0], one, f"of shape {one}")  # which refuses it
        return checks.numbers("The errors", np.concatenate(drawn), shape, "numbers")


ERRORS: dict[str, type[Errors]] = {
    "normal": NormalErrors,
    "t": StudentErrors,
    "contaminated": ContaminatedErrors,
    "heteroscedastic": HeteroscedasticErrors,
    "ar1": SerialErrors,
}


def default_errors(base: Base) -> str:
    """The words for the errors that an additive base is made for."""
    if "serial correlation" in base.allows_for:
        rho = getattr(base, "rho", None)
        return f"ar1(rho={rho})" if checks.is_number(rho) else "ar1"
    return "heteroscedastic" if "unequal variance" in base.allows_for else "normal"


def with_leverage(rng: Generator, x: Array, count: int) -> Array:
    """Move `count` random rows far along the leading principal component.

    Any other direction would inform the weak components, and so cure the collinearity.
    """
    spread = x.std(axis=0)
    leading = np.linalg.svd(ratio(x - x.mean(axis=0), spread), full_matrices=False).Vh[0]
    step = LEVERAGE * np.sqrt(len(leading)) * spread * leading * np.sign(leading[0] or 1)
    moved = x.copy()
    moved[rng.permutation(len(x))[:count]] += rng.choice([-1, 1], (count, 1)) * step
    return moved


def with_outliers(rng: Generator, y: Array, count: int, binary: bool) -> Array:
    """Add 10 max(y) to `count` random rows of each replication, or flip them if y is 0 or 1."""
    rows = np.argpartition(rng.random(y.shape), count - 1, axis=-1)[:, :count]
    clean = np.take_along_axis(y, rows, axis=-1)
    wild = 1 - clean if binary else clean + 10 * y.max(axis=-1, keepdims=True)
    np.put_along_axis(y, rows, wild, axis=-1)
    return y
