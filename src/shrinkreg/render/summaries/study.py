"""A study's results as a document: the ranking, and a table as the papers print it."""

from typing import Any

import numpy as np
import pandas as pd

from shrinkreg.errors import SpecificationError, counted
from shrinkreg.explain.wording import capital, number, percent, significant
from shrinkreg.render.document import Document, Facts, Notes, ShownNumber, Table
from shrinkreg.study import Simulation, Study
from shrinkreg.study.scoring import ZERO

DAGGER = "† leaves out replications that gave no estimate"
SYMBOLS = {"rho": "ρ", "sigma": "σ", "beta": "β", "beta0": "β₀", "r2": "R²"}
TITLES = {
    "mse": "MSE",
    "mse_exact": "exact MSE",
    "bias": "length of the bias",
    "abs_bias": "absolute bias",
    "prediction": "prediction error",
    "width": "interval width",
}
GREATER_IS_BETTER = ("wins", "beats", "power")
NO_BEST = ("coverage", "size", "failed", "fallbacks", "mse_zero")


def of_simulation(
    result: Simulation,
    measure: str = "mse",
    paper: bool = False,
    relative: bool = False,
    se: bool = False,
    digits: int = 4,
) -> Document:
    """`paper` gives the one table alone; `relative` divides it by the first estimator's column."""
    check_options(result.study, measure, relative, se, digits)
    table, sheet = _comparison(result, measure, relative, se, int(digits))
    notes, study = Notes(result.notes), result.study
    if paper:
        return Document("", [table], notes=notes, sheet=sheet)
    facts = _shared(result) | {"replications": study.reps, "draws of X": study.draws}
    whole = result.table
    if relative:
        ratios = values_of(result, measure, relative)[0][list(study.lineup.labels)]
        whole = whole.assign(**{f"{measure}_relative": ratios.to_numpy().ravel()})
    return Document(
        study.title or "Monte Carlo study",
        [Facts(facts | {"seed": str(study.seed)}), _ranking(result), table, _failures(result)],
        notes=notes,
        sheet=whole,
        data={"reps": study.reps, "draws": study.draws, "seed": study.seed, "table": whole},
    )


def check_options(study: Study, measure: str, relative: bool, se: bool, digits: int) -> None:
    """Needs no results, so that a command can refuse before the work."""
    study.scoring.require(measure)
    if digits not in range(1, 18):
        raise SpecificationError(f"digits must be from 1 to 17, not {digits!r}.")
    if se and (relative or f"{measure}_se" not in study.scoring.columns):
        raise SpecificationError(
            f"{'A ratio' if relative else repr(measure)} has no standard error to show."
        )


def varied(result: Simulation) -> list[str]:
    return [name for name in result.settings if result.table[name].nunique(dropna=False) > 1]


def values_of(result: Simulation, measure: str, relative: bool) -> tuple[pd.DataFrame, str]:
    """A column for each estimator, and for the constant 0 if it has the measure; and a title."""
    values, title = result.wide(measure), TITLES.get(measure, measure.replace("mean_", "mean "))
    if measure in ("mse", "mse_exact"):
        values[ZERO] = result.wide("mse_zero").to_numpy()[:, 0]
    if relative:
        values = values.div(values.iloc[:, 0].to_numpy(), axis=0)
        if measure == "mse":
            values[result.relative.columns] = result.relative
        title += f" relative to {values.columns[0]}"
    return values, title


def failures_in(result: Simulation, relative: bool) -> pd.DataFrame:
    """Which values leave out some replications. A ratio leaves out the reference's too."""
    failed = result.wide("failed") > 0
    return failed | failed.to_numpy()[:, :1] if relative else failed


def shown(value: Any) -> str:
    return value if isinstance(value, str) else number(value, 6)


def _shared(result: Simulation) -> dict[str, str]:
    """The settings that all rows have in common."""
    first, others = result.table.iloc[0].dropna(), varied(result)
    names = [name for name in result.settings if name not in others and name in first]
    return {SYMBOLS.get(name, name): shown(first[name]) for name in names}


def _named_by_settings(result: Simulation, frame: pd.DataFrame) -> pd.DataFrame:
    """With each row named by the settings that vary in the study."""
    keys = frame.index.to_frame(index=False)[varied(result) or ["beta"]]
    return frame.set_axis(pd.MultiIndex.from_frame(keys.map(shown).rename(columns=SYMBOLS)))


def _comparison(
    result: Simulation, measure: str, relative: bool, se: bool, digits: int
) -> tuple[Table, pd.DataFrame]:
    """The table, and its numbers with a column that names the best."""
    values, title = values_of(result, measure, relative)
    labels = list(result.study.lineup.labels)
    rank = -values if measure in GREATER_IS_BETTER else values
    has_best = measure not in (*NO_BEST, *result.study.scoring.of_tuning)
    marked = rank.le(rank[labels].min(axis=1).to_numpy(), axis=0) & has_best
    mark = f"the {'greatest' if measure in GREATER_IS_BETTER else 'least'} in its row"
    if ZERO in marked and marked[ZERO].any():
        mark += "; the constant 0 is marked too where it beats every estimator"

    failed = failures_in(result, relative).to_numpy() & (measure != "failed")
    errors = result.wide(f"{measure}_se") if se else None
    caption = _caption(result, measure, se)
    table = Table(
        _named_by_settings(result, _cells(values, failed, errors, digits)),
        capital(title),
        caption=f"{caption} {DAGGER}." if failed.any() else caption,
        marked=marked.to_numpy(),
        mark=mark,
    )
    best = ["; ".join(np.compress(row, labels)) for row in marked[labels].to_numpy()]
    taken = {name: f"estimator {name}" for name in (*result.settings, "best")}
    sheet = values.rename(columns=taken)
    if errors is not None:
        sheet = sheet.assign(**{f"{label}_se": errors[label].to_numpy() for label in labels})
    return table, sheet.assign(best=best).reset_index()


def _cells(
    values: pd.DataFrame, failed: np.ndarray, errors: pd.DataFrame | None, digits: int
) -> pd.DataFrame:
    """The values, with a dagger where replications failed, and any standard errors in brackets."""
    cells = values.map(lambda value: ShownNumber(value, significant(value, digits)))
    grid = cells.to_numpy(copy=True)
    for at in zip(*failed.nonzero(), strict=True):
        grid[at] = ShownNumber(grid[at].value, f"{grid[at]}†")
    if errors is not None:
        for at, error in np.ndenumerate(errors.to_numpy()):
            grid[at] = ShownNumber(grid[at].value, f"{grid[at]} ({significant(error, 2)})")
    cells[:] = grid
    return cells


def _caption(result: Simulation, measure: str, se: bool) -> str:
    study = result.study
    caption = f"{study.reps:,} replications"
    if study.draws > 1:
        caption += f" for each of {study.draws:,} draws of X"
    elif study.x is None:
        caption += " on one draw of X"
    if shared := ", ".join(f"{name} = {value}" for name, value in _shared(result).items()):
        caption = f"{shared}; {caption}"
    if se:
        return f"{caption}. Monte Carlo standard errors are in brackets."
    if measure in ("mse", "prediction", "variance") and f"{measure}_se" in result.table:
        shares = (result.wide(f"{measure}_se") / result.wide(measure)).stack().dropna()
        if len(shares):
            caption += (
                f". The Monte Carlo standard error is typically {percent(shares.median(), 1)} of "
                f"the {TITLES.get(measure, measure)}, and at most {percent(shares.max(), 1)}"
            )
    return f"{caption}."


def _ranking(result: Simulation) -> Table | None:
    ranking, labels = result.ranking, result.study.lineup.labels
    if len(labels) == 1:
        return None
    ratio, by_beta = f"MSE ÷ that of {labels[0]}", [c for c in ranking if c.startswith("ratio_")]
    ratios = ["ratio", *(by_beta if len(by_beta) > 1 else []), "worst_ratio"]
    frame = ranking[[*ratios, "best", "wins"]]
    count = len(result.table) // len(labels)
    over = counted(count, "comparison") + (", and by β" if len(by_beta) > 1 else "")
    caption = (
        f"Ratios are geometric means over {over}. Best counts those in which the estimator has the "
        "least ratio, and wins the replications in which it is nearest the truth. Ties are shared."
    )
    if ranking.failed.any():
        frame = frame.assign(failed=ranking.failed)
        caption += (
            " Failed counts those without an estimate; a ratio leaves out any in which either of "
            "its two estimators failed."
        )
    headings: dict[Any, Any] = {name: (ratio, name.removeprefix("ratio_")) for name in by_beta}
    return Table(
        frame,
        "Ranking",
        caption=caption,
        marked={name: frame[name] == frame[name].min() for name in ratios},
        mark="the least in its column",
        digits=3,
        formats={"wins": percent, "best": shown},
        labels=headings | {"ratio": (ratio, "all"), "worst_ratio": (ratio, "worst")},
    )


def _failures(result: Simulation) -> Table | None:
    if not result.table.failed.any():
        return None
    counts = result.wide("failed")
    counts = counts.loc[counts.any(axis=1), counts.any()]
    total = result.study.reps * result.study.draws
    return Table(
        _named_by_settings(result, counts), f"Replications without an estimate, of {total:,}"
    )
