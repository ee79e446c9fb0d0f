"""How a new observation scatters about its mean: what a prediction interval adds."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from shrinkreg.core.arrays import Array

Law = Literal["normal", "binomial", "poisson", "negbin", "gamma"]


@dataclass(frozen=True)
class Outcome:
    law: Law
    dispersion: float = 1.0  # normal: the variance; negbin: 1 / θ; gamma: 1 / shape
    log_variance: Array | None = None  # (1 + p,) normal: the variance times exp([1, x] @ this)
