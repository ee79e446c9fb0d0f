"""What a report opens with. Its figures are checked against statsmodels and known truths."""

import html
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from support import collinear

import shrinkreg as sr
from shrinkreg.render.report import analyses, sections
from shrinkreg.render.report.figures import Figure

LONGLEY = sr.datasets.load("longley")
TEXTBOOK = {"estimator": "none", "cov": "model"}


@pytest.fixture(autouse=True)
def _only_the_words(monkeypatch):
    def refused(fit):
        raise sr.LimitError("It is not needed here.")

    monkeypatch.setattr(sections, "figure", lambda *_, **__: Figure("data:,", "", 1))
    monkeypatch.setattr(analyses, "compare", refused)


@pytest.fixture(scope="module")
def people():
    rng, n = np.random.default_rng(0), 600
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 66, n),
            "income": rng.lognormal(3, 0.6, n),
            "female": rng.integers(0, 2, n),
            "town": rng.choice(list("abcde"), n),
            "sector": rng.choice(["private", "public"], n),
            "x": rng.normal(size=n),
            "noise": rng.normal(size=n),
        }
    )
    return frame.assign(agesq=frame.age**2 / 100)


def text(report):
    return " ".join(str(report).split())


def figures(sentence):
    """The estimate and its limits."""
    found = re.search(r"([\d.]+)[^\d(]*\(95% interval ([\d.]+)%? to ([\d.]+)", sentence)
    return [float(figure) for figure in found.groups()]


def with_limits(peer, contrast):
    found = peer.t_test(contrast)
    return np.r_[np.ravel(found.effect), found.conf_int()[0]]


class TestLanguage:
    def test_a_slope_is_told_in_the_units_of_the_data(self):
        report = sr.report("employed ~ .", LONGLEY, **TEXTBOOK)
        # NIST certifies -1.03323 with a standard error of 0.21427, on 9 degrees of freedom.
        assert report.findings["armed_forces"] == (
            "For each rise of 100 in 'armed_forces', 'employed' is lower by 103 "
            "(95% interval 54.9 to 152)."
        )

    @pytest.mark.parametrize("log", ["log", "log10"])
    def test_logs_are_told_in_percent(self, people, log):
        frame = people.assign(y=np.exp(people.noise / 9 - 0.3 * people.female) * people.income**0.5)
        found = sr.report(f"{log}(y) ~ log2(income) + female", frame, **TEXTBOOK).findings
        peer = smf.ols("np.log(y) ~ np.log(income) + female", frame).fit()
        assert found["log2(income)"].startswith("For 10% more 'income', 'y' is 4.")
        expected = 100 * (1.1 ** with_limits(peer, [0, 1, 0]) - 1)
        assert figures(found["log2(income)"]) == pytest.approx(expected, abs=0.051)
        assert re.match(r"With 'female' rather than without, 'y' is 2\d.*% lower", found["female"])
        expected = -100 * np.expm1(with_limits(peer, [0, 0, 1]))[[0, 2, 1]]
        assert figures(found["female"]) == pytest.approx(expected, abs=0.51)

    def test_a_number_with_two_values_goes_from_one_to_the_other(self, people):
        frame = people.assign(sex=2 + 3 * people.female, y=people.noise + 4 * people.female)
        found = sr.report("y ~ sex + income", frame, **TEXTBOOK).findings["sex"]
        assert found.startswith("Where 'sex' is 5 rather than 2, 'y' is higher by")
        peer = smf.ols("y ~ female + income", frame).fit()
        assert figures(found) == pytest.approx(with_limits(peer, [0, 1, 0]), abs=0.0051)

    def test_a_rare_indicator_and_a_tiny_unit_get_steps_that_suit_them(self):
        x, y = collinear(n=400, p=1)
        flag = np.arange(400) < 6
        frame = pd.DataFrame({"x": x[:, 0] / 1000, "flag": 1.0 * flag, "y": y + 9 * flag})
        found = sr.report("y", frame).findings
        assert found["flag"].startswith("With 'flag' rather than without")
        assert found["x"].startswith("For each rise of 0.001 in 'x'")

    @pytest.mark.parametrize(
        ("base", "peer", "told"),
        [("logistic", smf.logit, "the odds of 'y' are"), ("poisson", smf.poisson, "expected 'y'")],
    )
    def test_glms_are_told_in_ratios(self, people, base, peer, told):
        frame = people.assign(y=1 * (people.noise < (people.sector == "public") - 0.5))
        found = sr.report("y ~ sector", frame, base=base, **TEXTBOOK).findings["sector"]
        assert found.startswith("Where 'sector' is 'public' rather than 'private'")
        assert told in found
        ratio = np.exp(peer("y ~ sector", frame).fit(disp=0).params.iloc[1])
        assert f"{ratio:.3g} times as high" in found

    def test_a_probit_is_told_in_chances(self, people):
        frame = people.assign(y=1 * (people.noise < people.female - 0.5))
        found = sr.report("y ~ female", frame, "none", base="probit").findings["female"]
        before, after = frame.groupby("female").y.mean()
        told = re.search(r"a chance of (\d+)% for 'y' becomes (\d+)%", found).groups()
        assert np.array(told, int) == pytest.approx([100 * before, 100 * after], abs=2)

    def test_more_than_double_is_told_as_a_ratio(self, people):
        frame = people.assign(y=np.exp(people.noise + 3 * people.female))
        report = sr.report("log10(y) ~ female", frame, **TEXTBOOK)
        expected = np.exp(with_limits(smf.ols("np.log(y) ~ female", frame).fit(), [0, 1]))
        assert "times as high" in report.findings["female"]
        assert figures(report.findings["female"]) == pytest.approx(expected, abs=0.051)
        assert re.search(r"in logs and misses by a factor of 2\.\d+ ", report.prediction[1])

    def test_a_small_change_in_a_share_has_the_digits_to_show_it(self, people):
        frame = people.assign(y=1 / (1 + np.exp(1 - people.x / 9 - people.noise / 9)))
        found = sr.report("y ~ x", frame, base="beta").findings["x"]
        estimate, lower, upper = figures(found.split("becomes")[1])
        assert lower < estimate < upper

    def test_dates_are_told_as_dates(self, people):
        day = pd.Timestamp("2020-01-01") + pd.to_timedelta(people.index, "D")
        frame = people.assign(day=day, y=people.index / 100 + people.noise)
        assert "rise of 100 days in 'day'" in sr.report("y ~ day", frame).findings["day"]
        curve = sr.report("y ~ ns(day, 2)", frame).findings["day"]
        assert re.search(r"is 2021-07-2\d rather than 2020-01-3\d,", curve)

    def test_two_levels_without_an_intercept_are_one_contrast(self, people):
        frame = people.assign(y=people.noise + (people.sector == "public"))
        found = sr.report("y ~ 0 + sector", frame, **TEXTBOOK).findings["sector"]
        assert found.startswith("Where 'sector' is 'public' rather than 'private'")
        expected = with_limits(smf.ols("y ~ sector", frame).fit(), [0, 1])
        assert figures(found) == pytest.approx(expected, abs=0.0051)


class TestWhatCountsAsOne:
    def test_a_lone_predictor_is_not_said_to_matter_most(self, people):
        assert "most" not in text(sr.report("y ~ x", people.assign(y=people.x + people.noise)))

    def test_a_factor_is_one_finding_and_a_lone_row_does_not_speak_for_it(self, people):
        frame = people.assign(town=people.town.mask(people.index == 0, "castle"))
        effect = frame.town.map({"a": 0, "b": 1, "c": -2, "d": 3, "e": 0, "castle": 9})
        report = sr.report("y ~ town + x", frame.assign(y=effect + frame.x + frame.noise / 9))
        assert list(report.findings) == ["town", "x"]
        assert re.search(r"'d' rather than 'c': 'y' is higher by (5|4\.9)", report.findings["town"])
        assert "castle" not in text(report)

    def test_a_factor_of_many_small_levels_is_not_found_in_noise(self):
        rng, level = np.random.default_rng(0), np.arange(120) % 40
        frames = (pd.DataFrame({"g": level, "y": rng.normal(size=120)}) for _ in range(12))
        assert sum(bool(sr.report("y ~ C(g)", each, "none").findings) for each in frames) <= 2

    @pytest.mark.parametrize("terms", ["age + I(age^2)", "poly(age, 2)", "age + agesq"])
    def test_a_variable_and_its_square_are_one_curve(self, people, terms):
        frame = people.assign(y=people.noise / 99 - (people.age - 50) ** 2 / 100)
        ((name, found),) = sr.report(f"y ~ {terms}", frame).findings.items()
        peak, start, rise = map(float, re.findall(r"\d+\.?\d*", found)[:3])
        assert (name, abs(peak - 50) <= 1) == ("age", True)
        assert rise == pytest.approx(((start - 50) ** 2 - (peak - 50) ** 2) / 100, abs=0.02)
        assert "turns back above" in found and "interval" not in found  # the data chose the peak

    def test_a_curve_that_does_not_turn_has_an_interval(self, people):
        frame = people.assign(y=people.noise + people.agesq / 9)
        found = sr.report("y ~ age + I(age^2)", frame, **TEXTBOOK).findings["age"]
        high, low = map(int, re.search(r"is (\d+) rather than (\d+)", found).groups())
        peer = smf.ols("y ~ age + I(age ** 2)", frame).fit()
        expected = with_limits(peer, [0, high - low, high**2 - low**2])
        assert figures(found) == pytest.approx(expected, abs=0.0051)

    @pytest.mark.parametrize("terms", ["x + lag(x, 1) + lag(x, 2)", "x + x_1 + x_2"])
    def test_lags_are_told_by_their_sum_though_none_is_clear(self, terms):
        rng = np.random.default_rng(2)
        x = pd.Series(rng.normal(size=90).cumsum() + 0.5 * np.arange(90)) / 2
        frame = pd.DataFrame({"x": x, "x_1": x.shift(), "x_2": x.shift(2), "year": range(90)})
        frame["y"] = (frame.x + frame.x_1 + frame.x_2).fillna(0) / 3 + rng.normal(0, 8, 90)
        data = frame if "lag" in terms else frame.dropna()
        report = sr.report(f"y ~ {terms}", data, time="year", **TEXTBOOK)
        found = report.findings
        assert sr.select(report.fit, draws=0).table.twin.any()
        assert "easier to get" not in report.to_html()
        peer = smf.ols("y ~ x + x_1 + x_2", frame).fit()
        expected = with_limits(peer, [0, 1, 1, 1])
        assert (peer.pvalues.drop("Intercept") > 0.05).all()
        assert list(found) == ["x"]
        assert figures(found["x"]) == pytest.approx(expected, abs=0.0051)
        assert "No lag is clear alone" in found["x"]

    def test_a_collinear_group_is_told_as_it_moves(self, people):
        twin = 2 * people.x + np.roll(people.noise, 1) / 50
        frame = people.assign(twin=twin, y=people.x + twin + people.noise)
        ((name, found),) = sr.report("y ~ x + twin + age", frame, **TEXTBOOK).findings.items()
        step = smf.ols("twin ~ x", frame).fit().params.x
        expected = with_limits(smf.ols("y ~ x + twin + age", frame).fit(), [0, 1, step, 0])
        assert name == "x and twin"
        assert figures(found) == pytest.approx(expected, abs=0.0051)
        assert "cannot say which of them" in found

    def test_aliased_columns_are_one_finding_with_an_interval(self, people):
        frame = people.assign(male=1 - people.female, y=2 * people.female + people.noise)
        with pytest.warns(sr.ShrinkregWarning, match="aliased"):
            found = sr.report("y ~ female + male", frame, cov="model").findings["female and male"]
        expected = with_limits(smf.ols("y ~ female", frame).fit(), [0, 1])
        assert figures(found)[1:] == pytest.approx(expected[1:], abs=0.0051)

    def test_a_variable_in_a_product_is_told_on_average(self, people):
        frame = people.assign(y=people.x * (1 + 2 * people.female) + people.noise / 2)
        found = sr.report("y ~ x * female", frame, **TEXTBOOK).findings
        peer = smf.ols("y ~ x * female", frame).fit()
        assert "on average" in found["x"]
        expected = with_limits(peer, [0, 1, 0, frame.female.mean()])
        assert figures(found["x"]) == pytest.approx(expected, abs=0.0051)
        without, with_ = found["x:female"].split("; with 'female'")
        assert figures(without) == pytest.approx(with_limits(peer, [0, 1, 0, 0]), abs=0.0051)
        assert figures(with_) == pytest.approx(with_limits(peer, [0, 1, 0, 1]), abs=0.0051)

    def test_the_average_in_a_product_is_weighted_and_passes_through_a_transform(self, people):
        frame = people.assign(y=people.x * (1 + 2 * people.female) + people.noise / 2)
        weights = 1 + 4 * frame.female
        found = sr.report("y ~ scale(x) * female", frame, weights=weights, **TEXTBOOK).findings
        peer = smf.wls("y ~ x * female", frame, weights=weights).fit()
        expected = with_limits(peer, [0, 1, 0, np.average(frame.female, weights=weights)])
        assert figures(found["scale(x)"]) == pytest.approx(expected, abs=0.0051)
        assert found["scale(x)"].endswith("The model lets that vary with 'female'.")

    def test_a_product_without_its_parts_claims_no_estimate_of_zero(self, people):
        frame = people.assign(y=people.x * people.female + people.noise)
        found = sr.report("y ~ x:female", frame).findings["x:female"]
        assert "in 'x': without 'female', the model allows no change; with 'female'" in found

    def test_lags_of_a_log_are_told_as_a_lasting_percentage(self, people):
        frame = people.assign(now=np.log(people.income), last=np.log(people.income.shift()))
        frame["y"] = np.exp(frame.now / 2 + frame["last"].fillna(3) + people.noise / 2)
        (found,) = sr.report("log(y) ~ lag(log(income), 0:1)", frame, **TEXTBOOK).findings.values()
        peer = smf.ols("np.log(y) ~ now + last", frame).fit()
        assert "for a lasting rise of 10% in 'income'" in found
        expected = 100 * (1.1 ** with_limits(peer, [0, 1, 1]) - 1)
        assert figures(found) == pytest.approx(expected, abs=0.51)

    def test_a_curve_in_blocks_says_why_it_has_no_figure(self, people):
        dask = pytest.importorskip("dask.dataframe")
        frame = people.assign(y=people.x + people.x**2 + people.noise)[["x", "y"]]
        found = sr.report("y ~ x + I(x^2)", dask.from_pandas(frame, npartitions=2)).findings
        assert found["x"].endswith("the rows must be loaded into memory.")

    def test_a_spectrum_is_one_finding(self):
        rng = np.random.default_rng(0)
        bands = np.exp(-(((np.arange(40) - np.array([[8], [20], [31]])) / 9) ** 2))
        amounts = rng.normal(size=(150, 3))
        frame = pd.DataFrame(amounts @ bands + rng.normal(0, 0.01, (150, 40))).add_prefix("nm_")
        report = sr.report("y", frame.assign(y=amounts[:, 1] + rng.normal(0, 0.1, 150)))
        (found,) = report.findings.values()
        assert "from 'nm_0' to 'nm_39' form a spectrum" in found


class TestFixedEffects:
    @pytest.fixture
    def panel(self):
        rng, state = np.random.default_rng(0), np.arange(300) % 30
        x = rng.normal(size=300)
        y = 5 * rng.normal(size=30)[state] + x + rng.normal(size=300)
        return pd.DataFrame({"state": [f"s{each}" for each in state], "x": x, "y": y})

    def test_a_factor_of_the_clusters_only_adjusts(self, panel):
        with pytest.warns(sr.ShrinkregWarning, match="no interval"):
            report = sr.report("y ~ x + state", panel, groups="state")
        assert list(report.findings) == ["x"]
        assert report.prediction[0].startswith("Beyond 'state', the model adds a fair amount")

    @pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
    def test_so_does_a_factor_of_the_periods(self, panel):
        panel = panel.assign(year=panel.index // 30, y=panel.y + panel.index // 30)
        report = sr.report("y ~ x + state + C(year)", panel, groups="state", time="year")
        assert list(report.findings) == ["x"]

    def test_the_captions_follow_what_is_drawn(self, panel, monkeypatch):
        monkeypatch.setattr(sections, "figure", lambda *given, **_: Figure("data:,", given[2], 1))
        assert "diamond" in sr.report("y ~ x + state", panel).to_html()
        page = sr.report("y ~ x + state", panel, controls=["state"]).to_html()
        assert "diamond" not in page and "The predictions use the controls too" in page

    def test_any_other_is_one_finding_with_the_advice_to_make_it_a_control(self, panel):
        report = sr.report("y ~ x + state", panel)
        assert list(report.findings) == ["state", "x"]
        assert "name it in controls=" in report.advice


class TestHonesty:
    def test_noise_is_not_a_finding(self):
        x, _ = collinear(n=200)
        report = sr.report(x, np.random.default_rng(1).normal(size=200))
        assert report.prediction[0] == "The model hardly predicts 'y'."
        assert not report.findings
        assert report.advice.startswith("Do not use this model to predict")

    def test_a_link_that_chance_could_make_is_only_a_lead(self):
        rng = np.random.default_rng(3)
        x, noise = rng.normal(size=(200, 10)), rng.normal(size=200)
        noise -= x @ np.linalg.lstsq(x, noise)[0]
        strong, weak = (text(sr.report(x, size * x[:, 0] + noise)) for size in (5, 0.17))
        assert "chance" not in strong
        assert "Take this as a lead" in weak and "about 1 could seem linked by chance" in weak

    def test_the_heading_says_that_the_rows_are_weighted(self, people):
        assert "600 rows · weighted" in sr.report("noise ~ x", people, weights="age").to_html()
        assert "· weighted" not in sr.report("noise ~ x", people).to_html()

    def test_the_figures_of_prediction_are_held_out(self, people):
        report = sr.report("y ~ x + town", people.assign(y=people.x + people.noise))
        held = sr.validate(report.fit).predictions
        errors = held.observed - held.predicted
        r2, miss = 1 - (errors**2).mean() / held.observed.var(ddof=0), errors.abs().mean()
        assert f"{r2:.0%} of the variation and misses by {miss:.3g} on average" in text(report)

    def test_an_exposure_gets_no_credit_for_predicting(self, people):
        claims = np.random.default_rng(0).poisson(people.income)
        report = sr.report("y ~ x + offset(log(income))", people.assign(y=claims), base="poisson")
        assert report.prediction[0] == "The model hardly predicts 'y'."
        assert "the offset alone" in text(report) and "accounts for" not in text(report)

    def test_beating_a_guess_of_zero_is_not_predicting(self, people):
        report = sr.report("y ~ 0 + town", people.assign(y=100 + people.noise))
        assert report.prediction[0] == "The model hardly predicts 'y'."
        assert "against" not in report.prediction[1]

    def test_the_predictors_of_extra_zeros_are_set_apart(self, people):
        counts = np.random.default_rng(0).poisson(np.exp(1 + people.x / 2))
        frame = people.assign(y=counts * (people.noise < people.female))
        told = text(sr.report("y ~ x | female", frame, base="zip"))
        assert "for guessing the average" in told
        assert "The chance of an extra zero is predicted from 'female'" in told

    def test_a_gain_that_the_average_miss_hides_is_explained(self):
        rng, side = np.random.default_rng(0), np.resize([-1, 1], 600)
        # Most rows lie at the overall average, and a few pull each side's mean away from them.
        y = 10 * side * (rng.random(600) < 0.2) + rng.normal(0, 0.1, 600)
        figures = sr.report(side[:, None], y).prediction[1]
        own, rival = map(float, re.search(r"by (\S+) on average, against (\S+)", figures).groups())
        assert own > rival
        assert "It does better by another measure, the squared error" in figures

    @pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
    @pytest.mark.parametrize("base", ["logistic", "firth"])
    def test_what_separates_the_rows_is_not_put_down_to_chance(self, people, base):
        frame = people[:80].assign(y=lambda rows: rows.x > 0)
        frame = frame.assign(x=frame.x + 3 * frame.y, twin=frame.x + 3 * frame.y + frame.noise / 9)
        found = sr.report("y ~ x + twin", frame, base=base).findings["x and twin"]
        assert "could be chance" not in found

    def test_a_clear_term_that_could_be_dropped_is_said_to_be_clear(self, people):
        report = sr.report(
            "y ~ x + female", people.assign(y=people.x + people.noise + people.female / 5)
        )
        page = html.unescape(report.to_html())
        assert "female" in report.findings and "That means dropping 'female'" in page
        assert "If the aim is to explain, keep 'female' all the same" in page

    def test_a_slight_curve_is_not_advised_for_forecasts(self, people):
        frame = people.assign(y=people.x + people.x**2 / 6 + people.noise, t=people.index)
        assert "curved" in sr.report("y ~ x", frame).advice
        assert "curved" not in sr.report("y ~ x", frame, time="t").advice

    def test_what_predicts_together_is_told_though_it_is_not_clear(self):
        report = sr.report("mpg", sr.datasets.load("motor_trend"))
        (found,) = report.findings.values()
        assert report.prediction[0] == "The model predicts 'mpg' well."
        assert "'weight'" in found and found.endswith("other predictors could be chance.")
        assert "but not to say what each predictor does" in report.advice

    def test_the_findings_never_rest_on_intervals_that_undercover(self):
        default, wald = (sr.report("employed", LONGLEY, method=m) for m in ("default", "wald"))
        assert default.findings == wald.findings

    def test_rounding_in_an_exact_fit_is_not_a_finding(self):
        rng = np.random.default_rng(0)
        for _ in range(4):
            x = rng.normal(size=(60, 4)) + 5
            assert list(sr.report(x, 1 - x[:, 0], "none").findings) == ["x1"]

    @pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
    def test_wide_data_have_no_single_effects(self):
        x, y = collinear(n=12, p=20)
        report = sr.report(x, y)
        assert not report.findings
        assert "12 rows are too few to tell the effects of 20 columns apart" in text(report)
        assert "as it stands" not in report.advice

    def test_a_fault_comes_first_and_its_cure_is_the_one_advice(self):
        report = sr.report("y", sr.datasets.load("hawkins_bradu_kass"))
        assert report.warnings[0].startswith("Rows 0 to 9 are outliers.")
        assert 'base="mm"' in report.advice
        assert not sr.report("y", sr.datasets.load("hawkins_bradu_kass"), base="mm").warnings

    @pytest.mark.parametrize(("gaps", "first"), [(3, False), (120, True)])
    def test_lost_rows_come_first_only_if_they_are_many(self, people, gaps, first):
        frame = people.assign(y=people.x + people.noise, x=people.x.mask(people.index < gaps))
        with pytest.warns(sr.ShrinkregWarning, match="Dropped"):
            report = sr.report("y ~ x", frame)
        assert bool(report.warnings) == first
        assert f"without {gaps} that have gaps" in report.to_html()
        assert f"Dropped {gaps} of 600 rows" in text(report)


def test_the_column_that_costs_most_of_the_rows_is_named(people):
    kept = people.sector == "public"
    frame = people.assign(pension=people.x.where(kept & (people.age > 40)), y=people.noise)
    with pytest.warns(sr.ShrinkregWarning):
        report = sr.report("y ~ age + sector + pension", frame)
    assert report.advice.startswith(f"Only {frame.pension.count()} of the 600 rows are complete.")
    assert "Do without 'pension'" in report.advice
    assert "'sector' is constant" in text(report)


def test_a_cox_model_is_not_recommended_where_the_hazards_cross(people):
    rng = np.random.default_rng(2)
    time = rng.weibull(np.where(people.female, 0.6, 3)) * np.exp(-people.x)
    frame = people.assign(time=time, died=1)
    report = sr.report("Surv(time, died) ~ x + female", frame, base="cox")
    assert report.advice.startswith("The hazards are not proportional in 'female'")


def test_what_to_drop_from_an_exact_fit(people):
    frame = people.assign(year=1998 + 2 * people.female)
    assert "1 of the 2 terms" in sr.report("female ~ year + x", frame).to_html()
