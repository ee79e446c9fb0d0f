"""The bootstrap: the whole method, tuning included, repeated on batches of resampled data."""

from __future__ import annotations

import operator
from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.core.status import Status
from shrinkreg.core.threads import map_reduce
from shrinkreg.engine import shrink
from shrinkreg.errors import EstimationError, warn
from shrinkreg.inference import intervals
from shrinkreg.inference.draws import generator, require_draws
from shrinkreg.inference.normal import Interval, critical
from shrinkreg.model.inference.resampling import resampler
from shrinkreg.model.inference.sandwich import require_base
from shrinkreg.model.snapshots import ChangedError, Watched
from shrinkreg.shrinkage.catalogue import NONE

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit

DRAWS = 2000
BATCH = 250  # draws; fixed, like all that sets the batches, so that the cores do not matter
BATCH_VALUES = 4_000_000
TOLERATED = 0.01  # the share of failed draws past which the intervals come with a warning


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap:
    """The draws that gave an estimate, indexed by their number, and an account of the others."""

    coef: pd.DataFrame
    tuning: pd.DataFrame
    failures: dict[str, int]  # by cause
    scheme: str  # what was resampled
    dof: float

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    @property
    def se(self) -> pd.Series:
        """The spread of the estimate, with that of its tuning."""
        return self.coef.std().rename("se")

    @property
    def label(self) -> str:
        failed = f", of which {self.failed:,} failed" if self.failed else ""
        return (
            f"bootstrap percentiles of {len(self.coef) + self.failed:,} re-tuned draws "
            f"({self.scheme}){failed}; they ignore the bias of shrinkage"
        )

    def __repr__(self) -> str:
        return f"{self.interval().assign(se=self.se)}\n95% {self.label}"

    def interval(self, level: float = 0.95) -> pd.DataFrame:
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


def percentiles(draws: Array, level: float, dof: float) -> Interval:
    """Taken as far out as t is beyond the normal, since the draws treat σ as known."""
    from scipy.special import ndtr

    outside = float(ndtr(-critical(level, dof)))
    return Interval(*np.quantile(draws, [outside, 1 - outside], axis=0, method="weibull"))


def bootstrap(fit: Fit, draws: int, seed: Any) -> Bootstrap:
    import pandas as pd

    require_draws(draws, len(fit.solution.coef), least=20)
    require_base(fit, "The bootstrap", 'Use method="posterior".')
    source = resampler(fit)
    _require_unchanged(fit)
    size = int(np.clip(BATCH_VALUES // source.size, source.least, BATCH))
    counts = np.diff(np.r_[0:draws:size, draws])

    def batch(job: tuple[int, np.random.Generator]) -> list[Array]:
        solution = shrink(source.prepare(*job), fit.method)
        tuning = (np.broadcast_to(solution.tuned.values[name], job[0]) for name in fit.tuning)
        # Unshrunk, a draw that misses all the rows of a rare level has no coefficient for it.
        lost = (solution.problem.p < fit.solution.problem.p) & (fit.method.estimator is NONE)
        status = solution.status | Status.NOT_UNIQUE.where(lost)
        return [np.column_stack([status, solution.coef, *tuning])]

    jobs = list(zip(counts, generator(seed).spawn(len(counts)), strict=True))
    found = np.concatenate(map_reduce(batch, operator.add, jobs))
    status, coef, tuning = np.split(found, [1, 1 + len(fit.solution.coef)], axis=1)
    good = np.flatnonzero(status == 0)
    failures = Counter(_cause(int(code)) for code in status[status != 0])
    _report(failures, draws)
    coef = np.where(intervals.constant(fit.solution.prepared), np.nan, fit.unless_aliased(coef))
    return Bootstrap(
        pd.DataFrame(coef[good][:, fit.shown], good, fit.terms),
        pd.DataFrame(tuning[good], good, list(fit.tuning)),
        dict(failures),
        source.scheme,
        float(fit.base_normal.dof),
    )


def _require_unchanged(fit: Fit) -> None:
    """The watch on large data sees only some rows. One more fit, among so many, sees them all."""
    prepared, rows = fit.solution.prepared, fit.design.rows
    if isinstance(getattr(rows, "x", None), Watched):
        then = intervals.base_normal(prepared)
        if (np.abs(prepared.on(rows).problem.coef(1.0) - then.estimate) > 1e-3 * then.se).any():
            raise ChangedError


def _cause(code: int) -> str:
    return str(next(iter(Status(code))).name).lower().replace("_", " ")


def _report(failures: Counter[str], draws: int) -> None:
    causes = ", ".join(f"{count:,} {cause}" for cause, count in failures.most_common())
    account = f"{failures.total():,} of {draws:,} bootstrap draws gave no estimate ({causes})."
    if 2 * failures.total() > draws:
        raise EstimationError(f"{account} Use the default intervals, or the default estimator.")
    if failures.total() > TOLERATED * draws:
        warn(f"{account} They are left out, so the intervals are likely to be too narrow.")
