"""`sr.Study`: what to simulate, checked in full before any work starts."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.study import checks
from shrinkreg.study.cells import Cell
from shrinkreg.study.field import Field
from shrinkreg.study.files import read_settings
from shrinkreg.study.grid import Grid
from shrinkreg.study.jobs import Job, check_estimators
from shrinkreg.study.scoring import Scoring

# What other tools call a setting, where spelling alone would suggest the wrong one.
SYNONYMS = {
    **dict.fromkeys(("replications", "replicates", "iterations", "nsim", "runs"), "reps"),
    **dict.fromkeys(("methods", "models"), "estimators"),
    **dict.fromkeys(("noise", "sd"), "sigma"),
    **{"data": "x", "family": "base", "random_state": "seed", "sample_size": "n", "name": "title"},
}


class _Spelt(type):
    """Refuses a misspelt setting with the nearest right one, in Python as in a file."""

    def __call__(cls, /, *unnamed: Any, **settings: Any) -> Any:
        if unnamed:
            raise SpecificationError(
                "Name each setting, as in Study(n=50, rho=0.9), or use Study.load(path)."
            )
        known = [field.name for field in dataclasses.fields(cls)]  # type: ignore[arg-type]
        for word in settings:
            if word not in known:
                meant = SYNONYMS.get(word.lower())
                raise SpecificationError(
                    f"There is no study setting '{word}'. Did you mean '{meant}'?"
                    if meant
                    else unknown("study setting", word, known)
                )
        return super().__call__(**settings)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(metaclass=_Spelt):
    """A Monte Carlo study. Each setting marked * takes a list too, and the grid crosses them.

        sr.Study(n=[50, 100], p=3, rho=[0.8, 0.99], estimators=["none", "kl(k=hkb)"])

    Args:
        design*: "shared" (the default, whose correlation is rho²), "shared_last", "ar1",
            "equicorrelated", "block(size=3)", "uniform(correlated=3)", or a function
            (rng, n, p, rho) -> X.
        n*, p*, rho*: by default 50, 4 and 0.9.
        correlation: a matrix for normal predictors, in place of design, p and rho.
        x, columns, read: your own predictors (an array, frame or file), which of its columns to
            use, and how to read the file.
        standardise: "none", "sd" or "unit". Your own X gets "sd" unless you give beta's values.
        beta*: "top", "random", "sparse" and "bottom" (the default is all four), "equal", the
            slopes themselves, or several of those by label.
        length*, beta0*: the length of a named beta (1), and the true intercept (0).
        base*: how y is drawn, and the base of any estimator that names none.
        sigma*, r2*: the errors' scale (1), or else the R² that sets it.
        errors*: "normal", "t(df=3)", "contaminated(share=0.1, scale=10)", "ar1(rho=0.5)",
            "heteroscedastic(slope=1)", or a function (rng, shape) -> errors.
        outliers*, leverage*: the shares of rows with a wild y, and with a wild x.
        generator: a function (rng, truth) -> y that draws one response in place of the base.
        estimators: words as for `sr.fit`, "all", `sr.Estimator`s, or pairs of either with options;
            in a list, or by label. The first is the one that the others are compared with.
            By default, six usual ones and your own filters.
        k*, d*: for each estimator that has the parameter and does not set it.
        filters, rules: your own, by name, as arithmetic or functions.
        scale*, intercept*: the estimators' coordinates, as for `sr.fit`.
        measures: your own, by name, as functions (coef, truth) -> a value for each replication.
        coverage, interval: true or a level, and "default", "posterior" or "wald".
        score_intercept: count the intercept's error in the measures too.
        reps, draws: replications for each draw of X, and draws of X for each cell.
        keep: return every replication's estimates.
    """

    title: str = ""
    design: Any = None
    n: Any = None
    p: Any = None
    rho: Any = None
    correlation: Any = None
    x: Any = None
    columns: Any = None
    read: Any = None
    standardise: str | None = None
    beta: Any = ("top", "random", "sparse", "bottom")
    length: Any = None
    beta0: Any = None
    base: Any = "ols"
    sigma: Any = None
    r2: Any = None
    errors: Any = None
    outliers: Any = 0
    leverage: Any = 0
    generator: Callable[..., Any] | None = None
    estimators: Any = None
    k: Any = None
    d: Any = None
    filters: Any = None
    rules: Mapping[str, Any] | None = None
    scale: Any = "unit"
    intercept: Any = "free"
    measures: Mapping[str, Any] | None = None
    coverage: bool | float = False
    interval: str = "default"
    score_intercept: bool = False
    reps: int = 1000
    draws: int = 1
    seed: int = 0
    keep: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.title, str):
            raise SpecificationError(f"title must be text, not {checks.brief(self.title)}.")
        for name, least in (("reps", 1), ("draws", 1), ("seed", 0)):
            object.__setattr__(self, name, checks.whole(name, getattr(self, name), least))
        grid, methods = self._grid, self.field.index.size
        widest = max(grid.axes["p"])
        rows = grid.size * self.draws * methods
        checks.within_limit("estimators × values of k and d × predictors²", methods * widest**2)
        checks.within_limit(
            "rows of results (cells × draws × estimators × values of k and d)", rows
        )
        checks.within_limit("estimates (rows of results × reps)", rows * self.reps)
        if checks.flag("keep", self.keep):
            checks.within_limit("coefficients kept", rows * self.reps * (widest + 1))
        check_estimators(self.jobs)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Study:
        """From a TOML file whose keys are these settings."""
        return Study(**read_settings(path, Study.__annotations__))

    def replace(self, **changes: Any) -> Study:
        """The same study with some settings changed."""
        return dataclasses.replace(self, **changes)

    @cached_property
    def _grid(self) -> Grid:
        return Grid(self)

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        return self._grid.cells()

    @cached_property
    def field(self) -> Field:
        return Field.of(self.estimators, {"k": self.k, "d": self.d}, self.filters, self.rules)

    @cached_property
    def scoring(self) -> Scoring:
        return Scoring.of(self.measures, self.coverage, self.interval, self.score_intercept)

    @cached_property
    def jobs(self) -> tuple[Job, ...]:
        field, scoring = self.field, self.scoring
        return tuple(Job(c, field, scoring, self.reps, self.draws, self.keep) for c in self.cells)

    @property
    def notes(self) -> tuple[str, ...]:
        """What became of the user's own X."""
        return self._grid.notes

    def __repr__(self) -> str:
        sizes = {"cells": len(self.cells), "estimators": len(self.field.entries)}
        sizes |= {"draws": self.draws, "reps": self.reps}
        return f"Study({', '.join(f'{name}: {size:,}' for name, size in sizes.items())})"
