"""`sr.Study`: what to simulate, checked in full before any work starts."""

from __future__ import annotations

import dataclasses
import os
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, TypeVar

from numpy.random import Generator
from numpy.typing import ArrayLike

from shrinkreg import checks
from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Intercept, Scale
from shrinkreg.data.files import expanded
from shrinkreg.data.types import Read, TableOrPath
from shrinkreg.errors import DataError, SpecificationError, unknown
from shrinkreg.model.method.lineup import Estimators
from shrinkreg.notice import Notice
from shrinkreg.shrinkage.shrinker import Shrinker
from shrinkreg.study import limits
from shrinkreg.study.grid import Cell, Grid
from shrinkreg.study.jobs import Job, jobs_of
from shrinkreg.study.lineup import Lineup
from shrinkreg.study.samples import Truth
from shrinkreg.study.scoring import Scoring

T = TypeVar("T")

Varied: TypeAlias = T | Sequence[T] | Array  # one value, or several for the grid to cross
Beta: TypeAlias = str | ArrayLike | Mapping[str, float]
OwnRule: TypeAlias = str | Callable[..., ArrayLike]
OwnFilter: TypeAlias = str | Callable[..., Array] | Shrinker | Mapping[str, str | Sequence[float]]

FILE_VERSION = 1

# What other tools call a setting, where spelling alone would suggest the wrong one.
SYNONYMS = {
    **dict.fromkeys(("replications", "replicates", "iterations", "nsim", "runs"), "reps"),
    **dict.fromkeys(("methods", "models"), "estimators"),
    **dict.fromkeys(("noise", "sd"), "sigma"),
    **{"data": "x", "family": "base", "random_state": "seed", "sample_size": "n", "name": "title"},
}


class _CheckedSpelling:
    """Refuses a misspelt setting with the nearest right one, in Python as in a file."""

    def __new__(cls, /, *unnamed: Any, **settings: Any) -> Self:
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
        return super().__new__(cls)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Study(_CheckedSpelling):
    """A Monte Carlo study. Each setting marked * takes a list too, and the grid crosses them.

    A setting that would have no effect, such as `sigma` in a logistic study, is refused. So is a
    study of over 100,000 cells, 1,000 predictors, 500 estimators or 5,000,000 rows of results.

    The designs, each of which takes `correlated=m` to leave the later predictors independent:

    - "shared": √(1 − ρ²) zⱼ + ρ zₚ₊₁, after McDonald and Galarneau. The correlation is ρ².
    - "shared_last": the same with zₚ as the shared factor, as many papers print it.
    - "equicorrelated", "ar1" and "block(size=2)": normal, with correlation ρ everywhere, ρ to the
      power of the distance, or ρ within each group.
    - "uniform": uniform on (0, 1), with correlation ρ.

    A response is η + σe for least squares and the robust and GLS bases, where η = β₀ + Xβ. Any
    other is drawn from its base's own distribution, with σ² for any dispersion: the variance is
    μ + σ²μ² for "negbin" and "zinb", σ²μ² for "gamma" and σ²μ³ for "inverse_gaussian", and the
    precision of "beta" is 1/σ². "ordinal(cuts=[-1, 0, 1])", "cox(censoring=0.3)" and
    "zip(share=0.2)" set the other true values, and those are the defaults.

    An outlier has 10 max(y) added to its response, or a binary one flipped. A leverage point moves,
    after y is drawn, by 10 standard deviations along the leading principal component.

    A rival function of (X, y) gives the slopes, with or without an intercept before them, or a
    fitted model. A model's coefficients are read off its predictions on the link's scale; one that
    is not linear there has only the measure `prediction`. On "ordinal", "cox", "zip" and "zinb" it
    must give coefficients or a statsmodels result. A rival has no intervals, a `ValueError` counts
    as its failure, and a `random_state` left unset is 0.

    In your own functions, `truth` has `x`, `beta`, `beta0`, `sigma` and `eta`. Draw only from
    `rng`, and rely on no side effect, since a function may run in another process.

    Args:
        title: the heading of its summary.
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
        estimators: words as for `sr.fit`, "all", `sr.Estimator`s, pairs of either with options,
            scikit-learn estimators, or functions of (X, y); in a list, or by label. The first is
            the one that the others are compared with.
            "kl(k=[0.1, 0.5])" is two, and "ridge(target=0.9 * beta)" uses the truth.
            By default, six usual ones and your own filters.
        k*, d*: for each estimator that has the parameter and does not set it. d="k" ties them.
        tied: lists of any parameters, by name, that are taken in step and not crossed.
        filters, rules: your own, by name, as arithmetic or functions. To give a filter's domain:
            {"formula": "...", "d": [0, 2]}.
        scale*, intercept*: the estimators' coordinates, as for `sr.fit`.
        measures: your own, by name, as functions (coef, truth) -> a value for each replication;
            or as arithmetic, such as "max(abs(coef - beta))".
        coverage, interval: true or a level, and "default", "model", "posterior" or "wald".
        tests: true or a significance level, to measure the size and power of those intervals.
        score_intercept: count the intercept's error in the measures too.
        reps, draws: replications for each draw of X, and draws of X for each cell.
        seed: of every random number in the study.
        keep: return every replication's estimates.
        math: by an estimator's label, the mathematics that tables and figures show for it.
        tables, figures: those of a paper, by name, each as the options of `summary` or `plot`.

    Examples:
        >>> study = sr.Study(n=[50, 100], rho=[0.8, 0.99], estimators=["none", "kl(k=hkb)"])
        >>> study
        Study(cells: 16, estimators: 2, draws: 1, reps: 1,000)
        >>> study.replace(beta="top", base="poisson", reps=200)
        Study(cells: 4, estimators: 2, draws: 1, reps: 200)
    """

    title: str = ""
    design: Varied[str | Callable[[Generator, int, int, float], ArrayLike]] | None = None
    n: Varied[int] | None = None
    p: Varied[int] | None = None
    rho: Varied[float] | None = None
    correlation: ArrayLike | None = None
    x: TableOrPath | ArrayLike | None = None
    columns: str | Sequence[str] | None = None
    read: Read | None = None
    standardise: Scale | None = None
    beta: Varied[Beta] | Mapping[str, Beta] = ("top", "random", "sparse", "bottom")
    length: Varied[float] | None = None
    beta0: Varied[float] | None = None
    base: Varied[str | Base] = "ols"
    sigma: Varied[float] | None = None
    r2: Varied[float] | None = None
    errors: Varied[str | Callable[[Generator, tuple[int, int]], ArrayLike]] | None = None
    outliers: Varied[float] = 0
    leverage: Varied[float] = 0
    generator: Callable[[Generator, Truth], ArrayLike] | None = None
    estimators: Estimators | None = None
    k: Varied[float | OwnRule] | None = None
    d: Varied[float | OwnRule] | None = None
    tied: Mapping[str, Sequence[float | OwnRule] | Array] | None = None
    filters: Mapping[str, OwnFilter] | Shrinker | Sequence[Shrinker] | None = None
    rules: Mapping[str, OwnRule] | None = None
    scale: Varied[Scale] = "unit"
    intercept: Varied[Intercept] = "free"
    measures: Mapping[str, str | Callable[[Array, Truth], ArrayLike]] | None = None
    coverage: bool | float = False
    interval: Literal["default", "model", "posterior", "wald"] = "default"
    tests: bool | float = False
    score_intercept: bool = False
    reps: int = 1000
    draws: int = 1
    seed: int = 0
    keep: bool = False
    math: Mapping[str, str] | None = None
    tables: Mapping[str, Mapping[str, Any]] | None = None
    figures: Mapping[str, Mapping[str, Any]] | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.title, str):
            raise SpecificationError(f"title must be text, not {checks.brief(self.title)}.")
        for name, least in (("reps", 1), ("draws", 1), ("seed", 0)):
            object.__setattr__(self, name, checks.whole(name, getattr(self, name), least))
        grid, methods = self._grid, self.lineup.index.size
        widest = max(grid.axes["p"])
        rows = grid.size * self.draws * methods
        limits.within_limit("estimators × values of k and d × predictors²", methods * widest**2)
        limits.within_limit(
            "rows of results (cells × draws × estimators × values of k and d)", rows
        )
        limits.within_limit("estimates (rows of results × reps)", rows * self.reps)
        if checks.flag("keep", self.keep):
            limits.within_limit("coefficients kept", rows * self.reps * (widest + 1))
        _ = self.jobs  # making them checks each estimator against each cell

    @staticmethod
    def load(path: str | os.PathLike[str]) -> Study:
        """Read a study from a TOML file whose keys are these settings."""
        return Study(**_read_settings(path))

    def replace(self, **changes: Any) -> Study:
        """The same study with some settings changed."""
        return dataclasses.replace(self, **changes)

    @cached_property
    def _grid(self) -> Grid:
        return Grid(vars(self))

    @cached_property
    def cells(self) -> tuple[Cell, ...]:
        """The points of the grid. Each has its settings in `labels`."""
        return self._grid.cells()

    @cached_property
    def lineup(self) -> Lineup:
        """The estimators' `labels`, and the `settings` of k and d at which they are run."""
        tuning = {"k": self.k, "d": self.d}
        return Lineup.of(self.estimators, tuning, self.tied, self.filters, self.rules)

    @cached_property
    def scoring(self) -> Scoring:
        """What is measured: the results will have its `columns`."""
        return Scoring(vars(self), self.lineup)

    @cached_property
    def jobs(self) -> tuple[Job, ...]:
        """Each cell with all that is needed to run it."""
        return jobs_of(self.cells, self.lineup, self.scoring, self.reps, self.draws, self.keep)

    @property
    def notices(self) -> tuple[Notice, ...]:
        """What became of the user's own X."""
        return tuple(self._grid.notices)

    @property
    def notes(self) -> tuple[str, ...]:
        """The texts of `notices`."""
        return tuple(notice.text for notice in self.notices)

    def __repr__(self) -> str:
        sizes = {"cells": len(self.cells), "estimators": len(self.lineup.entries)}
        sizes |= {"draws": self.draws, "reps": self.reps}
        return f"Study({', '.join(f'{name}: {size:,}' for name, size in sizes.items())})"


def _read_settings(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Nothing in a study file is ever evaluated."""
    try:
        with (file := expanded(path)).open("rb") as stream:
            content = stream.read(limits.LIMITS["bytes in its file"] + 1)
        size = max(len(content), file.stat().st_size)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise DataError(f"Cannot read the study '{path}': {cause}.") from None
    limits.within_limit("bytes in its file", size)
    try:
        settings = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise DataError(f"The study '{path}' is not UTF-8 text. Save it as that.") from None
    except (ValueError, RecursionError) as error:
        raise SpecificationError(
            f"The study '{path}' is not valid TOML: {error}. Write one setting on each line, with "
            'words in quotes, as in n = [50, 100] and beta = "top".'
        ) from None
    if (version := settings.pop("version", FILE_VERSION)) != FILE_VERSION:
        raise SpecificationError(
            f"The study '{path}' has version {checks.brief(version)}, and this shrinkreg reads "
            f"version {FILE_VERSION}. Upgrade shrinkreg."
        )
    _refuse_strays(path, settings)
    if isinstance(settings.get("x"), str):
        settings["x"] = file.parent / expanded(settings["x"])
    return settings


def _refuse_strays(path: object, settings: dict[str, Any]) -> None:
    """A setting added at the end of a file would pass for an estimator, a filter or a slope."""
    known = Study.__annotations__
    by_column = ["beta"] if "x" in settings else []  # whose names are checked against X's
    for table, entries in settings.items():
        if table in by_column or table not in known or not isinstance(entries, dict):
            continue
        for key in entries:
            heading = table in ("tables", "figures") and isinstance(entries[key], dict)
            if key in known and not (heading or (table == "tied" and key in ("k", "d"))):
                raise SpecificationError(
                    f"In '{path}', {key} comes after [{table}], so TOML reads it as part of that. "
                    "Move it above the first heading in brackets or, if it belongs there, give it "
                    "a name that no setting has."
                )
