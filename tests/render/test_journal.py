"""Tables and figures for a paper: their numbers, their layout, and what pdflatex makes of them."""

import io
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import rankdata

import shrinkreg as sr
from shrinkreg.explain.style import TableStyle
from shrinkreg.mathematics import COMMANDS, read
from shrinkreg.render.document import Document, latex
from shrinkreg.render.plots.column import named

MINE = sr.Estimator("mine", "(lam - k * d) / (lam + k)")
RIVALS = {"OLS": "none", "Ridge": "ridge(k=hkb)", "Mine": (MINE, {"k": 0.1, "d": 0.5})}
LONG = [
    "The modified almost unbiased two-parameter estimator of Kibria & Lukman (50%)",
    "A_very_long_name_with_underscores_and_no_spaces_at_all",
    "WM" * 16,
    r"$\input{x}$",
]
MANY = RIVALS | {name: f"ridge(k={i + 1})" for i, name in enumerate([*LONG, *"ABCDEFGH"])}
needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@pytest.fixture(scope="module")
def result():
    grid = {"n": [20, 50], "rho": [0.8, 0.99], "sigma": [1, 5], "beta": "sparse"}
    study = sr.Study(**grid, estimators=RIVALS, reps=30, draws=2, coverage=True, tests=True)
    return sr.simulate(study, workers=1)


@pytest.fixture(scope="module")
def large():
    study = sr.Study(
        **{"n": [30, 100], "p": [3, 6], "rho": [0.8, 0.9, 0.99], "sigma": [1e-5, 1, 3e4]},
        **{"beta": "random", "reps": 5, "estimators": MANY},
        math={"Mine": r"\widehat{\boldsymbol\beta}^{(k,d)}_{\text{new-KL}}"},
        tables={
            "mse": {"decimals": 4, "caption": " and ".join(LONG)},
            "turned": {"across": ["sigma", "rho"], "split": "n", "se": True},
        },
        figures={"ranks": {}},
    )
    return sr.simulate(study, workers=1)


def compiled(folder, preamble=None):
    """The log of pdflatex on the folder's proof, which must have no complaint about the layout."""
    proof = folder / "proof.tex"
    if preamble:
        proof.write_text(proof.read_text().replace(r"\documentclass{article}", preamble))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-draftmode", proof.name]
    run = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
    log = (folder / "proof.log").read_text(errors="replace")
    assert run.returncode == 0, log[-1500:]
    assert not re.findall(r"Overfull.*|Float too large.*|Float\(s\) lost|multiply.defined", log)
    return re.findall(r"\\newlabel{(.*?)}", (folder / "proof.aux").read_text())


def test_every_number_lands_under_its_own_headings(result):
    tables = result.summary(paper=True, across=["sigma", "rho"], split="n", decimals=3).tables
    assert [(t.title, t.label) for t in tables] == [
        ("MSE (n = 20)", "tab:mse-1"),
        ("MSE (n = 50)", "tab:mse-2"),
    ]
    mse = result.table.set_index(["n", "sigma", "rho", "estimator"]).mse
    for n, table in zip([20, 50], tables, strict=True):
        stub, *columns = table.columns
        assert [cell.text for cell in stub.cells] == [*RIVALS, "constant 0"]
        assert len(columns) == 4
        for column in columns:
            wanted = mse.sort_index()[n, float(column.group[4:]), float(column.label[4:])]
            wanted = wanted[list(RIVALS)]
            assert [cell.text for cell in column.cells[:3]] == [f"{v:.3f}" for v in wanted]
            assert [cell.marked for cell in column.cells[:3]] == list(wanted == wanted.min())


def test_csv_follows_the_layout(result):
    document = result.summary(paper=True, across="rho", measure=["size", "power"], se=True)
    sheet = pd.read_csv(io.StringIO(document.to_csv())).query("measure == 'power'")
    wanted = result.table.query("rho == 0.99")
    np.testing.assert_allclose(sheet[["rho=0.99", "rho=0.99_se"]], wanted[["power", "power_se"]])
    assert [table.title for table in document.tables] == ["Size", "Power"]


def test_every_measure_takes_every_layout(result):
    for measure in ["coverage", "size", "power", "mean_k", "wins"]:
        for across in (["n", "estimator"], ["estimator", "n", "rho", "sigma"], "measure"):
            (table,) = result.summary(paper=True, measure=measure, across=across).tables
            wanted = result.table[measure].dropna()
            assert sorted(cell.value for cell in table.frame.to_numpy().flat) == sorted(wanted)
    assert "Nominal 95%" in str(result.summary(measure="coverage"))


def test_a_tied_setting_follows_its_partner():
    study = sr.Study(k=[0.1, 0.4], d="1 - k", beta="top", estimators=["none", "tp"], reps=5)
    (table,) = sr.simulate(study).summary(paper=True, across="k").tables
    assert [column[:2] for column in table.columns[1:]] == [
        ("k = 0.1", "d = 0.9"),
        ("k = 0.4", "d = 0.6"),
    ]


def test_decimals_never_show_a_false_zero():
    shown = map(TableStyle(decimals=2).shown, [0.0, 0.126, -3e-7, 0.004, 12345.678, 2.5e9, 7])
    assert list(shown) == ["0.00", "0.13", "-3.0e-7", "0.0040", "12,345.68", "2.50e9", "7"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"across": "roh"}, "Did you mean 'rho'"),
        ({"across": []}, "needs a name"),
        ({"across": "n", "split": "n"}, "in both"),
        ({"split": "estimator"}, "cannot part"),
        ({"digits": 3, "decimals": 3}, "not both"),
        ({"decimals": -1}, "from 0 to 12"),
        ({"label": r"x}\input{y"}, "label must be"),
        ({"math": {"Mien": "k"}}, "Did you mean 'Mine'"),
        ({"math": {"Mine": r"\input{x}"}}, r"for 'Mine': \\input is not allowed"),
        ({"focus": "Lasso"}, "no estimator 'Lasso'"),
        ({"where": {"n": 7}}, "No cell has n = 7"),
        ({"width": 8}, "points"),
        ({"captoin": "x"}, "Did you mean 'caption'"),
    ],
)
def test_refusals(result, options, message):
    with pytest.raises(sr.SpecificationError, match=message):
        result.summary(**options)


def test_every_part_of_a_divided_table_has_the_users_estimator_and_its_row_labels(large):
    source = large.summary(paper=True, measure="mse").to_latex()
    parts = re.findall(r"\\toprule\n(.*?)\n\\midrule\n(.*?)\n\\bottomrule", source, re.DOTALL)
    assert len(parts) > 4
    for head, body in parts:
        assert r"\widehat" in head
        assert all(cell.strip() for cell in body.split("&")[:4])
    numbers = sum(
        row.count("&") - 4 for _, body in parts for row in body.splitlines() if "&" in row
    )
    assert numbers == 36 * len(MANY)  # besides Mine: each rival and the constant, once
    assert source.count(r"\caption") == 1
    assert "\\item" not in source
    assert "% Note: " in source


@needs_latex
def test_a_large_study_fits_a_plain_article(large, tmp_path):
    long = sr.datasets.load("longley").add_prefix("Total_Household_Disposable_Income_")
    example = sr.compare(long.columns[-1], long, MANY, folds=2).summary(coefficients=True)
    large.publish(tmp_path, example=example)
    labels = compiled(tmp_path)
    compiled(tmp_path, r"\documentclass[12pt]{article}")
    assert set(labels) == {
        "tab:mse",
        "tab:turned-1",
        "tab:turned-2",
        "tab:coefficients",
        "fig:ranks",
    }


@needs_latex
def test_failed_cells_fit_one_of_two_columns(tmp_path):
    study = sr.Study(
        **{"n": [6, 60], "p": 5, "base": "logistic", "beta": "top", "length": 3, "reps": 8},
        estimators={"ML": "none", "Firth": "none(base=firth)", "Default": "adaptive"},
        tables={"mse": {"se": True, "width": 225}},
        figures={kind: {"width": 225} for kind in ("ranks", "errors", "lines", "ratios")},
    )
    sr.simulate(study, workers=1).publish(tmp_path)
    assert len(compiled(tmp_path, r"\documentclass[twocolumn]{article}")) == 5
    assert r"--\rlap{$^\dagger$}" in (tmp_path / "table-mse.tex").read_text()
    for figure in tmp_path.glob("figure-*.pdf"):
        assert not re.search(rb"/Type3|/Subtype /Image", figure.read_bytes())


@needs_latex
def test_no_float_is_lost_and_every_command_needs_no_package(result, tmp_path):
    tables = result.summary(paper=True, across="n", label="t").to_latex()
    formulas = [read(rf"{{\hat x^a}}^b\{name}{{x}}{{y}}") for name in COMMANDS]
    parts = [tables.replace("{t}", f"{{t{i}}}") for i in range(70)]
    (tmp_path / "proof.tex").write_text(latex.article([*parts, Document("", formulas).to_latex()]))
    assert len(compiled(tmp_path)) == 70


@needs_latex
def test_the_manuals_paper_is_short_and_compiles(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "researcher.md").read_text(encoding="utf-8")
    (code,) = (code for code in page.split("```") if ".publish(" in code and code[:6] == "python")
    assert len(code.splitlines()[1:]) < 40
    monkeypatch.chdir(tmp_path)
    exec(code.removeprefix("python").replace("reps=500", "reps=20"), {})
    assert len(compiled(tmp_path / "paper")) == 11


def test_a_table_that_no_division_can_fit_says_so(large):
    with pytest.warns(sr.ShrinkregWarning, match="too wide"):
        large.summary(paper=True, measure="mse", digits=17, width=200, where={"n": 30}).to_latex()


def test_the_example_on_real_data():
    found = sr.compare("y ~ .", sr.datasets.load("portland_cement"), RIVALS)
    options = {"decimals": 2, "caption": "Cement", "label": "tab:c", "math": {"x1": "x_1"}}
    document = found.summary(paper=True, across="term", **options)
    assert r"\caption{Cement}\label{tab:c}" in document.to_latex()
    assert "$x_{1}$" in document.to_latex()
    assert [cell.text for cell in document.tables[0].rows[0][:3]] == ["OLS", "62.41", "1.55"]
    assert found.summary(paper=True).tables[0].kept == ["Mine"]
    with pytest.raises(sr.SpecificationError, match="table of coefficients"):
        found.summary(caption="Cement")


def test_the_heat_map_shows_ranks(result):
    ax = result.plot("ranks", Figure().subplots(), measure="power", across="n")
    ranks = rankdata(-result.wide("power"), axis=1).reshape(2, 4, 3).mean(axis=1)
    order = [list(RIVALS).index(name.get_text()) for name in ax.get_yticklabels()]
    np.testing.assert_allclose(ax.collections[0].get_array(), ranks.T[order])
    with pytest.raises(sr.SpecificationError, match="no best value"):
        result.plot("ranks", ax, measure="mean_k")


def test_the_boxes_are_of_the_errors_that_the_mse_averages(result):
    where = {"n": 50, "rho": 0.99, "sigma": 1}
    ax = result.plot("errors", Figure().subplots(), where=where)
    names = [name.get_text() for name in ax.get_yticklabels()]
    means = [line.get_xdata()[0] for line in ax.lines if line.get_marker() == "D"]
    np.testing.assert_allclose(means, result.wide().loc[50, 4, 0.99, 1, "sparse"][names])
    samples = (result.sample(rep, draw, **where) for rep in range(30) for draw in range(2))
    fits = ((np.linalg.lstsq(np.c_[y * 0 + 1, x], y)[0][1:], t.beta) for x, y, t in samples)
    quartiles = np.percentile([((coef - beta) ** 2).sum() for coef, beta in fits], [25, 75])
    box = ax.patches[names.index("OLS")].get_bbox().intervalx
    np.testing.assert_allclose([box.min(), box.max()], quartiles)


def test_a_table_of_tests_says_whose_intervals_they_use(result):
    (table,) = result.summary(paper=True, measure="size").tables
    assert "Each interval is the unshrunk fit's" in table.caption
    assert not result.summary(paper=True, measure="power").tables[0].marked.any()


def test_the_heat_map_keeps_the_spaces_in_its_title(result):
    ax = result.plot("ranks", Figure().subplots())
    assert ax.get_title("left") == "Mean rank by MSE; 1 is best"


def test_a_link_is_named_as_a_paper_would():
    bases = ["logistic", "logistic(link=probit)"]
    study = sr.Study(base=bases, beta="top", reps=5, estimators=["none", "ridge(k=1)"])
    found = sr.simulate(study, workers=1)
    texts = {text.get_text() for text in found.plot("ranks", Figure().subplots()).texts}
    assert {"logistic", "probit"} <= texts
    assert "link=" not in found.summary(paper=True).to_latex()


@pytest.mark.parametrize("name", ["logistic(link=probit)", "heteroscedastic", "abcdefg hijklmn"])
@pytest.mark.parametrize("letters", [8, 14])
def test_a_name_that_is_cut_short_keeps_some_letters(name, letters):
    assert 3 < len(named(name, letters, 1)) <= letters


@pytest.mark.parametrize("across", ["estimator", "term"])
def test_the_example_counts_components_and_says_what_its_mse_is_of(across):
    cement, rivals = sr.datasets.load("portland_cement"), ["none", "pls(r=3)"]
    found = sr.compare("y ~ .", cement, rivals)
    (table,) = found.summary(paper=True, decimals=4, across=across).tables
    assert "3" in [cell.text for row in table.rows for cell in row]
    lengths = np.linalg.norm(cement.drop(columns="y") - cement.drop(columns="y").mean(), axis=0)
    variance = ((found.fits["none"].se.iloc[1:] * lengths) ** 2).sum()
    assert found.side_by_side.loc["MSE", "none"] == pytest.approx(variance)
    assert "over the slopes, with the predictors scaled to unit length" in table.caption
    raw = sr.compare("y ~ .", cement, rivals, scale="none", intercept="shrunk").summary(paper=True)
    assert "over the slopes and the intercept. " in raw.tables[0].caption
