"""Everything that can be named, read from the code: for `shrinkreg list` and for the manual."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import pandas as pd

from shrinkreg import datasets
from shrinkreg.bases import BASES
from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.explain.wording import cited
from shrinkreg.model.method import PAPER_NAMES
from shrinkreg.render.document import Block, Document, Heading, Table
from shrinkreg.shrinkage.catalogue import CATALOGUE
from shrinkreg.shrinkage.rules import GROUPS
from shrinkreg.shrinkage.shrinker import Shrinker

ALIASES = {"estimators": ("filters", "others"), "data": ("datasets",)}


class Part(NamedTuple):
    title: str
    introduction: str
    entries: pd.DataFrame

    def mentioning(self, word: str) -> Part:
        found = [word in " ".join(row).lower() for row in self.entries.itertuples()]
        return self._replace(entries=self.entries[found])


def catalogue(word: str | None = None) -> Document:
    """All of it, one part by its name, or the entries that mention `word`."""
    parts = _chosen(_parts(), word.lower()) if word else _parts()
    blocks: list[Block] = []
    for title, introduction, frame in parts.values():
        if len(frame):
            blocks += [Heading(title), introduction, Table(frame)]
    frames = {key: part.entries for key, part in parts.items()}
    sheet = pd.concat(frames, names=["part"])
    return Document("" if word else "Catalogue", blocks, data=frames, sheet=sheet)


def _chosen(parts: dict[str, Part], word: str) -> dict[str, Part]:
    if word in parts or word in ALIASES:
        return {key: parts[key] for key in ALIASES.get(word, (word,))}
    found = {key: part.mentioning(word) for key, part in parts.items()}
    if all(part.entries.empty for part in found.values()):
        names = [*parts, *(name for part in parts.values() for name in part.entries.index)]
        raise SpecificationError(unknown("entry that mentions", word, names))
    return found


def _parts() -> dict[str, Part]:
    listed = {name: (name, _defined(e), cited(e.title, e.source)) for name, e in CATALOGUE.items()}
    filters = [row for name, row in listed.items() if CATALOGUE[name].has_factors]
    others = [row for name, row in listed.items() if not CATALOGUE[name].has_factors]
    papers = [(name, p.meaning, cited(p.title, p.source)) for name, p in PAPER_NAMES.items()]
    rules = [
        (rule.name, parameter, cited(rule.definition, rule.source))
        for parameter, group, _ in GROUPS
        for rule in group
    ]
    bases = [(name, _settings(b), cited(b.title, b.source)) for name, b in BASES.items()]
    return {
        "filters": Part(
            "Filters",
            "An estimator keeps the share f of the base's estimate in the direction whose "
            'eigenvalue is lam. Choose one as in --estimator "kl(k=0.01)".',
            _frame(filters, "f", "description"),
        ),
        "others": Part(
            "Other estimators",
            "These keep no fixed share of a direction, and are chosen in the same way. γ are the "
            "coefficients in the fit's coordinates.",
            _frame(others, "definition", "description"),
        ),
        "papers": Part(
            "The papers' names",
            "Each stands for a filter on a base, and works wherever a filter's name does.",
            _frame(papers, "stands for", "description"),
        ),
        "rules": Part(
            "Rules",
            'A rule chooses a parameter from the data, as in "ridge(k=hkb)". λ are the '
            "eigenvalues, α the base's coefficients in their directions, σ² its dispersion and ν "
            "its residual degrees of freedom.",
            _frame(rules, "for", "description"),
        ),
        "bases": Part(
            "Bases",
            "The unshrunk fit, which has to suit the response. Choose one as in --base logistic.",
            _frame(bases, "settings", "description"),
        ),
        "datasets": Part(
            "Data sets",
            "Each name works in place of a file, and in sr.datasets.load.",
            _frame([(name, datasets.describe(name)) for name in datasets.names()], "description"),
        ),
    }


def _frame(rows: list[Any], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["name", *columns]).set_index("name")


def _defined(estimator: Shrinker) -> str:
    """The formula, and any domain other than the usual k ≥ 0 and 0 ≤ d ≤ 1."""
    limits = []
    for name in estimator.domains:
        low, high, whole = estimator.domain(name)
        limits.append(f"{name} a whole number" if whole else f"{low:g} ≤ {name} ≤ {high:g}")
    return "; ".join([estimator.formula, *limits])


def _settings(base: type) -> str:
    return ", ".join(
        f"{field.name}={field.default}" for field in dataclasses.fields(base) if field.repr
    )
