"""A cell's record: its batches, merged in order and reduced to what the results need."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from shrinkreg.core.arrays import Array
from shrinkreg.study.batches import BatchResult
from shrinkreg.study.jobs import Job
from shrinkreg.study.tally import CAUSES, Average, Tally

# Arrays by "part/name", for D draws, M methods, and G settings of k and d with E estimators each:
#   each (D, M); versus (D, G, E), against the first estimator;
#   pairs (G, E, E), over all draws; kept (D, M, reps, ...).
Record = dict[str, Array]

COUNTED = ("failed", "fallbacks", *(f"cause/{name}" for name in CAUSES.values()))


class Recorder:
    """Takes a cell's batches in any order, and holds only those that came before their turn."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.merged = 0
        self.early: dict[int, list[BatchResult]] = {}
        self._draw: list[BatchResult] = []
        self._tally: Tally | None = None
        self._by_draw: dict[str, list[Array]] = defaultdict(list)
        self._pairs: dict[str, Array | int] = {"both": 0, "beats": 0}
        self._difference = Average()

    @property
    def finished(self) -> bool:
        return self.merged == self.job.batches

    def add(self, first: int, batches: list[BatchResult]) -> None:
        self.early[first] = batches
        while self.merged in self.early:
            for batch in self.early.pop(self.merged):
                self._merge(batch)

    def _merge(self, batch: BatchResult) -> None:
        tally = self._tally.merge(batch.tally) if self._tally else batch.tally
        if batch.exact or batch.kept:
            self._draw.append(batch)
        self.merged += 1
        self._tally = tally
        if self.merged % self.job.batches_per_draw == 0:
            self._close_draw(tally, self._draw)
            self._tally, self._draw = None, []

    def _close_draw(self, tally: Tally, batches: list[BatchResult]) -> None:
        sums, (difference, se) = tally.sums, tally.differences()
        with np.errstate(all="ignore"):
            loss = sums["loss"] / sums["both"]
        parts = {
            "each": tally.means() | batches[0].exact | {name: sums[name] for name in COUNTED},
            "versus": {
                "difference": difference[..., 0].copy(),
                "difference_se": se[..., 0].copy(),
                "beats": sums["beats"][..., 0].copy(),
                "wins": sums["wins"],
                "paired_mse": loss[..., 0].copy(),
                "reference_mse": loss[..., 0, :].copy(),
            },
            "kept": {
                name: np.concatenate([batch.kept[name] for batch in batches], axis=1)
                for name in batches[0].kept
            },
        }
        for part, arrays in parts.items():
            for name, array in arrays.items():
                self._by_draw[f"{part}/{name}"].append(array)
        self._pairs = {name: total + sums[name] for name, total in self._pairs.items()}
        self._difference.add(difference, se)

    def record(self) -> Record:
        difference, se = self._difference.result()
        pairs = self._pairs | {"difference": difference, "difference_se": se}
        record = {name: np.array(arrays) for name, arrays in self._by_draw.items()}
        return record | {f"pairs/{name}": np.asarray(array) for name, array in pairs.items()}
