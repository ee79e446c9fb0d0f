"""The commands as Typer sees them, in the order of the help."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from shrinkreg.cli import modelling, prediction, questions, studies
from shrinkreg.cli.output import Output
from shrinkreg.version import __version__


class _BareSwitches:
    """Or the help would show <bool> beside each switch, as if it took a value."""

    def get_params(self, ctx: Any) -> list[Any]:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class Command(_BareSwitches, TyperCommand):
    pass


class Program(_BareSwitches, TyperGroup):
    pass


def flattened(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: a dataclass parameter becomes an option for each field."""
    groups = {}
    parameters: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(group := parameter.annotation, type) and dataclasses.is_dataclass(group):
            groups[name] = group
            parameters += inspect.signature(group).parameters.values()
        else:
            parameters.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: given.pop(field.name) for field in dataclasses.fields(group)}
            given[name] = group(**fields)
        command(**given)

    flat = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in parameters]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    return run


def catalogue(
    what: Annotated[
        str | None,
        typer.Argument(
            metavar="WHAT",
            help="estimators, papers, rules, bases, datasets, or a word to look for.",
        ),
    ] = None,
    *,
    output: Output,
) -> None:
    """List the estimators, rules, bases and data sets."""
    from shrinkreg.render.catalogue import catalogue

    output.check()
    output.show(catalogue(what))


app = typer.Typer(
    cls=Program,
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
COMMANDS: dict[str, Callable[..., None]] = {
    "report": modelling.report,
    "fit": modelling.fit,
    "diagnose": modelling.diagnose,
    "select": questions.select,
    "importance": questions.importance,
    "validate": questions.validate,
    "path": questions.path,
    "compare": modelling.compare,
    "predict": prediction.predict,
    "simulate": studies.simulate,
    "reproduce": studies.reproduce,
    "list": catalogue,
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
