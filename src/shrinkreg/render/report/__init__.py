"""`sr.report`: a fit, its diagnosis and its checks as one page that needs nothing else."""

from __future__ import annotations

import html
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shrinkreg import __version__
from shrinkreg.data.files import write_atomically
from shrinkreg.errors import SpecificationError, counted, listing
from shrinkreg.model import fitting
from shrinkreg.model.result import Fit
from shrinkreg.render.about_fit import estimator_of
from shrinkreg.render.document import Block, Document, Notes
from shrinkreg.render.document import html as writer
from shrinkreg.render.document.blocks import printable
from shrinkreg.render.report import methods, sections
from shrinkreg.render.report.analyses import Analyses
from shrinkreg.render.report.finding import finding
from shrinkreg.render.report.repeating import Call

if TYPE_CHECKING:
    from shrinkreg.shrinkage.estimator import Estimator


def report(
    model: Any,
    data: Any = None,
    estimator: str | Estimator | None = None,
    *,
    title: str | None = None,
    level: float = 0.95,
    method: str = "default",
    draws: int | None = None,
    seed: int | None = None,
    **options: Any,
) -> Report:
    """The whole analysis as one web page, which leads with the finding in plain words.

        sr.report("employed ~ .", "longley.csv").save("report.html")
        sr.report(fit, title="Employment, 1947 to 1962").save("report.html")

    Args:
        model, data, estimator, **options: as for `sr.fit`; or a fit alone.
        title: the page's own.
        level, method, draws, seed: the intervals, as for `fit.conf_int`.
    """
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
        fit = fitting.fit(model, data, estimator or "adaptive", **options)
        call = Call(model, data, {"estimator": estimator, **options}, display)
    analyses = Analyses.of(fit, intervals)
    found = Document("", finding(analyses)).reworded(call.reword).blocks
    title = title or f"Regression report: {fit.design.response}"
    return Report(analyses, call, title, tuple(found), sections.of(analyses))  # type: ignore[arg-type]


@dataclass(frozen=True, repr=False, eq=False)
class Report:
    analyses: Analyses
    call: Call
    title: str
    finding: tuple[Block, ...]
    sections: dict[str, list[sections.Part]]

    @property
    def fit(self) -> Fit:
        return self.analyses.fit

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page. If that fails, a file already there is left as it was."""
        require_html(path)
        write_atomically(path, self.to_html(os.fspath(path)))

    def to_html(self, name: str = "report.html") -> str:
        """`name` is the file that the command on the page writes."""
        import jinja2
        from markupsafe import Markup

        def written(block: Block) -> Markup:
            return Markup(writer.fragment(Document("", [block]).reworded(self.call.reword).body))

        source = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
        template = jinja2.Template(source, autoescape=True, trim_blocks=True, lstrip_blocks=True)
        return template.render(
            title=printable(self.title),
            about=list(map(printable, self._about())),
            finding=self.finding,
            warnings=Notes([], "", self.fit.warnings),
            sections=self.sections | {"Methods": list(methods.of(self.analyses, self.call, name))},
            written=written,
            shared_style=Markup(writer.STYLE),
            version=__version__,
        )

    def _about(self) -> Iterator[str]:
        if self.call.file:
            yield Path(self.call.file).name
        yield f"{self.fit.n:,} rows"
        yield counted(len(self.fit.design.terms), "predictor")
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
