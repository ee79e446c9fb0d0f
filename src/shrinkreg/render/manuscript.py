"""A study's tables and figures as the files of a LaTeX paper."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from shrinkreg.data.files import expanded, write_atomically
from shrinkreg.errors import DataError, SpecificationError
from shrinkreg.render.document import Document, Notes, latex
from shrinkreg.render.summaries.journal import Pivot
from shrinkreg.study import Simulation
from shrinkreg.study.exhibits import figures_of, require_file_name, tables_of

USUAL_FIGURES: dict[str, Any] = {"ranks": {}, "errors": {}}
SHARED_WITH_FIGURES = ("math", "where")


def check_folder(folder: str | os.PathLike[str]) -> Path:
    path = expanded(folder)
    if path.exists() and not path.is_dir():
        raise DataError(f"Cannot write into '{folder}': it is a file. Name a folder.")
    if not path.parent.is_dir():
        raise DataError(f"Cannot make '{folder}': there is no folder '{path.parent}'.")
    return path


def write(
    result: Simulation,
    folder: str | os.PathLike[str],
    more: Mapping[str, Document],
    options: Mapping[str, Any] | None = None,
) -> list[Path]:
    """Everything is made before anything is written. The last file is the proof."""
    path, options = check_folder(folder), options or {}
    tables, figures = _tables(result, more, options), _figures(result, options)
    proof = latex.article([*_inputs(tables), r"\clearpage", *_inputs(figures)])
    files = tables | figures | {"proof.tex": proof}
    try:
        path.mkdir(exist_ok=True)
    except OSError as error:
        raise DataError(f"Cannot make '{folder}': {error.strerror}.") from None
    for name, content in files.items():
        write_atomically(path / name, content)
    return [path / name for name in files]


def _inputs(names: Iterable[str]) -> list[str]:
    return [rf"\input{{{name}}}" for name in names if name.endswith(".tex")]


def _tables(
    result: Simulation, more: Mapping[str, Document], options: Mapping[str, Any]
) -> dict[str, str | bytes]:
    notes = Notes(result.notes, for_author=True)
    documents = {
        name or "study": Document("", Pivot(result, layout).tables(), notes=notes)
        for name, layout in tables_of(result.study, options).items()
    }
    for name, document in more.items():
        require_file_name(name)
        if not isinstance(document, Document):
            raise SpecificationError(f"'{name}' must be what a result's summary() returns.")
        if documents.setdefault(name, document) is not document:
            raise SpecificationError(f"The study has a table '{name}' already. Use another name.")
    labels = [table.label for document in documents.values() for table in document.tables]
    for label in (label for label in labels if label and labels.count(label) > 1):
        raise SpecificationError(f"Two tables have the label '{label}'. Give one another.")
    return {f"table-{name}.tex": document.to_latex() for name, document in documents.items()}


def _figures(result: Simulation, options: Mapping[str, Any]) -> dict[str, str | bytes]:
    from shrinkreg.render.plots.canvas import picture
    from shrinkreg.render.plots.study import caption_of

    study = result.study
    if study.figures is None:
        study = study.replace(figures=USUAL_FIGURES)
    shared = {word: options[word] for word in SHARED_WITH_FIGURES if word in options}
    files: dict[str, str | bytes] = {}
    for name, chart in figures_of(study, shared).items():
        pdf = f"figure-{name}.pdf"
        files[pdf] = picture(result, "pdf", **chart.drawing)
        caption = chart.caption or caption_of(chart)
        files[f"figure-{name}.tex"] = latex.figure(pdf, caption, str(chart.label))
    return files
