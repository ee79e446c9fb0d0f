"""Quasi-likelihood: the Poisson and binomial equations, for responses that are not whole.

A fraction does not show how many events or trials lie behind it, so the dispersion is estimated.
The coefficients need only the mean to be right (Wedderburn 1974).
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from shrinkreg.bases.base import Departure
from shrinkreg.bases.glm.generalised import GeneralisedLinear
from shrinkreg.bases.support import FractionsError, NamedRows
from shrinkreg.errors import SpecificationError


@dataclass(frozen=True)
class MaybeQuasi(GeneralisedLinear):
    """A base for whole responses, which turns to its quasi-likelihood for one with fractions."""

    remedies_if_whole: ClassVar[Mapping[Departure, str]]  # those bases refuse fractions

    quasi: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.quasi, bool):
            raise SpecificationError(
                f"The setting quasi of the base '{self.name}' must be True or False."
            )

    @property
    def is_quasi(self) -> bool:
        return self.quasi

    def suited_to(self, data: NamedRows) -> Self:
        try:
            return super().suited_to(data)
        except FractionsError:
            quasi = replace(self, quasi=True)
            quasi.check(data)
            return quasi

    @property
    def remedies(self) -> Mapping[Departure, str]:  # type: ignore[override]
        return {} if self.quasi else self.remedies_if_whole
