"""Pruning against a loop over statsmodels, and selection where the truth is known."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from statsmodels.stats.outliers_influence import variance_inflation_factor
from support import collinear

import shrinkreg as sr
from shrinkreg.analysis.selection import stepwise
from shrinkreg.analysis.submodels import Submodels
from shrinkreg.core.factor import factorise


def vifs(frame):
    columns = np.c_[np.ones(len(frame)), frame]
    found = [variance_inflation_factor(columns, j + 1) for j in range(frame.shape[1])]
    return pd.Series(found, frame.columns)


def mixed(n, p, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3)) @ rng.normal(size=(3, p)) + rng.normal(size=(n, p)) * rng.uniform(
        0.05, 1, p
    )
    return pd.DataFrame(x).add_prefix("v")


def sparse(n=150, seed=0):
    """y needs a, the factor and the product of b and c; twin is nearly a."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(n, 6)), columns=["a", "b", "c", "d", "e", "f"])
    frame["twin"], frame["g"] = frame.a + rng.normal(0, 0.05, n), rng.choice(list("pqrs"), n)
    frame["y"] = frame.a + frame.b * frame.c + 2 * (frame.g == "q") + rng.normal(size=n)
    return frame


class TestPruning:
    @pytest.mark.parametrize("seed", range(4))
    def test_it_drops_what_a_loop_would(self, seed):
        left = frame = mixed(60, 12, seed)
        while (found := vifs(left)).max() >= 5:
            left = left.drop(columns=found.idxmax())
        chosen = sr.select(frame, vif=5, draws=0)
        assert chosen.keep == list(left) != list(frame)
        assert chosen.table.vif[chosen.keep].to_numpy() == pytest.approx(found)
        for name in chosen.drop:
            r2 = smf.ols(f"{name} ~ {' + '.join(left)}", frame).fit().rsquared
            assert chosen.table.recovered[name] == pytest.approx(r2)
            assert chosen.table.stand_in[name] == left.corrwith(frame[name]).abs().idxmax()

    def test_preferred_terms_stay(self):
        frame = mixed(60, 12, 0)
        worst = vifs(frame).idxmax()
        chosen = sr.select(frame, vif=3, prefer=worst, draws=0)
        assert worst in chosen.keep
        assert vifs(frame[chosen.keep]).max() < 3

    def test_preferred_twins_cost_no_other_term(self):
        chosen = sr.select(sparse().drop(columns="y"), prefer=["a", "twin"])
        assert chosen.drop == []
        assert [notice.code for notice in chosen.notices] == ["still_collinear"]

    def test_wide_data_copies_and_constants(self):
        frame = mixed(15, 40, 0).assign(copy=lambda f: f.v0, constant=2.0)
        chosen = sr.select(frame, vif=10, prefer="v0", draws=10)
        assert {"copy", "constant"} <= set(chosen.drop)
        assert vifs(frame[chosen.keep]).max() < 10
        assert "nan" not in str(chosen).lower()

    def test_a_square_is_not_collinear_with_its_own_root(self):
        frame = sparse().assign(a=lambda f: f.a + 1990)
        assert sr.select("~ a + I(a^2) + b", frame).drop == []

    def test_a_factor_goes_whole(self):
        frame = sparse().assign(h=lambda f: f.g.str.upper())
        chosen = sr.select("y ~ g + b + h", frame, vif=10, draws=0)
        assert (chosen.drop, chosen.table.stand_in["h"], chosen.table.twin["h"]) == (
            ["h"],
            "g",
            True,
        )


class TestByPrediction:
    def test_a_choice_is_not_firm_if_resamples_keep_what_it_drops(self):
        chosen = sr.select("mpg ~ .", sr.datasets.load("motor_trend"))
        assert chosen.table.holds["cylinders"] < 0.5
        assert chosen.sentences[-1].endswith("but many resamples also keep 'cylinders'.")

    def test_it_finds_the_truth_and_tells_of_the_twin(self):
        frame = sparse()
        chosen = sr.select("y ~ . + b:c", frame)
        (kept,) = {"a", "twin"} & set(chosen.keep)
        (other,) = {"a", "twin"} - {kept}
        assert set(chosen.keep) == {kept, "b", "c", "b:c", "g"}
        row = chosen.table.loc[other]
        assert (row.stand_in, row.twin) == (kept, True)
        assert row.holds < 0.95 < chosen.table.holds["g"]
        assert f"'{other}' could replace '{kept}'" in " ".join(chosen.sentences)
        whole, less = (smf.ols(chosen.formula + more, frame).fit() for more in ("", "- g"))
        assert chosen.table.cost["g"] == pytest.approx(whole.rsquared_adj - less.rsquared_adj)
        refit = sr.fit(chosen.formula, frame).coef
        assert chosen.coef[refit.index].to_numpy() == pytest.approx(refit, rel=1e-5)

    @pytest.mark.parametrize(("n", "p"), [(100, 12), (30, 40)])
    def test_on_noise_it_keeps_almost_nothing(self, n, p):
        rng = np.random.default_rng(0)
        samples = ((rng.normal(size=(n, p)), rng.normal(size=n)) for _ in range(4))
        chosen = [sr.select(x, y, folds=5, draws=0) for x, y in samples]
        assert sum(len(each.keep) for each in chosen) <= 2

    def test_the_terms_are_chosen_afresh_in_each_fold(self):
        rng = np.random.default_rng(0)
        x, y, errors, picks = rng.normal(size=(20, 4)), rng.normal(size=20), [], set()
        for i, train in enumerate(~np.eye(20, dtype=bool)):
            best = np.abs(np.corrcoef(y[train], x[train].T)[0, 1:]).argmax()
            errors.append(y[i] - np.polyval(np.polyfit(x[train, best], y[train], 1), x[i, best]))
            picks.add(best)
        assert len(picks) > 1
        sizes = sr.select(x, y, "none", folds=20, draws=0).sizes
        assert sizes.loss[1] == pytest.approx(np.mean(np.square(errors)))

    def test_a_twin_is_named_however_many_rows_tell_the_two_apart(self):
        a, b, c, noise = np.random.default_rng(0).normal(size=(4, 3000))
        x = pd.DataFrame({"a": a, "twin": a + 0.15 * b, "cousin": a + 0.7 * c})
        table = sr.select(x, 2 * a + noise, "none", draws=0).table
        assert list(table.index[table.twin]) == ["twin"]
        lost = x.corrwith(pd.Series(2 * a + noise)) ** 2
        assert table.swap["twin"] == pytest.approx(lost.a - lost.twin, rel=1e-2)

    def test_a_term_with_a_t_near_four_is_usually_kept(self):
        samples = np.random.default_rng(0).normal(size=(12, 5, 100))
        found = (
            sr.select(np.c_[a, b, c, d], a + 0.4 * b + noise, "none", draws=0).keep
            for a, b, c, d, noise in samples
        )
        assert sum("x2" in kept for kept in found) >= 9

    def test_a_size_that_was_a_near_thing_is_not_called_certain(self):
        a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
        chosen = sr.select(np.c_[a, b], a + 0.28 * b + noise, "none", draws=50)
        assert chosen.table.holds["x2"] < 0.9 < chosen.table.holds["x1"]

    @pytest.mark.parametrize("vif", [None, 10])
    def test_it_survives_a_pickle(self, vif):
        chosen = sr.select("y ~ .", sparse(), vif=vif, draws=10)
        assert str(pickle.loads(pickle.dumps(chosen))) == str(chosen)

    def test_a_pair_whose_difference_matters_is_found(self):
        frame = sparse()
        frame["y"] = 30 * (frame.a - frame.twin) + np.random.default_rng(1).normal(size=150)
        assert sr.select("y ~ .", frame, draws=0).keep == ["a", "twin"]

    def test_controls_and_preferred_terms_stay(self):
        chosen = sr.select("y ~ . + b:c", sparse(), controls="d", prefer=["e", "twin"], draws=0)
        assert chosen.drop == ["a", "f"]
        assert "d" not in chosen.table.index

    def test_its_formula_keeps_awkward_names_offsets_and_the_intercept(self):
        frame = sparse().rename(columns={"a": "a (kg)", "y": "y ~ t"})
        frame["y ~ t"] += 2 * frame["a (kg)"]
        chosen = sr.select("`y ~ t` ~ `a (kg)` + d + offset(log(abs(e)) / 9) - 1", frame, draws=0)
        assert chosen.formula == "`y ~ t` ~ `a (kg)` + offset(log(abs(e)) / 9) - 1"

    def test_counts_give_the_long_table(self):
        frame = sparse(60).assign(n=np.arange(60) % 3 + 1)
        short = sr.select("y ~ a + d + g", frame, counts="n", draws=0)
        long = sr.select("y ~ a + d + g", frame.loc[frame.index.repeat(frame.n)], draws=0)
        pd.testing.assert_frame_equal(short.sizes, long.sizes, rtol=1e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"vif": 1}, "above 1"),
        ({"vif": 5, "folds": 3}, "no use for 'folds'"),
        ({"prefer": "x9"}, "no predictor 'x9'"),
        ({"prefer": ["x1", "x2", "x3", "x4"]}, "none can be dropped"),
        ({"tolerance": 5}, "tolerance"),
        ({"restrictions": "x1 = x2"}, "restrictions"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(sr.ShrinkregError, match=words):
        sr.select(*collinear(), **options)


def test_backward_steps_keep_their_digits_among_several_aliased_factors():
    """In a table of houses, each factor about the garage has the level "none" in the same rows."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["a", "b", "c"])
    for part in ("garage", "cellar", "pool"):
        absent = rng.random(400) < 0.2
        for name in (f"{part}_{j}" for j in range(4)):
            frame[name] = np.where(absent, "none", rng.choice(list("pqrs"), 400))
    frame["y"] = frame.a + frame.b + rng.normal(size=400)
    with pytest.warns(sr.ShrinkregWarning, match="aliased"):
        fit = sr.fit("y ~ .", frame)
    models = Submodels.of(fit.design, fit.method, factorise(fit.design.rows))
    joint = models.beyond_shared(models.factor)
    steps = stepwise._backward(
        stepwise.Remaining(models, joint, np.ones(len(models), bool)), joint, 399, 2
    )
    for terms, rss in steps:
        x = pd.get_dummies(frame[np.array(models.names)[terms]].assign(one=1)).to_numpy(float)
        left = frame.y - x @ np.linalg.lstsq(x, frame.y)[0]
        assert rss == pytest.approx(left @ left, rel=1e-3)
    assert sr.select(fit, draws=0).keep == ["a", "b"]


def test_a_wide_model_that_beats_every_short_list_says_by_how_much():
    rng = np.random.default_rng(101)
    x = np.sqrt(0.5) * (rng.normal(size=(40, 100)) + rng.normal(size=(40, 1)))
    y = x[:, :3].sum(axis=1) + rng.normal(size=40)
    chosen = sr.select(x, y, draws=0)
    excess = chosen.sizes.loss.iloc[:-1].min() / chosen.sizes.loss[100] - 1
    assert len(chosen.keep) == 100
    short = sr.select(x, y, draws=0, tolerance=excess + 0.001).keep
    assert {"x1", "x2", "x3"} <= set(short)
    assert f"has {len(short)} terms, and a loss that is {excess:.0%} larger" in chosen.sentences[1]


def test_a_term_that_is_always_kept():
    chosen = sr.select("y ~ a + d", sparse().assign(y=lambda f: f.y + 5 * f.a), draws=10)
    assert chosen.sentences[-1].startswith(("The choice is firm: it is", "It is"))
    assert "kept in every resample" in chosen.sentences[-1]


@pytest.mark.parametrize(
    ("model", "mean", "kept"),
    [
        ("a + twin + I(a^2)", "3 * a + 0.15 * a**2", ["a", "I(a^2)"]),
        ("a + twin + square", "3 * twin + 0.5 * a**2", ["twin", "square"]),
        ("a + square", "0.1 * a**2", ["square"]),
    ],
)
def test_no_swap_is_offered_of_a_variable_whose_square_is_kept(model, mean, kept):
    rng = np.random.default_rng(0)
    a = rng.uniform(1, 9, 200)
    frame = pd.DataFrame({"a": a, "twin": a + rng.normal(0, 0.3, 200), "square": a**2})
    frame["y"] = frame.eval(mean) + rng.normal(0, 0.5, 200)
    chosen = sr.select(f"y ~ {model}", frame, draws=0)
    assert chosen.keep == kept
    assert not chosen.table.twin.any()


@pytest.mark.parametrize("base", ["poisson", "bell"])
def test_an_exact_fit_keeps_the_terms_that_make_it_so(base):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"])
    table["x"] = rng.integers(0, 4, 200)
    assert list(sr.select("y ~ .", table.assign(y=2**table.x), base=base).keep) == ["x"]


def test_a_term_that_dwarfs_another_does_not_hide_it():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 5)), columns=list("abcde"))
    assert sr.select("y ~ .", table.assign(y=1e8 * table.a + 2 * table.b)).keep == ["a", "b"]
