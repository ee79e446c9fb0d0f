"""`shrinkreg simulate`."""

import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shrinkreg.cli.output import Output, check_target, tell
from shrinkreg.errors import SpecificationError

if TYPE_CHECKING:
    from shrinkreg.study import Simulation

TABLE, RUN = "The table", "The run"
PICTURES = (".png", ".pdf", ".svg")
QUIET = 5  # seconds before a log gets its first line of progress; each wait is then longer


def _option(text: str, panel: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar)


def simulate(
    file: Annotated[Path, typer.Argument(help="A study, as a TOML file.")],
    output: Output,
    measure: Annotated[
        str, _option("mse, bias, abs_bias, variance, prediction, coverage, wins, ...", TABLE)
    ] = "mse",
    paper: Annotated[
        bool, _option("Give only the table, as for a paper.", TABLE, "--paper")
    ] = False,
    relative: Annotated[
        bool, _option("Divide by the first estimator's value.", TABLE, "--relative")
    ] = False,
    se: Annotated[bool, _option("Show Monte Carlo standard errors.", TABLE, "--se")] = False,
    digits: Annotated[
        int, typer.Option(min=1, max=17, help="Significant digits.", rich_help_panel=TABLE)
    ] = 4,
    plot: Annotated[
        Path | None, _option("Also draw the results: .png, .pdf or .svg.", "Output", metavar="FILE")
    ] = None,
    estimates: Annotated[
        Path | None,
        _option("Also write every replication's estimates, as CSV.", "Output", metavar="FILE"),
    ] = None,
    workers: Annotated[int | None, _option("By default, one for each core.", RUN)] = None,
    scheduler: Annotated[
        str | None, _option("Run on the Dask cluster at this address.", RUN, metavar="ADDRESS")
    ] = None,
    checkpoint: Annotated[
        Path | None,
        _option(
            "Where finished cells are saved. By default, beside the study.", RUN, metavar="FILE"
        ),
    ] = None,
    no_checkpoint: Annotated[
        bool, _option("Neither save cells nor reuse them.", RUN, "--no-checkpoint")
    ] = False,
) -> None:
    """Run a Monte Carlo study. If it is interrupted, the same command resumes it."""
    import shrinkreg as sr
    from shrinkreg.data.files import write_atomically
    from shrinkreg.render.document import Document
    from shrinkreg.render.study import check_options

    study = sr.Study.load(file)
    study = study.replace(keep=True) if estimates else study
    check_options(study, measure, relative, se, digits)
    if plot and plot.suffix.lower() not in PICTURES:
        raise SpecificationError(f"Cannot draw to '{plot}'. End its name in .png, .pdf or .svg.")
    if no_checkpoint:
        checkpoint = None
    elif checkpoint is None and file.is_file() and os.access(file.parent, os.W_OK):
        checkpoint = file.with_name(f"{file.name}.checkpoint")
    used = [file, checkpoint, study.x if isinstance(study.x, Path) else None]
    output.check(*used)
    for target in filter(None, [plot, estimates]):
        check_target(target, used)

    try:
        with _cluster(scheduler) as client, progress_bar() as progress:
            result = sr.simulate(
                study, workers=workers, executor=client, checkpoint=checkpoint, progress=progress
            )
    except KeyboardInterrupt:
        saved = f" Finished cells are in {checkpoint}; the same command resumes."
        tell("Stopped." + saved * bool(checkpoint))
        raise
    if result.reused:
        tell(f"Took {result.reused:,} of {len(study.cells):,} cells from {checkpoint}.")
    output.show(
        result.summary(measure=measure, paper=paper, relative=relative, se=se, digits=digits)
    )
    if plot:
        write_atomically(plot, _picture(result, measure, plot.suffix[1:]))
        tell(f"Wrote {plot}")
    if estimates:
        write_atomically(estimates, Document("", sheet=result.estimates).to_csv())
        tell(f"Wrote {estimates}")


def _picture(result: "Simulation", measure: str, format: str) -> bytes:
    import matplotlib

    matplotlib.use("Agg")
    result.plot(measure=measure).figure.savefig(buffer := io.BytesIO(), format=format, dpi=150)
    return buffer.getvalue()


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
def progress_bar(title: str = "Simulating") -> Iterator[Callable[[int, int], None]]:
    """A bar with the time left on a terminal; in a log, a line now and then."""
    if not sys.stderr.isatty():
        yield _progress_lines(title)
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
        task = bar.add_task(title, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def _progress_lines(title: str) -> Callable[[int, int], None]:
    start, due = monotonic(), float(QUIET)

    def report(done: int, total: int) -> None:
        nonlocal due
        if 0 < done < total and (spent := monotonic() - start) >= due:
            left = timedelta(seconds=round(spent * (total - done) / done))
            tell(f"{title}: {done / total:.0%} done, about {left} left.")
            due = spent + min(spent, 60)

    return report
