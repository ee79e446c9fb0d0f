"""Fits with AR(1) errors: whether the rows are a time series, and what ρ shows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from shrinkreg.bases.gls import AR1
from shrinkreg.core.arrays import Array
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import linear_predictor
from shrinkreg.core.status import Status
from shrinkreg.data import chronology
from shrinkreg.errors import DataError, SpecificationError, counted
from shrinkreg.model.families.linear import Continuous, Linear
from shrinkreg.model.inference.outcomes import Outcome

if TYPE_CHECKING:
    from shrinkreg.bases import Base
    from shrinkreg.data import Design
    from shrinkreg.data.frames import Frame
    from shrinkreg.model.result import Fit

PERSISTENT = 0.9
SHORT = 50  # of n (1 − ρ), below which the error in ρ shows in the intervals' coverage


class TimeSeries(Continuous):
    def check(self, design: Design, base: Base) -> None:
        super().check(design, base)
        if (frame := _table(design)) and (disorder := chronology.disorder(frame)):
            raise DataError(
                f"The base 'ar1' takes the rows as a time series, but {disorder}. Sort the rows "
                "from the earliest to the latest, with one for each period."
            )

    def adapt(self, design: Design, base: Base) -> Base:
        base, tally = cast(AR1, base), design.origin.tally
        if tally.used == tally.rows:
            return base
        if not isinstance(design.rows, Rows):
            if inside := tally.rows - tally.used - tally.leading - tally.trailing:
                design.rows.in_memory(f"A time series with {counted(inside, 'missing period')}")
            return base
        missing = np.diff(cast(Array, design.origin.sample("ar1").keep)) - 1
        if isinstance(base.rho, str) and missing.any() and (missing == 0).sum() < 2:
            raise DataError(
                "So many rows are missing that hardly any two are adjacent, and ρ cannot be "
                'estimated. Keep only the complete rows, or give ρ, as in base="ar1(rho=0.5)".'
            )
        gaps = tuple((int(row) + 1, int(missing[row])) for row in np.flatnonzero(missing))
        if gaps and base.gaps and gaps != base.gaps:
            raise SpecificationError(
                "Rows were dropped, so the positions in the setting gaps no longer hold. Give each "
                "missing period an empty row instead."
            )
        return replace(base, gaps=gaps or base.gaps)

    def cause(self, fit: Fit, status: Status) -> str | None:
        if Status.NOT_CONVERGED not in status:
            return None
        return (
            f"The estimate of ρ did not converge in {counted(_base(fit).iterations, 'step')}. "
            'Allow more, as in base="ar1(iterations=10000)", or give ρ, as in base="ar1(rho=0.5)".'
        )

    def warnings(self, fit: Fit) -> list[str]:
        found = []
        if (frame := _table(fit.design)) and (year := chronology.falling_year(frame)):
            found.append(
                f"'{year}' runs backward, but the rows are taken as earliest first. Forecasts and "
                "cross-validation would start from the wrong end: reverse the rows."
            )
        if fit.solution.problem.nu <= 0 and isinstance(_base(fit).rho, str):
            found.append(
                "Every row can be fitted exactly, so there are no residuals to estimate ρ from. "
                "This is the least-squares fit."
            )
        if _detail(fit, "explosive"):
            found.append(
                "The residuals grow instead of dying away, and Prais and Winsten's ρ passes "
                f"{np.sign(rho(fit)):g}. Maximum likelihood's {rho(fit):.3f} is used instead. The "
                "regression may be spurious: fit the changes from each period to the next."
            )
        return found

    def notes(self, fit: Fit) -> list[str]:
        notes, value, gaps = [], rho(fit), _base(fit).gaps
        if gaps:
            notes.append(
                f"The series has {counted(sum(missing for _, missing in gaps), 'missing period')} "
                f"in {counted(len(gaps), 'gap')}. Errors k periods apart get the correlation ρ^k."
            )
        if (frame := _table(fit.design)) and (skip := chronology.skip(frame)):
            notes.append(
                f"{skip}, but the rows are taken as consecutive periods. If periods are missing, "
                "give each a row with an empty response."
            )
        if not rho_variance(fit):
            return notes
        if value > PERSISTENT and not _detail(fit, "explosive"):
            notes.append(
                f"With ρ = {value:.3f} the errors are close to a random walk, so the intercept and "
                "any trend are poorly determined. Consider fitting the changes between periods."
            )
        if fit.n * (1 - abs(value)) < SHORT:
            notes.append(
                "The intervals take ρ as known. In a series this short it is uncertain, so they "
                "are somewhat too narrow."
            )
        return notes

    def statistics(self, fit: Fit) -> dict[str, float]:
        figures, rows = {"ρ": rho(fit)}, fit.design.rows
        if not fit.solution.problem.rss:
            return figures
        if variance := rho_variance(fit):
            figures["se of ρ"] = float(np.sqrt(variance))
        figures["Durbin-Watson before"] = _detail(fit, "durbin_watson")
        if isinstance(rows, Rows):
            e = rows.y - linear_predictor(rows, fit.solution.problem.coef(1.0))
            white = _base(fit).whiten(rows, fit.base_fit.details, e[:, None])
            figures["Durbin-Watson after"] = float((np.diff(white.T) ** 2).sum() / (white**2).sum())
        return figures

    def log_likelihood(self, fit: Fit) -> tuple[float, int] | None:
        found, estimated = Linear().log_likelihood(fit), isinstance(_base(fit).rho, str)
        return found and (found[0] + _detail(fit, "log_determinant") / 2, found[1] + estimated)

    def outcome(self, fit: Fit) -> Outcome:
        return Outcome("normal", fit.sigma**2 / (1 - rho(fit) ** 2))


def rho(fit: Fit) -> float:
    return _detail(fit, "rho")


def rho_variance(fit: Fit) -> float:
    """In a long series; 0 if ρ was not estimated."""
    estimated = isinstance(_base(fit).rho, str) and fit.solution.problem.rss > 0
    return (1 - rho(fit) ** 2) / fit.n if estimated else 0.0


def _base(fit: Fit) -> AR1:
    return cast(AR1, fit.method.base)


def _detail(fit: Fit, name: str) -> float:
    return float(fit.base_fit.details[name])


def _table(design: Design) -> Frame | None:
    """The rows as they were given, if they are in memory."""
    return design.origin.sample("ar1").frame if isinstance(design.rows, Rows) else None


FAMILY = TimeSeries()
