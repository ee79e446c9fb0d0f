from shrinkreg.core.arrays import add_each, with_ones
from shrinkreg.core.rows import by_row, less_offset, linear_predictor, times_root_weight

__all__ = [
    "add_each",
    "by_row",
    "less_offset",
    "linear_predictor",
    "times_root_weight",
    "with_ones",
]
