"""`sr.report`: a fit, its diagnosis and its checks as one page that needs nothing else."""

from __future__ import annotations

import html
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from shrinkreg.bases import is_built_in
from shrinkreg.data.files import write_atomically
from shrinkreg.data.types import Data, FormulaOrX
from shrinkreg.errors import SpecificationError, counted, listing
from shrinkreg.model import fitting
from shrinkreg.model.result import Fit
from shrinkreg.render.document import Block, Document, Notes
from shrinkreg.render.document import html as writer
from shrinkreg.render.document.symbols import printable
from shrinkreg.render.flags import as_flags, as_in_the_file
from shrinkreg.render.report import advice, findings, methods, opening, sections
from shrinkreg.render.report.analyses import Analyses
from shrinkreg.render.report.repeating import Call
from shrinkreg.render.summaries.fits import estimator_of
from shrinkreg.shrinkage.shrinker import Shrinker
from shrinkreg.version import __version__


def report(
    model: FormulaOrX | Fit,
    data: Data | None = None,
    estimator: str | Shrinker | None = None,
    *,
    title: str | None = None,
    level: float = 0.95,
    method: str = "default",
    draws: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> Report:
    """The whole analysis as one web page, which leads with the findings in plain words.

    Args:
        model: a formula, the response's name or the predictors, as for `sr.fit`; or a fit alone.
        data: the table or file, or the response if `model` is the predictors.
        estimator: as for `sr.fit`, with the same default.
        title: the page's own. By default it names the response.
        level: of the intervals.
        method: of the table's intervals, as for `Fit.conf_int`.
        draws: the bootstrap's.
        seed: the bootstrap's.
        **options: any other options of `sr.fit`, such as `base` and `weights`.

    Returns:
        The report, which prints its opening, shows in a notebook, and writes the page with `save`.

    Examples:
        >>> report = sr.report("stack_loss ~ air_flow", sr.datasets.load("stack_loss"))
        >>> report.prediction[0]
        "The model predicts 'stack_loss' well."
        >>> report.save("report.html")
    """
    if not isinstance(title, str | None):
        raise SpecificationError(f"title must be text, not {type(title).__name__}.")
    intervals = {"level": level, "method": method, "draws": draws, "seed": seed}
    display = {**intervals, "title": title}
    if isinstance(model, Fit):
        extra = {"data": data, "estimator": estimator, **options}
        if names := [name for name, value in extra.items() if value is not None]:
            raise SpecificationError(f"The fit is already made, so leave out {listing(names)}.")
        fit, call = model, Call.of_fit(model, display)
    elif data is None:
        raise SpecificationError("A report needs a model and its data, or a fit from sr.fit.")
    else:
        fit = fitting.fit(model, data, "adaptive" if estimator is None else estimator, **options)
        if not is_built_in(fit.base):
            options["base"] = fit.base  # its name would mean nothing to the command
        call = Call(model, data, {"estimator": estimator, **options, **display})
    title = title or f"Regression report: {fit.design.response}"
    return Report(Analyses(fit, intervals), call, title)


class Report:
    """A fit, what it shows and how far to trust it, as one web page. `sr.report` makes it.

    Attributes:
        title: the page's.
        fit: the fit that it describes.
        warnings: what undermines the model, if anything does.
        prediction: how well it predicts new rows: the verdict, and then its figures.
        findings: a few sentences on each of the terms that matter most, by its name. A factor, a
            variable with its powers or lags, and a collinear group are each one finding.
        advice: the one thing to do next.

    Examples:
        >>> fit = sr.fit("stack_loss ~ air_flow", sr.datasets.load("stack_loss"))
        >>> report = sr.report(fit, title="Stack loss")
        >>> report.title, list(report.findings)
        ('Stack loss', ['air_flow'])
    """

    def __init__(self, analyses: Analyses, call: Call, title: str) -> None:
        self._analyses, self._call = analyses, call
        self._sections, self._detail = sections.main(analyses), sections.detail(analyses)
        self._lead, self._remarks = findings.lead(analyses), " ".join(findings.remarks(analyses))
        self.title: str = title
        self.fit: Fit = analyses.fit
        self.warnings: list[str] = [self._worded(text) for text in opening.faults(analyses)]
        self.prediction: list[str] = [self._worded(text) for text in opening.prediction(analyses)]
        self.findings: dict[str, str] = findings.told(analyses)
        self.advice: str = self._worded(advice.next_step(analyses))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. If that fails, a file already there is left as it was.

        Args:
            path: a file whose name ends in .html.
        """
        require_html(path)
        write_atomically(path, self.to_html(os.fspath(path)))

    def to_html(self, name: str = "report.html") -> str:
        """The page, which has no scripts and loads nothing.

        Args:
            name: the file that the command on the page writes.

        Returns:
            A whole HTML document.
        """
        import jinja2
        from markupsafe import Markup

        def written(block: Block) -> Markup:
            return Markup(writer.fragment(Document("", [block]).reworded(self._worded).body))

        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        pages = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        pages.filters["text"] = lambda text: Markup(writer.escape(text))
        return pages.from_string(source).render(
            report=self,
            title=printable(self.title),
            about=self._about(),
            lead=self._lead,
            remarks=self._remarks,
            sections=self._sections,
            detail=self._detail | {"Methods": list(methods.of(self._analyses, self._call, name))},
            written=written,
            shared_style=Markup(writer.STYLE),
            version=__version__,
        )

    def summary(self) -> Document:
        """The opening of the page and its advice, with any notes on reading the data."""
        told = Notes([f"{name}: {text}" for name, text in self.findings.items()], title="")
        blocks: list[Block] = [Notes([], "", self.warnings), " ".join(self.prediction)]
        blocks += [self._lead, told, self._remarks, f"What to do next: {self.advice}"]
        first = opening.warnings(self._analyses)
        notes = [notice.text for notice in self.fit.design.notices if notice not in first]
        return Document(self.title, blocks, notes=Notes(notes))

    def _worded(self, text: str) -> str:
        """For a reader who has the file, and who may repeat the report by its command."""
        if self._call.file:
            text = as_in_the_file(text, self._analyses.notices)
        return as_flags(text) if self._call.command("") else text

    def _about(self) -> Iterator[str]:
        if self._call.file:
            yield Path(self._call.file).name
        missing = self.fit.design.origin.tally.incomplete
        yield f"{self.fit.n:,} rows" + f", without {missing:,} that have gaps" * bool(missing)
        if "weights" in self.fit.design.plan.roles:
            yield "weighted"
        terms, controlled = self.fit.design.terms, set(self.fit.method.controlled(self.fit.design))
        controls = sum(all(1 + j in controlled for j in columns) for columns in terms.values())
        yield counted(len(terms) - controls, "predictor")
        if controls:
            yield counted(controls, "control")
        yield estimator_of(self.fit)

    def __repr__(self) -> str:
        return f'{self.summary()}\n\nFor the page, use .save("report.html").'

    def _repr_html_(self) -> str:
        page = html.escape(self.to_html())
        return f'<iframe srcdoc="{page}" style="width:100%;height:45em;border:0"></iframe>'


def require_html(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise SpecificationError(
            f"The report is a web page, so '{path}' should end in .html. For a PDF, open the page "
            "in a browser and print it."
        )
