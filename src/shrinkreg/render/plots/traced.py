"""What the plots of a path add for the lasso, the elastic net and PLS."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator

from shrinkreg.analysis.paths import Path

TICKS = 9


def sizes_when_chosen(path: Path, frame: pd.DataFrame) -> np.ndarray:
    """So that the legend names the slopes that matter in the fit, and not those that grow wild at
    the path's end. The ones that it drops follow, the longest in the model first."""
    chosen = path.chosen.get(path.parameters[0], frame.index[0])
    sizes = frame.iloc[int(np.abs(frame.index.to_numpy() - chosen).argmin())].abs()
    return sizes.where(sizes > 0, (frame != 0).mean() - 1).to_numpy()


def count_kept(path: Path, ax: Axes) -> None:
    """Whole numbers along the axis of components; or above that of k, the slopes that are kept."""
    if path.parameters == ("r",):
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    elif path.estimator.selects and path.parameters == ("k",):
        kept = path.table.kept.dropna()
        kept = kept.iloc[np.unique(np.linspace(0, len(kept) - 1, TICKS).round().astype(int))]
        top = ax.secondary_xaxis("top")
        top.set_xticks(kept.index, [f"{count:.0f}" for count in kept])
        top.xaxis.set_minor_locator(NullLocator())
        top.set_xlabel("slopes that are not zero")
