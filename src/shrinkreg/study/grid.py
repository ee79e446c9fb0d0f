"""From a study's settings to its cells: each is one way in which data arise."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.random import Generator

from shrinkreg import checks
from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Intercept, Scale
from shrinkreg.core.layout import INTERCEPT
from shrinkreg.data import read_design
from shrinkreg.errors import SpecificationError, listing, unknown
from shrinkreg.model.method import base_of, from_call
from shrinkreg.notice import Notice, note
from shrinkreg.study import limits
from shrinkreg.study.laws import (
    DESIGNS,
    ERRORS,
    Correlated,
    Errors,
    NormalErrors,
    OwnErrors,
    OwnFunction,
    OwnMatrix,
    Predictors,
    default_errors,
)


def _eigenvector(x: Array, last: bool) -> Array:
    lam, vectors = np.linalg.eigh(x.T @ x)
    # The last direction that the data determine: no estimator can find a beta beyond it.
    vector = vectors[:, np.argmax(lam > 1e-14 * lam[-1]) if last else -1]
    return vector * np.sign(vector[np.argmax(np.abs(vector) > 1e-8)])


# Each gives a direction for beta from X, which is centred if the model has an intercept.
DIRECTIONS: dict[str, Callable[[Generator, Array], Array]] = {
    "top": lambda rng, x: _eigenvector(x, last=False),
    "random": lambda rng, x: rng.standard_normal((x.shape[1],)),
    "sparse": lambda rng, x: np.eye(1, x.shape[1])[0],
    "bottom": lambda rng, x: _eigenvector(x, last=True),
    "equal": lambda rng, x: np.ones(x.shape[1]),
}


@dataclass(frozen=True, eq=False)
class Cell:
    """`labels` has the settings as the table shows them; those that do not apply are None."""

    labels: Mapping[str, Any]
    design: Predictors
    n: int
    p: int
    rho: float
    standardise: str
    beta: str | Array  # a direction's name, or the slopes
    length: float
    beta0: float
    base: Base
    sigma: float
    r2: float | None  # sets sigma, where given
    errors: Errors
    outliers: float
    leverage: float
    scale: str
    intercept: str
    names: tuple[str, ...]
    generator: Callable[[Generator, Any], Any] | None
    seed: int

    def rows_in(self, share: float) -> int:
        """Any share above 0 is at least one row."""
        return max(1, int(share * self.n + 0.5)) if share else 0


GridAxis = dict[Any, Any]  # values by the label that the table shows

# A setting, and those that it leaves nothing to decide.
REPLACES = {
    "x": ("design", "n", "p", "rho", "correlation"),
    "correlation": ("design", "p", "rho"),
    "r2": ("sigma",),
    "generator": ("errors",),
}


class Slopes(NamedTuple):
    values: Array
    beta0: float = 0.0


class Grid:
    """The axes, each checked. `size` is known before the cells are made."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        for name, others in REPLACES.items():
            for other in others:
                if settings[name] is not None and settings[other] is not None:
                    raise SpecificationError(f"Give {name} or {other}, not both.")
        if settings["generator"] is not None and not callable(settings["generator"]):
            raise SpecificationError("generator must be a Python function (rng, truth) -> y.")
        self.settings = settings
        self.names: tuple[str, ...] = ()
        self.notices: list[Notice] = []
        own = self._own_design()
        betas = self._betas()
        given = [len(beta.values) for beta in betas.values() if isinstance(beta, Slopes)]
        self.axes: dict[str, GridAxis] = {
            "design": self._axis("design", "shared", _design),
            "n": self._axis("n", 50, lambda name, n: checks.whole(name, n, 2)),
            "p": self._axis("p", given[0] if given else 4, checks.whole),
            "rho": self._axis("rho", 0.9, checks.correlation),
            "sigma": self._axis("sigma", 1, checks.positive),
            "r2": self._axis("r2", None, checks.fraction),
            "beta": betas,
            "length": self._axis("length", 1, checks.number),
            "beta0": self._axis("beta0", None, checks.number),
            "errors": self._axis("errors", None, _errors),
            "outliers": self._axis("outliers", 0, checks.share),
            "leverage": self._axis("leverage", 0, checks.share),
            "base": self._axis("base", "ols", lambda name, base: base_of(base)),
            "scale": self._axis("scale", "unit", _one_of(get_args(Scale))),
            "intercept": self._axis("intercept", "free", _one_of(get_args(Intercept))),
        } | own
        self.standardise = "sd" if settings["x"] is not None and not given else "none"
        if settings["standardise"] is not None:
            self.standardise = _one_of(get_args(Scale))("standardise", settings["standardise"])
        if settings["x"] is not None and self.standardise != "none":
            text = "Your X was standardised: beta and its errors are on that scale."
            self.notices.append(note("standardised", text))
        self.size = math.prod(map(len, self.axes.values()))
        limits.within_limit("cells", self.size)
        limits.within_limit("predictors", max(self.axes["p"]))
        limits.within_limit("values in X", max(self.axes["n"]) * max(self.axes["p"]))

    def _axis(self, name: str, default: Any, read: Callable[[str, Any], Any]) -> GridAxis:
        given = default if self.settings[name] is None else self.settings[name]
        if given is None:
            return {None: None}
        axis: GridAxis = {}
        for item in limits.listed(name, given):
            made = read(name, item)
            label = made if checks.is_number(made) else _label(item)
            if label in axis and callable(item):  # every lambda has the same name
                label = f"{label} {len(axis) + 1}"
            axis[label] = made
        return axis

    def _own_design(self) -> dict[str, GridAxis]:
        """The axes that the user's X or correlation matrix fixes."""
        settings = self.settings
        if settings["x"] is None:
            if settings["columns"] is not None or settings["read"] is not None:
                raise SpecificationError("columns and read describe your own X: give x too.")
            if settings["correlation"] is None:
                return {}
            design = Correlated(settings["correlation"])
            return {"design": {"correlation": design}, "p": {len(design.root): len(design.root)}}
        if settings["columns"] is None:
            table = read_design(settings["x"], read=settings["read"])
        else:
            table = read_design(_formula(settings["columns"]), settings["x"], read=settings["read"])
        rows = table.rows.in_memory("A study")
        n, p = len(rows), rows.width
        limits.within_limit("values in X", n * p)
        x = checks.numbers("x", rows.matrix, (None, None), "a table with at least one predictor")
        self.names = table.names
        self.notices += sorted(table.notices, key=lambda notice: notice.level != "warning")
        return {"design": {"own": OwnMatrix(x)}, "n": {checks.whole("n", n, 2): n}, "p": {p: p}}

    def _betas(self) -> GridAxis:
        beta = self.settings["beta"]
        if isinstance(beta, Mapping) and beta and not all(map(checks.is_number, beta.values())):
            return {str(label): self._beta(item) for label, item in beta.items()}
        items = limits.listed("beta", beta)
        items = [beta] if all(map(checks.is_number, items)) else items
        several = sum(not isinstance(item, str) for item in items) > 1
        betas = {}
        for number, item in enumerate(items, 1):
            given = f"given {number}" if several else "given"
            betas[item if isinstance(item, str) else given] = self._beta(item)
        return betas

    def _beta(self, beta: Any) -> str | Slopes:
        if isinstance(beta, str):
            if beta not in DIRECTIONS:
                raise SpecificationError(unknown("direction of beta", beta, DIRECTIONS))
            return beta
        beta0 = 0.0
        if hasattr(beta, "keys") and all(isinstance(key, str) for key in dict(beta)):
            by_column = dict(beta)  # such as a fit's `coef`
            beta0 = checks.number("The intercept in beta", by_column.pop(INTERCEPT, 0))
            if self.names and set(by_column) != set(self.names):
                raise SpecificationError(
                    f"beta names {listing(by_column)}, but X has {listing(self.names)}."
                )
            beta = [by_column[name] for name in self.names or by_column]
        must_be = f"a list of slopes, or one of {listing(DIRECTIONS, last='or')}"
        return Slopes(checks.numbers("beta", beta, (None,), must_be), beta0)

    def cells(self) -> tuple[Cell, ...]:
        """Without those that differ only in a setting that does not apply to them."""
        cells: dict[tuple[Any, ...], Cell] = {}
        for point in product(*self.axes.values()):
            cell = self._cell(dict(zip(self.axes, point, strict=True)))
            cells.setdefault(tuple(cell.labels.values()), cell)
        for name, why in IGNORED.items():
            unused = all(cell.labels[name] is None for cell in cells.values())
            if self.settings[name] is not None and unused:
                raise SpecificationError(f"{name} would have no effect: {why}. Leave it out.")
        return tuple(cells.values())

    def _cell(self, labels: dict[str, Any]) -> Cell:
        """A setting that does not apply to the cell has its label replaced by None."""
        values = {name: self.axes[name][label] for name, label in labels.items()}
        p, beta, base = values["p"], values["beta"], values["base"]
        if values["design"].uses_rho:
            values["design"].check(p, values["rho"])
        else:
            labels["rho"] = None
        if isinstance(beta, Slopes):
            if len(beta.values) != p:
                raise SpecificationError(
                    f"beta has {len(beta.values)} values, but there are {p} predictors. Give one "
                    "slope for each, and any true intercept as beta0."
                )
            labels["length"], values["beta"] = None, beta.values
        if values["beta0"] is None:
            labels["beta0"] = values["beta0"] = getattr(beta, "beta0", 0.0)
        generator = self.settings["generator"]
        if not base.additive:
            labels["r2"] = values["r2"] = None
            if not (base.distribution.has_dispersion or generator):
                labels["sigma"] = None
        if generator or not base.additive:
            labels["errors"], values["errors"] = None, NormalErrors()
        elif values["errors"] is None:
            labels["errors"] = default_errors(base)
            values["errors"] = _errors("errors", labels["errors"])
        if self.settings["sigma"] is None and (theta := getattr(base, "theta", None)):
            labels["sigma"] = values["sigma"] = theta**-0.5  # as in negbin(theta=2)
        if values["r2"] is not None:
            labels["sigma"] = None
        return Cell(
            labels=labels,
            standardise=self.standardise,
            names=self.names or tuple(f"x{j + 1}" for j in range(p)),
            generator=generator,
            seed=self.settings["seed"],
            **values,
        )


IGNORED = {
    "sigma": "a binary or Poisson response has no scale of its own",
    "r2": "it sets the errors' scale, and this response has none (length sets the signal)",
    "errors": "this base's response is drawn from its own distribution",
    "length": "beta's values are given",
}


def _label(item: Any) -> str:
    if isinstance(item, Base):
        return item.label
    return getattr(item, "__name__", "function") if callable(item) else str(item)


def _design(name: str, design: Any) -> Any:
    return OwnFunction(design) if callable(design) else from_call(name, design, DESIGNS)


def _errors(name: str, errors: Any) -> Any:
    return OwnErrors(errors) if callable(errors) else from_call("law of errors", errors, ERRORS)


def _one_of(choices: tuple[str, ...]) -> Callable[[str, Any], str]:
    def read(name: str, word: Any) -> str:
        if not isinstance(word, str) or word not in choices:
            hint = " The true intercept's value is beta0." if name == "intercept" else ""
            raise SpecificationError(
                f"{name} must be {listing(choices, last='or')}, not {checks.brief(word)}.{hint}"
            )
        return word

    return read


def _formula(columns: Any) -> str:
    """From a formula's right side, such as ". - employed", or from a list of names."""
    if isinstance(columns, str):
        return columns if "~" in columns else f"~ {columns}"
    return "~ " + " + ".join(f"`{name}`" for name in limits.listed("columns", columns))
