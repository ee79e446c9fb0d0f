"""A paper's worked example: its printed figures beside ours, and what follows from them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from shrinkreg.data import Design, read_design
from shrinkreg.model.fitting import fit_design
from shrinkreg.model.method import Method
from shrinkreg.model.result import Fit
from shrinkreg.shrinkage.shrinker import Shrinker

MSE = "MSE"
PRINTED_PRECISION = 1e-3  # the papers round to four digits or more
# As the papers fit: X is not scaled, and any intercept is shrunk with the rest.
COORDINATES = {"scale": "none", "intercept": "shrunk"}


class ExampleData(NamedTuple):
    """The user's copy of data that are not shipped."""

    data: Any
    read: Any

    def design(self, formula: str) -> Design:
        return read_design(formula, self.data, read=self.read)


class CheckedClaim(NamedTuple):
    claim: str
    holds: bool
    evidence: str


@dataclass(frozen=True, eq=False)
class Example:
    title: str
    table: pd.DataFrame  # by estimator, and by source: "printed" or "ours"
    findings: Sequence[CheckedClaim]
    caption: str = ""
    warnings: Sequence[str] = ()


def fitted(design: Design, estimator: str | Shrinker, **options: Any) -> Fit:
    return fit_design(design, Method.of(estimator, COORDINATES | options))


def figures(fits: Mapping[str, Fit]) -> pd.DataFrame:
    """A row for each fit: its coefficients and plug-in MSE."""
    return pd.DataFrame({name: {**fit.coef, MSE: fit.mse} for name, fit in fits.items()}).T


def as_printed(rows: Mapping[str, Sequence[float]], like: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(list(rows.values()), list(rows), like.columns)


def beside(printed: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
    both = pd.concat({"printed": printed, "ours": ours}).swaplevel()
    order = [(name, source) for name in ours.index for source in ("printed", "ours")]
    return both.loc[[row for row in order if row in both.index]].rename_axis(
        ["estimator", "source"]
    )


def recovered(claim: str, printed: pd.DataFrame, ours: pd.DataFrame) -> CheckedClaim:
    """Whether every printed figure is ours, to within its rounding."""
    close = np.isclose(ours.loc[printed.index, printed.columns], printed, PRINTED_PRECISION, 1e-4)
    return CheckedClaim(claim, bool(close.all()), f"{close.sum()} of {close.size} figures agree.")


def least(claim: str, winners: Sequence[str], mse: pd.Series) -> CheckedClaim:
    """Whether these, and only these, have the least plug-in MSE."""
    own, rivals = mse[list(winners)], mse.drop(list(winners))
    evidence = ", ".join(f"{name} has {_shown(value)}" for name, value in own.items())
    evidence += f"; the best of the rest, {rivals.idxmin()}, has {_shown(rivals.min())}."
    return CheckedClaim(claim, bool(own.max() < rivals.min()), evidence)


def other_data(design: Design, printed: Sequence[float], unshrunk: Fit) -> list[str]:
    """What became of the user's rows, and a warning if they cannot be the paper's."""
    warnings = [*design.warnings]
    if not np.allclose(unshrunk.coef, printed, PRINTED_PRECISION, 1e-4):
        warnings.append(
            "These do not seem to be the paper's data: the unshrunk coefficients are not the "
            "printed ones. The example's verdicts are about your file, not about the paper."
        )
    return warnings


def _shown(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.4g}"
