"""What the lasso kept, how many components PLS used, and which bounds bind, as sentences."""

from collections.abc import Iterator

import numpy as np

from shrinkreg.core.layout import INTERCEPT
from shrinkreg.data import Design
from shrinkreg.engine import Solution
from shrinkreg.engine.bounded import binding
from shrinkreg.errors import listing
from shrinkreg.notice import Notice, note
from shrinkreg.shrinkage.shrinker import Shrinker

MOST_NAMED = 12


def kept_and_dropped(design: Design, solution: Solution) -> tuple[list[str], list[str]]:
    """The shrunk terms that left their target, and those that did not."""
    shrunk, moved = np.zeros((2, len(solution.coef)), bool)
    shrunk[solution.problem.shrunk] = True
    moved[solution.problem.shrunk] = solution.shrunk.scaled != 0
    kept, dropped = list[str](), list[str]()
    for term, columns in design.terms.items():
        if any(shrunk[1 + j] for j in columns):
            (kept if any(moved[1 + j] for j in columns) else dropped).append(term)
    return kept, dropped


def about_bounds(design: Design, solution: Solution) -> Iterator[Notice]:
    if (bounds := solution.prepared.coordinates.bounds) is None:
        return
    columns = np.flatnonzero(bounds.matrix[binding(bounds, solution.coef)].any(axis=0))
    if not columns.size:
        yield note("bounds", "The estimate keeps to the bounds by itself.")
        return
    names = listing([INTERCEPT, *design.names][j] for j in columns)
    yield note(
        "bounds",
        f"The estimate is held at a bound on {names}, so it has no standard errors. The unshrunk "
        "estimates and p-values ignore the bounds, and so show whether the data contradict them.",
    )


def headline(design: Design, shrinker: Shrinker, solution: Solution) -> str:
    """Empty unless the shrinker keeps some terms or components, and drops the others."""
    if (r := solution.tuned.values.get("r")) is not None:
        rank = int(solution.problem.p)
        return f"The fit uses {min(int(r), rank):,} of the {rank:,} possible components."
    if not (shrinker.selects and solution.tuned.values):
        return ""
    kept, dropped = kept_and_dropped(design, solution)
    subject, count = f"The {shrinker.title}", len(kept) + len(dropped)
    zero = "zero" if solution.prepared.coordinates.target is None else "the target"
    if not kept:
        return f"{subject} sets every term that it shrinks to {zero}."
    if not dropped:
        return f"{subject} sets no term to {zero}."
    if len(dropped) <= MOST_NAMED:
        which = f", and sets {listing(dropped, most=MOST_NAMED)} to {zero}"
    elif len(kept) <= MOST_NAMED:
        which = f" ({listing(kept, most=MOST_NAMED)}), and sets the rest to {zero}"
    else:
        which = f", and sets the rest to {zero}"
    return (
        f"{subject} keeps {len(kept):,} of {count:,} terms{which}. A dropped term may still "
        "matter: a correlated one can stand in for it, and other rows might choose otherwise."
    )
