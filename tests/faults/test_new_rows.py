"""New rows are read by the fit's record of its columns, through every door."""

import pickle
import warnings
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import shrinkreg as sr
from shrinkreg.cli import main
from shrinkreg.data import limits
from shrinkreg.data.blocks import iterators
from shrinkreg.model.prediction.sizes import successes

FAULTS = Path(__file__).parents[1] / "fixtures" / "faults"


def written(frame, path):
    frame.to_csv(path, index=False) if path.suffix == ".csv" else frame.to_parquet(path)
    return path


def parts(frame, folder):
    halves = frame[:1], frame[:0], frame[1:]  # one file has only a header
    return [written(half, folder / f"new{i}.csv") for i, half in enumerate(halves)]


DOORS = {
    "pandas": lambda frame, _: frame,
    "polars": lambda frame, _: pl.from_pandas(frame),
    "arrow": lambda frame, _: pa.Table.from_pandas(frame),
    "dict": lambda frame, _: frame.to_dict("list"),
    "dask": lambda frame, _: dd.from_pandas(frame, 2),
    "iterator": lambda frame, _: iter([frame[:1], frame[1:]]),
    "csv": lambda frame, folder: written(frame, folder / "new.csv"),
    "parquet": lambda frame, folder: written(frame, folder / "new.parquet"),
    "paths": parts,
    "glob": lambda frame, folder: parts(frame, folder) and str(folder / "new*.csv"),
}


@pytest.fixture(params=DOORS)
def door(request, tmp_path):
    """Gives the new rows in one form, with their columns in another order."""
    return lambda frame: DOORS[request.param](frame.iloc[:, ::-1], tmp_path)


def loaded(fit, folder):
    fit.save(folder / "fit.json")
    return sr.load(folder / "fit.json")


def text(name):
    return pd.read_csv(FAULTS / name, dtype=str)


def test_columns_are_matched_by_name(door):
    fit = sr.fit("y ~ a + b", FAULTS / "pct.csv")
    assert np.asarray(fit.predict(door(text("pct.csv")[:3])))[0] == pytest.approx(26.96, abs=0.05)


def test_the_codes_for_missing_are_kept(door, tmp_path):
    with pytest.warns(sr.ShrinkregWarning, match="Dropped"):
        fit = sr.fit("y", FAULTS / "code.csv", read={"missing": -999})
    new = pd.read_csv(FAULTS / "code_new.csv")
    for each in (fit, loaded(fit, tmp_path)):
        with pytest.warns(sr.ShrinkregWarning, match="no prediction for 1 row .* in 'a'"):
            found = each.predict(door(new)).to_numpy()
        assert_allclose(found, [fit.fitted.iloc[0], np.nan, fit.fitted.iloc[1]])
    with pytest.warns(sr.ShrinkregWarning, match="no prediction"):
        assert np.isnan(fit.predict(new[["a", "b"]].to_numpy())[1])


def test_another_unit_is_refused(door, tmp_path):
    fit = sr.fit("y", FAULTS / "pct.csv")
    for each in (fit, loaded(fit, tmp_path)):
        with pytest.raises(sr.DataError, match="'a' is in plain numbers, but was in %"):
            each.predict(door(pd.read_csv(FAULTS / "plain.csv")))
    with pytest.raises(sr.DataError, match="'a' is in %, but was in plain numbers"):
        sr.fit("y", FAULTS / "part2.csv").predict(door(text("pct.csv")))


def test_fractions_stand_for_percentages_and_a_currency_sign_may_be_left_off(tmp_path):
    fit = sr.fit("y", FAULTS / "pct.csv")
    assert fit.predict({"a": 0.1025, "b": 3.74})[0] == pytest.approx(fit.fitted.iloc[0])
    frame = pd.read_csv(FAULTS / "part2.csv")
    fit = sr.fit("y", written(frame.assign(a=frame.a.map("${}".format)), tmp_path / "usd.csv"))
    assert_allclose(fit.predict(FAULTS / "part2.csv"), fit.fitted)
    with pytest.raises(sr.DataError, match=r"is in €, but was in \$"):
        fit.predict({"a": "€10", "b": 1})


@pytest.mark.parametrize("most", [0, limits.LOADED])
def test_the_parts_of_a_table_share_a_unit(most, monkeypatch):
    monkeypatch.setattr(limits, "LOADED", most)
    monkeypatch.setattr(iterators, "GATHERED_VALUES", 1)
    with pytest.raises(sr.DataError, match=r"part2.csv.*'a' is in plain numbers, but was in %"):
        sr.fit("y", str(FAULTS / "part?.csv"))
    frames = [pd.read_csv(FAULTS / f"part{i}.csv") for i in (1, 2)]
    with pytest.raises(sr.DataError, match="frame 2: Column 'a' is in plain numbers"):
        sr.fit("y", iter(frames))
    assert sr.fit("y ~ b", str(FAULTS / "part?.csv")).n == sum(map(len, frames))


def test_a_factor_is_read_as_text(door, tmp_path):
    fit = loaded(sr.fit("y", FAULTS / "lev.csv"), tmp_path)
    expected = fit.predict(text("lev.csv")).iloc[:2]
    assert expected.iloc[1] == pytest.approx(73.11, abs=0.2)
    assert_allclose(fit.predict(door(text("lev_new.csv"))), expected)
    fit = sr.fit("cost", FAULTS / "predict_codes.csv", "none")
    found = fit.predict(door(text("predict_codes_new.csv")))
    assert_allclose(found, [0.134806, -0.218722], atol=1e-6)


def test_a_number_is_the_one_level_that_has_its_value():
    fit = sr.fit("cost", FAULTS / "predict_codes.csv", "none")
    found = fit.predict(pd.read_csv(FAULTS / "predict_codes_new.csv"))
    assert_allclose(found, [0.134806, -0.218722], atol=1e-6)
    with pytest.raises(sr.DataError, match=r"could be the level '1.1' or '1.10'"):
        sr.fit("y", FAULTS / "lev.csv").predict(pd.read_csv(FAULTS / "lev_new.csv"))


def test_only_the_rows_of_an_unseen_level_lack_a_prediction(door):
    fit, new = sr.fit("y", FAULTS / "lev.csv"), text("lev.csv")
    new.loc[[1, 5], "k"] = "Z"
    with pytest.warns(sr.ShrinkregWarning, match="a new level, 'Z', in 2 rows"):
        found = fit.predict(door(new), "prediction")
    assert found.isna().all(axis=1).tolist() == (new.k == "Z").tolist()
    assert_allclose(found.prediction.dropna(), fit.fitted.to_numpy()[new.k != "Z"])


@pytest.mark.parametrize("read", [None, {"decimal": ",", "date_order": "dmy"}])
def test_the_decimal_mark_and_the_order_of_dates_are_kept(read, tmp_path):
    rows = [f"{day}/03/2024;{day % 4},25;{day % 7}" for day in range(1, 29)]
    (tmp_path / "old.csv").write_text("\n".join(["day;a;y", *rows]))
    (tmp_path / "new.csv").write_text("day;a\n04/03/2024;1,250\n")
    fit = loaded(sr.fit("y ~ day + a", tmp_path / "old.csv", "none", read=read), tmp_path)
    expected = fit.coef @ [1, 19786, 1.25]
    for new in (tmp_path / "new.csv", {"day": "04/03/2024", "a": "1,250"}):
        assert fit.predict(new).item() == pytest.approx(expected)
    with pytest.raises(sr.DataError, match="holds numbers, but held dates"):
        fit.predict({"day": 2024, "a": 1})


@pytest.mark.parametrize("most", [0, limits.LOADED])
def test_later_files_are_read_like_the_first(most, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "LOADED", most)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"k": ["A", "B", "1.1", "C"] * 5 + ["1.1", "1.10"] * 5})
    frame["y"], frame.loc[29, "k"] = rng.normal(size=30), "NA"
    for i, part in enumerate([frame[:0], frame[:20], frame[20:]]):
        written(part, tmp_path / f"part{i}.csv")
    with pytest.warns(sr.ShrinkregWarning, match="Dropped 1 of 30"):
        fit = sr.fit("y ~ k", str(tmp_path / "*.csv"), "none")
    assert_allclose(fit.coef, sr.fit("y ~ k", frame[:29], "none").coef)


@pytest.mark.parametrize("pattern", ["", "*", "**/*.parquet"])
def test_partitioned_parquet_keeps_its_columns(pattern, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"site": rng.choice(["1", "a b", "c"], 90), "year": rng.integers(0, 2, 90)}
    )
    frame["x"] = 3 * (frame.site == "c") + rng.normal(size=90)
    frame["y"] = frame.x - 9 * (frame.site == "c") + frame.year + rng.normal(size=90)
    frame.to_parquet(tmp_path / "set", partition_cols=["site", "year"])
    data, expected = str(tmp_path / "set" / pattern), sr.fit("y", frame, "none")
    assert sr.fit("y", data, "none").coef.to_dict() == pytest.approx(expected.coef.to_dict())
    assert_allclose(sorted(expected.predict(data)), sorted(expected.fitted))


@pytest.fixture
def weighted():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=2000), "w": rng.choice([10.0, 1000.0], 2000)})
    return frame.assign(y=frame.x + rng.normal(size=2000) / np.sqrt(frame.w))


def test_prediction_intervals_read_the_weights_again(weighted, door, tmp_path):
    fit, new = sr.fit("y ~ x", weighted[:1000], weights="w"), weighted[1000:]
    for each in (fit, loaded(fit, tmp_path)):
        _, lower, upper = each.predict(door(new), "prediction").to_numpy().T
        assert_allclose(new.y.between(lower, upper).groupby(new.w).mean(), 0.95, atol=0.025)


def test_weights_that_are_given_absent_or_useless(weighted):
    fit, new = sr.fit("y ~ x", weighted, weights="w"), weighted[:3]
    expected = fit.predict(interval="prediction")[:3]
    for weights in ("v", new.w, new.w.tolist()):
        given = new.rename(columns={"w": "v"})
        assert_allclose(fit.predict(given, "prediction", weights=weights), expected)
    assert_allclose(
        sr.bayes("y ~ x", weighted, weights="w").predict(new, "prediction"), expected, atol=0.01
    )
    with pytest.warns(sr.ShrinkregWarning, match="no column 'w'"):
        found = fit.predict(new[["x"]], "prediction")
    assert_allclose(found, fit.predict(new, "prediction", weights=weighted.w.mean()))
    with pytest.warns(sr.ShrinkregWarning, match="no interval for 2 rows"):
        found = fit.predict(new.assign(w=[0, np.nan, 1]), "prediction")
    assert found.isna().sum().tolist() == [0, 2, 2]
    with pytest.raises(sr.SpecificationError, match="matters only"):
        fit.predict(new, weights=2)


@pytest.mark.parametrize("correlation", [1e-6, 0.1])
@pytest.mark.parametrize(
    ("formula", "trials"), [("dead ~ x", "m"), ("cbind(dead, alive) ~ x", None)]
)
def test_a_share_of_trials_has_a_prediction_interval(formula, trials, correlation, tmp_path):
    rng, size = np.random.default_rng(0), 1 / correlation - 1
    frame = pd.DataFrame({"x": rng.normal(size=4000), "m": rng.choice([30, 300], 4000)})
    p = 1 / (1 + np.exp(-frame.x / 2))
    frame["dead"] = rng.binomial(frame.m, rng.beta(size * p, size * (1 - p)))
    frame["alive"] = frame.m - frame.dead
    with warnings.catch_warnings(action="ignore", category=sr.ShrinkregWarning):
        fit = sr.fit(formula, frame[:2000], base="logistic", trials=trials)
    new, saved = frame[2000:], loaded(fit, tmp_path)
    found = saved.predict(new, "prediction")
    covered = (new.dead / new.m).between(found.lower, found.upper).groupby(new.m).mean()
    assert covered.between(0.93, 0.98).all()
    assert found.equals(fit.predict(new[["x"]], "prediction", trials=new.m))
    with pytest.raises(sr.DataError, match="number of trials, and the new rows lack"):
        saved.predict(new[["x"]], "prediction")


def test_the_limits_for_successes_hold_their_level():
    grid = np.meshgrid([1, 2, 5, 30, 1000], [0.001, 0.05, 0.5, 0.99], [1e-5, 0.02, 0.2])
    for m, p, rho in np.reshape(grid, (3, -1)).T:
        low, high = successes(np.array([p]), np.zeros(1), np.array([m]), rho, 0.95)[:, 0]
        exact = stats.betabinom(m, p * (1 / rho - 1), (1 - p) * (1 / rho - 1))
        assert exact.cdf(high) - exact.cdf(low - 1) > 0.945


@pytest.mark.parametrize("rows", [40, 20_000])
@pytest.mark.parametrize("form", ["frame", "numbers", "polars", "file", "glob"])
def test_a_pickle_and_a_saved_fit_hold_no_unused_column_and_no_path(form, rows, tmp_path):
    rng, folder = np.random.default_rng(0), tmp_path / "private"
    frame = pd.DataFrame(rng.normal(size=(rows, 30))).add_prefix("x").assign(salary=123456.789)
    frame.iloc[0, 1] = np.nan
    frame = frame if form == "numbers" else frame.assign(patient="Confidential")
    folder.mkdir()
    data = {
        "polars": lambda: pl.from_pandas(frame),
        "file": lambda: written(frame, folder / "all.parquet"),
        "glob": lambda: [written(frame[i::2], folder / f"{i}.parquet") for i in (0, 1)],
    }.get(form, frame.copy)()
    with pytest.warns(sr.ShrinkregWarning, match="Dropped"):
        fit = sr.fit(f"x0 ~ {' + '.join(frame.columns[1:30])}", data)
    table = fit.table()
    fit.save(tmp_path / "fit.json")
    for content in (pickle.dumps(fit), (tmp_path / "fit.json").read_bytes()):
        for secret in (b"private", b"Confidential", b"salary", np.float64(123456.789).tobytes()):
            assert secret not in content
    copy = pickle.loads(pickle.dumps(fit))
    assert copy.table().equals(table) and np.allclose(copy.residuals, fit.residuals)
    assert_allclose(sr.marginal_effects(copy), sr.marginal_effects(fit))


@pytest.mark.parametrize("rows", [40, 200_000])
@pytest.mark.parametrize("weights", [None, 2])
def test_a_fit_to_arrays_can_be_pickled(rows, weights):
    x = np.random.default_rng(0).normal(size=(rows, 3))
    fit = sr.fit(x[:, 1:], x[:, 0], weights=weights)
    assert_allclose(pickle.loads(pickle.dumps(fit)).residuals, fit.residuals)


def test_a_fit_is_not_saved_over_its_data(tmp_path):
    path = written(text("lev.csv"), tmp_path / "data.csv")
    with pytest.raises(sr.DataError, match=r"data\.csv"):
        sr.fit("y", str(tmp_path / "*.csv")).save(path)
    assert pd.read_csv(path, dtype=str).equals(text("lev.csv"))


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize(
    ("response", "options"),
    [
        ("y", {"weights": "w", "counts": "m"}),
        ("y", {"groups": "unit"}),
        ("y", {"cov": "hac", "time": "t"}),
        ("y", {"base": "ar1", "time": "year", "groups": "unit", "weights": "w"}),
        ("y", {"base": "heteroscedastic", "weights": "w"}),
        ("y", {"base": "mm", "counts": "m"}),
        ("w", {"base": "poisson", "weights": "m"}),
        ("w", {"base": "gamma", "weights": "m", "groups": "unit"}),
        ("k", {"base": "negbin", "weights": "w"}),
        ("k", {"base": "logistic", "trials": 9, "weights": "w", "counts": "m"}),
    ],
)
def test_a_loaded_fit_predicts_as_the_live_one_and_as_its_own_rows(response, options, tmp_path):
    rng, t = np.random.default_rng(0), np.random.default_rng(1).permutation(72)
    frame = pd.DataFrame({"x": rng.normal(size=72), "t": t, "unit": t // 9, "year": t % 9})
    frame = frame.assign(w=rng.uniform(5, 50, 72), m=rng.integers(1, 4, 72), treated=t < 18)
    frame = frame.assign(y=frame.x + rng.normal(size=72), k=rng.binomial(9, 0.4, 72))
    fit = sr.fit(f"{response} ~ x + treated", frame, **options)
    saved, path = loaded(fit, tmp_path), written(frame, tmp_path / "new.csv")
    assert saved.n == fit.n == (frame.m.sum() if "counts" in options else 72)
    assert saved.coef.equals(fit.coef)
    assert_allclose(fit.fitted, saved.predict(frame))
    assert_allclose(fit.fitted + fit.residuals, frame[response] / options.get("trials", 1))
    for interval in ("confidence", "prediction"):
        assert_allclose(saved.predict(path, interval), fit.predict(interval=interval), rtol=1e-9)


def test_the_command_reads_new_rows_by_the_record(weighted, tmp_path):
    def run(*words):
        with pytest.raises(SystemExit, match="0"):
            main([str(word) for word in words])

    frame = weighted[:50].assign(id=[f"{i:03}" for i in range(50)])
    frame.loc[1, "x"] = -999
    parts(frame, tmp_path)
    saved, files, out = tmp_path / "fit.json", tmp_path / "new*.csv", tmp_path / "out.csv"
    run("fit", files, "y ~ x", "--weights", "w", "--missing", "-999", "--save", saved)
    run("predict", saved, files, "--keep", "id", "--keep", "w", "-o", out)
    found = pd.read_csv(out, dtype={"id": str})
    assert found.id.tolist() == frame.id.tolist()
    expected = sr.fit("y ~ x", frame.drop(1), weights="w").predict(interval="prediction")
    assert_allclose(found[["prediction", "lower", "upper"]].dropna(), expected)


def test_dask_rows_past_the_limit_are_refused_before_they_are_computed(monkeypatch):
    import dask.array as da
    import dask.dataframe as dd

    cement = sr.datasets.load("portland_cement")
    fit = sr.fit("y ~ x1 + x2", cement)
    with pytest.raises(sr.LimitError, match="in parts"):
        fit.predict(da.zeros((10**10, 2), chunks=(10**9, 2)))
    monkeypatch.setattr("shrinkreg.data.limits.LOADABLE", 20)
    with pytest.raises(sr.LimitError, match="in parts"):
        fit.predict(dd.from_pandas(cement, 2))


@pytest.fixture
def dated():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "y"])
    return frame.assign(day=pd.date_range("2020", periods=30), g=["u", "v", "w"] * 10)


@pytest.mark.parametrize("suffix", ["parquet", "dta"])
@pytest.mark.parametrize("numbers", [np.arange(30.0), np.arange(30) % 3 > 0])
def test_a_typed_file_cannot_swap_dates_and_numbers(dated, suffix, numbers, tmp_path):
    frames = {"dates": dated, "numbers": dated.assign(day=numbers)}
    paths = {kind: tmp_path / f"{kind}.{suffix}" for kind in frames}
    for kind, frame in frames.items():
        (frame.to_stata if suffix == "dta" else frame.to_parquet)(paths[kind])
    for then, now in [("dates", "numbers"), ("numbers", "dates")]:
        fit = sr.fit("y ~ a + day", frames[then])
        for each in (fit, loaded(fit, tmp_path)):
            assert_allclose(each.predict(paths[then]), fit.fitted)
            with pytest.raises(sr.DataError, match=f"'day' holds {now}, but held {then}"):
                each.predict(paths[now])
        with pytest.raises(sr.DataError, match="Column 'day' h"):
            sr.fit("y ~ a + day", [paths[then], paths[now]])


@pytest.mark.filterwarnings("ignore:There is no prediction")
@pytest.mark.parametrize("repeats", [0, 12_000])  # past which Arrow reads the body
@pytest.mark.parametrize(
    "end",
    [",,\nBo,2,v\n,,\n,,\n", "Bo,2,v\nCy,,\nDi,,\n", ",,w\n", "\nBo,2,v\n \n\n", "# 3,,\n", ",\n"],
)
def test_predictions_line_up_with_the_rows_that_pandas_reads(dated, end, repeats, tmp_path):
    (path := tmp_path / "new.csv").write_text("name,a,g\n" + "Ann,1,u\n" * repeats + end)
    fit = sr.fit("y ~ a + g", dated)
    assert_allclose(fit.predict(path), fit.predict(pd.read_csv(path)))


def test_empty_rows_keep_their_places_in_one_column_a_workbook_and_the_command(dated, tmp_path):
    fit, new = sr.fit("y ~ a", dated), pd.DataFrame({"a": [np.nan, 1, np.nan, 2, np.nan]})
    path, book, out = written(new, tmp_path / "new.csv"), tmp_path / "new.xlsx", tmp_path / "o.csv"
    new[:4].to_excel(book, index=False)
    with pytest.warns(sr.ShrinkregWarning, match="no prediction"):
        expected, from_book = fit.predict(new), fit.predict(book)
    assert_allclose(from_book, expected[:4])
    fit.save(saved := tmp_path / "fit.json")
    with pytest.raises(SystemExit, match="0"):
        main(["predict", str(saved), str(path), "-o", str(out)])
    assert_allclose(pd.read_csv(out).prediction, expected)


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("1,2\n3,4\nSource: us,\n", "row 4 as text"),
        ("1,2\n3,4\nAll figures rounded\n", "row 4 as text"),
        ("1,2\na,y\n3,4\n", "row 3 as a repeat"),
        ("kg,cm\n1,2\n3,4\n", "row 2, which holds units"),
    ],
)
def test_text_that_is_left_out_of_new_rows_is_a_warning(dated, rows, said, tmp_path):
    (path := tmp_path / "new.csv").write_text("a,y\n" + rows)
    with pytest.warns(sr.ShrinkregWarning, match=said):
        assert len(sr.fit("y ~ a", dated).predict(path)) == 2


def test_the_advice_on_a_remark_in_a_last_new_row_works(dated, tmp_path):
    (path := tmp_path / "new.csv").write_text("y,a\n2,1\n4,3\n,All figures rounded\n")
    fit = sr.fit("y ~ a", dated)
    with pytest.raises(sr.DataError, match=r"in row 4.*--last-row 3"):
        fit.predict(path)
    assert len(fit.predict(path, read={"last_row": 3})) == 2


@pytest.mark.parametrize("foot", [",\nSource: planning office,\n", "All values in kg,\n"])
def test_a_footnote_and_the_space_above_it_are_not_new_rows(foot, tmp_path):
    frame = pd.DataFrame({"x": [1, 2, 4, 7], "y": [2, 3, 7, 9]})
    (tmp_path / "new.csv").write_text(frame.to_csv(index=False) + foot)
    fit = sr.fit("y ~ x", frame)
    with pytest.warns(sr.ShrinkregWarning, match="text below the table"):
        assert fit.predict(tmp_path / "new.csv").tolist() == fit.predict(frame).tolist()
