"""scikit-learn estimators, for pipelines, grid searches and cross-validation."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "shrinkreg.sklearn needs scikit-learn 1.6 or later: pip install scikit-learn"
    ) from error

from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array
from shrinkreg.core.factor import NotFiniteError
from shrinkreg.core.rows import Rows
from shrinkreg.data import array_design
from shrinkreg.data.types import TableLike, Values, take_source
from shrinkreg.errors import DataError, SpecificationError, listing, warn
from shrinkreg.model.fitting import fit_design
from shrinkreg.model.method.method import Method, given_options
from shrinkreg.shrinkage.rules import Setting
from shrinkreg.shrinkage.shrinker import Shrinker

FLOATS = (np.float64, np.float32)


class _Shrinkage(BaseEstimator):
    def __init__(
        self,
        estimator: str | Shrinker = "adaptive",
        *,
        k: Setting | None = None,
        d: Setting | None = None,
        base: str | Base | None = None,
        scale: str | None = None,
        intercept: str | None = None,
        options: dict[str, Any] | None = None,
    ) -> None:
        self.estimator = estimator
        self.k = k
        self.d = d
        self.base = base
        self.scale = scale
        self.intercept = intercept
        self.options = options

    def _method(self, binary: bool) -> Method:
        given = {word: getattr(self, word) for word in ("k", "d", "base", "scale", "intercept")}
        if stray := take_source(dict(self.options or {})):
            raise SpecificationError(
                f"The adapters take no {listing(stray)}: only X, y and sample_weight. Use sr.fit."
            )
        defaults = {"base": "logistic"} if binary else {}
        method = Method.of(self.estimator, (self.options or {}) | given_options(given), defaults)
        support = method.base.distribution.support
        if support.binary != binary and not support.ranked:
            other = "ShrinkageRegressor" if binary else "ShrinkageClassifier"
            raise SpecificationError(f"The base '{method.base.name}' needs a {other}.")
        return method

    def _validated(self, X: Any, y: Any, **options: Any) -> tuple[Array, Array]:
        if _plain(X, y):  # scikit-learn's checks would add a quarter to a large classifier's time
            self.n_features_in_ = X.shape[1]
            self.__dict__.pop("feature_names_in_", None)
            return X, y
        # The fit meets any gap in X anyway, and a search for one would cost a third of its time.
        return validate_data(
            self, X, y, dtype=FLOATS, ensure_all_finite=False, ensure_min_samples=2, **options
        )

    def _fit(self, X: Array, y: Array, sample_weight: Any, method: Method) -> Array:
        """The 1 + p coefficients. The fit is let go, so that no pickle can carry the data."""
        names = getattr(self, "feature_names_in_", None)
        design = array_design(X, y, None if names is None else tuple(names))
        if sample_weight is not None and ((counts := _weights(sample_weight, X)) != 1).any():
            rows = _counted(X, y.astype(float), counts)
            design = replace(array_design(rows.x[:], rows.y, design.names), rows=rows)
        try:
            fit = fit_design(design, method)
        except NotFiniteError:
            check_array(X, estimator=self, input_name="X")  # for scikit-learn's own words
            raise
        for message in fit.warnings:
            warn(message)
        self.base_, self.tuning_, self.df_ = fit.method.base, fit.tuning, fit.df
        coef, self.auxiliary_ = np.split(fit.solution.coef, [1 + X.shape[1]])
        return coef

    def _linear_predictor(self, X: TableLike) -> Array:
        check_is_fitted(self, "coef_")
        X = validate_data(self, X, dtype=FLOATS, reset=False)
        return X @ self.coef_.ravel() + self.intercept_


class ShrinkageRegressor(RegressorMixin, _Shrinkage):
    """`sr.fit` for a measured or counted response.

    After fitting there are `coef_`, `intercept_`, `tuning_`, `df_` and `base_`, and nothing of the
    data. For intervals, use `sr.fit`.

    `ShrinkageRegressor("ridge", k=alpha, scale="none")` equals `Ridge(alpha)`. Sample weights whose
    sum leaves no degree of freedom, such as shares of 1, get a warning and are given one.

    Args:
        estimator, k, d, base, scale, intercept: as for `sr.fit`, with its defaults for None.
        options: any other options of `sr.fit`, such as {"free": ["dose"]}.

    Examples:
        >>> from shrinkreg.sklearn import ShrinkageRegressor
        >>> cement = sr.datasets.load("portland_cement")
        >>> model = ShrinkageRegressor("ridge", k=0.1).fit(cement[["x1", "x2"]], cement.y)
        >>> model.coef_.round(2)
        array([1.36, 0.61])
    """

    def fit(self, X: TableLike, y: Values, sample_weight: Values | None = None) -> Self:
        """Fit to X and y. `sample_weight` is `sr.fit`'s `counts`, and may have fractions."""
        method = self._method(binary=False)
        coef = self._fit(*self._validated(X, y, y_numeric=True), sample_weight, method)
        self.intercept_, self.coef_ = float(coef[0]), coef[1:].copy()
        return self

    def predict(self, X: TableLike) -> Array:
        """The expected response."""
        eta = self._linear_predictor(X)
        return self.base_.expected(Rows(np.empty((len(eta), 0)), eta), eta, self.auxiliary_[None])


class ShrinkageClassifier(ClassifierMixin, _Shrinkage):
    """`sr.fit` for two classes, on a base such as "logistic"; or for ordered ones, on "ordinal".

    After fitting there are `coef_`, `intercept_`, `tuning_`, `df_` and `base_`, and nothing of the
    data. For intervals, use `sr.fit`.

    Ordered classes must be numbers, and their thresholds are `auxiliary_`.

    Args:
        estimator, k, d, base, scale, intercept: as for `sr.fit`, with its defaults for None.
        options: any other options of `sr.fit`, such as {"free": ["dose"]}.

    Examples:
        >>> from shrinkreg.sklearn import ShrinkageClassifier
        >>> biopsy = sr.datasets.load("breast_biopsy")
        >>> ShrinkageClassifier().fit(biopsy[["thickness"]], biopsy.malignant).classes_
        array([0, 1])
    """

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: TableLike, y: Values, sample_weight: Values | None = None) -> Self:
        """Fit to X and y. `sample_weight` is `sr.fit`'s `counts`, and may have fractions."""
        method = self._method(binary=True)
        x, labels = self._validated(X, y)
        if labels.dtype.kind not in "bi":  # these are classes, and the check would sort them all
            check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        if len(self.classes_) > 2 and not method.base.distribution.support.ranked:
            raise DataError(
                "Only binary classification is supported. The classes are "
                f"{listing(self.classes_.tolist())}: wrap the classifier in OneVsRestClassifier."
            )
        if len(self.classes_) > 2 and labels.dtype.kind not in "iuf":
            raise DataError("Ordered classes must be numbers, since words do not sort by rank.")
        codes = np.searchsorted(self.classes_, labels)
        used = codes if sample_weight is None else codes[_weights(sample_weight, x) > 0]
        if used.min() == used.max():
            raise DataError("The rows of positive weight hold one class only, and two are needed.")
        if len(self.classes_) > 2:  # a class that has no weight has no threshold
            self.classes_ = self.classes_[np.unique(used)]
            codes = np.searchsorted(self.classes_, labels)
        coef = self._fit(x, codes, sample_weight, method)
        self.intercept_, self.coef_ = coef[:1].copy(), coef[None, 1:].copy()
        return self

    def decision_function(self, X: TableLike) -> Array:
        """The linear predictor for `classes_[1]`: under a logit link, its log odds."""
        return self._linear_predictor(X)

    def predict(self, X: TableLike) -> Array:
        """The most probable class."""
        likeliest = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[likeliest]

    def predict_log_proba(self, X: TableLike) -> Array:
        """The log of each class's probability."""
        eta = self.decision_function(X)[:, None]
        each = Rows(np.empty((len(self.classes_), 0)), np.arange(float(len(self.classes_))))
        # The deviance of a single outcome is minus twice this.
        return -self.base_.held_out_loss(each, eta, self.auxiliary_[None], np.ones(())) / 2

    def predict_proba(self, X: TableLike) -> Array:
        """Each class's probability."""
        return np.exp(self.predict_log_proba(X))


def _plain(X: Any, y: Any) -> bool:
    """Whether these are arrays that validation would return as they are."""
    return (
        type(X) is type(y) is np.ndarray
        and X.ndim == 2
        and X.dtype in FLOATS
        and len(X) > 1
        and X.size > 0
        and y.shape == X.shape[:1]
        and y.dtype.kind in "fib"
        and bool(np.isfinite(y).all())
    )


def _weights(given: Any, X: Array) -> Array:
    given = np.full(len(X), given) if np.isscalar(given) else given
    weights = check_array(given, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != X.shape[:1] or (weights < 0).any():
        raise DataError(f"sample_weight must be {len(X):,} numbers, none of them negative.")
    if not weights.any():
        raise DataError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def _counted(X: Array, y: Array, counts: Array) -> Rows:
    """Counts that are too small to leave the error a degree of freedom, such as shares that sum to
    1, are raised until they do. Their weights fall to match, so that a fixed k keeps its effect."""
    if not counts.all():
        X, y, counts = X[counts > 0], y[counts > 0], counts[counts > 0]
    total, shares = counts.sum(), counts / counts.sum()
    # Whole counts are never raised, as they sum to at least their effective number of rows.
    least = min(X.shape[1] + 2, 1 / (shares @ shares))
    if total >= least * (1 - 1e-9):
        return Rows(X, y, copies=counts, counted=True)
    warn(
        f"sample_weight counts rows, and sums to only {total:.3g}, so the fit is shrunk as if "
        "there were almost no data. If the weights are only relative, divide them by their mean."
    )
    return Rows(X, y, np.full(len(y), total / least), copies=shares * least, counted=True)
