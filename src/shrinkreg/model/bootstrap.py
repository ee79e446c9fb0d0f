"""A fit's bootstrap draws, with their names and an account of those that failed."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from shrinkreg.checks import Seed, generator, require_draws
from shrinkreg.core.arrays import Array
from shrinkreg.core.status import Status
from shrinkreg.errors import EstimationError, warn
from shrinkreg.inference import intervals
from shrinkreg.inference.bootstrap import percentiles, repeat, resampler
from shrinkreg.model.estimates import Estimates
from shrinkreg.model.unshared import Unshared

if TYPE_CHECKING:
    import pandas as pd

DRAWS = 2000
TOLERATED = 0.01  # the share of failed draws past which the intervals come with a warning


class Resampling(TypedDict, total=False):
    draws: int
    seed: Seed


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Unshared):
    """The draws that gave an estimate, indexed by their number, and an account of the others.

    Attributes:
        coef: each draw's coefficients. A control's are NaN if over 1% of the draws lack its level.
        tuning: each draw's parameters.
        failures: how many draws gave no estimate, by cause.
        scheme: what was resampled.
        dof: the degrees of freedom by which each coefficient's percentiles are widened.

    Examples:
        >>> fit = sr.fit("y ~ .", sr.datasets.load("portland_cement"), "ridge", k="hkb")
        >>> draws = fit.bootstrap(200)
        >>> draws.coef.shape, list(draws.tuning), draws.scheme
        ((200, 5), ['k'], 'residuals resampled')
    """

    coef: pd.DataFrame
    tuning: pd.DataFrame
    failures: dict[str, int]
    scheme: str
    dof: Array

    @property
    def failed(self) -> int:
        """How many draws gave no estimate."""
        return sum(self.failures.values())

    @property
    def se(self) -> pd.Series:
        """The spread of the estimate, with that of its tuning."""
        return self.coef.std().rename("se")

    @property
    def label(self) -> str:
        """What the intervals are, in words."""
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        lacking = ", and a term that draws cannot estimate has none" * self.se.hasnans
        return (
            f"bootstrap percentiles of {len(self.coef) + self.failed:,} re-tuned draws "
            f"({self.scheme}){failed}; they ignore the bias of shrinkage{lacking}"
        )

    def __repr__(self) -> str:
        return f"{self.interval().assign(se=self.se)}\n95% {self.label}"

    def interval(self, level: float = 0.95) -> pd.DataFrame:
        """Percentile intervals at this `level`, as columns `lower` and `upper`."""
        import pandas as pd

        limits = percentiles(self.coef.to_numpy(), level, self.dof)
        frame = pd.DataFrame(limits._asdict(), self.coef.columns)
        frame.attrs = {
            "method": "bootstrap",
            "level": level,
            "label": self.label,
            "failed": self.failed,
        }
        return frame


def bootstrap(estimates: Estimates, draws: int, seed: Seed) -> Bootstrap:
    import pandas as pd

    solution, prepared, design = estimates.solution, estimates.prepared, estimates.design
    require_draws(draws, len(solution.coef), least=20)
    instead = "Use the default intervals: leave out method=, draws= and seed=."
    intervals.require_residuals(prepared, "The bootstrap", instead)
    source = resampler(prepared, estimates.covariance, design.groups)
    status, coef, tuning = repeat(solution, estimates.method, source, draws, generator(seed))
    good = np.flatnonzero(status == 0)
    failures = Counter(_cause(int(code)) for code in status[status != 0])
    _report(failures, draws)
    unseen = intervals.constant(prepared) | estimates.base_normal.withheld
    # The draws that have a rare level vary less than all of them would.
    unseen = unseen | (np.isnan(coef[good]).mean(axis=0) > TOLERATED)
    coef = np.where(unseen, np.nan, estimates.unless_aliased(coef))
    return Bootstrap(
        pd.DataFrame(coef[good][:, estimates.reported], good, estimates.terms),
        pd.DataFrame(tuning[good], good, list(solution.tuned.values)),
        dict(failures),
        source.scheme,
        np.broadcast_to(estimates.base_normal.dofs, len(solution.coef))[estimates.reported],
    )


def _cause(code: int) -> str:
    return str(next(iter(Status(code))).name).lower().replace("_", " ")


def _report(failures: Counter[str], draws: int) -> None:
    causes = ", ".join(f"{count:,} {cause}" for cause, count in failures.most_common())
    account = f"{failures.total():,} of {draws:,} bootstrap draws gave no estimate ({causes})."
    if 2 * failures.total() > draws:
        advice = "Use the default intervals, or the default estimator."
        if _cause(Status.NOT_UNIQUE) in failures:
            advice += " If a factor gives fixed effects, name it in controls=."
        raise EstimationError(f"{account} {advice}")
    if failures.total() > TOLERATED * draws:
        warn(f"{account} They are left out, so the intervals are likely to be too narrow.")
