"""A few classic tables, each with its response in the last column."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from shrinkreg.errors import DataError, unknown

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["describe", "load", "names", "path"]

_DESCRIPTIONS = {
    "longley": (
        "Employment in the United States, 1947 to 1962, and six series that rise together, in the "
        "units of NIST's reference data set. Linear; the response is 'employed'. "
        "Longley (1967), Journal of the American Statistical Association 62, 819-841. "
        "Figures from statsmodels."
    ),
    "portland_cement": (
        "The heat given off by 13 cements as they set, and the percentages of four ingredients, "
        "which add up to nearly 100. Linear; the response is 'y'. "
        "Woods, Steinour and Starke (1932), Industrial and Engineering Chemistry 24, 1207-1214. "
        "Figures from the R package MASS (cement)."
    ),
    "stack_loss": (
        "Ammonia lost on 21 days by a plant that makes nitric acid. Linear, with outliers; the "
        "response is 'stack_loss'. Brownlee (1965), Statistical Theory and Methodology in Science "
        "and Engineering, 2nd edition. Figures from statsmodels."
    ),
    "hawkins_bradu_kass": (
        "75 artificial points, of which the first 10 are outliers and the next 4 have high "
        "leverage only. Linear; the response is 'y'. "
        "Hawkins, Bradu and Kass (1984), Technometrics 26, 197-208. "
        "Figures from the R package robustbase (hbk)."
    ),
    "breast_biopsy": (
        "Nine correlated scores, from 1 to 10, of 683 breast tumour biopsies: the complete rows of "
        "the Wisconsin data. Logistic; the response is 'malignant'. Collected by William H. "
        "Wolberg; Wolberg and Mangasarian (1990), Proceedings of the National Academy of Sciences "
        "87, 9193-9196. Figures from the R package MASS (biopsy)."
    ),
    "possum_diversity": (
        "The number of species of possum at 151 sites in Australian ash forest, with six measures "
        "of the habitat and two factors. Counts; the response is 'species'. Lindenmayer, "
        "Cunningham, Tanton, Nix and Smith (1991), Biological Conservation 56, 295-315. "
        "Figures from the R package robustbase (possumDiv)."
    ),
    "motor_trend": (
        "The miles per US gallon of 32 cars of 1973 and 1974, and ten aspects of their design. "
        "Engine size is in cubic inches, weight in 1,000 lb, and the quarter mile in seconds. "
        "Linear; the response is 'mpg'. From Motor Trend magazine; Henderson and Velleman (1981), "
        "Biometrics 37, 391-411. Figures from R (mtcars)."
    ),
}


def names() -> list[str]:
    """List the data sets that come with the package.

    Returns:
        The names that `load`, `describe` and `path` take.

    Examples:
        >>> sr.datasets.names()[:3]
        ['longley', 'portland_cement', 'stack_loss']
    """
    return list(_DESCRIPTIONS)


def describe(name: str) -> str:
    """Describe a data set.

    Args:
        name: one of `names()`.

    Returns:
        What it holds, who published it, and where its figures were taken from.

    Examples:
        >>> print(sr.datasets.describe("stack_loss").partition(". ")[0])
        Ammonia lost on 21 days by a plant that makes nitric acid
    """
    return _DESCRIPTIONS[_known(name)]


def path(name: str) -> Path:
    """Find a data set's file.

    Args:
        name: one of `names()`.

    Returns:
        The path of a CSV file inside the installed package.

    Examples:
        >>> sr.fit("employed", sr.datasets.path("longley"), "ridge").n
        16
    """
    return Path(__file__).with_name(f"{_known(name)}.csv")


def load(name: str) -> pd.DataFrame:
    """Load a data set.

    Args:
        name: one of `names()`.

    Returns:
        A new pandas frame, with the response in its last column.

    Examples:
        >>> sr.datasets.load("portland_cement").shape
        (13, 5)
    """
    import pandas as pd

    return pd.read_csv(path(name))


def _known(name: str) -> str:
    if name not in names():
        raise DataError(unknown("data set", name, names()))
    return name
