"""Results go to standard output or to a file; notes and refusals go to standard error."""

import glob
import os
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, combinations
from pathlib import Path
from typing import Annotated, Any, Literal, NoReturn, TextIO

from shrinkreg.cli.options import OUTPUT, option
from shrinkreg.errors import DataError, SpecificationError
from shrinkreg.render.document import Document, format_of
from shrinkreg.render.flags import as_flags

MOST_COLUMNS = 100  # longer lines are hard to read


@dataclass(frozen=True)
class Output:
    format: Annotated[
        Literal["text", "markdown", "latex", "html", "csv", "json"] | None,
        option(
            OUTPUT,
            "FORMAT",
            "text, markdown, latex, html, csv or json. By default, as the file's name ends.",
            "--format",
            "-f",
        ),
    ] = None
    output: Annotated[
        Path | None, option(OUTPUT, "FILE", "Write to this file.", "--output", "-o")
    ] = None

    def check(self, *inputs: str | Path | None) -> None:
        """Before the work: refuse a file that cannot be written, or that is one of the inputs."""
        if self.output is not None:
            check_target(self.output, inputs)
            if self.format is None:
                format_of(self.output)  # refuses an ending that names no format

    @property
    def form(self) -> str:
        return self.format or ("text" if self.output is None else format_of(self.output))

    def show(self, document: Document) -> None:
        """Notes go to standard error, where a pipe cannot hide them. A file keeps them too."""
        document = document.reworded(as_flags)
        if self.output is not None:
            write(self.output, document.to(self.form))
        elif self.form == "text":
            _print(document.without_notes(), sys.stdout)
        elif self.form == "json":
            _print_utf8(document.to_json())
        else:
            _print_utf8(document.without_notes().to(self.form))
        if document.notes and document.notes.entries():
            if self.output is None:
                _emit("\n", sys.stderr)
            _print(Document("", notes=document.notes), sys.stderr)
        if self.output is not None:
            tell(f"Wrote {self.output}")


def check_target(target: Path, inputs: Iterable[str | Path | None]) -> None:
    target = Path(os.path.expanduser(target))  # noqa: PTH111 (Path's own raises on an unknown user)
    try:
        if target.is_dir():
            raise DataError(f"Cannot write '{target}': it is a folder. Name a file.")
        if not target.parent.is_dir():
            raise DataError(f"Cannot write '{target}': there is no folder '{target.parent}'.")
        names = [os.path.expanduser(name) for name in inputs if name is not None]  # noqa: PTH111
        matches = (match for name in names for match in glob.iglob(name, recursive=True))  # noqa: PTH207
        for source in chain(names, matches) if target.is_file() else ():
            if os.path.isfile(source) and target.samefile(source):  # noqa: PTH113
                raise DataError(f"'{target}' is this command's input. Write to another file.")
    except OSError as error:
        raise DataError(f"Cannot write '{target}': {error.strerror}.") from None


def require_distinct(targets: dict[str, Path | None]) -> None:
    """Refuse two outputs, named here by their uses, that would go to one file."""
    from shrinkreg.data.files import expanded

    paths = {use: expanded(path).resolve() for use, path in targets.items() if path}
    for (first, a), (second, b) in combinations(paths.items(), 2):
        if a.samefile(b) if a.exists() and b.exists() else a == b:
            raise SpecificationError(
                f"'{targets[first]}' is both {first} and {second}. Give each its own file."
            )


def check_picture(target: Path, inputs: Iterable[str | Path | None]) -> None:
    if target.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise SpecificationError(f"Cannot draw to '{target}'. End its name in .png, .pdf or .svg.")
    check_target(target, inputs)


def draw(target: Path, result: Any, **options: Any) -> None:
    """Write a result's plot, in the format that the file's name ends in."""
    from shrinkreg.render.plots.canvas import picture

    write(target, picture(result, target.suffix[1:].lower(), **options))
    tell(f"Wrote {target}")


def write(target: Path, content: str | bytes) -> None:
    from shrinkreg.data.files import write_atomically

    write_atomically(target, content)


def tell(sentence: str) -> None:
    """One line on standard error."""
    _print(Document("", [sentence]), sys.stderr, wrap=False)


def refuse(message: str) -> NoReturn:
    tell(f"Error: {as_flags(message)}")
    sys.exit(1)


def _print(document: Document, stream: TextIO, wrap: bool = True) -> None:
    terminal = stream.isatty()
    width = min(max(shutil.get_terminal_size().columns, 40), MOST_COLUMNS) if terminal else 80
    colour = terminal and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    text = document.to_text(
        width if wrap or terminal else sys.maxsize, colour, stream.encoding or "utf-8"
    )
    _emit(text, stream)


def _print_utf8(content: str) -> None:
    """A format for programs is UTF-8, whatever the terminal's encoding."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    _emit(content, sys.stdout)


def _emit(text: str, stream: TextIO) -> None:
    try:
        stream.write(text)
        stream.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or exit would flush it again
        if not isinstance(error, BrokenPipeError):  # which only means that `head` has enough
            raise DataError(f"Cannot write the result: {error.strerror}.") from None
