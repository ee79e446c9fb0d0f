"""Dask arrays and frames. Each block is reduced where it lies, and only the results travel."""

from collections.abc import Mapping
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from shrinkreg.core.threads import single_threaded_blas
from shrinkreg.data.blocks.passes import BlockSource, BlockTask, RowBlock, progress_bar, stacked
from shrinkreg.data.columns import is_a
from shrinkreg.errors import DataError

T = TypeVar("T")

HEAD_ROWS = 1000  # enough to tell a factor from row labels
FAN_IN = 8  # results that one task merges


def open_dask(data: Any, vectors: Mapping[str, Any]) -> tuple[RowBlock, BlockSource]:
    """The first rows, and the source of all the blocks."""
    import dask

    parts = _parts(data)
    beside = {role: _beside(role, vector, data) for role, vector in vectors.items()}
    blocks = [
        dask.delayed(RowBlock)(part, f"block {i}", {role: v[i] for role, v in beside.items()})
        for i, part in enumerate(parts)
    ]
    head: list[RowBlock] = []
    while len(head) < len(blocks) and sum(len(block.data) for block in head) < HEAD_ROWS:
        head += dask.compute(*blocks[len(head) : 2 * len(head) + 1])
    joined = {role: stacked([block.vectors[role] for block in head]) for role in vectors}
    return RowBlock(stacked([block.data for block in head]), "", joined), partial(_run, blocks)


def _parts(collection: Any) -> list[Any]:
    if not is_a(collection, "dask.array", "Array"):
        return collection.to_delayed()
    whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
    return list(whole_rows.to_delayed().ravel())


def _lengths(collection: Any) -> tuple[int, ...]:
    import dask

    if is_a(collection, "dask.array", "Array") and not np.isnan(collection.shape[0]):
        return collection.chunks[0]
    return dask.compute(*map(dask.delayed(len), _parts(collection)))


def _beside(role: str, vector: Any, data: Any) -> list[Any]:
    """A vector, cut where the data are."""
    import dask
    import dask.array as da

    if is_a(vector, "dask.dataframe", "Series", "DataFrame"):
        if is_a(data, "dask.dataframe", "Series", "DataFrame"):
            if vector.npartitions != data.npartitions:
                raise DataError(
                    f"'{role}' is not partitioned like the data. Put it in their frame."
                )
            return _parts(vector)  # each pair's indexes are compared when it is read
        vector = vector.to_dask_array(lengths=True)
    lengths = _lengths(data)
    if isinstance(vector, da.Array) and np.isnan(vector.shape[0]):
        vector = vector.copy().compute_chunk_sizes()
    if len(vector) != sum(lengths):
        raise DataError(
            f"'{role}' has {len(vector):,} values, but the data have {sum(lengths):,} rows."
        )
    if isinstance(vector, da.Array):
        return _parts(vector.rechunk({0: lengths}))
    rows = getattr(vector, "iloc", vector)
    cuts = pairwise(np.cumsum([0, *lengths]).tolist())
    return [dask.delayed(rows[start:stop], traverse=False) for start, stop in cuts]


def _run(blocks: list[Any], task: BlockTask[T]) -> T:
    import dask

    job = dask.delayed(task, traverse=False)  # sent once, not with each block
    results = [job.apply(block) for block in blocks]
    while len(results) > 1:
        results = [job.combine(*results[i : i + FAN_IN]) for i in range(0, len(results), FAN_IN)]
    with single_threaded_blas(), progress_bar(task.number):
        return results[0].compute()
