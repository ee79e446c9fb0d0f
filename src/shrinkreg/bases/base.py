"""What a base is: an unshrunk estimator, reported as an equivalent least-squares problem."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import Factor, Spread
from shrinkreg.core.rows import RowSource


@dataclass(frozen=True)
class BaseFit:
    """A base's estimate g and information J, as rootᵀroot = J and response = root g."""

    information: Factor  # its `rss` is ν σ², or Pearson's χ² where the dispersion is known
    spread: Spread | None = None  # under the case weights, where those are not J's weights
    status: Array | int = 0  # failed members still hold finite numbers
    inflation: Array | float = 1.0  # Cov(g) = inflation σ² J⁻¹
    details: Mapping[str, Any] = field(default_factory=dict)  # the base's own: ρ, the deviance

    @property
    def case_spread(self) -> Spread:
        """The columns' sizes under the case weights, which the coordinates are scaled by."""
        return self.spread or self.information.spread


@dataclass(frozen=True)
class Base(ABC):
    """A subclass's fields are its settings, and have defaults."""

    name: ClassVar[str]
    title: ClassVar[str]  # as it reads in a sentence
    source: ClassVar[str]
    family: ClassVar[str]  # the module of `model.families` that interprets its fits
    known_dispersion: ClassVar[bool] = False
    ordered: ClassVar[bool] = False  # the rows are a time series

    @property
    def label(self) -> str:
        """The name with any settings that the user changed, such as "huber(c=2)"."""
        values = ((f.name, getattr(self, f.name), f) for f in fields(self) if f.repr)
        changed = ", ".join(f"{name}={value}" for name, value, f in values if value != f.default)
        return f"{self.name}({changed})" if changed else self.name

    @abstractmethod
    def fit(self, rows: RowSource, intercept: bool) -> BaseFit:
        """Fit each member of a batch with at most one axis. A failure is a status."""

    def mean(self, eta: Array) -> Array:
        """The expected response, from the linear predictor."""
        return eta

    def loss(self, y: Array, eta: Array, scale: Array) -> Array:
        """Each held-out row's prediction loss. `scale` is the σ of the fit to all the rows."""
        return (y - eta) ** 2

    def settle(self, rows: RowSource, fit: BaseFit, coordinates: Coordinates, coef: Array) -> Array:
        """Re-solve the free coefficients given the shrunk ones, where J alone does not do it."""
        return coef
