import gc
import pickle
import subprocess
import sys
import weakref

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator
from support import collinear

import shrinkreg as sr
from shrinkreg.sklearn import ShrinkageClassifier, ShrinkageRegressor

X, Y = collinear(60)
LABELS = np.where(Y + np.random.default_rng(0).normal(0, 6, 60) > Y.mean(), "yes", "no")


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning", "ignore:Skipping check")
@pytest.mark.parametrize("adapter", [ShrinkageRegressor, ShrinkageClassifier])
def test_scikit_learns_own_checks(adapter):
    faulty = {
        "check_sample_weight_equivalence_on_dense_data": "In scikit-learn 1.6 it gives a binary "
        "classifier other labels with the weights than without. The next test does its job."
    }
    results = check_estimator(adapter(), expected_failed_checks=faulty, on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []
    check_dataframe_column_names_consistency(adapter.__name__, adapter())


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize(
    ("adapter", "method"), [(ShrinkageRegressor, "predict"), (ShrinkageClassifier, "predict_proba")]
)
def test_whole_weights_repeat_or_remove_rows(adapter, method):
    rng = np.random.default_rng(0)
    x, y, times = rng.random((15, 30)), rng.integers(0, 2, 15), rng.integers(0, 5, 15)
    weighted = adapter().fit(x[::-1], y[::-1], sample_weight=times[::-1])
    repeated = adapter().fit(x.repeat(times, axis=0), y.repeat(times))
    ours, expected = (getattr(each, method)(x) for each in (weighted, repeated))
    np.testing.assert_allclose(ours, expected, rtol=1e-7, atol=1e-9)


@pytest.mark.parametrize("weights", [None, np.arange(60) % 3, np.linspace(0.5, 1.5, 60)])
def test_ridge_is_scikit_learns(weights):
    ours = ShrinkageRegressor("ridge", k=3.0, scale="none").fit(X, Y, weights)
    np.testing.assert_allclose(ours.predict(X), Ridge(3.0).fit(X, Y, weights).predict(X))


def test_the_classifier_is_sr_fit():
    model = ShrinkageClassifier().fit(X, LABELS)
    expected = sr.fit(X, LABELS == "yes", base="logistic").predict(X)
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], expected)
    assert list(model.predict(X)) == list(np.where(expected > 0.5, "yes", "no"))


def test_k_and_d_can_be_searched_in_a_pipeline():
    grid = {"shrinkageregressor__k": [0.01, 1e4, "hkb"], "shrinkageregressor__d": [0.1, 0.2]}
    search = GridSearchCV(make_pipeline(StandardScaler(), ShrinkageRegressor("tp")), grid, cv=3)
    assert len(set(search.fit(X, Y).cv_results_["mean_test_score"])) == 6
    assert search.best_params_["shrinkageregressor__k"] != 1e4


@pytest.mark.parametrize("estimator", ["adaptive", "none", "kl(k=hkb)", "ridge(k=cv)"])
def test_a_fitted_adapter_survives_pickling(estimator):
    model = ShrinkageRegressor(estimator).fit(X, Y)
    copy = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(copy.predict(X), model.predict(X))


@pytest.mark.parametrize("base", ["ols", "huber", "ar1", "logistic"])
def test_a_fitted_adapter_holds_nothing_of_the_rows(base):
    x, y = collinear(2000)
    alive = weakref.ref(x := x.copy())
    if base == "logistic":
        model = ShrinkageClassifier().fit(x, np.sin(y) > 0)
    else:
        model = ShrinkageRegressor(base=base).fit(x, y)
    del x
    gc.collect()
    assert alive() is None
    assert len(pickle.dumps(model)) < 1000


def test_feature_names_can_be_freed_and_no_column_is_set_aside():
    frame = pd.DataFrame(X, columns=list("abcd")).assign(id=np.arange(60))
    model = ShrinkageRegressor(options={"free": "b"}).fit(frame, Y)
    np.testing.assert_allclose(model.coef_, sr.fit(frame.to_numpy(), Y, free="x2").coef[1:])
    model.set_params(options=None).fit(X, Y)
    assert model.n_features_in_ == 4 and not hasattr(model, "feature_names_in_")


@pytest.mark.parametrize("weights", [-np.ones(60), np.ones(59), np.full(60, np.nan), 0])
def test_bad_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        ShrinkageRegressor().fit(X, Y, weights)


def test_a_base_of_the_other_kind_is_refused():
    with pytest.raises(sr.SpecificationError, match="needs a ShrinkageClassifier"):
        ShrinkageRegressor(base="logistic").fit(X, Y)


def test_without_scikit_learn_the_message_says_what_to_install():
    code = "import sys; sys.modules['sklearn'] = None; import shrinkreg.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip install scikit-learn" in done.stderr
