"""What each kind of result says about itself, as a `Document`."""

import numpy as np
import pandas as pd

MOST_ROWS = 200  # rows of a table that are printed unless all are asked for
MOST_TERMS = 30  # the same for a table that ranks the terms


def largest_rows(table: pd.DataFrame, size: np.ndarray, most: int | None) -> pd.DataFrame:
    """The `most` rows of greatest size, in their own order."""
    if most is None or len(table) <= most:
        return table
    return table.iloc[np.sort(np.argsort(-np.nan_to_num(size), kind="stable")[:most])]
