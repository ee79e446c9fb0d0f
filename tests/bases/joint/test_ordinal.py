"""Ordinal regression, against MASS::polr 7.3, statsmodels and the definitions."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import optimize, special, stats
from statsmodels.miscmodels.ordinal_model import OrderedModel
from statsmodels.tools.numdiff import approx_fprime, approx_hess

import shrinkreg as sr
from shrinkreg.bases import Ordinal
from shrinkreg.cli import main
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.rows import Rows
from shrinkreg.engine import prepare
from shrinkreg.numerics.newton import maximise

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

# Madsen's survey of tenants in Copenhagen, as MASS::housing has it.
GRADES = ["Low", "Medium", "High"]
FACTORS = {
    "Cont": ["Low", "High"],
    "Type": ["Tower", "Apartment", "Atrium", "Terrace"],
    "Infl": GRADES,
    "Sat": GRADES,
}
HOUSING = pd.MultiIndex.from_product(FACTORS.values(), names=FACTORS).to_frame(index=False)
HOUSING = HOUSING.astype({name: pd.CategoricalDtype(v, True) for name, v in FACTORS.items()})
HOUSING["Freq"] = [
    21, 21, 28, 34, 22, 36, 10, 11, 36, 61, 23, 17, 43, 35, 40, 26, 18, 54, 13, 9, 10, 8, 8, 12,
    6, 7, 9, 18, 6, 7, 15, 13, 13, 7, 5, 11, 14, 19, 37, 17, 23, 40, 3, 5, 23, 78, 46, 43,
    48, 45, 86, 15, 25, 62, 20, 23, 20, 10, 22, 24, 7, 10, 21, 57, 23, 13, 31, 21, 13, 5, 6, 13,
]  # fmt: skip
SATISFACTION = "Sat ~ Infl + Type + Cont"
# polr(Sat ~ Infl + Type + Cont, housing, weights = Freq, method = ..., Hess = TRUE): the estimate,
# its standard errors, the AIC, and the first row's probabilities.
POLR = {
    "logit": (
        [0.5663937, 1.2888191, -0.57235, -0.3661864, -1.0910147, 0.360284, -0.4961351, 0.6907083],
        [0.1046528, 0.1271561, 0.119238, 0.1551733, 0.151486, 0.0955358, 0.1248472, 0.1254719],
        3495.1493,
        [0.3784494, 0.2876751, 0.3338755],
    ),
    "probit": (
        [0.3464228, 0.7829146, -0.3475367, -0.2178875, -0.6641735, 0.2223858, -0.2998279, 0.426721],
        [0.0641371, 0.0764262, 0.0722909, 0.0947661, 0.0918, 0.0581227, 0.0761537, 0.0764043],
        3495.68884,
        [0.3821542, 0.2830545, 0.3347913],
    ),
    "cloglog": (
        [0.382047, 0.9153748, -0.407197, -0.2805277, -0.7424547, 0.2092253, -0.7962082, 0.0553758],
        [0.0702598, 0.0925604, 0.0860711, 0.1111493, 0.1013304, 0.0651056, 0.0896493, 0.0855965],
        3500.05317,
        [0.3630321, 0.2894496, 0.3475184],
    ),
}


def ratings(n=150, p=3, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    y = 1 + np.digitize(rng.logistic(0.8 * x[:, 0] - 0.5 * x[:, 1]), [-1.5, 0, 1])
    return pd.DataFrame(x + 2, columns=[f"x{j + 1}" for j in range(p)]).assign(y=y)


DATA = ratings()
X, Y = DATA.drop(columns="y").to_numpy(), DATA.y.to_numpy()


def fit(estimator="none", data=DATA, formula="y ~ .", **options):
    return sr.fit(formula, data, estimator, **{"base": "ordinal", **options})


def log_chances(coef, x=X, y=Y):
    edges, eta = np.r_[-np.inf, coef[x.shape[1] :], np.inf], x @ coef[: x.shape[1]]
    return np.log(special.expit(edges[y] - eta) - special.expit(edges[y - 1] - eta))


@pytest.mark.parametrize("link", POLR)
def test_it_agrees_with_polr(link):
    coef, se, aic, first = POLR[link]
    found = fit("none", HOUSING, SATISFACTION, base=f"ordinal(link={link})", counts="Freq")
    assert list(found.terms[-2:]) == ["Low|Medium", "Medium|High"]
    assert_allclose(found.coef, coef, atol=1e-6)
    assert_allclose(found.se, se, rtol=1e-5)
    assert found.aic == pytest.approx(aic, abs=1e-4)
    assert_allclose(found.predict(scale="probability").iloc[0, 1:].astype(float), first, atol=1e-6)


@pytest.mark.parametrize("link", ["logit", "probit"])
def test_it_agrees_with_statsmodels(link):
    model = OrderedModel(Y, X, distr=link)
    peer, found = model.fit(method="newton", disp=False), fit(base=Ordinal(link), cov="model")
    assert_allclose(found.coef[:3], peer.params[:3], atol=1e-6)
    assert_allclose(found.coef[3:], model.transform_threshold_params(peer.params)[1:-1], atol=1e-6)
    assert_allclose(found.se[:4], peer.bse[:4], rtol=1e-4)
    assert_allclose(found.fitted, peer.predict() @ [1, 2, 3, 4], atol=1e-6)
    assert (found.predict() == 1 + peer.predict().argmax(axis=1)).all()
    fewer = OrderedModel(Y, X[:, 1:], distr=link).fit(method="newton", disp=False)
    assert sr.likelihood_ratio(found).chi2["x1"] == pytest.approx(2 * (peer.llf - fewer.llf))


@pytest.mark.parametrize("estimator", ["none", "ridge(k=hkb)", "lasso(k=0.5)"])
@pytest.mark.parametrize("options", [{}, {"groups": np.arange(150) // 5, "weights": 1 + Y % 3}])
def test_two_levels_give_logistic_regression(estimator, options):
    data = DATA.assign(y=Y > 2)
    own, logistic = (fit(estimator, data, base=base, **options) for base in ("ordinal", "logistic"))
    assert_allclose(own.coef, [*logistic.coef[1:], -logistic.coef.iloc[0]], atol=1e-6)
    assert_allclose(own.base_se, np.roll(logistic.base_se, -1), rtol=1e-5)


def test_the_sandwich_is_that_of_the_rows_gradients():
    found = fit(cov="hc0")
    coef = found.coef.to_numpy()
    gradients = approx_fprime(coef, log_chances, centered=True)
    bread = np.linalg.inv(approx_hess(coef, lambda c: log_chances(c).sum()))
    assert_allclose(found.cov, bread @ gradients.T @ gradients @ bread, rtol=1e-4)


def test_many_clusters_give_nearly_the_plain_cluster_sandwich():
    half = ratings(1500)
    once, twice = fit(data=half, cov="hc0"), pd.concat([half, half])
    assert_allclose(fit(data=twice, groups=twice.index.to_numpy()).se, once.se, rtol=0.01)


@pytest.mark.parametrize("estimator", ["ridge(k=0.1)", "liu(d=0.2)", "lasso(k=1)"])
def test_the_thresholds_are_the_best_for_the_shrunk_slopes(estimator):
    coef = fit(estimator).coef.to_numpy()
    score = approx_fprime(coef, lambda c: log_chances(c).sum(), centered=True)
    assert_allclose(score[3:], 0, atol=1e-5)
    assert np.abs(score[:3]).max() > 1


@pytest.mark.parametrize("n, p", [(150, 6), (30, 80)])
def test_the_lasso_minimises_the_penalised_likelihood(n, p):
    data = ratings(n, p)
    x, coef = data.drop(columns="y").to_numpy(), fit("lasso(k=0.8)", data).coef.to_numpy()
    score = approx_fprime(coef, lambda c: log_chances(c, x, data.y).sum(), centered=True)
    pull, kept = score[:p] / np.linalg.norm(x - x.mean(axis=0), axis=0), coef[:p] != 0
    assert 0 < kept.sum() < p
    assert_allclose(pull[kept], np.abs(pull).max() * np.sign(coef[:p][kept]), atol=1e-6)
    assert_allclose(score[p:], 0, atol=1e-5)


@pytest.mark.parametrize("estimator", ["adaptive", "ridge(k=cv)", "lasso"])
def test_neither_origin_nor_units_nor_direction_matter(estimator):
    plain = fit(estimator)
    moved = fit(estimator, DATA.assign(x1=1e3 * DATA.x1 + 1e8, y=10 * Y - 7))
    assert_allclose(moved.coef[:3] * [1e3, 1, 1], plain.coef[:3], atol=1e-4)
    assert_allclose(moved.fitted, 10 * plain.fitted - 7, atol=1e-3)
    if estimator == "adaptive":  # folds are dealt in the order of the response
        assert_allclose(fit(estimator, DATA.assign(y=-Y)).coef[:3], -plain.coef[:3], atol=1e-5)


def test_newtons_method_recovers_from_thresholds_that_are_out_of_order():
    best = fit().solution.coef
    surface = Ordinal().fit(Rows(X, 1.0 * Y), True).surface
    found = maximise(surface, surface.theta(best[[0, 1, 2, 3, 6, 5, 4]])[None])
    assert_allclose(surface.basis.coef(found.theta[0]), best, atol=1e-6)


def test_an_offset_is_a_slope_that_is_held():
    whole = fit()
    held = fit(formula="y ~ x1 + x2", offset=DATA.x3 * whole.coef["x3"] + 30)
    assert_allclose(held.coef, whole.coef.drop("x3") + np.repeat([0, 30], [2, 3]), atol=1e-6)


@pytest.mark.parametrize("level", [1, 2, 4])
def test_a_fold_that_lacks_a_level_has_the_slopes_of_its_own_rows(level):
    copies = np.array([np.ones(150), level != Y])
    found = prepare(Rows(X, 1.0 * Y, copies=copies), Ordinal(), Coordinates())
    assert not found.status.any()
    coef = found.problem.coef(1.0)
    assert_allclose(coef[0, 1:], fit().coef, atol=1e-6)
    assert_allclose(coef[1, 1:4], fit(data=DATA[level != Y]).coef[:3], atol=2e-3)


@pytest.mark.parametrize("level", [0, 25, 50])
def test_a_level_with_one_row_stops_nothing(level):
    data = DATA.assign(y=np.r_[level, 10 * Y[1:]])
    for estimator in ("ridge(k=cv)", "lasso"):
        assert fit(estimator, data).coef["x1"] > 0.4
    assert fit("none", data).bootstrap(40).failed == 0
    checked = sr.validate(fit("adaptive", data))
    assert checked.skill and np.isfinite(checked.table.value).all()


@pytest.mark.parametrize(
    "column", [Y + np.linspace(0, 0.9, 150), (Y == 4) & (X[:, 2] > 2)], ids=["complete", "partial"]
)
def test_separation_is_named_and_the_default_is_finite(column):
    data = DATA.assign(z=1.0 * column)
    with pytest.raises(sr.EstimationError, match="Separation: 'z' leaves no overlap"):
        fit("none", data)
    for estimator in ("adaptive", "lasso"):
        found = fit(estimator, data)
        assert (np.diff(found.coef[4:]) > 0).all() and found.coef["z"] > 1
        assert np.isfinite(found.conf_int()).all(axis=None)
        limits = found.predict(data, "confidence", scale="mean")
        assert limits.prediction.between(limits.lower, limits.upper).all()
    assert sr.likelihood_ratio(fit("adaptive", data)).p_value["z"] < 1e-3


def test_a_column_that_marks_a_middle_level_does_not_separate():
    assert np.isfinite(fit(data=DATA.assign(z=1.0 * (Y == 2))).se).all()


def test_the_default_fits_wide_data_and_aliased_columns():
    wide = fit("adaptive", ratings(30, 60))
    assert np.isfinite(wide.conf_int()).all(axis=None) and (np.diff(wide.coef[60:]) > 0).all()
    twins = fit("none", DATA.assign(x4=DATA.x3 + 1, flat=3.0), "y ~ x1 + x2 + x3 + x4 + flat")
    assert_allclose(twins.coef[["x1", "x2"]], fit().coef[:2], atol=1e-6)
    assert_allclose(twins.fitted, fit().fitted, atol=1e-6)


def test_probabilities_have_the_delta_methods_limits():
    found, row = fit(cov="model"), X[:1]
    coef = found.coef.to_numpy()

    def log_odds(coef):
        return special.logit(np.exp(log_chances(coef, row, np.array([2]))))

    gradient = approx_fprime(coef, log_odds, centered=True).ravel()
    half = stats.norm.ppf(0.95) * np.sqrt(gradient @ found.cov @ gradient)
    table = found.predict(DATA[:1], "confidence", 0.9, scale="probability")
    expected = special.expit(log_odds(coef) + np.array([0, -half, half]))
    assert_allclose(table[["P(2)", "P(2) lower", "P(2) upper"]].iloc[0], expected, rtol=1e-6)


def test_marginal_effects_are_on_the_mean_level():
    found = fit(cov="model")

    def effect(coef):
        def mean(x):
            return sum(k * np.exp(log_chances(coef, x, np.full(150, k))) for k in range(1, 5))

        return np.mean(mean(X + np.array([1e-4, 0, 0])) - mean(X - np.array([1e-4, 0, 0]))) / 2e-4

    gradient = approx_fprime(found.coef.to_numpy(), effect, 1e-4, centered=True)
    row = sr.marginal_effects(found).loc["x1"]
    assert row.effect == pytest.approx(effect(found.coef.to_numpy()), rel=1e-6)
    se = np.sqrt(gradient @ found.cov @ gradient)
    assert row.upper - row.effect == pytest.approx(1.959964 * se, rel=1e-4)


def test_a_saved_fit_predicts_labels_and_holds_them_as_text(tmp_path):
    found = fit("adaptive", HOUSING, SATISFACTION, counts="Freq", base="ordinal(link=cloglog)")
    found.save(path := tmp_path / "fit.json")
    new = HOUSING[::9].assign(Cont=["Low", None, *["High"] * 6])
    for other in (sr.load(path), pickle.loads(pickle.dumps(found))):
        for options in ({"interval": "prediction"}, {"scale": "probability"}):
            table = other.predict(new, **options)
            pd.testing.assert_frame_equal(table, found.predict(new, **options))
            assert table.iloc[1].isna().all() and table.prediction.dtype == HOUSING.Sat.dtype
    record = json.loads(path.read_text())
    record["base"]["settings"] |= {"values": [1, 2], "labels": ["a", "b"]}
    path.write_text(json.dumps(record))
    with pytest.raises(sr.DataError, match="damaged"):
        sr.load(path)


def test_the_check_of_proportional_odds_is_the_robust_score_test():
    found = fit()
    start = np.r_[found.coef, np.zeros(2)]

    def each(coef):  # x2 has its own slope at the second and third thresholds
        edges = np.r_[-np.inf, coef[3:6], np.inf] + np.outer(X[:, 1], np.r_[0, 0, coef[6:], 0])
        below = special.expit(edges - (X @ coef[:3])[:, None])
        return np.log(np.diff(below)[np.arange(150), Y - 1])

    scores = approx_fprime(start, each, centered=True)
    hessian = approx_hess(start, lambda coef: each(coef).sum())
    left = scores[:, 6:] - scores[:, :6] @ np.linalg.solve(hessian[:6, :6], hessian[:6, 6:])
    expected = left.sum(axis=0) @ np.linalg.solve(left.T @ left, left.sum(axis=0))
    row = found.tables()["Check of proportional odds"].loc["x2"]
    assert (row.chi2, row.df) == (pytest.approx(expected, rel=1e-4), 2)
    assert "not_parallel" not in [notice.code for notice in found.notices]


def test_a_predictor_that_spreads_the_levels_is_noted():
    data = ratings(600)
    noise = np.random.default_rng(1).logistic(size=600) * np.exp(data.x3 / 2 - 1)
    found = fit("adaptive", data.assign(y=np.digitize(data.x1 - 2 + noise, [-1, 0, 1])))
    (note,) = (notice for notice in found.notices if notice.code == "not_parallel")
    assert "'x3'" in note.text and "'x2'" not in note.text


def test_validation_measures_by_their_definitions():
    checked = sr.validate(fit(), folds=3)
    held = checked._held
    y, eta, same = held.rows.y, held.eta[0], held.fold[:, None] == held.fold
    pairs = same & (y[:, None] > y)
    assert checked.table.value["concordance"] == pytest.approx((eta[:, None] > eta)[pairs].mean())
    right = []
    for fold in range(3):
        peer = OrderedModel(Y[held.fold != fold], X[held.fold != fold], distr="logit")
        chances = peer.fit(method="newton", disp=False).predict(X[held.fold == fold])
        right += list(chances.argmax(axis=1) + 1 == Y[held.fold == fold])
    assert checked.table.value["accuracy"] == pytest.approx(np.mean(right))


def test_importance_shares_out_the_deviance():
    null = fit(formula="y ~ 1").statistics["log-likelihood"]
    assert null == pytest.approx(-150 * stats.entropy(np.bincount(Y)))
    total = 1 - fit().statistics["log-likelihood"] / null
    assert sr.importance(fit()).table.share.sum() == pytest.approx(total)


def test_a_bound_gives_the_maximum_within_it():
    found = fit(restrictions="x2 >= 0")
    assert fit().coef["x2"] < 0 == found.coef["x2"]
    assert_allclose(found.coef.drop("x2"), fit(formula="y ~ x1 + x3").coef, atol=1e-6)


def test_scikit_learns_estimators():
    from shrinkreg.sklearn import ShrinkageClassifier, ShrinkageRegressor

    own, model = fit("adaptive"), ShrinkageClassifier(base="ordinal").fit(X, 10 * Y)
    assert_allclose(model.predict_proba(X), own.predict(scale="probability").iloc[:, 1:])
    assert (model.predict(X) == 10 * own.predict()).all()
    assert_allclose(ShrinkageRegressor(base="ordinal").fit(X, Y).predict(X), own.fitted)
    with pytest.raises(sr.DataError, match="must be numbers"):
        model.fit(X, WORDS[Y - 1])


def test_the_diagnosis_finds_a_dependency_with_its_constant():
    found = sr.diagnose("y ~ x1 + x2 + z", DATA.assign(z=DATA.x1 + 3), base="ordinal")
    assert "z = 3 + x1" in " ".join(str(found).split())


def test_the_command_fits_and_predicts(tmp_path):
    data, saved, out = (str(tmp_path / name) for name in ("data.csv", "fit.json", "out.csv"))
    DATA.assign(y=WORDS[Y - 1]).to_csv(data, index=False)
    for line in (
        ["fit", data, ORDERED, "--base", "ordinal", "--save", saved],
        ["predict", saved, data, "-o", out],
    ):
        with pytest.raises(SystemExit) as stop:
            main(line)
        assert not stop.value.code
    table, own = pd.read_csv(out), fit("adaptive").predict(scale="probability")
    assert_allclose(table[[f"P({word})" for word in WORDS]], own.iloc[:, 1:])
    assert list(table.prediction) == list(WORDS[own.prediction.astype(int) - 1])


def test_links_and_other_bases_can_be_compared():
    rivals = {"logit": "none(base=ordinal)", "probit": "none(base=ordinal(link=probit))"}
    table = sr.compare("y ~ .", DATA, {**rivals, "linear": "none"}).table
    assert np.ptp(table.cv[["logit", "probit", "linear"]]) < 0.05 * table.cv.min()


WORDS = np.array(["poor", "fair", "good", "great"])
ORDERED = "ordered(y, poor, fair, 'good', great, unheard) ~ ."


@pytest.mark.parametrize(
    ("y", "formula"),
    [
        (WORDS[Y - 1], ORDERED),
        (pd.Categorical(WORDS[Y - 1], ["none", *WORDS], ordered=True), "y ~ ."),
        (np.array(["-1 poor", "2. fair", "(9) good", "10: great"])[Y - 1], "y ~ ."),
        (Y / 2, "ordered(y) ~ ."),
        (5 - Y, "ordered(y, 4, 3, 2, 1) ~ ."),
    ],
)
@pytest.mark.parametrize("door", ["frame", "blocks", "parquet", "polars"])
def test_every_way_to_give_the_order(y, formula, door, tmp_path):
    data = DATA.assign(y=y).iloc[Y.argsort()]  # so that a block lacks some levels
    if door == "blocks":
        data = iter([data[:40], data[40:]])
    elif door == "parquet":
        data.to_parquet(data := tmp_path / "data.parquet", index=False)
    elif door == "polars":
        polars = pytest.importorskip("polars")
        declared = {"y": polars.Enum(list(y.categories))} if hasattr(y, "categories") else None
        data = polars.DataFrame(data.to_dict("list"), schema_overrides=declared)
    assert_allclose(fit("none", data, formula).coef, fit().coef, atol=1e-6)


@pytest.mark.parametrize(
    ("y", "formula", "options", "message"),
    [
        (WORDS[Y - 1], "y ~ .", {}, r"ordered\(y, 'fair', 'good', 'great', 'poor'\)"),
        (pd.Categorical(WORDS[Y - 1]), "y ~ .", {}, "If they are ordered"),
        (WORDS[Y - 1], "ordered(y) ~ .", {}, "no known order"),
        (WORDS[Y - 1], "ordered(y, poor, fair, good) ~ .", {}, "'great', which its order"),
        (WORDS[Y - 1], "ordered(y, poor, poor) ~ .", {}, "listed twice"),
        (WORDS[Y - 1], ORDERED, {"base": "poisson"}, 'Use base="ordinal"'),
        (WORDS[Y - 1], ORDERED, {"event": "good"}, "leave out event="),
        (Y, "x1 ~ ordered(y)", {}, "is for the response"),
        (Y, "ordered(y, 1 + 1) ~ .", {}, "write ordered"),
        (Y / 2, "y ~ .", {}, "needs ordered levels or whole numbers"),
        (np.arange(150), "y ~ .", {}, "more than 101 levels"),
        (3, "y ~ .", {}, "one level in every row"),
        (Y, "y ~ . - 1", {}, "no intercept"),
        (Y, "y ~ .", {"intercept": "shrunk"}, "no intercept"),
        (Y, "y ~ .", {"trials": 5}, "Successes out of trials"),
        (Y, "y ~ .", {"cov": "hac"}, "number of lags"),
        (Y, "y ~ .", {"base": "ordinal(link=cauchit)"}, "cauchit"),
        (Y, "y ~ .", {"base": "ordinal(cuts=[0, 1, 2])"}, "thresholds of a study"),
        (Y, "y ~ .", {"base": "ordinal(cuts=[1, 0])"}, "rising numbers"),
    ],
)
def test_refusals(y, formula, options, message):
    with pytest.raises(sr.ShrinkregError, match=message):
        fit("none", DATA.assign(y=y), formula, **options).table()


def test_a_study_draws_from_its_cuts():
    base = "ordinal(link=probit, cuts=[-0.5, 1])"
    study = sr.Study(n=4000, beta=[0.5, -1], base=base, estimators=["none"], reps=2)
    x, y, _ = sr.simulate(study).sample()
    peer = sm.Probit(y > 2, sm.add_constant(x)).fit(disp=False)
    assert set(y) == {1, 2, 3}
    assert (np.abs(peer.params - [-1, 0.5, -1]) < 3 * peer.bse).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"outliers": 0.1},
        {"score_intercept": True},
        {"intercept": "none"},
        {"estimators": ["none(base=ordinal(cuts=[0]))"]},
    ],
)
def test_a_study_refuses_what_has_no_meaning(settings):
    with pytest.raises(sr.SpecificationError):
        sr.simulate(sr.Study(n=50, p=2, base="ordinal", reps=2, **settings))


@pytest.mark.parametrize(
    ("y", "expected"),
    [
        (Y, True),
        (Y - 1, True),
        (Y > 2, False),
        (Y / 2, False),
        (Y + 1990, False),
        (np.random.default_rng(0).poisson(1.5, 150), False),
    ],
)
def test_a_rating_is_recognised(y, expected):
    assert ("a rating" in sr.diagnose(X, 1.0 * y).headline) is expected


@pytest.mark.parametrize("seed", range(6))
def test_thresholds_suit_the_slope_when_a_skewed_predictor_separates_the_levels(seed):
    x, y = np.sort(np.exp(3 * np.random.default_rng(seed).normal(size=44))), np.arange(44) // 11
    slope, *cuts = sr.fit("y ~ x", {"x": x, "y": y}, base="ordinal").coef

    def log_likelihood(cuts):
        edges = np.r_[-np.inf, np.sort(cuts), np.inf]
        chances = special.expit(edges[y + 1] - slope * x) - special.expit(edges[y] - slope * x)
        return np.log(chances + 1e-300).sum()

    search = optimize.minimize(lambda at: -log_likelihood(at), cuts, method="Nelder-Mead")
    assert log_likelihood(cuts) > max(-search.fun - 0.01, 44 * np.log(1 / 4))
