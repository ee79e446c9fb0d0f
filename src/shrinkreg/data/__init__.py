"""From files, frames, arrays and formulas to named rows, and the recipe that repeats the trip."""

from shrinkreg.data.design import Design, array_design, read_design
from shrinkreg.data.recipe import NewRows, Recipe

__all__ = ["Design", "NewRows", "Recipe", "array_design", "read_design"]
