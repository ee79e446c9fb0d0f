"""The commands, in the order of the help."""

from collections.abc import Callable
from typing import Annotated

import typer

from shrinkreg.cli import analyses, fitting, predicting, studies
from shrinkreg.cli.groups import Command, Program, flattened
from shrinkreg.version import __version__

app = typer.Typer(
    cls=Program,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "report": analyses.report,
    "fit": fitting.fit,
    "diagnose": analyses.diagnose,
    "compare": analyses.compare,
    "predict": predicting.predict,
    "simulate": studies.simulate,
    "reproduce": studies.reproduce,
    "list": analyses.catalogue,
}
for name, command in COMMANDS.items():
    app.command(name, cls=Command)(flattened(command))


def _version(asked: bool) -> None:
    if asked:
        print(f"shrinkreg {__version__}")
        raise typer.Exit


@app.callback()
def shrinkreg(
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_version, is_eager=True),
    ] = False,
) -> None:
    """Regression with correlated predictors: a diagnosis, stable coefficients, honest intervals.

    Try it on the data that come with it: shrinkreg fit longley employed
    """
