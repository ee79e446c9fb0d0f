import io
import json

import pandas as pd
import pytest
from matplotlib.figure import Figure

import shrinkreg as sr


@pytest.fixture(scope="module")
def result():
    return sr.reproduce("idowu2023", draws=3, reps=50, k=0.3, d=0.2, n=50, sigma=1, workers=1)


def test_the_summary_shows_printed_values_and_admits_to_few_draws(result):
    text = " ".join(str(result).split())
    assert "0.1363" in text and "0.2462" not in text and "range over 3 draws" in text
    assert "0.2462" in result.summary(all_cells=True).to_text()


def test_exports_hold_every_cell(result):
    document = result.summary()
    data = json.loads(document.to_json())
    assert len(pd.read_csv(io.StringIO(document.to_csv()))) == len(data["table"]) == 36
    assert len(data["claims"]) == len(result.claims) and data["example"]["findings"]


def test_the_plot_has_a_point_for_each_printed_value(result):
    ax = result.plot(ax=Figure().add_subplot())
    assert sum(len(points.get_offsets()) for points in ax.collections) == 36


@pytest.mark.parametrize("name", ["lukman2019", "oladapo2023"])
def test_one_draw_of_a_design_that_has_no_printed_value(name):
    result = sr.reproduce(name, draws=1, reps=20, n=77, rho=0.9, workers=1)
    text = result.summary().to_markdown()
    assert "--data FILE" in text and "lower" not in text and "Agreement" not in text
    with pytest.raises(sr.ShrinkregError, match="no printed values"):
        result.plot(ax=Figure().add_subplot())
