import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from support import collinear

import shrinkreg as sr

LONGLEY = sr.datasets.load("longley")


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="module")
def fit():
    return sr.fit("employed ~ .", LONGLEY, "ridge", k=0.01)


def drawn(ax, name):
    return next(artist for artist in [*ax.lines, *ax.collections] if artist.get_label() == name)


def test_coefficients_are_per_standard_deviation(fit, ax):
    assert fit.plot(ax=ax) is ax
    table = fit.table().iloc[1:].mul(LONGLEY.std().iloc[:-1], axis=0)
    np.testing.assert_allclose(drawn(ax, "shrunk").get_xdata(), table.coef)
    np.testing.assert_allclose(drawn(ax, "unshrunk").get_xdata(), table.base_coef)
    ends = np.array(drawn(ax, "95% interval").get_segments())[..., 0]
    np.testing.assert_allclose(ends, table[["lower", "upper"]])
    assert ax.figure.get_figheight() == Figure().get_figheight()  # the user's figure is theirs


def test_the_trace_passes_through_the_fit(fit, ax):
    fit.plot("trace", ax=ax, k=[0.001, 0.01, 1])
    length = np.linalg.norm(LONGLEY.gnp - LONGLEY.gnp.mean())
    assert drawn(ax, "gnp").get_ydata()[1] == pytest.approx(fit.coef.gnp * length)


def test_the_defaults_shares_sum_to_its_df(ax):
    fit = sr.fit("employed ~ .", LONGLEY)
    assert fit.plot("factors", ax=ax).lines[-1].get_ydata().sum() == pytest.approx(fit.df)


def test_filter_factors(fit, ax):
    lam, kept = fit.plot("factors", ax=ax).lines[-1].get_data()
    np.testing.assert_allclose(lam, np.linalg.eigvalsh(LONGLEY.iloc[:, :-1].corr())[::-1])
    np.testing.assert_allclose(kept, lam / (lam + 0.01))


def test_the_surface_marks_its_least(fit, ax):
    path = sr.path(fit, "tp")
    path.plot("mse", ax=ax)
    assert tuple(drawn(ax, "least").get_xydata()[0]) == path.table.mse.idxmin()


def test_a_sample_of_many_rows_keeps_the_outlier(ax):
    x, y = collinear(n=50_000)
    y[123] += 40
    fit = sr.fit(x, y)
    points = max((line.get_ydata() for line in fit.plot("residuals", ax=ax).lines), key=len)
    assert (len(points), points.max()) == (1000, fit.standardised_residuals[123])


def test_calibration_follows_a_true_model(ax):
    x, eta = collinear(n=20_000, p=2, sigma=0)
    y = np.random.default_rng(1).random(len(x)) < 1 / (1 + np.exp(2 - eta))
    predicted, seen = sr.fit(x, y, base="logistic").plot("observed", ax=ax).lines[0].get_data()
    assert np.ptp(predicted) > 0.8
    np.testing.assert_allclose(seen, predicted, atol=0.06)


@pytest.mark.parametrize("kind", ["coefficients", "trace", "correlations", "observed"])
def test_names_are_not_read_as_mathematics(ax, kind):
    names = {"gnp": r"$\nonsense$", "year": "_hidden", "employed": "$^$"}
    sr.fit("$^$", LONGLEY.rename(columns=names)).plot(kind, ax=ax)
    ax.figure.savefig(io.BytesIO(), format="svg")  # Matplotlib would refuse such mathematics
    if kind == "trace":
        assert "_hidden" in [text.get_text() for text in ax.get_legend().get_texts()]


def test_the_other_plots_draw_something(fit):
    none, two = (sr.fit("employed ~ .", LONGLEY, name) for name in ("none", "tp"))
    kinds = {
        fit: ["mse", "cv", "proportions"],
        sr.path(fit): ["vif", "factors"],
        sr.compare(fit, ["none"]): ["error"],
        sr.dominance(fit, none): ["region"],
        sr.dominance(two, none): ["region"],
        sr.bayes("employed ~ .", LONGLEY): ["coefficients"],
    }
    for result, names in kinds.items():
        for kind in names:
            ax = result.plot(kind, ax=Figure().add_subplot())
            assert ax.has_data()
            assert ax.get_xlabel()


def test_an_unknown_kind_lists_the_kinds(fit):
    with pytest.raises(sr.ShrinkregError, match="'trace'"):
        fit.plot("ridge")


def test_binned_residuals_do_not_split_rows_with_the_same_prediction(ax):
    frame = pd.DataFrame({"g": np.repeat(list("abc"), 50)})
    frame["y"] = np.arange(150) % 50 < np.repeat([10, 25, 35], 50)  # sorted within each level
    sr.fit("y ~ g", frame, "none", base="logistic").plot("residuals", ax=ax)
    assert ax.lines[-1].get_ydata() == pytest.approx([0, 0, 0], abs=1e-6)


def test_the_band_of_binned_residuals_allows_for_survey_weights(ax):
    weights = np.tile([1, 1, 9, 9], 50)
    frame = pd.DataFrame({"x": np.arange(200) // 100, "y": np.tile([0, 1], 100), "w": weights})
    sr.fit("y ~ x", frame, "none", base="logistic", weights="w").plot("residuals", ax=ax)
    effective = weights.sum() ** 2 / (weights**2).sum()  # Kish's: all rows are predicted alike
    reach = ax.collections[0].get_paths()[0].vertices[:, 1].max()
    assert reach == pytest.approx(2 * np.sqrt(0.25 / effective))
