"""Score tests of whether a predictor has the same slope at every threshold.

The alternative adds xⱼ γⱼₖ to each threshold k but the first. The scores' variance is taken from
the rows themselves (Boos 1992), so it holds with weights and clusters, and no model is refitted.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from shrinkreg.bases.glm.surface import predictor
from shrinkreg.bases.joint.surface import JointSurface
from shrinkreg.bases.result import Listing
from shrinkreg.core.arrays import Array, add_each, ratio
from shrinkreg.core.rows import Rows
from shrinkreg.errors import listing
from shrinkreg.notice import Notice, note

MOST_DF = 300
MOST_WORK = 2e9  # rows × df², beyond which a summary would be kept waiting
LEVEL = 0.01  # of the note, for all the predictors together
ALL = "all together"


class Parallel(NamedTuple):
    """For each predictor, and last for all of them."""

    names: Sequence[str]
    chi2: Array
    df: Array
    p: Array

    @staticmethod
    def of(surface: JointSurface, theta: Array, names: Sequence[str]) -> Parallel | None:
        """At the maximum `theta` (1, rank). None with nothing to test, or too much."""
        from scipy.special import chdtrc

        width, further = len(names), len(surface.likelihood.own_names) - 1
        size, rows = width * further, surface.rows
        if not 0 < size <= MOST_DF or (isinstance(rows, Rows) and len(rows) * size**2 > MOST_WORK):
            return None
        score, variance = _efficient_score(surface, theta)
        tested = [*np.arange(size).reshape(width, further), np.arange(size)]
        chi2, df = np.array([_statistic(score[j], variance[np.ix_(j, j)]) for j in tested]).T
        return Parallel(names, chi2, df.astype(int), chdtrc(np.where(df > 0, df, np.nan), chi2))

    def listing(self, assumption: str) -> Listing:
        shown = slice(None if self.names[1:] else -1)
        columns = {"chi2": self.chi2[shown], "df": self.df[shown], "p_value": self.p[shown]}
        label = "robust score tests that a predictor has the same slope at every threshold"
        return Listing(f"Check of {assumption}", label, [*self.names, ALL][shown], columns)

    def notes(self, assumption: str, response: str) -> Iterator[Notice]:
        alone = self.p[:-1] < LEVEL / (2 * len(self.names))
        if alone.any() or self.p[-1] < LEVEL / 2:
            names = [name for name, found in zip(self.names, alone, strict=True) if found]
            which = f"slopes of {listing(names, most=4)}" if names else "slopes"
            yield note(
                "not_parallel",
                f"The {which} differ between the thresholds of '{response}', against the "
                f"assumption of {assumption}. A slope is then an average over the thresholds. To "
                'see each, fit base="logistic" to whether the response is above it.',
            )


def _efficient_score(surface: JointSurface, theta: Array) -> tuple[Array, Array]:
    """The score in γ, and its variance once the model's own coefficients are estimated."""
    likelihood, means = surface.likelihood, surface.basis.means
    on_columns, own = surface.basis.split(theta)

    def of_block(block: Rows, columns: Array) -> tuple:
        x, eta = block.matrix - means, predictor(block, columns, on_columns)
        copies = np.ones(len(block)) if block.copies is None else block.copies
        terms = likelihood.terms(replace(block, copies=None), eta, own)
        further = (x[:, :, None] * terms.own_score[0, 1:].T[:, None]).reshape(len(x), -1)
        scores = np.c_[further, columns[:, 1:] * terms.score.T, terms.own_score[0].T]
        # The curvatures are linear in the weights, so weighting by xⱼ gives those between γⱼ and θ.
        coupling = []
        for column in x.T:
            parts = (replace(block, copies=copies * np.maximum(s * column, 0)) for s in (1, -1))
            up, down = (likelihood.terms(part, eta, own) for part in parts)
            with_slopes = (up.cross - down.cross)[0] @ columns[:, 1:]
            coupling.append(np.c_[with_slopes, (up.own_curvature - down.own_curvature)[0]][1:])
        if "groups" in block.extra:
            totals = np.zeros((clusters, scores.shape[1]))
            np.add.at(totals, block.extra["groups"], scores * copies[:, None])
            return copies @ scores, np.concatenate(coupling), totals
        return copies @ scores, np.concatenate(coupling), (scores.T * copies) @ scores

    groups = surface.rows.extra.get("groups") if isinstance(surface.rows, Rows) else None
    clusters = 0 if groups is None else int(groups.max()) + 1
    score, coupling, spread = surface.reduce(of_block, add_each)
    information = surface.at(theta).curvature[0, 1:, 1:]
    adjusted = np.c_[np.eye(len(coupling)), -np.linalg.solve(information, coupling.T).T]
    return adjusted @ score, adjusted @ (spread.T @ spread if clusters else spread) @ adjusted.T


def _statistic(score: Array, variance: Array) -> tuple[float, int]:
    """χ² and its degrees of freedom, in the directions in which the score varies."""
    scale = ratio(1, np.sqrt(variance.diagonal().clip(0)))
    values, vectors = np.linalg.eigh(variance * np.outer(scale, scale))
    kept = values > 1e-9
    return float(((score * scale) @ vectors[:, kept]) ** 2 @ (1 / values[kept])), int(kept.sum())
