"""Every figure of the tables, worked out again from the single replications."""

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.study import jobs

SLOPES = ["x1", "x2", "x3"]


def se(values):
    return np.std(values, ddof=1) / np.sqrt(len(values))


@pytest.fixture(scope="module")
def result():
    def fussy(problem):  # fails on about a third of the samples
        return np.where(problem.sigma2 > 1.1, np.nan, 0.3)

    study = sr.Study(
        n=20,
        p=3,
        beta="random",
        beta0=5,
        estimators={"a": "none", "b": ("ridge", {"k": fussy}), "c": "kl(k=0.2)"},
        measures={
            "worst": "max(abs(coef - beta))",
            "offset": lambda coef, truth: 1e9 + coef[:, 0],
        },
        reps=700,
        keep=True,
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "BATCH_COEFFICIENTS", 256)  # so that many batches are merged
        return sr.simulate(study.replace())


def losses(result):
    errors = result.estimates.set_index(["rep", "estimator"])[SLOPES] - result.sample().truth.beta
    return (errors**2).sum(axis=1, skipna=False).unstack()


@pytest.mark.parametrize("label", "abc")
def test_measures(result, label):
    row, truth = result.table.set_index("estimator").loc[label], result.sample().truth
    kept = result.estimates.query("estimator == @label and status == 'ok'")
    errors = kept[SLOPES].to_numpy() - truth.beta
    fitted = kept.Intercept.to_numpy()[:, None] + kept[SLOPES].to_numpy() @ truth.x.T
    bias = errors.mean(axis=0)
    by_replication = {
        "mse": (errors**2).sum(axis=1),
        "variance": ((errors - bias) ** 2).sum(axis=1),
        "bias": errors @ bias / np.linalg.norm(bias),
        "abs_bias": errors @ np.sign(bias),
        "prediction": ((fitted - truth.eta) ** 2).mean(axis=1),
        "worst": abs(errors).max(axis=1),
        "offset": 1e9 + kept.x1,
    }
    for name, values in by_replication.items():
        assert row[name] == pytest.approx(values.mean(), rel=1e-9), name
        assert row[f"{name}_se"] == pytest.approx(se(values), rel=1e-5), name
    assert row.failed == 700 - len(kept)
    assert (row.failed > 100) == (label == "b")


def test_pairs_use_the_replications_in_which_both_gave_an_estimate(result):
    loss = losses(result)
    assert len(result.paired()) == 6
    for pair in result.paired().itertuples():
        gap = (loss[pair.estimator] - loss[pair.against]).dropna()
        assert (pair.both, pair.beats) == (len(gap), (gap < 0).sum())
        assert (pair.difference, pair.difference_se) == pytest.approx((gap.mean(), se(gap)))
    columns = ["difference", "difference_se", "beats"]
    np.testing.assert_allclose(result.table[columns][1:], result.paired(against="a")[columns])
    assert list(result.table.wins) == list(loss.idxmin(axis=1).value_counts().sort_index())


def test_standard_errors_match_the_spread_over_seeds():
    x = np.random.default_rng(0).normal(size=(15, 3))
    study = sr.Study(x=x, beta="equal", estimators=["none", "ridge(k=hk)"], reps=300, draws=150)
    draws = sr.simulate(study).by_draw.query("estimator != 'none'")
    for name in ("mse", "bias", "abs_bias", "variance", "prediction", "difference"):
        assert draws[f"{name}_se"].mean() == pytest.approx(draws[name].std(), rel=0.2), name


def test_several_draws_are_averaged_and_counted_as_random():
    study = sr.Study(n=10, beta="top", estimators=["none", "kl(k=1)"], reps=400, draws=8)
    result = sr.simulate(study)
    draws = result.by_draw.groupby("estimator", sort=False)
    assert draws.mse_exact.nunique().eq(8).all()
    np.testing.assert_allclose(result.table.mse, draws.mse.mean())
    np.testing.assert_allclose(result.table.mse_se, draws.mse.sem())
    np.testing.assert_allclose(result.paired("kl(k=1)").difference_se, draws.difference.sem()[1:])
    assert result.table.wins.sum() == 3200
    first = sr.simulate(study.replace(draws=1)).table
    pd.testing.assert_series_equal(first.mse, draws.mse.first(), check_index=False)


def test_a_grid_of_k_and_d_is_the_same_as_naming_each():
    shared = {"beta": "top", "reps": 30}
    grid = sr.Study(k=[0.1, "hkb"], d=[0.2, 0.7], estimators=["none", "ridge", "tp"], **shared)
    assert len(grid.lineup.entries) == 1 + 2 + 4
    table = sr.simulate(grid).table.set_index(["estimator", "k", "d"]).sort_index()
    named = sr.simulate(sr.Study(estimators="tp(k=[0.1, hkb], d=[0.2, 0.7])", **shared)).table
    assert named.estimator[3] == "tp(k=hkb, d=0.7)"
    assert table.mse["tp", "hkb", 0.7] == pytest.approx(named.mse[3])
    assert table.mse["tp", 0.1, 0.2] == pytest.approx(named.mse[0])
    assert table.wins.sum() == 4 * 30


def test_the_table_has_a_row_for_each_cell_and_estimator():
    result = sr.simulate(sr.Study(n=[20, 30], p=[2, 3], sigma=20, reps=20, keep=True))
    table = result.table
    assert list(table.columns[:8]) == [
        "n",
        "p",
        "rho",
        "sigma",
        "beta",
        "estimator",
        "mse",
        "mse_se",
    ]
    assert len(table) == 2 * 2 * 4 * 6
    assert list(table.beta.unique()) == ["top", "random", "sparse", "bottom"]
    assert result.estimates.x3.isna().eq(result.estimates.p == 2).all()
    assert "constant 0" in " ".join(result.notes)
    ratios = result.wide()["adaptive"] / result.wide()["none"]
    assert result.ranking.ratio["adaptive"] == pytest.approx(np.exp(np.log(ratios).mean()))


def test_an_estimator_that_always_fails_has_no_figures():
    result = sr.simulate(sr.Study(n=3, beta="top", estimators=["kl(k=1)", "adaptive"], reps=5))
    assert list(result.table.failed) == [5, 0]
    assert list(result.table.mse.isna()) == [True, False]
    assert list(result.table.wins) == [0, 5]
    assert "(not unique)" in " ".join(result.notes)
    assert "†" in str(result)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda r: r.estimates, "keep=True"),
        (lambda r: r.paired("nome"), "Did you mean 'none'"),
        (lambda r: r.sample(), "4 cells have these settings"),
        (lambda r: r.sample(5, beta="top"), "rep must be from 0 to 1"),
        (lambda r: r.wide("coverage"), "set the study's coverage"),
    ],
)
def test_refusals(ask, message):
    with pytest.raises(sr.SpecificationError, match=message):
        ask(sr.simulate(sr.Study(estimators="none", reps=2)))


def test_ratios_use_the_samples_that_both_could_fit(result):
    loss = losses(result)
    both = loss.dropna()
    expected = [1, both.b.mean() / both.a.mean(), loss.c.mean() / loss.a.mean()]
    np.testing.assert_allclose(result.relative.iloc[0], expected)
    np.testing.assert_allclose(result.ranking.ratio[list("abc")], expected)
    np.testing.assert_allclose(result.table.mse, loss.mean())  # which the ratios leave as it was


def test_failing_on_hard_samples_gains_no_rank():
    def timid(problem):  # no shrinkage, and no answer where the estimate is large
        return np.where((problem.alpha**2).sum(axis=-1) < 500, 0, np.nan)

    estimators = {"ols": "none", "ridge": "ridge(k=hkb)", "timid": ("ridge", {"k": timid})}
    study = sr.Study(sigma=10, beta="top", estimators=estimators, reps=300)
    result = sr.simulate(study)
    assert result.wide().timid.item() < result.wide().ridge.item()
    assert result.ranking.ratio["timid"] == pytest.approx(1)
    assert result.ranking.best.to_dict() == {"ridge": 1, "ols": 0, "timid": 0}
    assert np.isnan(sr.simulate(study.replace(sigma=[1, 1e6])).ranking.ratio["timid"])


@pytest.mark.parametrize("selector", ["lasso(k=1)", "elastic_net(k=1)"])
def test_an_estimator_without_wald_intervals_leaves_its_rivals_measured(selector):
    settings = {"beta": "sparse", "reps": 20, "coverage": True, "tests": True, "interval": "wald"}
    both, alone = (
        sr.simulate(sr.Study(estimators=names, **settings), workers=1)
        for names in (["none", selector], ["none"])
    )
    measures = ["coverage", "width", "size", "power"]
    np.testing.assert_allclose(both.table.loc[0, measures].tolist(), alone.table[measures].iloc[0])
    assert both.table.loc[1, measures].isna().all()
    assert both.table.mse.notna().all()
    assert any(f"no intervals or tests to measure for '{selector}'" in n for n in both.notes)
    assert "no_intervals" not in [notice.code for notice in alone.notices]
    notes = both.summary(paper=True, measure="size").tables[0].caption
    assert "the estimator's own" in notes
    assert f"none for {selector}" in notes
