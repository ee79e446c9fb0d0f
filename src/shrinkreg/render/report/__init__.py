"""`sr.report`: a fit, its diagnosis and its checks as one page that needs nothing else."""

from __future__ import annotations

import html
import os
from collections.abc import Iterable, Iterator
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
from shrinkreg.render.report import finding, methods, sections
from shrinkreg.render.report.finding import Analyses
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
    """The whole analysis as one web page, which leads with the finding in plain words.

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
        The report, which prints its finding, shows in a notebook, and writes the page with `save`.

    Examples:
        >>> report = sr.report("stack_loss ~ air_flow", sr.datasets.load("stack_loss"))
        >>> report.finding[0]
        "'air_flow' is clearly linked to 'stack_loss'."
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
    """A fit, its diagnosis and its checks, as one web page. `sr.report` makes it.

    Attributes:
        title: the page's.
        fit: the fit that it describes.
        finding: the paragraphs and the list with which the page opens.

    Examples:
        >>> fit = sr.fit("stack_loss ~ air_flow", sr.datasets.load("stack_loss"))
        >>> report = sr.report(fit, title="Stack loss")
        >>> report.title, report.fit is fit
        ('Stack loss', True)
    """

    def __init__(self, analyses: Analyses, call: Call, title: str) -> None:
        self._analyses, self._call = analyses, call
        self._sections = sections.of(analyses)
        self.title: str = title
        self.fit: Fit = analyses.fit
        self.finding: tuple[Block, ...] = tuple(self._worded(finding.of(analyses)))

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
            return Markup(writer.fragment(self._worded([block])))

        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        how = list(methods.of(self._analyses, self._call, name))
        return template.render(
            title=printable(self.title),
            about=list(map(printable, self._about())),
            finding=Markup(writer.fragment(self.finding)),
            warnings=written(Notes([], "", self.fit.warnings)),
            sections=self._sections | {"Methods": how},
            written=written,
            shared_style=Markup(writer.STYLE),
            version=__version__,
        )

    def _worded(self, blocks: Iterable[Block]) -> list[Block]:
        """For a reader who has the file, and who may repeat the report by its command."""
        document = Document("", blocks)
        if self._call.file:
            notices = self._analyses.notices
            document = document.reworded(lambda text: as_in_the_file(text, notices))
        if self._call.command(""):
            document = document.reworded(as_flags)
        return document.body

    def _about(self) -> Iterator[str]:
        if self._call.file:
            yield Path(self._call.file).name
        yield f"{self.fit.n:,} rows"
        terms, controlled = self.fit.design.terms, set(self.fit.method.controlled(self.fit.design))
        controls = sum(all(1 + j in controlled for j in columns) for columns in terms.values())
        yield counted(len(terms) - controls, "predictor")
        if controls:
            yield counted(controls, "control")
        yield estimator_of(self.fit)

    def __repr__(self) -> str:
        return str(Document(self.title, [*self.finding, 'For the page, use .save("report.html").']))

    def _repr_html_(self) -> str:
        page = html.escape(self.to_html())
        return f'<iframe srcdoc="{page}" style="width:100%;height:45em;border:0"></iframe>'


def require_html(path: str | os.PathLike[str]) -> None:
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise SpecificationError(
            f"The report is a web page, so '{path}' should end in .html. For a PDF, open the page "
            "in a browser and print it."
        )
