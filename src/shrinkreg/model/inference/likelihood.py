"""The likelihood of a fit, and tests that compare it with that of fewer terms."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from shrinkreg.bases import LeastSquares
from shrinkreg.bases.glm import Firth, GeneralisedLinear
from shrinkreg.bases.glm.likelihood import Likelihood
from shrinkreg.bases.glm.maximum import Setup
from shrinkreg.bases.glm.starts import projected_guess
from shrinkreg.core.arrays import Array
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.mapped import mapped
from shrinkreg.core.rows import Rows, RowSource
from shrinkreg.core.rowwise import add_each
from shrinkreg.core.status import Status
from shrinkreg.engine import Prepared, prepare
from shrinkreg.errors import EstimationError, SpecificationError, unknown
from shrinkreg.model.method.method import as_names
from shrinkreg.numerics.newton import maximise, maximise_along

if TYPE_CHECKING:
    import pandas as pd

    from shrinkreg.model.result import Fit


class Measures(NamedTuple):
    deviance: float
    log_likelihood: float
    events: float  # the weighted sum of the response
    trials: float  # the sum of the weights


def measures(rows: RowSource, likelihood: Likelihood, coef: Array) -> Measures:
    """At `coef`. A dispersion is taken as the mean deviance, which is close to its ML estimate."""

    def summed(dispersion: float) -> tuple:
        def of_block(block: Rows) -> tuple:
            y, eta = block.y, block.linear_predictor(coef)[None]
            weights = np.ones(len(y)) if block.weights is None else block.weights
            deviance = likelihood.deviance(y, eta)[0] @ weights
            density = likelihood.log_density(y, eta, weights, dispersion).sum()
            return deviance, density, y @ weights, weights.sum(), len(y)

        return rows.reduce(of_block, add_each)

    *found, count = summed(1.0)
    if likelihood.dispersed:
        found[1] = summed(found[0] / count)[1] if found[0] > 1e-20 * count else np.nan
    return Measures(*map(float, found))


def likelihood_ratio(fit: Fit, terms: str | Iterable[str] | None = None) -> pd.DataFrame:
    """Test whether `terms` can be dropped together; without `terms`, each term in turn.

    The test is on the unshrunk fit, and is valid under separation too. A factor's name stands for
    all its columns. The statistic is χ², or F where the base estimates a dispersion.
    """
    import pandas as pd
    from scipy.special import chdtrc, fdtrc

    base, prepared = fit.method.base, fit.solution.prepared
    has_likelihood = isinstance(base, GeneralisedLinear | LeastSquares)
    if not has_likelihood or fit.method.restrictions is not None:
        raise SpecificationError(
            "A likelihood-ratio test needs least squares or a generalised linear base, without "
            'restrictions. Use a Wald test, such as fit.test("x1 = 0, x2 = 0").'
        )
    groups, problem = _groups(fit, terms), fit.solution.problem
    if not problem.known_dispersion and not problem.sigma2 > 0:
        raise EstimationError("The fit leaves no residual variation to test the terms against.")
    if terms is None and problem.wide:
        raise EstimationError(
            "With more predictors than rows, the others can stand in for any one term, so there is "
            "nothing to test. Name a larger group of terms, or use fewer predictors."
        )
    coordinates = Coordinates(intercept="none" if fit.method.intercept == "none" else "free")
    whole = replace(prepared, coordinates=coordinates)
    if fit.solution.fallback:
        whole = whole.on(prepared.rows)
    losses, df = np.reshape([_lost(whole, dropped) for dropped in groups.values()], (-1, 2)).T
    tested = np.where(df > 0, df, np.nan)  # the others can stand in for an aliased term
    statistic = np.where(df > 0, np.maximum(losses, 0), 0)
    if problem.known_dispersion:
        columns = {"chi2": statistic, "df": df.astype(int), "p_value": chdtrc(tested, statistic)}
    else:
        f = statistic / tested / problem.sigma2
        columns = {"F": f, "df": df.astype(int), "p_value": fdtrc(tested, problem.nu, f)}
    table = pd.DataFrame(columns, pd.Index(list(groups), name="term"))
    penalised = "penalised " if isinstance(base, Firth) else ""
    table.attrs["label"] = f"{penalised}likelihood-ratio tests of {base.title}, unshrunk"
    return table


def _groups(fit: Fit, terms: str | Iterable[str] | None) -> dict[str, set[int]]:
    """The columns to drop in each test, by its label."""
    owned = {term: set(columns) for term, columns in fit.design.terms.items()}
    if terms is None:
        return owned
    owned = {name: {j} for j, name in enumerate(fit.design.names)} | owned
    if not (names := as_names(terms)):
        raise SpecificationError("Name at least one term to test.")
    for name in names:
        if name not in owned:
            raise SpecificationError(unknown("term", name, owned))
    return {", ".join(names): {j for name in names for j in owned[name]}}


def _lost(whole: Prepared, dropped: set[int]) -> tuple[float, int]:
    """Twice the log-likelihood lost without these columns, at dispersion 1, and the rank lost."""
    base, intercept = whole.base, whole.coordinates.intercept != "none"
    kept = [j for j in range(whole.rows.width) if j not in dropped]
    rows = mapped(whole.rows, lambda part: replace(part, x=part.matrix[:, kept]), len(kept))
    if not isinstance(base, GeneralisedLinear):
        fewer = prepare(rows, base, whole.coordinates).problem
        return float(fewer.rss - whole.problem.rss), int(whole.problem.p - fewer.p)
    surface = whole.base_fit.details["surface"]
    if not isinstance(base, Firth):
        less = prepare(rows, base, whole.coordinates)
        return _misfit(less) - _misfit(whole), surface.rank - less.base_fit.details["surface"].rank
    # Both fits keep the penalty of the whole model, or their likelihoods would not compare.
    narrow = Setup.of(rows, base.likelihood, intercept).surface
    axes = np.zeros((narrow.rank, 1 + whole.rows.width))
    axes[:, [0, *(j + 1 for j in kept)]] = narrow.basis.coef(np.eye(narrow.rank))
    directions, objective = np.linalg.qr(surface.theta(axes).T)[0], base.objective(surface)
    start = projected_guess(surface, 1) @ directions @ directions.T
    top = maximise(objective, surface.theta(whole.problem.coef(1.0))[None])
    loss = maximise_along(objective, start, directions).cost - top.cost
    return 2 * float(loss[0]), surface.rank - narrow.rank


def _misfit(prepared: Prepared) -> float:
    """-2 log-likelihood at its supremum, or the deviance where there is a dispersion."""
    fit = prepared.base_fit
    surface, coef = fit.details["surface"], prepared.problem.coef(1.0)
    if fit.status == Status.SEPARATED:
        far_out = maximise(surface, projected_guess(surface, 1), gain=1e-10)
        coef = surface.basis.coef(far_out.theta[0])
    elif fit.status:
        raise EstimationError(f"Without those terms, {prepared.base.title} did not converge.")
    found = measures(prepared.rows, surface.likelihood, coef)
    return found.deviance if surface.likelihood.dispersed else -2 * found.log_likelihood
