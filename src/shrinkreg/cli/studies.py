"""`shrinkreg simulate` and `reproduce`."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

import typer

import shrinkreg as sr
from shrinkreg.cli.options import OUTPUT, TABLE, ForPaper, Reading, given, option, pairs_of
from shrinkreg.cli.output import (
    Output,
    check_picture,
    check_target,
    draw,
    require_distinct,
    tell,
    write,
)
from shrinkreg.errors import SpecificationError
from shrinkreg.render.document import Document

RUN = "The run"
FIRST_PROGRESS_SECONDS = 5  # before a log gets its first line of progress; each wait is then longer

Workers = Annotated[int | None, option(RUN, "N", "By default, one for each core.")]


def simulate(
    file: Annotated[Path, typer.Argument(help="A study, as a TOML file.")],
    output: Output,
    table: ForPaper,
    measure: Annotated[
        list[str] | None,
        option(TABLE, "NAME", "mse, bias, prediction, coverage, size, power, mean_k, wins, ..."),
    ] = None,
    across: Annotated[
        list[str] | None,
        option(TABLE, "NAME", "What runs across the columns: a setting, estimator or measure."),
    ] = None,
    split: Annotated[
        list[str] | None, option(TABLE, "NAME", "Give a table for each value of this setting.")
    ] = None,
    where: Annotated[
        list[str] | None, option(TABLE, "NAME=VALUE", "Show only these cells or estimators.")
    ] = None,
    relative: Annotated[
        bool, option(TABLE, "", "Divide by the first estimator's value.", "--relative")
    ] = False,
    se: Annotated[bool, option(TABLE, "", "Show Monte Carlo standard errors.", "--se")] = False,
    plot: Annotated[
        Path | None, option(OUTPUT, "FILE", "Also draw the results: .png, .pdf or .svg.")
    ] = None,
    kind: Annotated[
        str | None, option(OUTPUT, "NAME", "What --plot draws: ratios, lines, ranks or errors.")
    ] = None,
    publish: Annotated[
        Path | None, option(OUTPUT, "FOLDER", "Also write every table and figure, for LaTeX.")
    ] = None,
    estimates: Annotated[
        Path | None, option(OUTPUT, "FILE", "Also write every replication's estimates, as CSV.")
    ] = None,
    workers: Workers = None,
    scheduler: Annotated[
        str | None, option(RUN, "ADDRESS", "Run on the Dask cluster at this address.")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        option(RUN, "FILE", "Where finished cells are saved. By default, beside the study."),
    ] = None,
    no_checkpoint: Annotated[
        bool, option(RUN, "", "Neither save cells nor reuse them.", "--no-checkpoint")
    ] = False,
) -> None:
    """Run a Monte Carlo study. If it is interrupted, the same command resumes it."""
    from shrinkreg.render import manuscript
    from shrinkreg.study import exhibits

    study = sr.Study.load(file)
    study = study.replace(keep=True) if estimates else study
    exhibits.check(study)
    asked = {"measure": measure, "across": across, "split": split, "where": _where(where)}
    options = table.arguments | given(asked | {"relative": relative or None, "se": se or None})
    paper = options.pop("paper")
    exhibits.tables_of(study, options)
    if kind and not plot:
        raise SpecificationError("--kind chooses what --plot draws. Give --plot FILE too.")
    if plot:
        drawing = _drawing(kind or "ratios", options)
        exhibits.Chart.of(study, drawing)
    if publish:
        manuscript.check_folder(publish)
    if no_checkpoint and checkpoint:
        raise SpecificationError("Give --checkpoint or --no-checkpoint, not both.")
    if not (no_checkpoint or checkpoint) and file.is_file() and os.access(file.parent, os.W_OK):
        checkpoint = file.with_name(f"{file.name}.checkpoint")
    inputs = [file, study.x if isinstance(study.x, Path) else None]
    output.check(*inputs)
    if plot:
        check_picture(plot, inputs)
    for target in filter(None, [estimates, checkpoint]):
        check_target(target, inputs)
    others = {"--plot": plot, "--estimates": estimates, "the checkpoint": checkpoint}
    require_distinct({"--output": output.output} | others)

    try:
        with _ending_on_sigterm(), _cluster(scheduler) as client, progress_bar() as progress:
            result = sr.simulate(
                study, workers=workers, executor=client, checkpoint=checkpoint, progress=progress
            )
    except (KeyboardInterrupt, SystemExit):
        saved = f" Finished cells are in {checkpoint}; the same command resumes."
        tell(f"Stopped.{saved}" if checkpoint else "Stopped.")
        raise
    if result.reused:
        tell(f"Took {result.reused:,} of {len(study.cells):,} cells from {checkpoint}.")
    output.show(result.summary(paper=paper, **options))
    if plot:
        draw(plot, result, **drawing)
    if publish:
        files = manuscript.write(result, publish, {}, options)
        tell(f"Wrote {len(files)} files in {publish}. To see them all, compile {files[-1].name}.")
    if estimates:
        write(estimates, Document("", sheet=result.estimates).to_csv())
        tell(f"Wrote {estimates}")


def reproduce(
    output: Output,
    reading: Reading,
    name: Annotated[
        str | None, typer.Argument(help="The paper, such as idowu2023. Without it, list them.")
    ] = None,
    draws: Annotated[
        int | None, option(RUN, "N", "Draws of X. A central 95% takes at least 39.")
    ] = None,
    reps: Annotated[int | None, option(RUN, "N", "Replications; by default the paper's.")] = None,
    seed: Annotated[int | None, option(RUN, "N", "For other draws of X.")] = None,
    data: Annotated[
        Path | None, option(RUN, "FILE", "The example's data, where they are not shipped.")
    ] = None,
    workers: Workers = None,
    all_cells: Annotated[bool, option(OUTPUT, "", "List every design.", "--all-cells")] = False,
    study: Annotated[
        bool,
        option(
            OUTPUT, "", "Run nothing: give the study file, for `shrinkreg simulate`.", "--study"
        ),
    ] = False,
) -> None:
    """Repeat a paper's example and simulation, and test its claims."""
    from shrinkreg.render.summaries.papers import catalogue
    from shrinkreg.study import papers

    options = given({"draws": draws, "reps": reps, "seed": seed, "workers": workers})
    for_a_run = options or data or all_cells or reading.arguments
    if name is None:
        if study or for_a_run:
            raise SpecificationError("Name the paper, as in: shrinkreg reproduce idowu2023")
        output.check()
        output.show(catalogue())
    elif study:
        if for_a_run or output.format:
            raise SpecificationError("--study takes only -o. Set anything else in your copy.")
        _give_study(papers.paper_named(name).file, output.output)
    else:
        output.check(data)
        with _ending_on_sigterm(), progress_bar() as progress:
            result = papers.reproduce(
                name, data=data, progress=progress, **options, **reading.arguments
            )
        output.show(result.summary(all_cells=all_cells))


def _where(pairs: list[str] | None) -> dict[str, list[Any]] | None:
    chosen: dict[str, list[Any]] = {}
    for name, value in pairs_of("--where", pairs):
        try:
            chosen.setdefault(name, []).append(value if name == "estimator" else float(value))
        except ValueError:
            chosen[name].append(value)
    return chosen or None


def _drawing(kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Those of the table's options that the figure shares."""
    shared = ["where", "math", "measure", *(["relative"] if kind == "lines" else [])]
    return {"kind": kind} | {word: options[word] for word in shared if word in options}


@contextmanager
def _ending_on_sigterm() -> Iterator[None]:
    """As after Ctrl-C, the workers are stopped and the checkpoint is closed."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _give_study(file: Path, target: Path | None) -> None:
    text = file.read_text(encoding="utf-8")
    if target is None:
        typer.echo(text, nl=False)
        return
    check_target(target, [file])
    write(target, text)
    tell(f"Wrote {target}")


def _cluster(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    try:
        from distributed import Client
    except ImportError:
        raise SpecificationError(
            '--scheduler needs Dask: pip install "dask[distributed]".'
        ) from None
    try:
        return Client(address)
    except (OSError, ValueError) as error:
        raise SpecificationError(f"Cannot reach a Dask scheduler at '{address}': {error}") from None


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    """A bar with the time left on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        yield _progress_lines()
        return
    from rich import progress as rich
    from rich.console import Console

    with rich.Progress(
        rich.TextColumn("{task.description}", markup=False),
        rich.BarColumn(),
        rich.TaskProgressColumn(),
        rich.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
    ) as bar:
        task = bar.add_task("Simulating", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines() -> Callable[[int, int], None]:
    start, due = monotonic(), float(FIRST_PROGRESS_SECONDS)

    def report(done: int, total: int) -> None:
        nonlocal due
        if 0 < done < total and (spent := monotonic() - start) >= due:
            left = timedelta(seconds=round(spent * (total - done) / done))
            tell(f"Simulating: {done / total:.0%} done, about {left} left.")
            due = spent + min(spent, 60)

    return report
