"""Why an estimate is missing. In a batch each member has its own status, and nothing is raised."""

from enum import IntFlag, auto

import numpy as np

from shrinkreg.core.arrays import Array


class Status(IntFlag):
    OK = 0
    NOT_CONVERGED = auto()
    SEPARATED = auto()  # the likelihood has no maximum
    ZERO_SCALE = auto()  # a robust fit passes through most rows exactly
    FREE_ALIASED = auto()  # the columns that are not shrunk depend on each other
    NOT_UNIQUE = auto()  # the filter or rule needs a base estimate, and there are many
    NO_VARIANCE = auto()  # the rule needs σ², and the data give none
    NOT_FINITE = auto()  # the rule or filter gave no number

    def where(self, condition: Array | np.bool | bool) -> Array:
        """This status for the members that meet `condition`; join several with `|`."""
        return np.asarray(condition) * int(self)
