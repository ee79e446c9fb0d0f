import io

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import shrinkreg as sr

ODD = "=<b>50%_a&$b$"


@pytest.fixture(scope="module")
def result():
    estimators = {"none": "none", ODD: "ridge(k=0.1)"}
    study = sr.Study(
        rho=[0.5, 0.99], sigma=[0.1, 30], beta=["top", "bottom"], estimators=estimators, reps=200
    )
    return sr.simulate(study)


def test_the_best_is_marked_and_the_constant_is_always_shown(result):
    (table,) = result.summary(paper=True).tables
    mse = result.wide().to_numpy()
    marks = np.array([[cell.marked for cell in row[-3:]] for row in table.rows])
    assert table.columns[-1].label == "constant 0"
    np.testing.assert_array_equal(marks[:, :2], mse == mse.min(axis=1, keepdims=True))
    np.testing.assert_array_equal(marks[:, 2], mse.min(axis=1) > 1)
    assert marks.any(axis=0).all()


def test_csv_is_tidy_or_as_in_a_paper(result):
    assert len(pd.read_csv(io.StringIO(result.summary().to_csv()))) == 16
    wide = pd.read_csv(io.StringIO(result.summary(paper=True, relative=True).to_csv()))
    np.testing.assert_allclose(wide[f"'{ODD}"], result.wide()[ODD] / result.wide()["none"])
    assert list(wide.best == "none") == list(wide[f"'{ODD}"] > 1)


def test_labels_stay_text(result):
    assert "<b>50" not in result.summary().to_html()
    assert r"50\%\_a\&\$b\$" in result.summary(paper=True).to_latex()


def test_standard_errors_and_failures_are_shown():
    study = sr.Study(n=[15, 200], beta="top", base="logistic", estimators="none", reps=100)
    result = sr.simulate(study)
    comparison, failures = result.summary(se=True).tables
    small, large = (row[1].text for row in comparison.rows)
    assert ("†" in small, "†" in large) == (True, False)
    assert large.endswith(f"({result.table.mse_se[1]:#.2g})")
    assert failures.frame.to_numpy().tolist() == [[result.table.failed[0]]]


def test_every_measure_has_a_table(result):
    for measure in result.study.scoring.columns:
        assert len(result.summary(measure=measure, paper=True).tables[0].rows) == 8


def test_ratios_plot(result):
    ax = result.plot(ax=Figure().add_subplot(), where={"sigma": 30})
    mse = result.wide().xs((30, "top"), level=["sigma", "beta"])
    assert np.isin(mse[ODD] / mse["none"], ax.lines[0].get_xdata()).all()
    assert "constant 0" in [text.get_text() for text in ax.get_yticklabels()]
    ax.figure.savefig(io.BytesIO())


def test_lines_plot(result):
    ax = result.plot("lines", ax=Figure().add_subplot(), where={"sigma": 30, "beta": "top"})
    rows = result.table.query("sigma == 30 and beta == 'top' and estimator == 'none'")
    line, _, (bars,) = ax.containers[0]
    np.testing.assert_allclose(line.get_ydata().astype(float), rows.mse)
    np.testing.assert_allclose([np.ptp(bar[:, 1]) for bar in bars.get_segments()], 4 * rows.mse_se)
    with pytest.raises(sr.SpecificationError, match="No cell has sigma = 2"):
        result.plot("lines", ax=ax, where={"sigma": 2})


def test_failures_show_in_the_ranking_in_ratios_and_in_plots():
    estimators = {"ml": "none", "firth": "none(base=firth)"}
    result = sr.simulate(
        sr.Study(n=15, base="logistic", beta="top", estimators=estimators, reps=40)
    )
    assert result.summary().tables[0].columns[-1].label == "failed"
    assert result.summary(paper=True, relative=True).to_markdown().count("†") == 3
    dots, lines = (result.plot(kind, ax=Figure().subplots()) for kind in ("ratios", "lines"))
    assert {"†ml", "†firth"} < {tick.get_text() for tick in dots.get_yticklabels()}
    assert [name[0] for name in lines.get_legend_handles_labels()[1]] == ["†", " ", " "]
    assert all("no estimate" in ax.get_title("left") for ax in (dots, lines))


def test_a_label_may_be_the_name_of_a_column():
    result = sr.simulate(sr.Study(estimators={"n": "none", "best": "ridge(k=1)"}, reps=20))
    sheet = pd.read_csv(io.StringIO(result.summary(paper=True).to_csv()))
    np.testing.assert_allclose(sheet[["estimator n", "estimator best"]], result.wide())
