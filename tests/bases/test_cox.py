"""Cox regression against R's survival (fixtures/survival.R), brute force, and hard data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from typer.testing import CliRunner

import shrinkreg as sr
from shrinkreg.bases import Cox
from shrinkreg.bases.survival.concordance import concordance
from shrinkreg.core.rows import Rows, members_of
from shrinkreg.engine.cross_validation import Folds, score_as

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLE = pd.read_csv(FIXTURES / "survival.csv")
R = {
    (case, name): np.array(values.replace("NA", "inf").split(), float)
    for case, name, values in pd.read_csv(FIXTURES / "survival_coxph.csv").to_numpy()
}
MODEL = "Surv(time, status) ~ a + b + arm"
NEW = pd.DataFrame({"a": [-1, 0.5], "b": [45, 60], "arm": ["p", "r"], "shift": [0, 0.4]})
KISH = (TABLE.w**2).mean() / TABLE.w.mean() ** 2  # by which sampling weights raise a variance
CASES = {
    "efron": {},
    "breslow": {"base": "cox(ties=breslow)"},
    "weights": {"weights": "w"},
    "counts": {"counts": "count"},
    "offset": {"offset": "shift"},
}


def fitted(estimator="none", model=MODEL, data=TABLE, **options):
    return sr.fit(model, data, estimator, **{"base": "cox", **options})


def sample(n, beta, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, len(beta)))
    drawn = Cox().draw(x @ beta, 1, rng, 1)
    return x, sr.Surv(drawn["y"][0], drawn["status"][0])


def slow_cost(rows, beta):
    """Efron's, straight from its definition."""
    eta, status, total = rows.matrix @ beta, rows.extra["status"] > 0, 0.0
    for time in np.unique(rows.y[status]):
        died = status & (rows.y == time)
        risk, tied = np.exp(eta[rows.y >= time]).sum(), np.exp(eta[died]).sum()
        total += np.log(risk - tied * np.arange(died.sum()) / died.sum()).sum() - eta[died].sum()
    return total


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_coxph(case):
    fit = fitted(**CASES[case], cov="model")
    assert_allclose(fit.coef, R[case, "coef"], 1e-7)
    assert_allclose(fitted(**CASES[case], cov="hc0").cov.stack(), R[case, "sandwich"], 1e-4)
    assert fit.statistics["C-index"] == pytest.approx(R[case, "concordance"][0])
    assert fit.statistics["log partial likelihood"] == pytest.approx(R[case, "log_likelihood"][1])
    assert fit.aic == pytest.approx(8 - 2 * R[case, "log_likelihood"][1])
    assert_allclose(fit.cov.stack(), R[case, "cov"] * (KISH if case == "weights" else 1), 1e-4)
    if case != "counts":  # R has a row for each copy
        assert_allclose(fit.residuals[:5], R[case, "martingale"], 1e-6)


@pytest.mark.parametrize("case", CASES)
def test_agrees_with_survfit_and_cox_zph(case):
    fit = fitted(**CASES[case], cov="model")
    curves = fit.predict(NEW, "confidence", times=[1, 6.5, 20]).to_numpy().reshape(2, 3, 3)
    assert_allclose(curves[..., 0].ravel(), R[case, "surv"], 1e-6)
    assert_allclose(fit.predict(NEW, scale="median"), R[case, "median"])
    drift = fit.tables()["Proportional hazards"]
    assert drift.df.tolist() == [1, 1, 2, 4]
    if case == "weights":
        assert_allclose(drift["χ²"] * KISH, R[case, "zph"], 1e-5)
        return
    assert_allclose(drift["χ²"], R[case, "zph"], 1e-5)
    assert_allclose(curves[..., 1].ravel(), R[case, "lower"], 1e-4)
    assert_allclose(curves[..., 2].ravel(), R[case, "upper"], 1e-4)


def test_clusters_have_lin_and_weis_sandwich_with_a_small_sample_correction():
    fit = fitted(groups="site")
    prepared, coef = fit.solution.prepared, fit.solution.coef
    columns, score, _, rest = prepared.base_fit.gradients(prepared.rows, coef)
    sums = pd.DataFrame(columns * score[:, None] + rest).groupby(TABLE.site).sum().to_numpy()
    changes = sums[:, 1:] @ R["efron", "cov"].reshape(4, 4)
    assert_allclose((changes.T @ changes).ravel(), R["efron", "clustered"], 1e-6)
    growth = fit.se / np.sqrt(R["efron", "clustered"][::5])
    assert growth.between(1, 1.25).all()


def test_a_batch_equals_its_members():
    rng, x = np.random.default_rng(0), TABLE[["a", "b"]].to_numpy()
    status, copies = rng.random((5, 90)) < 0.7, 1.0 * rng.poisson(1, (5, 90))
    rows = Rows(x, np.ceil(rng.exponential(9, (5, 90))), copies=copies, extra={"status": status})
    batch = Cox().fit(rows, True)
    for member, coef in enumerate(batch.surface.basis.coef(batch.theta)):
        long = replace(members_of(rows, member), counted=True).long()
        alone = fitted(model=long.matrix, data=sr.Surv(long.y, long.extra["status"]))
        assert_allclose(coef[1:], alone.coef, 1e-7)
        assert -alone.statistics["log partial likelihood"] == pytest.approx(
            slow_cost(long, coef[1:])
        )


def test_many_rows_give_what_their_counts_do():
    """They start from a sample, and are too many for one block."""
    counts = 900 * TABLE["count"]
    short, long = fitted(counts=counts), fitted(data=TABLE.loc[TABLE.index.repeat(counts)])
    assert_allclose(short.table(), long.table(), 1e-5, 1e-12)


def test_cv_minimises_the_cross_validated_partial_likelihood():
    fit = fitted("ridge(k=cv)")
    rows = fit.design.rows

    def loss(k):
        total = 0.0
        for train in map(rows.select, Folds.of(rows).train):
            y = sr.Surv(train.y, train.extra["status"])
            beta = fitted("ridge", train.matrix, y, k=k).coef.to_numpy()
            total += slow_cost(rows, beta) - slow_cost(train, beta)
        return total

    k = fit.tuning["k"]
    least = loss(k)
    assert least < min(loss(0.7 * k), loss(1.4 * k))
    unexplained = np.exp(2 * (least - loss(1e12)) / TABLE.status.sum())
    checked = sr.validate(fitted("ridge", k=k)).table.loc["unexplained variation"]
    assert_allclose(checked, [unexplained, 1], 1e-6)


def test_no_origin_of_a_column_changes_a_prediction_or_its_validation():
    moved = fitted("adaptive", data=TABLE.assign(b=TABLE.b + 1e5))
    fit, new = fitted("adaptive"), NEW.assign(b=NEW.b + 1e5)
    assert_allclose(moved.predict(new, "confidence"), fit.predict(NEW, "confidence"), 1e-6)
    assert_allclose(sr.validate(moved).table, sr.validate(fit).table, 1e-6)


def test_the_lasso_meets_the_conditions_for_its_minimum():
    fit = fitted("lasso", k=2.0)
    rows, beta = fit.design.rows, fit.coef.to_numpy()
    slopes = [slow_cost(rows, beta - h) - slow_cost(rows, beta + h) for h in 1e-6 * np.eye(4)]
    pull = (np.array(slopes) / 2e-6 / (rows.matrix.std(axis=0) * 90**0.5))[:2]
    assert beta[0] > 0 and beta[1] == 0
    assert abs(pull[1]) < pull[0]
    stronger = fitted("lasso", "Surv(time, status) ~ a + b", k=4.0).coef.to_numpy()
    rows, step = replace(rows, x=rows.matrix[:, :2]), np.array([1e-6, 0])
    slope = slow_cost(rows, stronger - step) - slow_cost(rows, stronger + step)
    assert slope / 2e-6 / (TABLE.a.std(ddof=0) * 90**0.5) == pytest.approx(2 * pull[0], 1e-4)


def test_the_c_index_counts_every_pair():
    rng = np.random.default_rng(1)
    time, status, risk = rng.integers(9, size=70), rng.random(70) < 0.6, rng.integers(20, size=70)
    weights = rng.random(70)
    outlives = (time[:, None] < time) | ((time[:, None] == time) & ~status)
    known = status[:, None] * outlives * np.outer(weights, weights)
    expected = (known * (1 + np.sign(risk[:, None] - risk)) / 2).sum() / known.sum()
    rows = Rows(np.empty((70, 0)), 1.0 * time, weights, extra={"status": status})
    assert concordance(rows, 1.0 * risk) == pytest.approx(expected)


@pytest.mark.parametrize("column", [(TABLE.status == 0) & (TABLE.a > 0), -TABLE.time])
def test_a_monotone_likelihood_is_named_and_the_default_is_finite(column):
    data, model = TABLE.assign(g=column), "Surv(time, status) ~ b + g"
    with pytest.raises(sr.EstimationError, match="Monotone likelihood: 'g'"):
        fitted("none", model, data)
    fit = fitted("adaptive", model, data)
    assert np.isfinite(fit.conf_int()).all(axis=None) and "Monotone" in fit.warnings[0]


def test_a_column_that_varies_only_before_the_first_event_is_set_aside():
    data = pd.concat([TABLE.assign(g=0), TABLE[:1].assign(g=1, time=0, status=0)])
    assert_allclose(fitted(model=f"{MODEL} + g", data=data).coef, [*R["efron", "coef"], 0], 1e-7)


def test_a_wild_value_in_the_first_event_does_not_overflow():
    data = pd.concat([TABLE, TABLE[:1].assign(a=1e5, time=0, status=1)])
    assert_allclose(fitted(data=data).coef, R["efron", "coef"], 1e-5)


def test_times_that_differ_by_rounding_are_tied():
    blurred = TABLE.assign(time=(TABLE.time / 10 + TABLE["shift"]) - TABLE["shift"])
    assert blurred.time.nunique() > TABLE.time.nunique()
    assert_allclose(fitted(data=blurred).coef, R["efron", "coef"], 1e-7)


@pytest.mark.parametrize(("n", "p"), [(40, 30), (60, 200)])
def test_the_default_does_no_harm_with_more_columns_than_events(n, p):
    beta = np.r_[1, 1, np.zeros(p - 2)]
    for seed in range(4):
        fit = fitted("adaptive", *sample(n, beta, seed))
        assert np.sum((fit.coef - beta) ** 2) < 1.05 * np.sum(beta**2)


def test_the_lasso_finds_the_signal_in_wide_data():
    coef = fitted("lasso", *sample(70, np.r_[1.5, -1.5, np.zeros(120)])).coef
    assert set(coef.abs().nlargest(2).index) == {"x1", "x2"}


def test_hazards_that_cross_are_noticed():
    rng, arm = np.random.default_rng(2), np.arange(300) % 2
    x, y = np.c_[arm, rng.normal(size=300)], sr.Surv(rng.weibull(1 + 2 * arm), np.ones(300))
    (found,) = (n for n in fitted("adaptive", x, y).notices if n.code == "not_proportional")
    assert "not proportional in 'x1'." in found.text
    assert "not_proportional" not in [notice.code for notice in fitted().notices]


def test_the_check_skips_constants_and_counts_a_clusters_repeats_once():
    model, once = "Surv(time, status) ~ a + b + k", TABLE.assign(k=7, row=range(90))
    base = "cox(ties=breslow)"
    alone, repeated = (
        fitted(model=model, data=data, base=base, groups="row").tables()["Proportional hazards"]
        for data in (once, pd.concat([once] * 6))
    )
    assert list(alone.index) == ["a", "b", "all terms"]
    assert_allclose(repeated["χ²"], alone["χ²"], rtol=0.4)


def test_the_diagnosis_finds_a_curve():
    x, y = sample(300, np.array([1.0, 0.3]))
    frame = pd.DataFrame({"t": y.time, "s": y.status, "dose": np.exp(1.5 * x[:, 0]), "b": x[:, 1]})
    found = sr.diagnose("Surv(t, s) ~ dose + b", frame, base="cox")
    assert found.suggested_formula == "Surv(t, s) ~ log(dose) + b"


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
def test_a_study_censors_the_share_that_is_asked(share):
    drawn = Cox(censoring=share).draw(np.linspace(-3, 3, 50), 1, np.random.default_rng(3), 400)
    assert 1 - drawn["status"].mean() == pytest.approx(share, abs=0.01)


def test_a_saved_fit_gives_the_curves_but_no_single_risk_set(tmp_path):
    from shrinkreg.cli.app import app

    fit = fitted("adaptive")
    fit.save(saved := tmp_path / "fit.json")
    loaded, times = sr.load(saved), [1, 6.5, 20]
    expected = fit.predict(NEW, "confidence", times=times)
    assert_allclose(loaded.predict(NEW, times=times), expected.iloc[:, ::3], 1e-12)
    assert_allclose(loaded.predict(NEW, "confidence", times=times), expected, atol=0.03)
    assert len(loaded._predictor.record()["knots"]) <= 1 + TABLE.status.sum() / 5
    assert len(loaded.plot(new=NEW).lines) == 2 and len(fit.plot("survival").lines) == 7

    NEW.to_csv(new := tmp_path / "new.csv", index=False)
    arguments = ["predict", saved, new, "--times", "1,6.5,20", "-o", tmp_path / "out.csv"]
    assert CliRunner().invoke(app, list(map(str, arguments))).exit_code == 0
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["S(20)"], expected["S(20)"])


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (lambda: fitted(model="time ~ a"), r"Surv\(time, status\)"),
        (lambda: fitted(data=TABLE.assign(status=0)), "censored in every row"),
        (lambda: fitted(data=TABLE.assign(time=1, status=1)), "no order to explain"),
        (lambda: fitted(data=TABLE.assign(time=TABLE.time - 5)), "times below 0"),
        (lambda: fitted(time=np.arange(90)), "no meaning for Cox"),
        (lambda: fitted(base="cox(ties=exact)"), "no way with ties"),
        (lambda: fitted(base="cox(censoring=0.2)"), "for a study"),
        (lambda: fitted(base="cox(censoring=1)"), "is a share"),
        (lambda: fitted(counts=10**6), "ties=breslow"),
        (lambda: fitted().predict(times=1000), "No row was followed beyond"),
        (lambda: fitted().predict(times=[-1]), "numbers from 0 up"),
        (lambda: fitted().predict(scale="survival"), "go together"),
        (lambda: fitted().predict(scale="median", times=1), 'for scale="survival"'),
        (lambda: fitted(model="b ~ a", base="ols").predict(times=1), 'base="cox"'),
        (lambda: sr.marginal_effects(fitted()), "no mean"),
    ],
)
def test_refusals(job, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        job()


def test_a_wild_estimate_spoils_no_other_held_out_loss():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 1))
    rows = Rows(x, rng.exponential(np.exp(-x[:, 0])), extra={"status": np.ones(60)})
    folds = Folds.of(rows, 5)

    def losses(*slopes):
        coef = np.tile([[0, slope] for slope in slopes], (5, 1, 1))
        return score_as(Cox(), 1, folds, coef, np.zeros(coef.shape[:2], bool)).mean

    assert_allclose(losses(0, 1, -40)[:2], losses(0, 1))


def test_a_fit_whose_predictor_orders_every_event_is_saved_and_predicts(tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(300, 3)), columns=list("abc"))
    table = table.assign(t=(-table.a).rank(), e=rng.random(300) < 0.8)
    fit = sr.fit("Surv(t, e) ~ a + b", table, base="cox")
    fit.save(tmp_path / "fit.json")
    ends = table.sort_values("t").iloc[[0, 50, 150, 299]]
    for model in fit, sr.load(tmp_path / "fit.json"):
        assert_allclose(np.ravel(model.predict(ends, times=[100])), [0, 0, 1, 1], atol=1e-6)
