"""`shrinkreg simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from shrinkreg.cli.output import Output


def simulate(
    file: Annotated[Path, typer.Argument(help="A study, as a TOML file.")], output: Output
) -> None:
    """Run a Monte Carlo study."""
    import shrinkreg as sr

    output.check(file)
    output.show(sr.simulate(file).summary())
