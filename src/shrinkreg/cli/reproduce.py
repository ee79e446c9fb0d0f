"""`shrinkreg reproduce`."""

from typing import Annotated

import typer

from shrinkreg.cli.output import Output


def reproduce(
    name: Annotated[str, typer.Argument(help="The paper, such as idowu2023.")], output: Output
) -> None:
    """Repeat a paper's example and simulation, beside its printed values."""
    import shrinkreg as sr

    output.check()
    output.show(sr.reproduce(name).summary())
