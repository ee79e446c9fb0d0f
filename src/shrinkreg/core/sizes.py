"""How much the numerical code works on at once, and how much it keeps. All count array values.

They bound memory and suit the processor's cache, and change results by rounding at most.
"""

BLOCK_VALUES = 500_000  # a block of rows: it stays in the last cache, and repays a thread
CACHE_VALUES = 50_000  # each array of a loop that works on several at once
HELD_VALUES = 400_000  # rows whose columns on a basis are computed once and kept
PAIR_VALUES = 4_000_000  # the pairwise products of columns, which serve a whole batch
