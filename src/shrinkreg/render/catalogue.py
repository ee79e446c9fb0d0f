"""Everything that can be named, read from the code: for `shrinkreg list` and for the manual."""

import dataclasses
from collections.abc import Iterable, Iterator

import pandas as pd

from shrinkreg import datasets
from shrinkreg.bases import BASES
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.model.paper_names import PAPER_NAMES
from shrinkreg.render.document import Block, Document, Heading, Table
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.estimator import Estimator
from shrinkreg.shrinkage.rules import GROUPS


def catalogue(word: str | None = None) -> Document:
    """All of it, one part by its name, or the entries that mention `word`."""
    parts = _parts()
    wanted = {"estimators": "filters", "data": "datasets"}.get(word := (word or "").lower(), word)
    if wanted in parts:
        parts = {wanted: parts[wanted]}
    elif wanted:
        names = [*parts, *(name for *_, frame in parts.values() for name in frame.index)]
        parts = {key: (*text, _mentioning(frame, wanted)) for key, (*text, frame) in parts.items()}
        if all(frame.empty for *_, frame in parts.values()):
            raise SpecificationError(unknown("entry that mentions", word, names))
    return Document(
        "Catalogue" if len(parts) > 1 and not word else "",
        _blocks(parts.values()),
        data={key: frame for key, (*_, frame) in parts.items()},
        sheet=pd.concat({key: frame for key, (*_, frame) in parts.items()}, names=["part"]),
    )


def _parts() -> dict[str, tuple]:
    filters = [(e.name, _defined(e), _cited(e.title, e.source)) for e in CATALOGUE.values()]
    papers = [(name, p.meaning, _cited(p.title, p.source)) for name, p in PAPER_NAMES.items()]
    rules = [
        (rule.name, parameter, _cited(rule.definition, rule.source))
        for parameter, group, _ in GROUPS
        for rule in group
    ]
    bases = [(name, _settings(b), _cited(b.title, b.source)) for name, b in BASES.items()]
    return {
        "filters": (
            "Filters",
            "An estimator keeps the share f of the base's estimate in the direction whose "
            'eigenvalue is lam. Choose one as in --estimator "kl(k=0.01)".',
            _frame(filters, "f", "description"),
        ),
        "papers": (
            "The papers' names",
            "Each stands for a filter on a base, and works wherever a filter's name does.",
            _frame(papers, "stands for", "description"),
        ),
        "rules": (
            "Rules",
            'A rule chooses a parameter from the data, as in "ridge(k=hkb)". λ are the '
            "eigenvalues, α the base's coefficients in their directions, σ² its dispersion and ν "
            "its residual degrees of freedom.",
            _frame(rules, "for", "description"),
        ),
        "bases": (
            "Bases",
            "The unshrunk fit, which has to suit the response. Choose one as in --base logistic.",
            _frame(bases, "settings", "description"),
        ),
        "datasets": (
            "Data sets",
            "Each name works in place of a file, and in sr.datasets.load.",
            _frame([(name, datasets.describe(name)) for name in datasets.names()], "description"),
        ),
    }


def _blocks(parts: Iterable[tuple]) -> Iterator[Block]:
    for title, introduction, frame in parts:
        if len(frame):
            yield from (Heading(title), introduction, Table(frame))


def _frame(rows: list, *columns: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["name", *columns]).set_index("name")


def _mentioning(frame: pd.DataFrame, word: str) -> pd.DataFrame:
    return frame[[word in " ".join(row).lower() for row in frame.itertuples()]]


def _cited(text: str, source: str) -> str:
    return f"{text} ({source})" if source else text


def _defined(estimator: Estimator) -> str:
    """The formula, and any domain other than the usual k ≥ 0 and 0 ≤ d ≤ 1."""
    limits = [
        f"{name} a whole number" if whole else f"{low:g} ≤ {name} ≤ {high:g}"
        for name in estimator.domains
        for low, high, whole in [estimator.domain(name)]
    ]
    return "; ".join([estimator.formula, *limits])


def _settings(base: type) -> str:
    return ", ".join(f"{field.name}={field.default}" for field in dataclasses.fields(base))
