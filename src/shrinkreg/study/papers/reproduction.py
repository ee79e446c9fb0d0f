"""`sr.reproduce`: a paper run again, its printed values beside ours, and its claims judged."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.data.types import Read, TableOrPath
from shrinkreg.errors import ShrinkregError, SpecificationError, require_known, unknown
from shrinkreg.model.display import Displayed
from shrinkreg.notice import Notice, note
from shrinkreg.study.papers import adepoju2017, idowu2023, jegede2022, lukman2019, oladapo2023
from shrinkreg.study.papers.examples import Example, ExampleData
from shrinkreg.study.papers.paper import Judgement, Paper
from shrinkreg.study.results import Simulation
from shrinkreg.study.runner import Progress, require_progress, simulate
from shrinkreg.study.scoring import ZERO
from shrinkreg.study.specification import Study
from shrinkreg.study.workers import DaskClient

ELSEWHERE = ("random", "bottom")  # the other directions of beta
LEVEL = 0.95
DRAWS_DIVISOR = 5  # the other directions of beta get no interval, and so need fewer draws

PAPERS = {
    module.PAPER.name: module.PAPER
    for module in (idowu2023, lukman2019, oladapo2023, jegede2022, adepoju2017)
}

Tables = dict[str, pd.DataFrame]  # by measure: cases down, estimators across


@dataclass(frozen=True, eq=False, repr=False)
class Reproduction(Displayed):
    """What `sr.reproduce` returns.

    In `claims` and `ranking` the sources are "printed", "ours" (the paper's β), and our runs with
    β "random" and on the last eigenvector, "bottom".

    Attributes:
        paper: its citation, study, printed tables and claims.
        example: its worked example, or None without the data for it.
        simulation: its study, run again.
        elsewhere: the same study with the other directions of β.
        changes: what the user changed in the study.

    Examples:
        >>> run = sr.reproduce("jegede2022", n=50, p=3, rho=0.9, draws=2, reps=20)
        >>> list(run.ranking.columns)
        ['printed', 'ours', 'random', 'bottom']
    """

    paper: Paper
    example: Example | None
    simulation: Simulation
    elsewhere: Simulation
    changes: Mapping[str, Any]

    @cached_property
    def table(self) -> pd.DataFrame:
        """Each printed value beside the median and central 95% of ours over the draws of X."""
        keys, parts = list(self.paper.keys), []
        for measure in self.paper.measures or ["mse"]:
            ours = self._sources["ours"][measure].stack(future_stack=True)
            by_draw = ours.unstack("draw").reindex(ours.index.droplevel("draw").unique())
            # At these plotting positions, a further draw falls inside with the stated probability.
            levels = [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]
            spread = np.quantile(by_draw, levels, axis=1, method="weibull")
            part = pd.DataFrame(spread.T, by_draw.index, ["median", "lower", "upper"])
            part.insert(0, "printed", self._printed_as_read(measure))
            if measure == "relative":  # the reference's is 1, which would pass for agreement
                part = part.drop(self.simulation.study.lineup.labels[0], level="estimator")
            parts.append(part.reset_index().assign(measure=measure))
        table = pd.concat(parts, ignore_index=True)
        inside = table.printed.between(table.lower, table.upper).astype("boolean")
        return table[["measure", *keys, "estimator", "printed", "median", "lower", "upper"]].assign(
            inside=inside.where(table.printed.notna()), ratio=table["median"] / table.printed
        )

    @cached_property
    def agreement(self) -> pd.DataFrame:
        """By measure and estimator: printed values, the share inside, and ours over them."""
        return (
            self.table.dropna(subset="printed")
            .groupby(["measure", "estimator"], sort=False)
            .agg(values=("ratio", "size"), inside=("inside", "mean"), ratio=("ratio", "median"))
            .astype({"inside": float})
        )

    @property
    def expected(self) -> float:
        """The share inside, if the paper ran our design. Few draws cannot span a central 95%."""
        draws = self.simulation.study.draws
        return min(LEVEL, (draws - 1) / (draws + 1))

    @cached_property
    def claims(self) -> pd.DataFrame:
        """By claim and source: the verdict, the share of cases for it, and the median ratio."""
        rows = [
            (claim.text, source, *outcome)
            for claim in self.paper.claims
            for source, tables in self._sources.items()
            if (outcome := claim.judge(tables[claim.measure]))
        ]
        frame = pd.DataFrame(rows, columns=["claim", "source", *Judgement._fields])
        return frame.set_index(["claim", "source"])

    @cached_property
    def ranking(self) -> pd.DataFrame:
        """By source, the geometric mean of each estimator's MSE over the first one's."""
        means = {}
        for source, tables in self._sources.items():
            ratios = tables["relative"]
            if "mse_zero" in tables:
                zero = tables["mse_zero"].iloc[:, 0] / tables["mse"].iloc[:, 0]
                ratios = ratios.assign(**{ZERO: zero})
            means[source] = np.exp(np.log(ratios).mean())
        return pd.DataFrame(means).sort_values("ours", kind="stable").rename_axis("estimator")

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        """What a reader should know of this run."""
        notices = []
        if self.changes:
            changed = ", ".join(f"{name} = {value}" for name, value in self.changes.items())
            notices.append(note("study_changed", f"The study was changed: {changed}."))
        if (table := self.simulation.table).failed.any():
            total = self.simulation.study.reps * self.simulation.study.draws
            text = (
                f"In the worst design, {table.failed.max() / total:.2%} of the replications gave "
                f"no estimate ({', '.join(self.simulation.failures.cause.unique())}). They are "
                "left out, and not redrawn."
            )
            notices.append(note("failures", text))
        return tuple(notices)

    @property
    def notes(self) -> tuple[str, ...]:
        """The texts of `notices`."""
        return tuple(notice.text for notice in self.notices)

    @cached_property
    def _sources(self) -> dict[str, Tables]:
        moved = self.elsewhere.by_draw
        sources = {"ours": self._widened(self.simulation.by_draw)}
        sources |= {beta: self._widened(moved[moved.beta == beta]) for beta in ELSEWHERE}
        if self.paper.printed:
            run = sources["ours"]["mse"].index.droplevel("draw").unique()
            printed = {m: t[t.index.isin(run)] for m, t in self.paper.printed.items()}
            sources = {"printed": printed} | sources
        for tables in sources.values():
            tables["relative"] = tables["mse"].div(tables["mse"].iloc[:, 0], axis=0)
        return sources

    def _widened(self, by_draw: pd.DataFrame) -> Tables:
        labels = pd.Index(self.simulation.study.lineup.labels, name="estimator")
        wide = by_draw.pivot(
            index=[*self.paper.keys, "draw"],
            columns="estimator",
            values=(measures := ["mse", "abs_bias", "mse_zero"]),
        )
        return {measure: wide[measure].reindex(columns=labels) for measure in measures}

    def _printed_as_read(self, measure: str) -> pd.Series | float:
        if not self.paper.printed:
            return np.nan
        table = self._sources["printed"][measure]
        again = {ours: table[column] for ours, column in self.paper.readings.items()}
        return table.assign(**again).rename_axis(columns="estimator").stack(future_stack=True)


def paper_named(name: str) -> Paper:
    if (paper := PAPERS.get(str(name).strip().lower())) is None:
        raise SpecificationError(unknown("paper", name, PAPERS))
    return paper


def reproduce(
    name: str,
    *,
    draws: int | None = None,
    data: TableOrPath | None = None,
    read: Read | None = None,
    workers: int | None = None,
    executor: Executor | DaskClient | None = None,
    progress: Progress | None = None,
    **changes: float | str | Sequence[float | str],
) -> Reproduction:
    """Run a paper's example and simulation again, and judge each of its claims by the result.

    Args:
        name: "idowu2023", "lukman2019", "oladapo2023", "jegede2022" or "adepoju2017".
        draws: of X, which the papers draw once and do not publish. Each has its own default.
        data, read: a file or frame for an example whose data are not shipped, and how to read it.
        workers, executor, progress: as for `sr.simulate`.
        **changes: to the study: reps, seed, standardise, or a setting that its tables vary.

    Returns:
        The printed values beside ours, and a verdict on each claim.

    Examples:
        >>> run = sr.reproduce("jegede2022", n=50, p=3, rho=0.9, draws=2, reps=20)
        >>> list(run.table.columns[-6:])
        ['printed', 'median', 'lower', 'upper', 'inside', 'ratio']
    """
    paper = paper_named(name)
    allowed = ["reps", "seed", "standardise", *paper.keys]
    require_known(f"setting of {paper.name} named", changes, allowed)
    if data is not None and not paper.needs:
        raise SpecificationError(f"The example of {paper.name} takes no data. Leave them out.")
    if read is not None and data is None:
        raise SpecificationError("read says how to read the example's data: give data too.")
    require_progress(progress)

    study = paper.study.replace(draws=paper.draws if draws is None else draws, **changes)
    moved = _with_other_directions(study)
    example = _example(paper, ExampleData(data, read))

    def run(part: Study, before: int) -> Simulation:
        def report(done: int, _: int) -> object:
            return progress and progress(before + done, _size(study) + _size(moved))

        return simulate(part, workers=workers, executor=executor, progress=report)

    return Reproduction(paper, example, run(study, 0), run(moved, _size(study)), changes)


def _with_other_directions(study: Study) -> Study:
    """The same study, with a beta of the same length that points elsewhere."""
    draws = math.ceil(study.draws / DRAWS_DIVISOR)
    if isinstance(slopes := study.cells[0].beta, str):
        return study.replace(beta=ELSEWHERE, length=1, draws=draws)
    length = float(np.linalg.norm(slopes))
    return study.replace(beta=ELSEWHERE, length=length, p=study.p or len(slopes), draws=draws)


def _example(paper: Paper, source: ExampleData) -> Example | None:
    if not paper.needs:
        return paper.example(source)
    try:
        return None if source.data is None else paper.example(source)
    except ShrinkregError as error:
        raise type(error)(f"{error} The example needs {paper.needs}.") from None


def _size(study: Study) -> int:
    return len(study.cells) * study.draws * study.reps
