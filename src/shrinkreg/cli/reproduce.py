"""`shrinkreg reproduce`."""

from pathlib import Path
from typing import Annotated

import typer

from shrinkreg.cli.options import Reading, given, option
from shrinkreg.cli.output import Output, check_target, tell, write
from shrinkreg.cli.studies import RUN, progress_bar
from shrinkreg.errors import SpecificationError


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
    workers: Annotated[int | None, option(RUN, "N", "By default, one for each core.")] = None,
    all_cells: Annotated[
        bool, typer.Option("--all-cells", help="List every design.", rich_help_panel="Output")
    ] = False,
    study: Annotated[
        bool,
        typer.Option(
            "--study",
            help="Run nothing: give the study file, for `shrinkreg simulate`.",
            rich_help_panel="Output",
        ),
    ] = False,
) -> None:
    """Repeat a paper's example and simulation, and test its claims."""
    from shrinkreg.render.papers import catalogue
    from shrinkreg.study import papers

    if name is None:
        if study or data or draws or reps:
            raise SpecificationError("Name the paper, as in: shrinkreg reproduce idowu2023")
        output.check()
        output.show(catalogue())
    elif study:
        if draws or reps or seed or data or output.format:
            raise SpecificationError("--study takes only -o. Set anything else in your copy.")
        _give(papers.paper_named(name).file, output.output)
    else:
        output.check(data)
        options = given({"draws": draws, "reps": reps, "seed": seed, "workers": workers})
        with progress_bar() as progress:
            result = papers.reproduce(
                name, data=data, progress=progress, **options, **reading.arguments
            )
        output.show(result.summary(all_cells=all_cells))


def _give(file: Path, target: Path | None) -> None:
    text = file.read_text(encoding="utf-8")
    if target is None:
        typer.echo(text, nl=False)
        return
    check_target(target, [file])
    write(target, text)
    tell(f"Wrote {target}")
