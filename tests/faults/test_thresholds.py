"""Where a size switches the code to another path, both paths give the same fit, comparison and
report. Each threshold is moved across a small sample. For samples that cross the real ones, which
take some minutes, set SHRINKREG_REAL_SIZES=1."""

import cProfile
import os
import re
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.render.report import analyses, sections

pytestmark = pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")

SOURCE = Path(sr.__file__).parent
NEVER = 10**12
RIVALS = ["none", "adaptive", "ridge(k=gcv)"]


class Case(NamedTuple):
    base: str = "ols"
    n: int = 150
    p: int = 4
    door: str = "frame"
    estimator: str = "adaptive"
    twist: str = ""


OLS, LOGISTIC, POISSON = Case(), Case("logistic"), Case("poisson")
HUBER, MM, FIRTH = Case("huber"), Case("mm"), Case("firth")
MESSY = Case(twist="messy")  # a factor, a square, weights and gaps
OUTLYING, SEPARATED = Case(twist="outliers"), Case("logistic", 60, twist="separated")
WIDE, TALL = Case(n=12, p=30), ("core.factor.HOUSEHOLDER_VALUES",)
SAMPLED = ("bases.glm.starts.SAMPLED_VALUES",)
SINGLY = ("engine.cross_validation.BATCH_VALUES",)
IN_BLOCKS = ("data.blocks.iterators.GATHERED_VALUES",)
ARRAYS, CSV, PARQUET = (Case(n=400, door=door) for door in ("arrays", "csv", "parquet"))


class Switch(NamedTuple):
    value: float  # which sends the cases down the other path
    cases: list[Case]
    error: float = 1e-4  # allowed, in standard errors; a tenth of it as a share of a loss
    after: tuple[str, ...] = ()  # the thresholds that have to be passed first


SWITCHES = {
    "core.sizes.BLOCK_VALUES": Switch(300, [MESSY, POISSON]),
    "core.sizes.CACHE_VALUES": Switch(200, [WIDE]),
    "core.sizes.HELD_VALUES": Switch(0, [LOGISTIC, HUBER, Case("ar1")]),
    "core.sizes.PAIR_VALUES": Switch(0, [POISSON]),
    "core.factor.HOUSEHOLDER_VALUES": Switch(0, [MESSY, Case(twist="twins")]),
    "core.factor.ONE_PASS_CONDITION": Switch(1, [OLS], after=TALL),
    "core.factor.TWO_PASS_CONDITION": Switch(0, [OLS], after=TALL),
    "core.factor.CLOSE_FIT": Switch(0, [OLS], after=TALL),
    "core.spectrum.EIGEN_ORDER": Switch(2, [OLS, WIDE]),
    "core.spectrum.WIDE_CONDITION": Switch(0, [WIDE], after=("core.spectrum.EIGEN_ORDER",)),
    "core.spectrum.JACOBI_LENGTH_RATIO": Switch(0, [Case(twist="twins")]),
    "core.basis.CANCELLATION": Switch(0, [POISSON], after=("core.sizes.HELD_VALUES",)),
    "numerics.cholesky.MEMBERS_PER_UNKNOWN": Switch(0, [LOGISTIC]),
    "bases.robust.scales.SORTED_ROWS": Switch(0, [HUBER]),
    "bases.robust.scales.KEPT": Switch(20, [Case("huber", 400, door="frames")], after=IN_BLOCKS),
    "bases.robust.starts.SAMPLE_ROWS": Switch(60, [MM]),
    "bases.robust.starts.COSTLY_RANK": Switch(1, [Case("mm", p=8)], 0.01),  # fewer starts
    "bases.robust.mm.ONE_START_ROWS": Switch(0, [MM]),
    "bases.glm.starts.SAMPLED_VALUES": Switch(0, [Case("logistic", 600), Case("negbin", 600)]),
    "bases.glm.maximum.MEMBERS_PER_COLUMN": Switch(0, [LOGISTIC, Case("gamma")]),
    "bases.glm.maximum.LONG_ROW": Switch(0, [Case("logistic", 600)], after=SAMPLED),
    "bases.glm.maximum.UNCENTRED_SDS": Switch(0, [Case("logistic", 600)], after=SAMPLED),
    "bases.glm.starts.GATHERED_VALUES": Switch(
        500, [Case("poisson", 400, door="frames")], after=IN_BLOCKS
    ),
    "bases.glm.starts.FEWEST_ROWS_PER_COLUMN": Switch(
        NEVER, [Case("logistic", 600)], after=SAMPLED
    ),
    "bases.glm.separation.MOST_PRUNED_COLUMNS": Switch(0, [SEPARATED]),
    "bases.glm.firth.EXACT_WORK": Switch(0, [FIRTH]),
    "bases.glm.separation.MOST_PROGRAM_COLUMNS": Switch(0, [SEPARATED]),
    "engine.cross_validation.BATCH_VALUES": Switch(0, [MESSY, LOGISTIC, Case("ar1")]),
    "engine.cross_validation.STRETCH_VALUES": Switch(0, [Case(n=400)], after=SINGLY),
    "engine.cross_validation.FEWEST_IN_BATCH": Switch(NEVER, [Case("logistic", 3000, 6)]),
    "engine.holdout.MOST_BATCH_VALUES": Switch(0, [Case(estimator="ridge(k=cv)")]),
    "model.snapshots.COPIED": Switch(0, [ARRAYS, HUBER]),
    "data.limits.COPIED_VALUES": Switch(20, [ARRAYS, MESSY]),
    "data.limits.ADJACENT_COLUMNS": Switch(2, [MESSY], after=("data.limits.COPIED_VALUES",)),
    "data.limits.LOADED": Switch(0, [CSV, PARQUET]),
    "data.files.parquet.BLOCK_VALUES": Switch(
        500, [Case(n=2500, door="parquet")], after=("data.limits.LOADED",)
    ),
    "data.limits.THREADED_ROWS": Switch(0, [CSV]),
    "data.cleaning.PIECE_ROWS": Switch(40, [MESSY]),
    "data.files.delimited.BLOCK_BYTES": Switch(
        20_000, [Case(n=12_000, door="csv")], after=("data.limits.LOADED",)
    ),
    "data.design.SMALL_FILE": Switch(0, [CSV]),
    "data.screening.FIRST_ROWS": Switch(20, [Case(twist="whole")]),
    "engine.traced.MERGED_VALUES": Switch(0, [Case(estimator="lasso")]),
    "data.blocks.iterators.GATHERED_VALUES": Switch(0, [Case(n=400, door="frames")]),
    "data.files.columns.JUDGED_CELLS": Switch(20, [Case(door="csv", twist="percent")]),
    "analysis.diagnosis.outliers.ROWS_SEARCHED": Switch(50, [OUTLYING]),
    "analysis.diagnosis.outliers.MOST_COLUMNS_SEARCHED": Switch(0, [OUTLYING]),
    "analysis.diagnosis.curvature.ROWS_TESTED": Switch(70, [OLS]),
    "analysis.diagnosis.residuals.ROWS_TESTED": Switch(70, [OLS]),
    "analysis.diagnosis.series.MOST_ROWS_FOR_MOMENTS": Switch(0, [Case(n=450)]),
    # Past these a cheaper method stands in, which agrees only as far as the sample is large.
    "bases.glm.generalised.MOST_PROFILED_ROWS": Switch(0, [Case("logistic", 2000)], 0.2),
    "bases.glm.generalised.MOST_PROFILED_WORK": Switch(0, [Case("logistic", 2000)], 0.2),
    "bases.glm.generalised.MANY_COLUMNS": Switch(0, [LOGISTIC], 0.3),
    "shrinkage.posterior.MANY_DIRECTIONS": Switch(0, [Case(p=30)], 0.05),
}

SIZE = re.compile(
    r"(VALUES|ROWS|COLUMNS|WORK|BYTES|CELLS|RANK|ORDER|KEPT|LOADED|COPIED|SMALL_FILE)\w*$"
)
ELSEWHERE = ("study", "render", "cli", "model.saving", "model.prediction", "analysis.paths")
ELSEWHERE += ("analysis.importance", "analysis.selection", "analysis.drivers")
NO_SWITCH = {
    # Past these the work is refused, or left out.
    *(f"data.limits.{name}" for name in ("COLUMNS", "BLOCK_COLUMNS", "ORDER", "SHEET_CELLS")),
    *(f"data.limits.{name}_BYTES" for name in ("LINE", "WORKBOOK", "UNPACKED")),
    "data.limits.FILE_COLUMNS",
    *(f"data.limits.SPLINE_{name}" for name in ("COLUMNS", "VALUES")),
    *(f"analysis.diagnosis.{file}.MOST_COLUMNS" for file in ("curvature", "lags")),
    "engine.holdout.MOST_REFITTED_VALUES",
    "model.effects.MOST_COLUMNS",
    "bases.inflated.bases.MOST_COLUMNS",
    "bases.joint.parallel.MOST_WORK",
    "model.external.USUAL_ROWS",
    "analysis.comparison.MOST_TRACED_VALUES",
    "analysis.comparison.MOST_TRACED_GLM_VALUES",
    "analysis.comparison.FEWEST_ROWS",
    "analysis.outsiders.MOST_REPEATED_VALUES",
    "analysis.ranking.MOST_MASK_VALUES",
    "analysis.diagnosis.result.MOST_REPEATED_VALUES",
    # These decide only what is said.
    "analysis.diagnosis.result.MOST_SEARCH_WORK",
    "analysis.diagnosis.likeness.FIRST_ROWS",
    "analysis.diagnosis.likeness.MOST_COLUMNS",
    "bases.glm.separation.MOST_NAMED_COLUMNS",
    "analysis.diagnosis.outliers.FEW_VALUES",
    *(f"analysis.diagnosis.lags.{name}" for name in ("FEW_VALUES", "ROWS_READ")),
    "analysis.diagnosis.curvature.ROWS_FOR_THREE_BENDS",
    "bases.gls.heteroscedastic.ENOUGH_ROWS",
    "data.screening.FEWEST_ROWS",
    "data.chronology.FEWEST_ROWS",
    # These bound a size that another threshold sets, or the search for a table's ends.
    "data.files.delimited.BYTES_PER_COLUMN",
    "data.files.delimited.MOST_BLOCK_BYTES",
    "data.files.parquet.FEWEST_BLOCK_ROWS",
    "core.factor.PILOT_ROWS_PER_COLUMN",
    "data.files.delimited.FOOT_BYTES",
    "data.files.bounds.EDGE_COLUMNS",
    "data.files.bounds.HEAD_ROWS",
    "data.blocks.distributed.HEAD_ROWS",
    # These have tests of their own below.
    "analysis.comparison.MOST_LEVERAGE_VALUES",
    "analysis.comparison.MOST_REFIT_VALUES",
    "inference.bootstrap.BATCH_VALUES",
}


def sample(case):
    rng = np.random.default_rng([case.n, case.p])
    x = rng.normal(size=(case.n, case.p)) + rng.normal(size=(case.n, 1))
    if case.twist == "twins":
        x[:, -1] = x[:, 0] + 1e-5 * x[:, -1]
    eta = 0.8 * x[:, 0] - 0.4 * x[:, 1]
    support = sr.bases.BASES[case.base]().distribution.support
    y = {
        "measured": eta + rng.normal(size=case.n),
        "binary": 1.0 * (eta > (0 if case.twist == "separated" else rng.logistic(size=case.n))),
        "count": 1.0 * rng.poisson(np.exp(1 + eta / 2) * rng.gamma(5, 0.2, case.n)),
        "positive": rng.gamma(4, np.exp(eta / 3) / 4),
        "proportion": rng.beta(3 * np.exp(eta / 3), 5),
        "graded": 1.0 + np.digitize(rng.logistic(eta), [-1, 0, 1]),
        "censored": rng.exponential(np.exp(-eta)),
    }[support.name]
    if case.twist == "outliers":
        y[[7, 31]] += 12
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(case.p)]).assign(y=y)


def fitted(case, folder):
    frame, model, options = sample(case), "y", {"base": case.base}
    data = frame
    if case.twist == "messy":
        rows = np.arange(case.n)
        data = frame.assign(g=np.take(list("abc"), rows % 3), x2=frame.x2.mask(rows % 29 == 0))
        model, options["weights"] = "y ~ . + I(x1^2)", 1 + rows % 4
    if sr.bases.BASES[case.base].censored:
        model = f"Surv(y, x3 < 1) ~ {model.partition('~')[2] or '.'}"
    if case.twist == "whole":  # numbers that repeat only late in the column
        frame["x1"] = frame.x1.rank().astype(int) + 3 * (np.arange(case.n) > 99)
    if case.twist == "percent":
        frame["x1"] = frame.x1.map("{:.2f}%".format)
    if case.door == "arrays":
        model, data = frame.drop(columns="y").to_numpy(), frame.y.to_numpy()
    elif case.door == "frames":
        data = iter([frame[rows] for rows in np.arange(case.n) * 4 // case.n == np.c_[:4]])
    elif case.door != "frame":
        getattr(frame, f"to_{case.door}")(data := folder / f"data.{case.door}", index=False)
    return sr.fit(model, data, case.estimator, **options)


def left_out(*_, **__):
    raise sr.LimitError("It is not needed here.")


def results(case, folder):
    """The fit's table, the held-out losses, and what the report says."""
    fit, folds = fitted(case, folder), 10 if 2000 <= case.n <= 8000 else 3
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sections, "figure", lambda *_, **__: sections.Figure("data:,", "", 1))
        patch.setattr(analyses, "compare", lambda fit: sr.compare(fit, RIVALS, folds=folds))
        for slow in ("select", "importance", "validate"):
            patch.setattr(analyses, slow, left_out)
        report = sr.report(fit)
    found = report._analyses
    said = [list(report.findings), found.diagnosis.headline]
    return found.table, found.comparison.table.cv, said


def traced(case, folder):
    """Those results, and the calls that led to them."""
    with cProfile.Profile() as profile:
        found = results(case, folder)
    return found, profile.getstats()


@cache
def as_usual(case, folder, after):
    return traced(case, folder)


@cache
def sources():
    return {str(path): path.read_text(encoding="utf-8") for path in SOURCE.rglob("*.py")}


def calls_near(name, stats):
    """How often each function in the files that use a constant called each other function."""
    return {
        (caller.code, call.code): call.callcount
        for caller in stats
        if name in sources().get(getattr(caller.code, "co_filename", ""), "")
        for call in caller.calls or ()
        if "importlib" not in str(call.code)
    }


def move(patch, path, value):
    """In its own module, and in those that imported it."""
    home, _, name = f"shrinkreg.{path}".rpartition(".")
    old = getattr(import_module(home), name)
    for module in [m for title, m in sys.modules.items() if title.startswith("shrinkreg.")]:
        if vars(module).get(name) is old:
            patch.setattr(module, name, value)


def assert_agree(first, second, error):
    (table, losses, said), (other_table, other_losses, other_said) = first, second
    scale = (table.upper - table.lower).fillna(table.coef.abs()) / 4
    for column in ("coef", "lower", "upper", "se", "base_coef"):
        np.testing.assert_allclose(other_table[column] / scale, table[column] / scale, 0, error)
    if not (losses.isna().all() or other_losses.isna().all()):  # as for rows read in blocks
        np.testing.assert_allclose(other_losses[losses.index], losses, error / 10)
    assert other_said == said


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("thresholds")


@pytest.mark.parametrize(
    ("path", "case"),
    [(path, case) for path, switch in SWITCHES.items() for case in switch.cases],
    ids=lambda value: value if isinstance(value, str) else "-".join(map(str, value)),
)
def test_both_sides_of_a_threshold_agree(path, case, folder, monkeypatch):
    for earlier in SWITCHES[path].after:
        move(monkeypatch, earlier, SWITCHES[earlier].value)
    usual, usual_calls = as_usual(case, folder, SWITCHES[path].after)
    move(monkeypatch, path, SWITCHES[path].value)
    other, other_calls = traced(case, folder)
    name = path.rpartition(".")[2]
    switched = calls_near(name, other_calls) != calls_near(name, usual_calls)
    assert switched or not usual[0].equals(other[0]), "the case does not reach this threshold"
    assert_agree(usual, other, SWITCHES[path].error)


@pytest.mark.parametrize("base", sr.bases.BASES)
def test_every_base_agrees_with_all_the_exact_paths_switched(base, folder, monkeypatch):
    case = Case(base, 300, twist="messy")
    usual = results(case, folder)
    for path, switch in SWITCHES.items():
        if switch.error == Switch._field_defaults["error"] and "diagnosis" not in path:
            move(monkeypatch, path, switch.value)
    assert_agree(usual, results(case, folder), 1e-3)


@pytest.mark.parametrize(
    ("name", "case"), [("MOST_LEVERAGE_VALUES", OLS), ("MOST_REFIT_VALUES", POISSON)]
)
def test_gcv_stands_in_for_leave_one_out_and_changes_no_other_row(name, case, monkeypatch):
    usual = sr.compare("y", sample(case), base=case.base).table.cv
    move(monkeypatch, f"analysis.comparison.{name}", 0)
    other = sr.compare("y", sample(case), base=case.base).table.cv
    assert other["ridge(k=gcv)"] == pytest.approx(usual.pop("ridge(k=loo)"), rel=0.01)
    np.testing.assert_allclose(other[usual.index], usual, 1e-9)


def test_a_bootstrap_in_smaller_batches_agrees_within_its_noise(monkeypatch):
    fit = sr.fit("y", sample(OLS), "ridge", k=0.1)
    usual = fit.conf_int(method="bootstrap")
    move(monkeypatch, "inference.bootstrap.BATCH_VALUES", 10_000)
    assert ((fit.conf_int(method="bootstrap") - usual).abs().max(axis=1) < 0.3 * fit.se).all()


REAL_SIZES = [Case("logistic", 3000, 6), Case("logistic", 2000, 10)]  # once a batch of one fold
if os.environ.get("SHRINKREG_REAL_SIZES"):
    SHAPES = [(n, 6) for n in (2700, 7200, 22_000)]
    REAL_SIZES += [Case(base, *shape) for base in sr.bases.BASES for shape in SHAPES]
    REAL_SIZES += [Case(base, 700, 65) for base in ("ols", "mm", "logistic", "firth", "ar1")]
    REAL_SIZES += [Case(base, 70_000, 6) for base in ("huber", "poisson", "ar1")]
    REAL_SIZES += [Case(n=110_000, door=door) for door in ("frame", "arrays", "csv", "parquet")]
    REAL_SIZES += [Case(n=70, p=65), Case(n=1000, p=160), Case("huber", 450_000, 2, door="frames")]


@pytest.mark.parametrize("case", REAL_SIZES, ids=lambda case: "-".join(map(str, case)))
def test_the_real_thresholds_change_nothing(case, folder, monkeypatch):
    """Against the same sample with every threshold of size out of reach."""
    usual = results(case, folder)
    for path, switch in SWITCHES.items():
        exact = switch.error == Switch._field_defaults["error"]
        too_slow = "BYTES" in path or ("SAMPLE_ROWS" in path and case.n > 3000)
        if exact and SIZE.search(path) and not too_slow:
            move(monkeypatch, path, NEVER)
    assert_agree(usual, results(case, folder), 1e-2)


def test_every_threshold_of_size_is_listed():
    found = {
        ".".join([*Path(file).relative_to(SOURCE).with_suffix("").parts, name])
        for file, text in sources().items()
        for name in re.findall(r"^([A-Z][A-Z_]+) = \d", text, re.MULTILINE)
    }
    on_the_way = {path for path in found if SIZE.search(path) and not path.startswith(ELSEWHERE)}
    assert sorted(on_the_way - SWITCHES.keys() - NO_SWITCH) == []
