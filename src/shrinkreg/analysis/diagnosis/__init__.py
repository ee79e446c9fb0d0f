"""`sr.diagnose`: what is wrong with the predictors and the errors, in figures and in words."""

from typing import Any

from shrinkreg.analysis.diagnosis.dependencies import Dependency
from shrinkreg.analysis.diagnosis.result import Diagnosis
from shrinkreg.analysis.diagnosis.sentences import Finding
from shrinkreg.analysis.inputs import on_design
from shrinkreg.bases import Base, LeastSquares
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.data import Design
from shrinkreg.engine import prepare
from shrinkreg.errors import SpecificationError
from shrinkreg.model.fitting import suited
from shrinkreg.model.method import Method, base_of
from shrinkreg.model.result import Fit

__all__ = ["Dependency", "Diagnosis", "Finding", "diagnose"]


def diagnose(
    model: Any,
    data: Any = None,
    *,
    base: str | Base | None = None,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    read: Any = None,
) -> Diagnosis:
    """Say which columns are collinear, what that harms, and whether the base suits the data.

        sr.diagnose("employed ~ .", frame)
        sr.diagnose(X)
        sr.diagnose(fit)

    Args:
        model, data: as for `sr.fit`; or the predictors alone; or a fit, whose work is reused.
        base: whose information matrix is examined: least squares, or the fit's own base.
        weights, offset, trials, read: as for `sr.fit`.
    """
    fit = model if isinstance(model, Fit) else None
    chosen = base_of(base or (fit.method.base if fit else "ols"))

    def analyse(design: Design) -> Diagnosis:
        if not design.names:
            raise SpecificationError(
                "The model has no predictors, so there is nothing to diagnose."
            )
        # A restriction ties columns together that the data may not.
        if fit and chosen == fit.method.base and fit.method.restrictions is None:
            return Diagnosis(design, fit.solution.prepared)
        examined = chosen
        if not isinstance(chosen, LeastSquares):  # whose information is that of the columns alone
            examined = suited(Method.of("none", {"base": chosen}), design).base
        intercept = fit.method.intercept != "none" if fit else design.intercept
        coordinates = Coordinates(intercept="free" if intercept else "none")
        return Diagnosis(design, prepare(design.rows, examined, coordinates))

    source = {"weights": weights, "offset": offset, "trials": trials, "read": read}
    return on_design(analyse, model, data, **source)
