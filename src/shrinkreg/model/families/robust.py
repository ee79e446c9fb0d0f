"""Robust fits: which rows they distrust, and why one can fail."""

from __future__ import annotations

import operator
from functools import partial
from typing import TYPE_CHECKING, cast

import numpy as np

from shrinkreg.bases.robust.base import RobustBase
from shrinkreg.core.arrays import EPS, Array, dot
from shrinkreg.core.rows import Rows
from shrinkreg.core.rowwise import by_row, times_root_weight, with_ones
from shrinkreg.core.status import Status
from shrinkreg.errors import SpecificationError, counted, listing
from shrinkreg.model.families.linear import Continuous

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit

OUTLYING = 2.5  # scales, beyond which one normal error in eighty lies
LISTED = 10
HIGH_LEVERAGE = 0.2
TIMES_MEAN = 3  # a high leverage is also this many times the mean


class Robust(Continuous):
    def cause(self, fit: Fit, status: Status) -> str | None:
        base = cast(RobustBase, fit.method.base)
        if Status.ZERO_SCALE in status:
            return _zero_scale(fit)
        if Status.NOT_CONVERGED in status:
            return (
                f"The base, {base.title}, did not converge in {counted(base.iterations, 'step')}. "
                f'Allow more, as in base="{base.name}(iterations=10000)", or use fewer predictors.'
            )
        return None

    def warnings(self, fit: Fit) -> list[str]:
        if fit.solution.problem.nu > 0:
            return []
        return [
            f"Every row can be fitted exactly, so {fit.method.base.title} cannot tell which are "
            "outliers. This is the least-squares fit, and it is not robust."
        ]

    def notes(self, fit: Fit) -> list[str]:
        base, notes = fit.method.base, []
        if not _scale(fit):
            return []
        if steps := getattr(base, "stop_after", None):
            notes.append(
                f"Reweighting was stopped after at most {counted(steps, 'step')}, as asked, so it "
                "may not have converged."
            )
        if base.name != "mm" and (remote := _high_leverage(fit)):
            notes.append(
                f"The predictors are extreme in {_rows(remote)}, and {base.title} does not resist "
                'outliers there. Compare with base="mm".'
            )
        return notes

    def statistics(self, fit: Fit) -> dict[str, float]:
        if not (scale := _scale(fit)):
            return {}
        coef = _coef(fit)
        outlying = fit.design.rows.reduce(
            lambda block: int((np.abs(_residuals(coef, block)) > OUTLYING * scale).sum()),
            operator.add,
        )
        return {"robust scale": scale, "outlying rows": outlying}

    def tables(self, fit: Fit) -> dict[str, pd.DataFrame]:
        if not (_scale(fit) and isinstance(fit.design.rows, Rows)):
            return {}
        table = robust_weights(fit)
        sizes = table["scaled"].abs().to_numpy()
        outlying = np.flatnonzero(sizes > OUTLYING)
        worst = table.iloc[outlying[np.argsort(-sizes[outlying], kind="stable")[:LISTED]]]
        which = "The" if len(outlying) <= LISTED else f"The farthest {LISTED} of {len(outlying):,}"
        worst.attrs["label"] = f"{which} rows over {OUTLYING} robust scales from the unshrunk fit"
        return {"Down-weighted rows": worst} if len(worst) else {}


def robust_weights(fit: Fit) -> pd.DataFrame:
    """What a robust base made of each row, under the row's own label.

    The columns are the unshrunk fit's `residual`, that residual `scaled` by the robust scale (and
    by the row's case weight), and the `weight`, from 1 down to 0, that the row was given for it.
    """
    import pandas as pd

    base = fit.method.base
    if not isinstance(base, RobustBase):
        raise SpecificationError(
            f"The base '{base.name}' gives no robust weights. Use 'huber', 'bisquare' or 'mm'."
        )
    rows, scale = fit.design.rows.in_memory("Listing the robust weights"), _scale(fit)
    e = _all_residuals(fit, rows)
    scaled = e / scale if scale else np.zeros(len(e))
    columns = {
        "residual": e if rows.weights is None else e / np.sqrt(rows.weights),
        "scaled": scaled,
        "weight": base.psi.weight(scaled, np.asarray(base.c)),
    }
    index = pd.Index(fit.design.index)
    return pd.DataFrame(
        columns, index if any(index.names) else index.set_names(["row"] * index.nlevels)
    )


def _scale(fit: Fit) -> float:
    return float(fit.base_fit.details["scale"])


def _coef(fit: Fit) -> Array:
    """The estimate that set the weights: within exact restrictions, but before any others."""
    prepared = fit.solution.prepared
    if prepared.coordinates.exact is not None:
        return prepared.problem.coef(1.0)
    return prepared.base_fit.details["coef"]


def _residuals(coef: Array, block: Rows) -> Array:
    return times_root_weight(block, block.y - block.linear_predictor(coef))


def _all_residuals(fit: Fit, rows: Rows) -> Array:
    return by_row(rows, partial(_residuals, _coef(fit)))


def _rows(labels: list[object]) -> str:
    return f"row{'s' * (len(labels) > 1)} {listing(labels)}"


def _labels(fit: Fit, chosen: Array) -> list[object]:
    index = fit.design.index
    return [index[int(i)] for i in np.flatnonzero(chosen)]


def _high_leverage(fit: Fit) -> list[object]:
    rows, problem = fit.design.rows, fit.solution.problem
    if not isinstance(rows, Rows):
        return []
    root = problem.covariance_root(1.0)

    def of_block(block: Rows) -> Array:
        q = with_ones(block.matrix) @ root
        return dot(q, q) * (1.0 if block.weights is None else block.weights)

    leverage = by_row(rows, of_block)
    high = max(HIGH_LEVERAGE, TIMES_MEAN * leverage.mean())
    return _labels(fit, (leverage > high) & (leverage < 1 - 1e-8))  # 1 is a level's only row


def _zero_scale(fit: Fit) -> str:
    base, problem, rows = fit.method.base, fit.solution.problem, fit.design.rows
    rank, coef = int(problem.n - problem.nu), _coef(fit)
    heading = f"The robust scale is zero, so {base.title} has no weights or standard errors"
    if 2 * rank > fit.n and base.name != "mm":
        return (
            f"{heading}: {rank:,} coefficients can pass exactly through most of the {fit.n:,} "
            'rows. Use base="mm", which allows for that, or fewer predictors.'
        )
    spread = fit.base_fit.information.spread
    sizes = np.abs(coef) * np.r_[1, spread.raw / np.sqrt(spread.total)]
    plane = _equation(fit, coef * (sizes > 1e-9 * sizes.max()))
    found = f"most rows lie exactly on {plane}"
    if isinstance(rows, Rows):
        e = np.abs(_all_residuals(fit, rows))
        if off := _labels(fit, e > 1e3 * max(np.median(e), EPS * sizes.sum())):
            on = f"{fit.n - len(off):,} of {fit.n:,} rows"
            found = f"{on} lie exactly on {plane} (all but {_rows(off)})"
    return (
        f"{heading}: {found}. If that is the answer, no regression is needed. If the response is "
        'mostly one value, or is rounded, use base="ols" or a model for counts.'
    )


def _equation(fit: Fit, coef: Array) -> str:
    names = ["", *(f" {name}" for name in fit.design.names)]
    terms = [f"{coef[j]:.6g}{names[j]}" for j in np.flatnonzero(coef)] or ["0"]
    if len(terms) > 8:
        return "one plane"
    return f"{fit.design.response} = " + " + ".join(terms).replace("+ -", "- ")


FAMILY = Robust()
