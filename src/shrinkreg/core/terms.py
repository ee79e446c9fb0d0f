"""Which columns belong together: what a shrinker needs to see the model and not its coding."""

from typing import NamedTuple

Positions = tuple[int, ...]  # of coefficients, where the intercept is 0


class Term(NamedTuple):
    """Columns that mean something only together, or only beside their lower terms."""

    columns: Positions
    lower: Positions  # of the terms that another baseline or origin would mix into this one
    factor: bool  # it is made of factors alone


class Terms(NamedTuple):
    """A column that is in no term here stands alone, as a plain slope."""

    terms: tuple[Term, ...] = ()
    # Sets of columns whose joint confidence region is the same under every coding: a factor, or a
    # variable with its powers and products.
    regions: tuple[Positions, ...] = ()
