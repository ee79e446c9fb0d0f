"""`sr.compare`: which estimator suits these data, and whether the choice matters."""

from collections.abc import Iterable, Mapping
from typing import Any

from shrinkreg.analysis.comparison.field import Entry, Field
from shrinkreg.analysis.comparison.result import Comparison
from shrinkreg.analysis.cross_validation import check_folds
from shrinkreg.analysis.inputs import on_design
from shrinkreg.engine.folds import FOLDS
from shrinkreg.model.result import Fit

__all__ = ["Comparison", "compare"]


def compare(
    model: Any,
    data: Any = None,
    estimators: Entry | Iterable[Entry] | Mapping[str, Entry] | None = None,
    *,
    folds: int = FOLDS,
    weights: Any = None,
    offset: Any = None,
    trials: Any = None,
    read: Any = None,
    **options: Any,
) -> Comparison:
    """Rank estimators by cross-validation and by the expected error of their coefficients.

        sr.compare("employed ~ .", frame)
        sr.compare(X, y, ["none", "ridge(k=hkb)", "jkl(base=huber)"])
        sr.compare(X, y, ["ridge", "kl", "tp"], k=0.9, d=0.5)
        sr.compare(fit)

    Args:
        model, data: as for `sr.fit`; or a fit, which joins the field and lends it its options.
        estimators: strings, `sr.Estimator`s, fits or (estimator, options) pairs, in a list or by
            label. By default, the best known of each kind.
        folds: their number; as many as the rows gives leave-one-out.
        weights, offset, trials, read: as for `sr.fit`.
        **options: those of `sr.fit`, for each estimator that takes them and lacks its own.
    """
    fit = model if isinstance(model, Fit) else None
    if fit and estimators is None:
        data, estimators = None, data
    count, field = check_folds(folds), Field.of(estimators, options, fit)
    source = {"weights": weights, "offset": offset, "trials": trials, "read": read}
    return on_design(lambda design: Comparison.of(design, field, count, fit), model, data, **source)
