"""A study's results, as tidy tables."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from shrinkreg import checks
from shrinkreg.core.arrays import Array
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.core.status import Status
from shrinkreg.data.survival import Surv
from shrinkreg.errors import SpecificationError, listing, require_known, unknown
from shrinkreg.model.display import Displayed, publish
from shrinkreg.notice import Notice, note
from shrinkreg.study.exhibits import settings_of
from shrinkreg.study.samples import Population, Truth
from shrinkreg.study.scoring import COUNTS
from shrinkreg.study.specification import Study
from shrinkreg.study.tally import CAUSES, TIE, Average, Record, shared_wins

if TYPE_CHECKING:
    from pathlib import Path

    import pandas as pd

OFTEN_CLIPPED = 0.25  # of the replications


class Sample(NamedTuple):
    """One replication's data, as the estimators saw them.

    Attributes:
        x: (n, p) the predictors, with any leverage outliers.
        y: (n,) the response, or an `sr.Surv` of censored times.
        truth: what y was drawn from.
    """

    x: Array
    y: Array | Surv
    truth: Truth


@dataclass(frozen=True, eq=False, repr=False)
class Simulation(Displayed):
    """What `sr.simulate` returns. `table` has a row for each cell, k and d, and estimator.

    Attributes:
        study: what was run.
        reused: the number of cells that came from the checkpoint.

    Examples:
        >>> study = sr.Study(rho=0.99, beta="random", estimators=["none", "adaptive"], reps=200)
        >>> result = sr.simulate(study)
        >>> list(result.ranking.index)
        ['adaptive', 'none']
        >>> result.sample(rep=7).x.shape
        (50, 4)
    """

    study: Study
    _records: tuple[Record, ...]
    reused: int = 0

    @cached_property
    def settings(self) -> list[str]:
        """The columns that tell one comparison from another."""
        return list(settings_of(self.study))

    @cached_property
    def _by_draw(self) -> dict[str, Array]:
        return {name: self._stacked(name) for name in self.study.scoring.columns}

    def _stacked(self, name: str) -> Array:
        """(draws, cells, settings of k and d, estimators)."""
        if f"versus/{name}" in self._records[0]:
            return np.stack([record[f"versus/{name}"] for record in self._records], axis=1)
        values = np.stack([record[f"each/{name}"] for record in self._records], axis=1)
        return values[:, :, self.study.lineup.index]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Means and counts over all replications and draws of X.

        A column that ends in `_se` is the Monte Carlo standard error of the one before it.

        - `mse`, `variance`: summed over the slopes. For one draw of X, `mse` is `bias`² more.
        - `mse_exact`: without simulation error, for a filter at fixed k and d on least squares.
        - `mse_zero`: that of the constant estimate 0.
        - `bias`, `abs_bias`: the length of the mean error, and the sum of its absolute entries.
        - `prediction`: the mean squared error of the fitted linear predictor, at the rows of X.
        - `coverage`, `width`: of the intervals, averaged over the slopes.
        - `size`, `power`: the share of tests that reject, among the slopes of 0 and the others.
        - `mean_k`, `mean_d`, ...: the mean value used; ∞ if a search ever chose that.
        - `difference`, `beats`: the squared error less the first estimator's, and the replications
          in which that is negative.
        - `clipped`: the share of replications in which a rule fell outside its domain.
        - `wins`: the replications in which it has the least squared error. Ties are shared.
        - `failed`: those without an estimate, which are left out of its measures.
        - `fallbacks`: those with an estimate although the base had no unique one.
        """
        columns: dict[str, Array] = {}
        for name, values in self._by_draw.items():
            if name in COUNTS:
                columns[name] = values.sum(axis=0)
            elif (errors := self._by_draw.get(f"{name}_se")) is not None:
                average = Average()
                for value, se in zip(values, errors, strict=True):
                    average.add(value, se)
                columns[name], columns[f"{name}_se"] = average.result()
            elif name not in columns:
                with np.errstate(invalid="ignore"):
                    columns[name] = np.nansum(values, axis=0) / (~np.isnan(values)).sum(axis=0)
        return self._frame(columns)

    @cached_property
    def by_draw(self) -> pd.DataFrame:
        """The same columns for each draw of X."""
        columns = {name: np.moveaxis(values, 0, -1) for name, values in self._by_draw.items()}
        return self._frame(columns, draw=np.arange(self.study.draws))

    @cached_property
    def failures(self) -> pd.DataFrame:
        """How many replications gave no estimate, by cause."""
        counts = np.stack([self._stacked(f"cause/{c}").sum(axis=0) for c in CAUSES.values()], -1)
        frame = self._frame({"failed": counts}, cause=list(CAUSES.values()))
        return frame[frame.failed > 0].reset_index(drop=True)

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """By `ratio`, the geometric mean of `relative` over all comparisons."""
        import pandas as pd

        table, mse, relative = self.table, self.wide("mse"), self.relative
        reps = self.study.reps * self.study.draws
        with np.errstate(all="ignore"):
            logs = np.log(relative)
        # Where the reference has no estimate there is no ratio. Any other gap may hide a loss.
        compared = logs.iloc[:, 0].notna()
        logs = logs[compared]
        scores = relative.where(compared, mse, axis=0)
        least = scores.le((1 + TIE) * scores.min(axis=1), axis=0)
        by_estimator = table.groupby("estimator", sort=False)
        frame = pd.DataFrame(
            {
                "ratio": np.exp(logs.mean(skipna=False)),
                "worst_ratio": np.exp(logs.max(skipna=False)),
                "best": pd.Series(shared_wins(least.to_numpy().T), mse.columns),
                "wins": by_estimator.wins.sum() / (len(mse) * reps),
                "failed": by_estimator.failed.sum(),
            }
        )
        for beta in table.beta.unique():
            part = logs[logs.index.get_level_values("beta") == beta]
            frame[f"ratio_{beta}"] = np.exp(part.mean(skipna=False))
        return frame.rename_axis("estimator").sort_values("ratio", kind="stable")

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        """What a reader of these results should be told."""
        kinds = self._failure_notices(), self._tuning_notices(), self._design_notices()
        return tuple(chain(self.study.notices, *kinds))

    def _failure_notices(self) -> Iterator[Notice]:
        table, reps = self.table, self.study.reps * self.study.draws
        if table.failed.any():
            causes = ", ".join(self.failures.cause.unique()).replace("_", " ")
            failing = listing(table.estimator[table.failed > 0].unique(), most=4)
            yield note(
                "failures",
                f"In up to {table.failed.max():,} of a cell's {reps:,} replications, {failing} "
                f"gave no estimate ({causes}). Those are left out of their measures and not "
                "redrawn, which flatters an estimator that fails on hard samples. Ratios and "
                "differences of MSE use only the samples that both estimators could fit.",
            )
        if (curved := table.mse.isna() & table.prediction.notna()).any():
            yield note(
                "no_coefficients",
                f"The predictions of {listing(table.estimator[curved].unique(), most=4)} are not "
                "linear on the scale of the base's link, so there are no coefficients to score. "
                "Compare by the measure 'prediction'.",
            )
        if lacking := without_intervals(self):
            text = f"There are no intervals or tests to measure for {listing(lacking, most=4)}."
            if self.study.interval == "wald":
                text += (
                    " Wald's need a standard error, and an estimator that chooses its terms, as "
                    "the lasso does, has none. Leave out interval= to measure the default ones."
                )
            yield note("no_intervals", text)
        if table.fallbacks.any():
            giving = listing(table.estimator[table.fallbacks > 0].unique(), most=4)
            yield note(
                "fallbacks",
                f"In up to {table.fallbacks.max():,} of a cell's replications the base had no "
                f"unique estimate, and {giving} gave one all the same. Those count in the "
                "measures, and as fallbacks.",
            )

    def _tuning_notices(self) -> Iterator[Notice]:
        if tuned := self.study.lineup.left_to_default:
            each = (f"{listing(names)} of '{label}'" for label, names in tuned.items())
            yield note(
                "tuned_by_default",
                f"No value or rule was given for {'; '.join(each)}. Each was tuned on every "
                "sample by its default rule, which for a filter is 'auto'.",
            )
        table = self.table
        if (often := table.clipped >= OFTEN_CLIPPED).any():
            yield note(
                "clipped",
                f"The rule of {listing(table.estimator[often].unique(), most=4)} fell outside its "
                f"parameter's domain in up to {table.clipped.max():.0%} of a cell's replications, "
                "and the nearer end was used. There the results are those of that fixed value.",
            )

    def _design_notices(self) -> Iterator[Notice]:
        """Ways in which the study's own settings may mislead."""
        table, mse, zero = self.table, self.wide("mse"), self.wide("mse_zero")
        if beaten := int((zero.iloc[:, 0] < mse.min(axis=1)).sum()):
            yield note(
                "zero_wins",
                f"The constant 0, which ignores the data, beats every estimator in {beaten} of "
                f"{len(mse)} comparisons. Those reward shrinking, not estimating.",
            )
        if set(table.beta) == {"top"}:
            yield note(
                "leading_eigenvector",
                "beta is the leading eigenvector, where any shrinkage wins. Leave beta out to "
                "try other directions too.",
            )
        if self.study.draws == 1 and (drawn := _drawn_once(self.study)):
            yield note(
                "one_draw",
                f"The figures and their standard errors are for this {drawn} only: it was drawn "
                "once, and another draw can change an MSE severalfold. Set draws to 20 or more to "
                "average over it.",
            )
        if any(cell.leverage for cell in self.study.cells):
            yield note(
                "leverage",
                "Leverage outliers move along the leading principal component. The small "
                "eigenvalues of X'X, which make the collinearity, stay as they were; the largest "
                "grows, and the condition number with it.",
            )
        if self.study.scoring.significance and table["size"].isna().all() and table.power.count():
            text = 'No true slope is 0, so no test\'s size is measured. Try beta="sparse".'
            yield note("no_null", text)
        if imprecise := int((table.mse_se > 0.2 * table.mse).sum()):
            yield note(
                "simulation_error",
                f"In {imprecise} of {len(table)} rows the MSE's standard error is over a fifth of "
                f"it. Raise {'draws' if self.study.draws > 1 else 'reps'}; if that does not help, "
                "the errors are heavy-tailed and the MSE may not exist.",
            )

    @property
    def notes(self) -> tuple[str, ...]:
        """The texts of `notices`."""
        return tuple(notice.text for notice in self.notices)

    def wide(self, measure: str = "mse") -> pd.DataFrame:
        """One measure as papers print it: comparisons down, estimators across."""
        import pandas as pd

        self.study.scoring.require(measure)
        labels = self.study.lineup.labels
        rows = pd.MultiIndex.from_frame(self.table[self.settings].iloc[:: len(labels)])
        return pd.DataFrame(
            self.table[measure].to_numpy(copy=True).reshape(len(rows), -1), rows, labels
        )

    @cached_property
    def relative(self) -> pd.DataFrame:
        """As `wide`, each MSE over the first estimator's, on the samples that both could fit.

        Otherwise an estimator would gain by failing on the hard ones.
        """
        import pandas as pd

        own, first = (np.nansum(self._stacked(f"{k}_mse"), axis=0) for k in ("paired", "reference"))
        mse = self.wide("mse")
        with np.errstate(all="ignore"):
            return pd.DataFrame(np.reshape(own / first, mse.shape), mse.index, mse.columns).where(
                mse.notna()
            )

    def paired(self, estimator: str | None = None, against: str | None = None) -> pd.DataFrame:
        """Differences in squared error, over the `both` replications in which neither failed.

        A negative `difference` favours `estimator`. Without names, it gives every pair.
        """
        labels = self.study.lineup.labels
        chosen = []
        for name in (estimator, against):
            if name is not None and name not in labels:
                raise SpecificationError(unknown("estimator in this study named", name, labels))
            chosen.append([i for i, label in enumerate(labels) if name in (None, label)])
        rows, others = np.ix_(*chosen)
        columns = {
            name: np.array([record[f"pairs/{name}"][:, rows, others] for record in self._records])
            for name in ("difference", "difference_se", "beats", "both")
        }
        first, second = ([labels[i] for i in positions] for positions in chosen)
        frame = self._frame(columns, estimator=first, against=second)
        return frame[frame.estimator != frame.against].reset_index(drop=True)

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Every replication's coefficients and tuning; NaN where `status` says why it has none."""
        import pandas as pd

        study = self.study
        if not study.keep:
            raise SpecificationError("To get every replication's estimates, set keep=True.")
        names = [INTERCEPT, *max((cell.names for cell in study.cells), key=len)]
        shape = (len(self._records), *study.lineup.index.shape, study.draws, study.reps)
        coef = np.full((len(names), *shape), np.nan)
        others: dict[str, Array] = defaultdict(lambda: np.full(shape, np.nan))
        for cell, record in enumerate(self._records):
            for key in (key for key in record if key.startswith("kept/")):
                values = record[key].swapaxes(0, 1)[study.lineup.index]
                if key == "kept/coef":
                    coef[: values.shape[-1], cell] = np.moveaxis(values, -1, 0)
                else:
                    others[key.removeprefix("kept/")][cell] = values
        codes, which = np.unique(others.pop("status").ravel(), return_inverse=True)
        status = pd.Categorical.from_codes(which, list(map(_status, codes)))
        taken = {*self.settings, "estimator", "draw", "rep", "status", *others}
        names = [f"coef_{name}" if name in taken else name for name in names]
        columns = {"status": status, **dict(zip(names, coef, strict=True)), **others}
        return self._frame(columns, draw=np.arange(study.draws), rep=np.arange(study.reps))

    def sample(self, rep: int = 0, draw: int = 0, **settings: float | str) -> Sample:
        """One replication's data again, from the cell with these settings, such as n=50."""
        study = self.study
        for name, index, count in (("rep", rep, study.reps), ("draw", draw, study.draws)):
            if checks.whole(name, index, 0) >= count:
                raise SpecificationError(f"{name} must be from 0 to {count - 1}, not {index}.")
        require_known("setting of a cell", settings, study.cells[0].labels)
        cells = [c for c in study.cells if all(c.labels[k] == v for k, v in settings.items())]
        if len(cells) != 1:
            varied = [
                k for k in study.cells[0].labels if len({c.labels[k] for c in study.cells}) > 1
            ]
            raise SpecificationError(
                f"{len(cells)} cells have these settings. Name one by the values that the table "
                f"shows for {', '.join(varied or settings)}."
            )
        population = Population(cells[0], int(draw))
        rows = population.rows(range(int(rep), int(rep) + 1))
        y = Surv(rows.y[0], rows.extra["status"][0]) if cells[0].base.censored else rows.y[0]
        return Sample(population.x.copy(), y, population.truth)

    def publish(self, folder: str | os.PathLike[str], **more: Any) -> list[Path]:
        """Write the study's `tables` and `figures` as files for a LaTeX paper, and list them.

        Args:
            folder: is made if need be. Its `proof.tex` is an article that holds them all.
            more: other tables by name, such as the summary of a comparison on real data.
        """
        return publish(self, folder, more)

    def _frame(self, columns: dict[str, Array], **inner: Any) -> pd.DataFrame:
        """These columns, after those that name the rows, with `inner` varying fastest."""
        import pandas as pd

        cells, lineup = self.study.cells, self.study.lineup
        inner = {"estimator": lineup.labels} | inner
        axes = [
            {k: [c.labels[k] for c in cells] for k in self.settings if k in cells[0].labels},
            {k: [point[k] for point in lineup.settings] for k in lineup.settings[0]},
            *({name: values} for name, values in inner.items()),
        ]
        shape = (len(cells), len(lineup.settings), *map(len, inner.values()))
        keys = {}
        for axis, positions in zip(axes, np.indices(shape, sparse=True), strict=True):
            at = np.broadcast_to(positions, shape).ravel()
            for name, values in axis.items():
                keys[name] = pd.Index([np.nan if v is None else v for v in values]).take(at)
        return pd.DataFrame(keys | {name: values.ravel() for name, values in columns.items()})


def without_intervals(result: Simulation) -> list[str]:
    """The estimators that gave estimates in some cell, but not the intervals asked for."""
    table, measures = result.table, result.study.scoring.of_intervals
    lacking = table[measures].isna().all(axis=1) & table.prediction.notna()
    return list(table.estimator[lacking].unique()) if measures else []


def _drawn_once(study: Study) -> str | None:
    """What is random in a study besides the responses."""
    if study.x is None:
        return "X"
    return "beta" if any(cell.labels["beta"] == "random" for cell in study.cells) else None


def _status(code: float) -> str:
    return ", ".join(name for cause, name in CAUSES.items() if Status(int(code)) & cause) or "ok"
