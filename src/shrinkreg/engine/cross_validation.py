"""Cross-validation: the folds, the bases fitted to them, and the loss on the rows held out.

The rules `cv` and `loo` use these to tune a shrinker (see `holdout`). `refit` and `score`
judge whole methods, whose scaling, base and tuning are all repeated in every fold.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.arrays import Array, add_each, dot, side_by_side
from shrinkreg.core.basis import Basis
from shrinkreg.core.caching import cached_property
from shrinkreg.core.factor import Factor, factorise, merge_each, without_each
from shrinkreg.core.periods import periods_of
from shrinkreg.core.rows import Rows, batch_shape, by_row, linear_predictor
from shrinkreg.core.sizes import BLOCK_VALUES
from shrinkreg.core.spectrum import EIGEN_ORDER
from shrinkreg.core.threads import map_reduce
from shrinkreg.engine.prepared import BaseCache
from shrinkreg.engine.solution import Solution
from shrinkreg.engine.unseen import indicators_among, unseen

FOLDS = 10
MOST_LOST = 0.5  # the share that may go unscored for the sake of time order or whole clusters
BATCH_VALUES = 200_000  # in the folds that are fitted as one batch; beyond, singly is as fast
FEWEST_IN_BATCH = 4  # folds; fewer gain nothing from sharing their calls
STRETCH_VALUES = 4 * BLOCK_VALUES  # copied at once when rows are sorted into folds

Kind = Literal["plain", "clustered", "ordered"]
Procedure = Callable[[BaseCache], Solution]  # a whole method, from training rows to an estimate
# From rows, their linear predictors (procedures, n) and the auxiliary coefficients behind those
# (procedures, n, auxiliary), to losses (procedures, n) before the weights.
RowLoss = Callable[[Rows, Array, Array], Array]


@dataclass(frozen=True)
class Folds:
    """Masks (folds, ..., n) of the rows that each fold trains on and is scored on.

    A row with counts is split among the folds as its copies in the long table would be, so `rows`
    then has a row for each piece.
    """

    rows: Rows
    train: Array
    test: Array
    kind: Kind = "plain"
    groups: Array | None = None  # each row's cluster
    spare: bool = False  # the last fold has the rows that cannot be predicted, and is not scored

    @staticmethod
    def of(
        rows: Rows,
        count: int = FOLDS,
        ordered: bool = False,
        groups: Array | None = None,
        free: Sequence[int] = (),
    ) -> Folds:
        """At most `count` folds, and any spare one. `groups` numbers each row's cluster from 0, in
        place of any clusters that the rows carry.

        The `free` coefficients have no estimate without rows of their own. So time order gives way
        to effects of periods, and whole clusters give way to effects of clusters.
        """
        indicators = indicators_among(rows, free)
        if (periods := periods_of(rows)) is not None or ordered:
            folds = Folds._forecasts(rows, periods, count)
            if ordered or indicators is None or folds._spoilt(indicators) <= MOST_LOST:
                return folds
        if groups is None and "groups" in rows.extra:
            groups = np.unique_inverse(rows.extra["groups"])[1]
            groups = groups if groups.any() else None
        if groups is not None:  # held out whole, since a row's fellows would give its error away
            folds = Folds._in_turn(rows, groups, count, "clustered", groups)
            if (lost := folds._unseen(indicators)).mean() <= MOST_LOST:
                return folds._with_spare(lost)
            rows = replace(rows, extra={**rows.extra, "groups": groups})
        rows, units = _dealt(rows, count) if rows.has_counts else (rows, _ranks(rows))
        groups = None if groups is None else rows.extra["groups"]
        folds = Folds._in_turn(rows, units, count, "plain", groups)
        return folds._with_spare(folds._unseen(indicators_among(rows, free)))

    @staticmethod
    def _forecasts(rows: Rows, periods: Array | None, count: int) -> Folds:
        """Each stretch of the later half is forecast from all that came before it, in any unit.
        The rows of an outer fold end where that fold's training does."""
        ranks = np.arange(len(rows)) if periods is None else np.unique_inverse(periods)[1]
        n = 1 + (ranks if rows.copies is None else ranks * (rows.copies > 0)).max(axis=-1)
        edges = np.unique(np.linspace((n + 1) // 2, n, count + 1).round(), axis=0)
        before = ranks < edges[..., None]
        return Folds(rows, before[:-1], before[1:] & ~before[:-1], "ordered")

    @staticmethod
    def _in_turn(rows: Rows, units: Array, count: int, kind: Kind, groups: Array | None) -> Folds:
        count = min(count, int(units.max()) + 1)
        test = units % count == np.arange(count).reshape(-1, *(1,) * units.ndim)
        return Folds(rows, ~test, test, kind, groups)

    def _unseen(self, indicators: Array | None) -> Array:
        if indicators is None:
            return np.zeros((), bool)
        return unseen(self.rows, indicators, self.train, self.test)

    def _spoilt(self, indicators: Array) -> float:
        """The share of the folds that hold out a row which cannot be predicted."""
        lost = self._unseen(indicators)
        return float(np.mean([(test & lost).any(axis=-1) for test in self.test]))

    def _with_spare(self, lost: Array) -> Folds:
        """One row that cannot be predicted would cost its whole fold, so such rows go apart."""
        if not (
            lost.any() and (rest := [own for test in self.test if (own := test & ~lost).any()])
        ):
            return self
        test = np.array([*rest, lost])
        return replace(self, train=~test, test=test, spare=True)

    @staticmethod
    def one_by_one(rows: Rows, count: int, ordered: bool = False) -> Folds:
        """A fold for each of the `count` rows of the long table, whatever their clusters."""
        if not rows.has_counts:
            return Folds.of(rows, count, ordered, np.arange(count))
        extra = {name: values for name, values in rows.extra.items() if name != "groups"}
        return Folds.of(replace(rows, extra=extra), count)

    def __len__(self) -> int:
        return len(self.train)

    @property
    def scheme(self) -> str:
        """How rows are held out, as it reads in a sentence."""
        if self.kind == "ordered":
            return f"forecasts of the later half, in {len(self)} steps"
        if self.kind == "clustered":
            return f"{len(self) - self.spare}-fold cross-validation, by whole clusters"
        count, within = len(self) - self.spare, ", within clusters" * (self.groups is not None)
        if count == self.rows.count - self.spare * self.test[-1].sum():
            return f"leave-one-out cross-validation{within}"
        return f"{count}-fold cross-validation{within}"

    @cached_property
    def batch(self) -> tuple[int, ...]:
        return batch_shape(self.rows)

    @property
    def values_per_fold(self) -> int:
        """The size of one member's design matrix."""
        return len(self.rows) * (self.rows.width + 1)

    @property
    def scored(self) -> Folds:
        """Without the spare fold."""
        end = len(self) - self.spare
        return replace(self, train=self.train[:end], test=self.test[:end], spare=False)

    def split(self, most: int) -> list[Folds]:
        """In groups of nearly equal size, of at most `most` folds."""
        count = math.ceil(len(self) / max(most, 1))
        masks = zip(
            np.array_split(self.train, count), np.array_split(self.test, count), strict=True
        )
        return [replace(self, train=train, test=test) for train, test in masks]

    def training_rows(self) -> Rows:
        """Every fold of every member of the rows, as one batch in which the fold varies fastest."""
        shared = self.rows.map_arrays(lambda a: a if a.ndim == 1 else self.for_each_fold(a))
        return _masked(shared, self.as_batch(self.train))

    def for_each_fold(self, values: Array) -> Array:
        """From each member's values (..., k) to those of the batch, (members × folds, k)."""
        return self.as_batch(values[None])

    def as_batch(self, values: Array) -> Array:
        """From (folds, ..., k) to (members × folds, k)."""
        shape = (*self.batch, len(self), values.shape[-1])
        return np.broadcast_to(np.moveaxis(values, 0, -2), shape).reshape(-1, shape[-1])

    @cached_property
    def with_all_rows(self) -> BaseCache | None:
        """All the rows and then each fold, as one batch, where that is small. Tuning a small batch
        costs little more than tuning one member, so the fit to all the rows can take its values."""
        if (len(self) + 1) * self.values_per_fold > BATCH_VALUES or self.rows.width >= EIGEN_ORDER:
            return None
        return BaseCache(_masked(self.rows, np.vstack([np.ones(len(self.rows)), self.train])))

    def caches(self, bases: Iterable[Base]) -> Iterator[BaseCache]:
        """The folds in order, ready to fit: small ones in batches, and large ones singly."""
        at_once = BATCH_VALUES // self.values_per_fold
        if self.with_all_rows:
            yield self.with_all_rows
        elif at_once >= min(len(self), FEWEST_IN_BATCH) and not self._wide:
            yield from (BaseCache(part.training_rows()) for part in self.split(at_once))
        else:
            yield from self.singly(bases)

    @property
    def _wide(self) -> bool:
        """Whether rows of weight 0 would leave a singular factor, which is slow to decompose."""
        return len(self.rows) < 2 * self.rows.width and self.kind != "ordered"

    def singly(self, bases: Iterable[Base]) -> Iterator[BaseCache]:
        """The folds in order, one at a time."""
        mergeable = [base for base in bases if base.closed_form]
        merge = mergeable and self.kind != "ordered" and not self._wide
        factors = _merged_factors(self) if merge else None
        for fold, train in enumerate(self.train):
            rows = self.rows.select(train) if self._wide else _masked(self.rows, train)
            known = dict.fromkeys(mergeable, BaseFit(factors[fold])) if factors else None
            yield BaseCache(rows, known)


def _masked(rows: Rows, train: Array) -> Rows:
    return replace(rows, copies=train * (1.0 if rows.copies is None else rows.copies))


def _order(rows: Rows, counts: Array | None = None) -> Array:
    """By response, then by leverage. Dealing rows out in this order balances the folds, and needs
    no seed: neither the order of rows and columns nor their units can change it."""
    keys = [rows.y, rows.extra["status"]] if "status" in rows.extra else [rows.y]  # events apart
    if not (np.diff(np.sort(rows.y), axis=-1) == 0).any():
        return np.lexsort(np.broadcast_arrays(*keys)) if keys[1:] else rows.y.argsort(axis=-1)
    plain = Rows(rows.x, np.zeros(len(rows)), copies=counts)
    basis = Basis.of(factorise(plain), intercept=True)
    leverage = by_row(plain, lambda block: dot(q := basis.columns(block), q))
    leverage = leverage.astype(np.float32)  # so that rounding breaks no tie
    return np.lexsort(np.broadcast_arrays(leverage, *keys))


def _ranks(rows: Rows) -> Array:
    order = _order(rows)
    ranks = np.empty_like(order)
    np.put_along_axis(ranks, order, np.arange(len(rows)), axis=-1)
    return ranks


def _dealt(rows: Rows, count: int) -> tuple[Rows, Array]:
    """The rows' copies dealt out one by one: the pieces that they fall into, and each one's fold.
    A fraction of a copy takes that share of a turn, so the folds are continuous in the counts."""
    assert rows.copies is not None
    counts = np.atleast_2d(rows.copies).max(axis=0)  # a batch's members differ in what they mask
    order = _order(rows, counts)
    rounds, turns = np.divmod(np.r_[0, counts[order].cumsum()][:, None], count)
    held = np.diff(rounds + np.clip(turns - np.arange(count), 0, 1), axis=0)
    place, fold = np.nonzero(held > 0)
    pieces = rows.select(order[place])
    return replace(pieces, copies=pieces.copies / counts[order[place]] * held[place, fold]), fold


def _merged_factors(folds: Folds) -> list[Factor]:
    """Every fold's least-squares factor in one pass, from those of the held-out parts."""
    rows = folds.rows

    def parts_of(stretch: slice) -> list[Factor | None]:
        block = rows[stretch]
        masks = folds.test[:, stretch]
        return [factorise(block.select(mask)) if mask.any() else None for mask in masks]

    size = max(STRETCH_VALUES // (rows.width + 1), 4 * len(folds) * rows.width)
    stretches = [slice(start, start + size) for start in range(0, len(rows), size)]
    return without_each([part for part in map_reduce(parts_of, merge_each, stretches) if part])


def held_out_loss(base: Base, sigma: Array, rows: Rows, eta: Array, auxiliary: Array) -> Array:
    """The base's own loss for each row, before the weights. `sigma` is that of all the rows."""
    if rows.weights is not None:  # which are inverse variances
        sigma = sigma / np.sqrt(np.maximum(rows.weights, 1e-300))
    return base.held_out_loss(rows, eta, auxiliary, sigma)


def added_cost(base: Base, rows: Rows, test: Array) -> Callable[[Array], Array]:
    """Where rows are coupled: what those in `test` add to the cost of the others, given the linear
    predictors of them all (Verweij and van Houwelingen 1993). That suits even a fold of one row."""
    whole, training = base.coupled_costs(rows), base.coupled_costs(_masked(rows, ~test))
    return lambda eta: whole(eta).cost - training(eta).cost


class HeldOutScores(NamedTuple):
    mean: Array  # (procedures,) the loss per row; NaN if it fails in any fold
    cov: Array  # (procedures, procedures) of the means; right only for their differences
    failed: Array  # (procedures,) the folds in which it has no estimate
    dropped: int  # folds in which no procedure has one, and which count for none


def score_as(
    base: Base, sigma: float, folds: Folds, coef: Array, fails: Array, scales: Array | float = 1.0
) -> HeldOutScores:
    """`score`, by the base's own loss times each procedure's `scales` (procedures, 1)."""
    if not base.coupled:
        loss = partial(held_out_loss, base, np.asarray(sigma))
        return score(folds, coef, fails, lambda *block: scales * loss(*block))
    # The losses ride with the rows, which are scored a block at a time.
    rows = replace(folds.rows, extra={"losses": scales * _unexplained(base, folds, coef, fails)})
    return score(replace(folds, rows=rows), coef, fails, lambda block, *_: block.extra["losses"])


def _unexplained(base: Base, folds: Folds, coef: Array, fails: Array) -> Array:
    """(procedures, n): losses with the mean exp(-deviance saved / events), and its standard error.

    Most of a partial deviance is beyond any model's reach, so a share of it would mean little.
    This is 1 without predictors, and falls toward 0 as a residual variance does.
    """
    rows, excess = folds.rows, np.zeros((coef.shape[1], len(folds.rows)))
    weights = rows.weights_or_ones
    whole = base.coupled_costs(rows)
    for test, estimates, failed in zip(folds.test, coef, fails, strict=True):
        eta = linear_predictor(rows, np.r_[0 * estimates[:1], estimates * ~failed[:, None]])
        shares = whole(eta).row_costs[:, test]
        missing = added_cost(base, rows, test)(eta) - shares @ weights[test]
        losses = 2 * (shares + missing[:, None] / weights[test].sum())
        excess[:, test] = losses[1:] - losses[0]
    excess /= np.average(base.observed(rows), weights=weights)
    mean = np.average(excess, axis=1, weights=weights)[:, None]
    return np.exp(np.minimum(mean, 100)) * (1 + excess - mean)


def score(folds: Folds, coef: Array, fails: Array, loss: RowLoss) -> HeldOutScores:
    """The held-out loss of what `refit` gives."""
    dropped = np.asarray(fails.all(axis=1))
    if 2 * dropped.sum() > len(folds):  # too few would be left to judge by
        dropped[:] = False
    dropped[-1] |= folds.spare
    held_by = np.where(folds.test[~dropped].any(axis=0), folds.test.argmax(axis=0), -1)
    failed = fails[~dropped].sum(axis=0)
    scored = _masked(folds.rows, held_by >= 0)
    least, total, squares, by_group = _summed_losses(scored, held_by, coef, loss, folds.groups)
    weights = np.asarray(scored.total_weights)
    n, weight = float(scored.count), weights.sum()
    if folds.groups is None:
        scatter = squares - np.outer(total, total) / n
    else:  # the clusters are what is independent
        sizes = np.bincount(folds.groups, weights)
        by_group = by_group - np.outer(total / weight, sizes)
        n, scatter = int(np.count_nonzero(sizes)), by_group @ by_group.T
    cov = scatter * n / max(n - 1, 1) / weight**2
    mean = np.where(failed > 0, np.nan, (least + total) / weight)
    return HeldOutScores(mean, cov, failed, int(dropped.sum()) - folds.spare)


def refit(
    folds: Folds, procedures: Sequence[Procedure], bases: Iterable[Base]
) -> tuple[Array, Array]:
    """The estimates (folds, procedures, coefficients), and where there is none."""
    coef, status = [], []
    for cache in folds.caches(bases):
        solutions = [procedure(cache) for procedure in procedures]
        found = [np.atleast_2d(each.coef) for each in solutions]
        size = max(each.shape[1] for each in found)  # bases differ in their auxiliary coefficients
        coef.append(np.stack([side_by_side(a, np.zeros(size - a.shape[1])) for a in found], axis=1))
        status.append(np.stack([np.atleast_1d(each.status) for each in solutions], axis=1))
    only_folds = slice(-len(folds), None)  # the fit to all the rows may come before them
    return np.concatenate(coef)[only_folds], np.concatenate(status)[only_folds] != 0


def held_out_predictors(rows: Rows, held_by: Array, coef: Array) -> Array:
    """(procedures, n): each row's linear predictor from the fold that holds it out, if any."""
    x, eta = rows.matrix, np.zeros((len(rows), coef.shape[1]))
    for fold in np.unique(held_by[held_by >= 0]):
        which = held_by == fold
        eta[which] = x[which] @ coef[fold, :, 1 : 1 + rows.width].T + coef[fold, :, 0]
    return eta.T if rows.offset is None else eta.T + rows.offset


def _summed_losses(
    rows: Rows, held_by: Array, coef: Array, loss: RowLoss, groups: Array | None
) -> tuple[Array, ...]:
    """The sum of each row's least loss; and the sums, cross-products and sums in any groups of
    each procedure's excess over it. Taking the least out first keeps the digits of small gaps."""
    size = max(2 * BLOCK_VALUES // (rows.width + coef.shape[1]), 1)
    auxiliary = coef[..., 1 + rows.width :].swapaxes(0, 1)
    count = 0 if groups is None else int(groups.max()) + 1

    @np.errstate(all="ignore")  # a wild estimate may overflow, and then simply ranks last
    def of_block(start: int) -> tuple[Array, ...]:
        here = slice(start, start + size)
        block, fold = rows[here], held_by[here]
        losses = loss(block, held_out_predictors(block, fold, coef), auxiliary[:, fold])
        losses = np.fmin(losses, 1e140) * (fold >= 0)
        losses = losses if block.weights is None else losses * block.weights
        least = np.abs(losses).min(axis=0)  # a wild Cox estimate's may be far below 0
        losses -= least
        counted = losses * block.copies
        by_group = [] if groups is None else [np.bincount(groups[here], x, count) for x in counted]
        return least @ block.copies, counted.sum(axis=1), counted @ losses.T, np.array(by_group)

    return map_reduce(of_block, add_each, range(0, len(rows), size))
