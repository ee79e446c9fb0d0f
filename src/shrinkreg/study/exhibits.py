"""The tables and figures that are asked of a study. Checking them needs no results."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Self, TypeVar

from shrinkreg import checks
from shrinkreg.errors import SpecificationError, listing, require_known, unknown
from shrinkreg.explain.style import Exhibit, Names, TableStyle, names_among
from shrinkreg.mathematics import labels_of
from shrinkreg.study import limits
from shrinkreg.study.specification import Study

T = TypeVar("T", bound="OfStudy")

ALWAYS_SHOWN = ("n", "p", "rho", "sigma", "beta")  # others, only where the study sets them
UNRANKED = ("failed", "fallbacks", "mse_zero")
# Each kind of figure, with the options that it takes besides those of all.
KINDS = {
    "ratios": ("measure",),
    "lines": ("measure", "x", "relative"),
    "ranks": ("measure", "across"),
    "errors": (),
}


def settings_of(study: Study) -> dict[str, list[Any]]:
    """The settings that tell one comparison from another, with their values."""

    def is_shown(name: str) -> bool:
        value, default = getattr(study, name), getattr(type(study), name)
        return name in ALWAYS_SHOWN or limits.is_list(value) or value != default

    cells, points = [cell.labels for cell in study.cells], study.lineup.settings
    values = {name: [labels[name] for labels in cells] for name in cells[0] if is_shown(name)}
    values |= {name: [point[name] for point in points] for name in points[0]}
    return {name: list(dict.fromkeys(found)) for name, found in values.items()}


def _bases_in_words(study: Study) -> dict[str, str]:
    """A paper says "probit" for logistic(link=probit), unless two bases would then read alike."""
    titles = {c.labels["base"]: c.base.title.removesuffix(" regression") for c in study.cells}
    count = Counter(titles.values())
    return {word: title for word, title in titles.items() if "link=" in word and count[title] == 1}


def has_best(study: Study, measure: str) -> bool:
    return measure not in (*UNRANKED, *study.scoring.of_tuning) and not measure.endswith("_se")


@dataclass(frozen=True, kw_only=True)
class OfStudy(Exhibit):
    """A table or figure of a study.

    Attributes:
        where: for any setting, or "estimator", the value or values to show.
    """

    study: Study
    measure: Names = "mse"
    relative: bool = False
    across: Names = None
    where: Mapping[str, Any] | None = None

    @classmethod
    def of(cls, study: Study, options: Mapping[str, Any]) -> Self:
        known = [field.name for field in fields(cls) if field.name != "study"]
        require_known("option", options, known)
        return cls(study=study, **options)

    def __post_init__(self) -> None:
        super().__post_init__()
        checks.flag("relative", self.relative)
        for measure in self.measures:
            self.study.scoring.require(measure)
        names_among("measure", self.measures, "measure", self.study.scoring.columns)
        _ = self.symbols, self.chosen

    @property
    def measures(self) -> list[str]:
        return limits.listed("measure", self.measure)

    @cached_property
    def factors(self) -> dict[str, list[Any]]:
        return settings_of(self.study) | {"estimator": list(self.study.lineup.labels)}

    @cached_property
    def symbols(self) -> dict[str, str]:
        """The study's mathematics and this one's own, for estimators, settings and measures."""
        words = [v for values in self.factors.values() for v in values if isinstance(v, str)]
        names = [*words, *self.factors, *self.study.scoring.columns]
        own = labels_of(self.study.math, names) | labels_of(self.math, names)
        return _bases_in_words(self.study) | own

    @cached_property
    def chosen(self) -> dict[str, list[Any]]:
        """`where`, with a list for each name."""
        chosen, factors = {}, self.factors
        for name, wanted in limits.by_name("where", self.where, "{'n': 30}").items():
            if name not in factors:
                raise SpecificationError(unknown("setting of this study named", name, factors))
            chosen[name] = limits.listed(name, wanted)
            if absent := [v for v in chosen[name] if limits.is_list(v) or v not in factors[name]]:
                choices = listing(factors[name], last="or")
                raise SpecificationError(f"No cell has {name} = {absent[0]!r}. Choose {choices}.")
        return chosen


@dataclass(frozen=True, kw_only=True)
class Layout(OfStudy, TableStyle):
    """The options of a study's table. Whatever neither runs across it nor splits it runs down it.

    Give them in a study's `tables`, to `Simulation.summary`, or as flags of `shrinkreg simulate`.
    The best estimator is in bold. In LaTeX, a table that is too wide or too long continues under
    the same number.

    Attributes:
        measure: a column of `Simulation.table`, or a list of them; by default "mse".
        relative: divide by the first estimator's value.
        where: for any setting, or "estimator", the value or values to show, as in {"n": 30}.
        digits, decimals: significant digits (4), or else digits after the point.
        caption, label: plain text, and the key for LaTeX's references.
        math: TeX without dollars, by the name of an estimator, term, measure or β. It may use Greek
            letters, accents, fonts, fractions, roots and the usual functions and signs.
        focus: the estimators that are repeated in every part of a divided table; by default yours.
        width: of the text, in points. The default, 345, is an article's, and more gives a `table*`.
        across: settings, "estimator" or "measure", the outermost first.
        split: the settings for each of whose values there is a table. Several measures split it
            too, unless they run across.
        se: whether to show Monte Carlo standard errors.
    """

    across: Names = "estimator"
    split: Names = None
    se: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        columns = self.study.scoring.columns
        for measure in self.measures if checks.flag("se", self.se) else ():
            if self.relative or f"{measure}_se" not in columns:
                subject = "A ratio" if self.relative else repr(measure)
                raise SpecificationError(f"{subject} has no standard error to show.")
        if not self.columns:
            raise SpecificationError("across needs a name, such as 'estimator' or 'rho'.")
        if "estimator" in self.splits:
            raise SpecificationError(
                "split cannot part the estimators, which are there to be compared. To show only "
                "some, use where."
            )
        if both := [name for name in self.columns if name in self.splits]:
            raise SpecificationError(f"'{both[0]}' is in both across and split. Choose one.")
        _ = self.focused

    @property
    def columns(self) -> list[str]:
        return names_among("across", self.across, "setting", [*self.factors, "measure"])

    @property
    def splits(self) -> list[str]:
        names = names_among("split", self.split, "setting", [*self.factors, "measure"])
        return names if "measure" in (*names, *self.columns) else ["measure", *names]

    @property
    def focused(self) -> list[str]:
        lineup = self.study.lineup
        if self.focus is not None:
            return names_among("focus", self.focus, "estimator", lineup.labels)
        return self.own_focus(e.label for e in lineup.entries if not isinstance(e.estimator, str))


@dataclass(frozen=True, kw_only=True)
class Chart(OfStudy):
    """The options of a study's figure. Give them in its `figures`, or to `Simulation.plot`.

    A figure is drawn at its printed size, 240 or 345 points wide, and can be read in grey.

    Attributes:
        kind: "ratios" marks each cell, relative to the first estimator. "lines" has a measure
            against one setting, averaged over the others. "ranks" is a heat map of mean ranks.
            "errors" has box plots of single replications' squared errors; without `keep`, about
            1,000 of each cell's are run again.
        measure, relative, where, math, width, caption, label: as for a table.
        x: the setting along the axis of "lines".
        across: the settings whose combinations are the columns of "ranks".
    """

    kind: str = "ratios"
    x: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.kind, str) or self.kind not in KINDS:
            raise SpecificationError(unknown("kind of figure", self.kind, KINDS))
        given = {"x": self.x, "relative": self.relative, "across": self.across}
        for word, value in (given | {"measure": self.measures != ["mse"]}).items():
            if value and word not in KINDS[self.kind]:
                raise SpecificationError(f"A figure of {self.kind} takes no {word}.")
        if len(self.measures) > 1:
            raise SpecificationError("A figure shows one measure.")
        settings = settings_of(self.study)
        if self.x is not None and self.x not in list(settings):
            raise SpecificationError(unknown("setting of this study named", self.x, settings))
        names_among("across", self.across, "setting", settings)
        if self.kind == "ranks" and not has_best(self.study, self.measures[0]):
            raise SpecificationError(f"'{self.measures[0]}' has no best value to rank by.")

    @property
    def drawing(self) -> dict[str, Any]:
        """The arguments of `plot`."""
        words = ("kind", "where", "math", "width", *KINDS[self.kind])
        return {word: getattr(self, word) for word in words}


def tables_of(study: Study, options: Mapping[str, Any]) -> dict[str, Layout]:
    """The study's own tables under these options; or, if they name a measure, just that table."""
    if "measure" in options or not study.tables:
        return {"": Layout.of(study, options)}
    return _by_name(Layout, study, "tables", options)


def figures_of(study: Study, options: Mapping[str, Any]) -> dict[str, Chart]:
    return _by_name(Chart, study, "figures", options)


def check(study: Study) -> None:
    if any(asked is not None for asked in (study.math, study.tables, study.figures)):
        OfStudy(study=study)
        _by_name(Layout, study, "tables", {})
        figures_of(study, {})


def _by_name(kind: type[T], study: Study, setting: str, options: Mapping[str, Any]) -> dict[str, T]:
    exhibits = {}
    for name, own in limits.by_name(setting, getattr(study, setting), "{'mse': {}}").items():
        require_file_name(name)
        if not isinstance(own, Mapping):
            raise SpecificationError(
                f"In {setting}, '{name}' must hold options. In a file, they go under a heading "
                f"such as [{setting}.mse]."
            )
        usual: dict[str, Any] = {"label": f"{setting[:3]}:{name}"}
        if kind is Chart and name in KINDS:
            usual["kind"] = name
        elif name in study.scoring.columns:
            usual["measure"] = name
        if options.keys() & {"digits", "decimals"}:
            own = {word: own[word] for word in own if word not in ("digits", "decimals")}
        try:
            exhibits[name] = kind.of(study, {**usual, **own, **options})
        except SpecificationError as error:
            raise SpecificationError(f"In {setting}.{name}: {error}") from None
    for label, count in Counter(exhibit.label for exhibit in exhibits.values()).items():
        if count > 1:
            raise SpecificationError(f"{count} {setting} would have the label '{label}'.")
    return exhibits


def require_file_name(name: str) -> None:
    if not re.fullmatch(r"[a-z0-9_-]{1,60}", name):
        raise SpecificationError(
            f"{checks.brief(name)} will be part of a file's name. Use only small letters, digits, "
            "_ and -."
        )
