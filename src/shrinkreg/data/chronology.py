"""What a table's dates and row labels say about whether its rows are consecutive periods."""

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.data.columns import as_column
from shrinkreg.data.frames import Frame


def disorder(frame: Frame) -> str | None:
    """One column of dates in order is enough, since another may record something else."""
    dates = _date_steps(frame)
    if not dates or any((steps >= 0).all() for steps in dates.values()):
        return None
    name, steps = next(iter(dates.items()))
    if (steps <= 0).all():
        return f"{name} run backward"
    return f"{name} go back in time at row {frame.index[int(np.argmax(steps < 0)) + 1]}"


def falling_year(frame: Frame) -> str | None:
    """Yearly tables seldom hold dates, and are often published with the latest year first."""
    for name in frame.names:
        if name.casefold() == "year" and frame[name].kind == "number":
            steps = np.diff(frame[name].values[:].astype(float))
            if (steps <= 0).all() and steps.any():
                return name
    return None


def skip(frame: Frame) -> str | None:
    """A sign that periods were taken out before the data got here."""
    for name, steps in _date_steps(frame).items():
        if (steps >= 0).all():
            uneven = steps.max() > 1.5 * steps.min()  # months and years are even enough
            return f"The steps between {name} are uneven" if uneven else None
    index = frame.index
    if getattr(getattr(index, "dtype", None), "kind", None) != "i" or len(index) < 3:
        return None
    steps = np.diff(index)
    if not 0 < steps.min() < steps.max():
        return None
    at = int(np.argmax(steps > steps.min()))
    return f"The row labels skip from {index[at]} to {index[at + 1]}"


def _date_steps(frame: Frame) -> dict[str, Array]:
    """The dates that came with the rows, used in the model or not, as the steps between them."""
    dates = {
        f"the dates in '{name}'": frame[name].values[:]
        for name, kind in frame.types().items()
        if _is_date(kind)
    }
    if _is_date(getattr(frame.labels, "dtype", None)):
        dates["the dates of the index"] = as_column("index", frame.labels.to_series()).values[:]
    steps = {name: np.diff(days) for name, days in dates.items() if not np.isnan(days).any()}
    return {name: step for name, step in steps.items() if step.any()}


def _is_date(kind: object) -> bool:
    """By the type's name in NumPy, pandas, Polars or Arrow."""
    return str(kind).lower().startswith(("date", "timestamp", "period"))
