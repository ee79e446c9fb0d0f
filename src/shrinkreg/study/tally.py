"""Sums over replications that can be merged, and the record of a cell that they become."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shrinkreg.core.arrays import Array, dot, ratio, times
from shrinkreg.core.status import Status

Measures = dict[str, Array]  # by column; a mean's standard error is under its name + "_se"

# Arrays by "part/name", for D draws, M methods, and G settings of k and d with E estimators each:
#   each (D, M); versus (D, G, E), against the first estimator;
#   pairs (G, E, E), over all draws; kept (D, M, reps, ...).
Record = dict[str, Array]

TIE = 1e-9  # squared errors this close, relatively, differ by rounding
CAUSES = {cause: str(cause.name).lower() for cause in Status}


@dataclass(frozen=True)
class Tally:
    """For M methods, q scored coefficients and G settings of k and d with E estimators each."""

    scores: tuple[str, ...]  # the first is the squared error
    count: Array  # (M,) replications that gave an estimate
    total: Array  # (scores, M)
    scatter: Array  # (scores, M) squares about the mean
    sums: Measures  # merged by addition; "each/..." is recorded as it is, and "mean/..." over count
    kept: list[dict[str, Array]]  # (M, R, ...) from each batch

    @staticmethod
    @np.errstate(over="ignore", invalid="ignore")
    def of(errors: Array, scores: Mapping[str, Array], status: Array, index: Array) -> Tally:
        """From `errors` (M, q, R), and `scores` and `status` (M, R). Failures hold zeros."""
        loss, reps = scores["mse"], status.shape[-1]
        ok = status == 0 if status.any() else None
        count = np.full(len(loss), reps) if ok is None else ok.sum(axis=-1)
        total = np.array([score.sum(axis=-1) for score in scores.values()])
        scatter = np.empty_like(total)
        for i, score in enumerate(scores.values()):
            centred = score - ratio(total[i], count)[:, None]
            scatter[i] = np.vecdot(centred, centred if ok is None else centred * ok)
        pairs = [_pairs(loss[group], None if ok is None else ok[group]) for group in index]
        sums = {name: np.array([group[name] for group in pairs]) for name in pairs[0]}
        sums["error"] = errors.sum(axis=-1)
        sums["error_error"] = errors @ errors.mT
        sums["error_loss"] = (errors @ loss[..., None])[..., 0]
        sums["each/failed"] = reps - count
        for cause, name in CAUSES.items():
            failed = 0 * count if ok is None else _count(status & int(cause))
            sums[f"each/cause/{name}"] = failed
        return Tally(tuple(scores), count, total, scatter, sums, kept=[])

    @np.errstate(over="ignore", invalid="ignore")
    def merge(self, other: Tally) -> Tally:
        count = self.count + other.count
        gap = ratio(self.total, self.count) - ratio(other.total, other.count)
        between = gap**2 * self.count * ratio(other.count, count)
        return Tally(
            self.scores,
            count,
            self.total + other.total,
            self.scatter + other.scatter + between,
            {name: value + other.sums[name] for name, value in self.sums.items()},
            self.kept + other.kept,
        )

    @np.errstate(all="ignore")
    def means(self) -> Measures:
        """(M,) each, NaN where too few replications gave an estimate."""
        count, sums = self.count, self.sums
        measures = {}
        for name, total, scatter in zip(self.scores, self.total, self.scatter, strict=True):
            measures[name], measures[f"{name}_se"] = total / count, _se(scatter / count, count)
        mse, several = measures["mse"], np.where(count > 1, count, np.nan)[:, None]
        bias = sums["error"] / several
        covariance = sums["error_error"] / several[..., None] - bias[:, None] * bias[..., None]
        with_loss = sums["error_loss"] / several - bias * mse[:, None]

        def along(direction: Array) -> Array:
            return dot(direction, times(covariance, direction))

        # These are functions of means, so their standard errors come by the delta method.
        squared = dot(bias, bias)
        spread = self.scatter[0] / count - 4 * dot(bias, with_loss) + 4 * along(bias)
        return measures | {
            "bias": np.sqrt(squared),
            "bias_se": _se(ratio(along(bias), squared), count),
            "abs_bias": np.abs(bias).sum(axis=-1),
            "abs_bias_se": _se(along(np.sign(bias)), count),
            "variance": np.maximum(mse - squared, 0),
            "variance_se": _se(spread, count),
        }

    @np.errstate(all="ignore")
    def differences(self) -> tuple[Array, Array]:
        """(G, E, E): each estimator's squared error less each other's, and its standard error."""
        both = self.sums["both"]
        mean = self.sums["difference"] / both
        return mean, _se(self.sums["difference2"] / both - mean**2, both)

    @np.errstate(all="ignore")
    def record(self) -> Record:
        """One draw's part of its cell's record, but for the pairs."""
        sums, (difference, se) = self.sums, self.differences()
        loss = sums["loss"] / sums["both"]
        record = {name: total for name, total in sums.items() if name.startswith("each/")}
        for name in (name for name in sums if name.startswith("mean/")):
            record[name.replace("mean/", "each/")] = sums[name] / self.count
        record |= {f"each/{name}": mean for name, mean in self.means().items()}
        for name in self.kept[0] if self.kept else ():
            record[f"kept/{name}"] = np.concatenate([batch[name] for batch in self.kept], axis=1)
        return record | {
            "versus/difference": difference[..., 0].copy(),
            "versus/difference_se": se[..., 0].copy(),
            "versus/beats": sums["beats"][..., 0].copy(),
            "versus/wins": sums["wins"],
            "versus/paired_mse": loss[..., 0].copy(),
            "versus/reference_mse": loss[..., 0, :].copy(),
        }


def _se(variance: Array, count: Array) -> Array:
    return np.sqrt(np.maximum(variance, 0) / np.where(count > 1, count - 1, np.nan))


def _pairs(loss: Array, ok: Array | None) -> Measures:
    """Sums for every pair of estimators, over the replications in which both gave an estimate."""
    products = loss @ loss.T
    if ok is None:
        both = np.full(products.shape, loss.shape[1])
        first, squares = loss.sum(axis=-1, keepdims=True), products.diagonal()[:, None]
    else:
        weights = ok.T.astype(float)
        both, first, squares = (ok @ weights).astype(int), loss @ weights, loss**2 @ weights
        loss = np.where(ok, loss, np.nan)
    nearest = loss <= (1 + TIE) * np.fmin.reduce(loss, axis=0)
    return {
        "both": both,
        "loss": np.broadcast_to(first, both.shape),
        "difference": first - first.T,
        "difference2": squares + squares.T - 2 * products,
        "beats": np.array([_count((1 + TIE) * row < loss) for row in loss]),
        "wins": shared_wins(nearest),
    }


def shared_wins(best: Array) -> Array:
    """Each rival's total, from flags (rivals, contests). Those who tie share the win."""
    wins = _count(best)
    if wins.sum() == np.count_nonzero(best.any(axis=0)):  # no ties, which is quicker to count
        return wins.astype(float)
    return best @ ratio(1, best.sum(axis=0))


def _count(flags: Array) -> Array:
    """Along the last axis, eight at a time."""
    return np.bitwise_count(np.packbits(flags, axis=-1)).sum(axis=-1, dtype=int)


@dataclass
class Average:
    """A measure's mean over draws of X, skipping those in which it has no value."""

    count: Array | float = 0.0
    mean: Array | float = 0.0
    scatter: Array | float = 0.0
    within: Array | float = 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, value: Array, se: Array) -> None:
        known = ~np.isnan(value)
        self.count = self.count + known
        gap = np.where(known, value - self.mean, 0)
        self.mean = self.mean + ratio(gap, self.count)
        self.scatter = self.scatter + gap**2 * (1 - ratio(1, self.count))
        self.within = self.within + np.where(known, se**2, 0)

    @np.errstate(all="ignore")
    def result(self) -> tuple[Array, Array]:
        """The mean, and a standard error that counts the draws of X as random too.

        With few draws their spread can fall short of even the replications' noise, hence the max.
        """
        count = np.where(self.count, self.count, np.nan)
        se = np.fmax(_se(self.scatter / count, count), np.sqrt(self.within) / count)
        return self.mean + 0 * count, se


class Recorder:
    """Takes a cell's batches in any order, and holds only those that came before their turn."""

    def __init__(self, batches_per_draw: int) -> None:
        self.batches_per_draw = batches_per_draw
        self.merged = 0
        self.early: dict[int, list[Tally]] = {}
        self._draw: Tally | None = None  # the draw under way
        self._by_draw: dict[str, list[Array]] = defaultdict(list)
        self._pairs: dict[str, Array | int] = {"both": 0, "beats": 0}
        self._difference = Average()

    def add(self, first: int, batches: list[Tally]) -> None:
        self.early[first] = batches
        while self.merged in self.early:
            for batch in self.early.pop(self.merged):
                self._draw = self._draw.merge(batch) if self._draw else batch
                self.merged += 1
                if self.merged % self.batches_per_draw == 0:
                    self._close(self._draw)

    def _close(self, draw: Tally) -> None:
        for name, array in draw.record().items():
            self._by_draw[name].append(array)
        self._pairs = {name: total + draw.sums[name] for name, total in self._pairs.items()}
        self._difference.add(*draw.differences())
        self._draw = None

    def record(self) -> Record:
        difference, se = self._difference.result()
        pairs = self._pairs | {"difference": difference, "difference_se": se}
        record = {name: np.array(arrays) for name, arrays in self._by_draw.items()}
        return record | {f"pairs/{name}": np.asarray(array) for name, array in pairs.items()}
