"""Summaries and plots tell of terms, and not of each column that a term is coded in."""

import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import stats

import shrinkreg as sr
from shrinkreg.render.document import Document, Table
from shrinkreg.render.plots.canvas import label
from shrinkreg.render.summaries.spectrum import spectrum


@pytest.fixture
def ax():
    return Figure().add_subplot()


def with_response(x):
    """Columns named by wavelength, after one that is no part of the spectrum."""
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(x, columns=[f"nm{900 + 2 * j}" for j in range(x.shape[1])])
    frame.insert(0, "batch2", rng.normal(size=len(x)))
    return frame.assign(y=x[:, 20] + 0.1 * rng.normal(size=len(x)))


@pytest.fixture(scope="module")
def spectra():
    walks = np.random.default_rng(0).normal(size=(120, 70)).cumsum(axis=1)[:, 20:]
    return sr.fit("y ~ .", with_response(walks))


def test_a_spectrum_is_drawn_as_a_curve_along_its_wavelengths(spectra, ax):
    spectra.plot(ax=ax, standardised=False)
    wavelengths, slopes = ax.lines[-1].get_data()
    assert list(wavelengths) == list(range(900, 1000, 2))
    np.testing.assert_allclose(slopes, spectra.coef["nm900":])
    heights = ax.collections[0].get_paths()[0].vertices[:, 1]
    assert heights.max() == spectra.conf_int().upper["nm900":].max()


@pytest.mark.parametrize("shared", [0, 10])
def test_columns_that_are_no_more_like_their_neighbours_are_no_spectrum(shared):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(120, 50)) + shared * rng.normal(size=(120, 1))
    assert spectrum(sr.fit("y ~ .", with_response(x), "ridge")).empty


def words(result):
    return " ".join(str(result).split())


def test_a_spectrum_is_summed_up_in_a_line(spectra):
    text = words(spectra)
    assert "50 columns from 'nm900' to 'nm998'" in text and "batch2" in text
    assert "nm950" not in text and "nm950" in str(spectra.summary(rows=None))


@pytest.fixture(scope="module")
def panel():
    """'income' hardly varies within a state, and the baseline of 'roof' is in one row."""
    rng = np.random.default_rng(0)
    state = np.arange(800) % 40
    frame = pd.DataFrame({"state": [f"s{j:02}" for j in state], "x": rng.normal(size=800)})
    frame["income"] = rng.normal(size=40)[state] + 0.1 * rng.normal(size=800)
    frame["roof"] = ["clay", *rng.choice(["felt", "metal", "slate", "wood"], 799)]
    effects = 0.5 * rng.normal(size=40)[state] - 6 * (frame.roof == "clay")
    return frame.assign(y=frame.x + effects + rng.normal(size=800))


def test_a_long_table_gives_each_large_factor_one_row(panel):
    fit = sr.fit("y ~ x + state + roof", panel, "none", cov="model")
    slopes, factors = (table.frame for table in fit.summary().tables)
    assert list(slopes.index) == ["Intercept", "x"]
    added = panel.state.map(lambda level: fit.coef.get(f"state[{level}]", 0))
    assert factors.spread.state == pytest.approx(added.std())
    without = sr.fit("y ~ x + state", panel, "none")
    rss = [(each.residuals**2).sum() for each in (without, fit)]
    f = (rss[0] - rss[1]) / 4 / fit.sigma**2
    assert factors.p.roof == pytest.approx(stats.f.sf(f, 4, 800 - len(fit.coef)), rel=1e-6, abs=0)


def test_a_short_table_lists_the_levels_and_names_their_baseline(panel):
    text = words(sr.fit("y ~ x + roof", panel))
    assert "roof[slate]" in text and "compared with 'roof[clay]'" in text


def test_the_levels_of_a_control_are_in_no_table(panel):
    fit = sr.fit("I(y > 0) ~ x + state", panel, base="logistic", controls="state")
    assert [list(table.frame.index) for table in fit.summary().tables] == [
        ["Intercept", "x"],
        ["x"],
    ]
    assert "The 39 coefficients of their levels are not listed" in words(fit)


def test_a_rare_baseline_does_not_lead_the_plot(panel, ax):
    fit = sr.fit("y ~ x + roof + state", panel, "none")
    assert fit.coef["roof[felt]"] * (panel.roof == "felt").std() > fit.coef.x
    fit.plot(ax=ax, most=2)
    assert [text.get_text() for text in ax.get_yticklabels()] == ["x", "state"]


def test_the_diagnosis_names_a_factor_and_never_its_levels(panel):
    diagnosis = sr.diagnose("y ~ x + income + state + roof", panel)
    text = words(diagnosis)
    assert not re.search(r"state\[|roof\[", text + diagnosis.headline)
    assert "'income' nearly follows from 'state'" in text and "name it in controls=" in text
    assert "levels of 'roof' are compared with a rarer one" in text
    assert "standard error of 'income'" in diagnosis.headline
    for kind in ("vif", "correlations"):
        ax = diagnosis.plot(kind, ax=Figure().add_subplot())
        assert {t.get_text() for t in ax.get_yticklabels()} == {"x", "income", "state", "roof"}


def test_a_rare_baseline_is_not_called_strong_collinearity(panel):
    assert "no term as a whole" in sr.diagnose("y ~ x + roof", panel).headline


def test_the_correlation_with_a_factor_is_the_correlation_ratio(panel):
    found = sr.diagnose("y ~ income + state", panel).term_correlations(["income", "state"])
    means = panel.groupby("state").income.transform("mean")
    assert found.income.state == pytest.approx(means.std() / panel.income.std())


def test_aliased_levels_are_counted(panel):
    nested = panel.assign(region=panel.state.str[:2])
    with pytest.warns(sr.ShrinkregWarning, match=r"levels of 'state' and 3 levels of 'region'"):
        sr.fit("y ~ state + region", nested)


def test_the_default_comparison_has_plain_names_and_one_error():
    found = sr.compare("y ~ .", sr.datasets.load("portland_cement"))
    text = words(found)
    assert "no shrinkage" in text and "principal components" in text
    assert not re.search(r"kl\b|mtpkl2|MSE|±", text)
    assert found.table.loc[["none", "kl"], ["cv_se", "mse", "error"]].notna().all(axis=None)


LONG = "Neighborhood[South_and_West_of_Iowa_State_University]"


def test_a_long_name_stays_whole_in_a_terminal():
    frame = pd.DataFrame(1234.5, ["age", LONG], list("abcdefg")).rename_axis("term")
    lines = Document("", [Table(frame)]).to_text().splitlines()
    assert lines.count(LONG) == 1 and max(map(len, lines)) <= 80
    assert lines[lines.index(LONG) + 1].split() == ["1234"] * 7


def test_a_browser_is_shown_where_a_long_name_may_break():
    page = Document("", [f"{LONG} & short_name"]).to_html()
    assert '<span class="name">Neighborhood' in page
    assert "Neighborhood<wbr>[South_<wbr>and_<wbr>" in page and "&amp; short_name" in page


def test_a_plot_breaks_or_cuts_a_name_only_between_its_words():
    assert label(LONG, 30, 2) == "Neighborhood[South_and_West_\nof_Iowa_State_University]"
    assert label(LONG, 26) == "Neighborhood…University]"
    assert label("variance of log(Sale_Price)", 24, 2) == "variance of\nlog(Sale_Price)"
    assert len(label("x" * 500, 26)) <= 26


def test_small_shares_get_ticks_and_figures_that_differ(panel, ax):
    shares = sr.importance(
        sr.fit("I(y + 30 * income) ~ x + income", panel, controls="income"), draws=0
    )
    assert 0 < shares.table.share.x < 0.005
    assert f"{100 * shares.table.share.x:.3f}" in str(shares)
    shares.plot(ax=ax).figure.draw_without_rendering()
    ticks = [text.get_text() for text in ax.get_xticklabels()]
    assert len(set(ticks)) == len(ticks) > 2


def test_the_calibration_of_counts_is_not_drowned_in_single_rows(panel, ax):
    counts = panel.assign(n=np.random.default_rng(0).negative_binomial(1, 0.1, len(panel)))
    sr.validate(sr.fit("n ~ x", counts, base="negbin")).plot(ax=ax)
    assert ax.get_ylim()[1] < counts.n.max() / 2


def test_errors_are_larger_with_or_without_a_dummy(panel):
    noise = np.random.default_rng(1).normal(size=800)
    frame = panel.assign(town=np.arange(800) % 2).assign(y=lambda f: f.x + noise * (3 - 2 * f.town))
    assert "in rows without 'town' as in rows with it" in words(sr.diagnose("y ~ x + town", frame))
