"""`diagnose`, `compare` and `report` under weights, counts, time and groups."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import shrinkreg as sr
from shrinkreg.render.report import analyses, sections

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
RIVALS = ["none", "adaptive", "ridge(k=gcv)"]
RESPONSES = {"ols": "y", "huber": "y", "logistic": "sick", "poisson": "visits", "gamma": "cost"}


@pytest.fixture(autouse=True)
def _quick_reports(monkeypatch):
    monkeypatch.setattr(analyses, "compare", lambda fit: sr.compare(fit, RIVALS, folds=4))
    monkeypatch.setattr(sections, "figure", lambda *_, **__: sections.Figure("data:,", "", 1))


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    a = rng.normal(size=96)
    return pd.DataFrame(
        {
            "a": a,
            "b": a + 0.2 * rng.normal(size=96),
            "y": a + rng.normal(size=96) + 12 * (np.arange(96) == 5),
            "sick": np.where(a > rng.logistic(size=96), "ill", "well"),
            "visits": rng.poisson(np.exp(1 + a / 2) * rng.gamma(2, 0.5, 96)),
            "cost": rng.gamma(3, np.exp(a / 2)),
            "w": rng.lognormal(size=96),
            "n": rng.integers(1, 4, 96),
            "year": 2000 + np.arange(96) % 8,
            "firm": [f"f{i // 8}" for i in range(96)],
        }
    )


def words(report):
    page = report.to_html().partition("</style>")[2]
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


@pytest.mark.parametrize("base", RESPONSES)
def test_the_scale_of_the_weights_changes_no_word_of_a_report(frame, base):
    formula = f"{RESPONSES[base]} ~ a + b"
    small, large = (frame.assign(w=frame.w * scale) for scale in (2**-20, 2**20))
    reports = (sr.report(formula, each, base=base, weights="w") for each in (small, large))
    assert len(set(map(words, reports))) == 1


@pytest.mark.parametrize("base", RESPONSES)
def test_counts_give_what_the_long_table_gives(frame, base):
    formula, long = f"{RESPONSES[base]} ~ a + b", frame.loc[frame.index.repeat(frame.n)]
    fits = sr.fit(formula, frame, base=base, counts="n"), sr.fit(formula, long, base=base)
    short, whole = map(sr.diagnose, fits)
    assert short.n == whole.n and short.suggested_base == whole.suggested_base
    np.testing.assert_allclose(short.vif, whole.vif, 1e-5)
    figures = ["statistic", "p", "flagged"]  # the long table's neighbours are only copies
    expected = whole.checks.drop("serial correlation", errors="ignore")
    pd.testing.assert_frame_equal(short.checks[figures], expected[figures])
    assert list(short.unusual.index) == list(whole.unusual.index.unique())
    tables = (sr.compare(fit, RIVALS).table[["rank", "cv", "cv_se"]] for fit in fits)
    pd.testing.assert_frame_equal(*tables, rtol=1e-4, atol=1e-9)
    assert sr.report(fits[0]).findings == sr.report(fits[1]).findings


def test_counts_too_many_to_write_out_leave_the_rows_unchecked(frame):
    d = sr.diagnose("y ~ a + b", frame.assign(n=10**9), counts="n")
    assert d.n == 96 * 10**9 and d.checks.empty and "too many rows" in " ".join(d.notes)


def test_folds_forecast_in_time_and_keep_clusters_whole(frame):
    shuffled = frame.sample(frac=1, random_state=0)
    timed = sr.compare("y ~ a + b", shuffled, "none", time="year", groups="firm")
    errors = [
        frame.y[now] - sr.fit("y ~ a + b", frame[frame.year < year], "none").predict(frame[now])
        for year in range(2004, 2008)
        for now in [frame.year == year]
    ]
    assert timed.forecasts and timed.table.cv.item() == pytest.approx(
        (pd.concat(errors) ** 2).mean()
    )
    clustered = sr.compare("y ~ a + b", shuffled, "none", groups="firm", folds=12)
    errors = [
        rows.y - sr.fit("y ~ a + b", frame.drop(rows.index), "none").predict(rows)
        for _, rows in frame.groupby("firm")
    ]
    assert clustered.table.cv.item() == pytest.approx((pd.concat(errors) ** 2).mean())


@pytest.mark.parametrize("analyse", [sr.diagnose, sr.compare, sr.report])
def test_shuffled_years_in_a_file_of_any_size_are_no_series(frame, analyse, tmp_path, monkeypatch):
    monkeypatch.setattr("shrinkreg.data.design._is_small", lambda _: False)
    years = frame.assign(year=1900 + np.arange(96)).sample(frac=1, random_state=0)
    years.to_csv(tmp_path / "years.csv", index=False)
    with pytest.raises(sr.DataError, match='time="year"'):
        analyse("y ~ a", tmp_path / "years.csv", base="ar1")


def test_plots_follow_time_and_name_the_right_row(frame):
    years = frame.assign(year=1900 + np.arange(96))
    drawn = [
        sr.fit("y ~ a", rows, time="year").plot("sequence", ax=Figure().add_subplot())
        for rows in (years, years.sample(frac=1, random_state=0))
    ]
    np.testing.assert_allclose(*(ax.lines[0].get_xydata() for ax in drawn))
    assert "row 5" in [text.get_text() for text in drawn[1].texts]


def test_the_methods_name_the_columns_of_every_role(frame):
    options = {"base": "logistic", "event": "ill", "weights": "w", "groups": "firm"}
    fit = sr.fit("sick ~ a", frame, **options, time="year")
    said = "relative weights ('w')", "time ('year')", "groups ('firm')", "The event was 'ill'"
    assert all(part in words(sr.report(fit)) for part in said)
    assert "identical rows ('n')" in words(sr.report("y ~ a", frame, counts="n"))


def test_a_term_without_an_interval_is_not_judged(frame):
    treated = frame.assign(
        treated=frame.firm == "f3", y=frame.a + 9 * (frame.firm == "f3") + frame.w
    )
    report = sr.report("y ~ a + treated", treated, groups="firm")
    assert "The data give no interval for 'treated'." in words(report)
    assert list(report.findings) == ["a"]


def test_a_combination_that_may_be_zero_is_no_finding(frame):
    noise = frame.assign(y=np.random.default_rng(1).normal(size=96))
    assert "sum of the slopes" in " ".join(sr.diagnose("y ~ a + b", noise).sentences)
    assert not sr.report("y ~ a + b", noise).findings
    assert list(sr.report("y ~ a + b", frame.eval("y = y - a / 3")).findings) == ["a and b"]


def test_a_ratio_too_large_to_write_is_told_as_its_logarithm():
    dose = np.repeat([0, 1e-9, 1e-8, 1e-7, 1e-5], 40)
    report = sr.report("y", pd.DataFrame({"dose": dose, "y": dose > 5e-9}), base="logistic")
    (effect,) = report.findings.values()
    assert "log odds" in effect and "∞" not in effect


def test_a_report_holds_no_full_path_and_no_unused_column(frame, tmp_path):
    (folder := tmp_path / "private_client").mkdir()
    table = frame.assign(diagnosis_code="hidden_value", a=frame.a.mask(frame.index == 3))
    table.to_csv(folder / "data.csv", index=False)
    for data in (folder / "data.csv", str(folder / "*.csv"), table):
        report = sr.report("y ~ a + b", data)
        report.save(folder / "report.html")
        page = (folder / "report.html").read_text(encoding="utf-8")
        assert "Dropped 1" in page and not re.search("private_client|diagnosis_code|hidden_v", page)


@pytest.mark.parametrize(
    ("analyse", "options"),
    [
        (sr.diagnose, {"wieghts": "w"}),
        (sr.diagnose, {"cov": "hc9"}),
        (sr.diagnose, {"event": "ill"}),
        (sr.diagnose, {"read": {"sheet": 2}}),
        (sr.compare, {"read": {"sheet": 2}}),
        (sr.compare, {"estimators": []}),
        (sr.compare, {"series": True}),
        (sr.compare, {"cov": "hc3"}),
        (sr.compare, {"estimators": "none", "k": 1}),
        (sr.report, {"draws": 200}),
        (sr.report, {"seed": 1}),
        (sr.report, {"folds": 5}),
        (sr.report, {"title": 5}),
        (sr.report, {"estimator": ""}),
    ],
)
def test_an_argument_that_cannot_be_applied_is_refused(frame, analyse, options):
    with pytest.raises(sr.ShrinkregError):
        analyse("y ~ a + b", frame, **options)


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize("seed", [8, 15, 16])
def test_the_lasso_takes_a_factor_that_is_given_twice(seed):
    rng = np.random.default_rng(seed)
    level, a = rng.integers(0, 4, 40), rng.normal(size=40)
    frame = {"a": a, "b": a + 1e-6 * rng.normal(size=40), "y": a + level + rng.normal(size=40)}
    frame |= {"name": np.array(list("abcd"))[level], "code": np.array(list("qpsr"))[level]}
    assert np.corrcoef(sr.fit("y", frame, "lasso").fitted, a + level)[0, 1] > 0.9
