"""The stated limits, and the sizes at which data are handled in another way.

Each limit is checked before the memory that it guards is taken.
"""

from shrinkreg.errors import LimitError

COLUMNS = 200_000  # of the model, after factors and interactions are expanded
SQUARE = 10_000  # the core keeps min(rows, columns) × columns values: at most this, squared
BLOCK_COLUMNS = 4_000  # when the rows come in blocks
LOADABLE = 250_000_000  # values of a file that is loaded whole, or of the columns of new rows
LEVELS = 2_000
ORDER = 8  # variables in one interaction
DOTS = 8  # in one formula, where each may stand for every column
DEGREE = 20
SPLINE_COLUMNS = 100
SPLINE_VALUES = 30_000_000  # that are kept to find a spline's knots
LAG = 10_000  # periods
NESTING = 40  # operations inside one another in a term
FORMULA_LENGTH = 2_000_000

FILE_COLUMNS = 100_000  # of a text file or a sheet
LINE_BYTES = 16 << 20
WORKBOOK_BYTES = 200_000_000
UNPACKED_BYTES = 1_000_000_000  # of a workbook
SHEET_CELLS = 30_000_000  # in the rectangle that a sheet's values span

# Each of these chooses between two ways to the same rows, for speed or to save memory.
LOADED = 30_000_000  # values: up to this a file is loaded, so that every job can be done on it
COPIED_VALUES = 500_000  # up to this a copy of a table is harmless, and faster than avoiding one
ADJACENT_COLUMNS = 20  # this many of one type are taken from pandas together, and not one by one
THREADED_ROWS = 20_000  # a file's shorter columns are read before a thread could be woken
SCANNED_SHARE = 0.25  # with more of a large array's columns in use, all are checked at once


def check_width(columns: int, rows: int = 1) -> None:
    if columns > COLUMNS:
        raise LimitError(
            f"The model would have more than {COLUMNS:,} columns, which is the limit. "
            "Use fewer predictors, levels or interactions."
        )
    if min(rows, columns) * columns > SQUARE**2:
        raise LimitError(
            f"The model has {columns:,} columns, and with {rows:,} rows the limit is "
            f"{max(SQUARE, SQUARE**2 // rows):,}. Use fewer predictors, levels or interactions."
        )


def check_block_width(columns: int) -> None:
    if columns > BLOCK_COLUMNS:
        raise LimitError(
            f"The model has {columns:,} columns, and for data read in blocks the limit is "
            f"{BLOCK_COLUMNS:,}. Use fewer predictors, levels or interactions."
        )


def check_loadable(values: float) -> None:
    if values > LOADABLE:
        raise LimitError(
            f"The file has about {values:,.0f} values, and at most {LOADABLE:,} can be loaded. It "
            f"can be read in blocks only with at most {BLOCK_COLUMNS:,} columns, no groups, and "
            "the response and any weights among its own columns."
        )


def check_file_values(values: float) -> None:
    if values > LOADABLE:
        raise LimitError(
            f"This job loads the whole file, which may hold at most {LOADABLE:,} values. "
            "Use a sample of its rows."
        )


def check_new_rows(rows: int, columns: int) -> None:
    if rows * columns > LOADABLE:
        raise LimitError(
            f"With {columns:,} columns in the model, at most {LOADABLE // columns:,} new rows can "
            "be taken at once. Give them in parts."
        )


def check_spline_values(values: int) -> None:
    if values > SPLINE_VALUES:
        raise LimitError(
            f"A spline's knots are quantiles, and at most {SPLINE_VALUES:,} different values are "
            "kept to find them. Give the knots, as in ns(x, knots=c(10, 20, 50))."
        )


def check_levels(name: str, levels: int) -> None:
    if levels > LEVELS:
        raise LimitError(
            f"'{name}' has more than {LEVELS:,} levels, which is the limit for a factor. "
            "Group its levels, or leave it out of the formula."
        )
