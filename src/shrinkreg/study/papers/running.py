"""`sr.reproduce`: a paper's example, its study, and the same study with other directions of β."""

import math
from collections.abc import Sequence
from concurrent.futures import Executor

import numpy as np

from shrinkreg.data.types import Read, TableOrPath
from shrinkreg.errors import ShrinkregError, SpecificationError, unknown
from shrinkreg.study.papers import adepoju2017, idowu2023, jegede2022, lukman2019, oladapo2023
from shrinkreg.study.papers.examples import Example, ExampleData
from shrinkreg.study.papers.paper import Paper
from shrinkreg.study.papers.reproduction import ELSEWHERE, Reproduction
from shrinkreg.study.results import Simulation
from shrinkreg.study.runner import Progress, simulate
from shrinkreg.study.specification import Study
from shrinkreg.study.workers import DaskClient

DRAWS_DIVISOR = 5  # the other directions of beta get no interval, and so need fewer draws

PAPERS = {
    module.PAPER.name: module.PAPER
    for module in (idowu2023, lukman2019, oladapo2023, jegede2022, adepoju2017)
}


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
    for word in changes.keys() - set(allowed):
        raise SpecificationError(unknown(f"setting of {paper.name} named", word, allowed))
    if data is not None and not paper.needs:
        raise SpecificationError(f"The example of {paper.name} takes no data. Leave them out.")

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
