"""Whether a predictor's effect is curved, and the simplest term that follows the curve.

One pass of score tests picks the suspects. The base is then refitted with a spline in each, so a
finding rests on a test of the fit's own kind, and a remedy is named only once it has worked.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shrinkreg.analysis.diagnosis.advice import Check
from shrinkreg.analysis.diagnosis.checks import RowChecks
from shrinkreg.analysis.diagnosis.outliers import LEVEL
from shrinkreg.analysis.diagnosis.residuals import ranks
from shrinkreg.arithmetic import Expression, parts
from shrinkreg.bases import Base
from shrinkreg.core.arrays import Array, ratio
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import shifted
from shrinkreg.core.rows import Rows, by_row
from shrinkreg.data import Design
from shrinkreg.data.expressions import CURVES, Recurrence, operation, variables
from shrinkreg.data.formula import Atom, around_bar, parse
from shrinkreg.data.splines import Seen
from shrinkreg.engine import Prepared, prepare
from shrinkreg.engine.cross_validation import held_out_loss
from shrinkreg.errors import ShrinkregError
from shrinkreg.explain.wording import fixed, p_value, percent, spelt
from shrinkreg.inference import intervals
from shrinkreg.inference.normal import f_tail
from shrinkreg.inference.sandwich import Covariance, robust

ROWS_TESTED = 5_000  # enough to find any curve that matters
MOST_COLUMNS = 500
LEAST_DF = 8  # residual degrees of freedom
SUSPECT = 0.1  # the score test's p-value, allowing for all the predictors, that earns a refit
MOST_SUSPECTS = 2
LEAST_GAIN = 0.03  # the share of the loss that a curve must save, to matter
ENOUGH = 0.85  # of the best remedy's gain, for a simpler one to be preferred
ROWS_FOR_THREE_BENDS = 60


class Slope(NamedTuple):
    """A term that is one numeric column, and whose variables enter in no other shape."""

    atom: Expression
    column: int
    crossed: bool  # it is in an interaction too


@dataclass(frozen=True)
class Trial:
    """The unshrunk base on some rows."""

    rows: Rows
    base: Base
    coordinates: Coordinates

    def with_columns(self, column: int, instead: Array) -> Trial:
        """Those that stand `instead` (k, n) of one column come last."""
        x = np.c_[np.delete(self.rows.matrix, column, axis=1), instead.T]
        return replace(self, rows=replace(self.rows, x=x))

    @cached_property
    def prepared(self) -> Prepared | None:
        try:
            prepared = prepare(self.rows, self.base, self.coordinates)
        except ShrinkregError:
            return None
        return prepared if intervals.usable(prepared) and prepared.problem.nu > 0 else None

    @cached_property
    def scores(self) -> tuple[Array, Array]:
        """Each row's score and curvature."""
        assert self.prepared
        coef = self.prepared.problem.coef(1.0)
        found = self.prepared.base_fit.scores(self.rows, coef, np.zeros((len(coef), 0)))
        return found.score, np.maximum(found.curvature, 0)

    def loss(self, judge: Trial) -> float:
        """On the error scale of the `judge`. Without an estimate it is infinite."""
        if self.prepared is None or judge.prepared is None:
            return np.inf
        rows, coef = self.rows, self.prepared.problem.coef(1.0)
        eta, auxiliary = rows.linear_predictor(coef), coef[None, 1 + rows.width :]
        if self.base.ordered:  # what it minimises is the sum of its squared innovations
            return float(self.prepared.problem.rss)
        losses = held_out_loss(self.base, intervals.sigma(judge.prepared), rows, eta, auxiliary)
        return float(np.sum(losses if rows.weights is None else losses * rows.weights))


def curvature(
    checks: RowChecks, covariance: Covariance | None, held: Container[str]
) -> Check | None:
    """`held` are the columns that are not to be changed."""
    design, n = checks.design, len(checks.rows)
    if checks.rows.width > MOST_COLUMNS or not (slopes := list(_slopes(design, held))):
        return None
    sample = _sample(n, checks.rows.width, checks.base.ordered)
    coordinates = Coordinates(intercept="free" if checks.intercept else "none")
    whole = Trial(checks.rows[sample], checks.base, coordinates)
    # A few outliers at one end can bend a spline, so the test is made without them.
    kept = checks.outliers.rest.kept[sample] | checks.base.ordered
    tested = whole if kept.all() else replace(whole, rows=whole.rows.select(kept))
    # So can a few large errors where the variance is high.
    evened = tested
    if checks.evened is not checks.whole.rows and "unequal variance" not in checks.base.allows_for:
        evened = replace(whole, rows=checks.evened[sample].select(kept))
    x = tested.rows.matrix
    slopes = [slope for slope in slopes if _has_three_values(x[:, slope.column])]
    if not slopes or evened.prepared is None or evened.prepared.problem.nu < LEAST_DF:
        return None

    allowed_for = checks.base.ordered or (covariance and covariance.kind in ("hac", "cluster"))
    places = checks.neighbours.places(n) if checks.neighbours else np.arange(n)
    order = None if allowed_for else _without_copies(tested.rows, places[sample][kept])
    screened = np.minimum(_score_tests(evened, [s.column for s in slopes]) * len(slopes), 1)
    check = Check("curvature", 0.0, float(screened.min()))
    for k in np.argsort(screened)[: min(MOST_SUSPECTS, int((screened < SUSPECT).sum()))]:
        p = min(_refitted_test(evened, slopes[k].column, covariance, order) * len(slopes), 1)
        if p < LEVEL and (found := _advised(checks, slopes[k], p, tested, whole)):
            return found
        check = check if screened[k] > screened.min() else replace(check, p=p)
    return check


def _slopes(design: Design, held: Container[str]) -> Iterator[Slope]:
    recipe = design.recipe
    uses = Counter(name for atom in recipe.atoms for name in set(variables(atom)))
    crossed = {atom for term in recipe.terms if len(term) > 1 for atom in term}
    for atom, *others in recipe.terms:
        alone = all(uses[name] == 1 for name in variables(atom))
        if alone and not (others or atom in recipe.levels or operation(atom) in CURVES):
            own = design.terms.get(recipe.label(atom), ())
            if len(own) == 1 and design.names[own[0]] not in held:
                yield Slope(atom, own[0], atom in crossed)


def _sample(n: int, width: int, ordered: bool) -> slice:
    most = max(ROWS_TESTED, 10 * width)
    step = max(n // most, 1)
    while math.gcd(step, n) > 1:  # so that it falls in step with no panel's periods
        step += 1
    return slice(most) if ordered else slice(None, None, step)


def _without_copies(rows: Rows, places: Array) -> Array:
    """The rows in order, less any that repeat the one before, as in the long table of counts."""
    order = np.argsort(places, kind="stable")
    differs = np.diff(np.c_[rows.matrix, rows.y][order], axis=0).any(axis=1)
    return order[np.r_[True, differs]]


def _has_three_values(x: Array) -> bool:
    return bool(((x > x.min()) & (x < x.max())).any())


def _score_tests(trial: Trial, columns: list[int]) -> Array:
    """The p-value of a cubic in each column's ranks, which follows a log as well as a wave."""
    assert trial.prepared
    rows, fit, problem = trial.rows, trial.prepared.base_fit, trial.prepared.problem
    score, curvature = trial.scores
    root = np.sqrt(curvature)[:, None]

    def weighted(values: Array) -> Array:
        return root * (fit.whiten(rows, values) if trial.base.additive else values)

    places = np.column_stack([ranks(rows.matrix[:, j]) for j in columns]) / len(rows)
    added = weighted(np.stack([places, places**2, places**2 * places], -1).reshape(len(rows), -1))
    model = weighted(shifted(rows, rows.matrix.mean(axis=0)))
    model = ratio(model, np.linalg.norm(model, axis=0))
    sizes, vectors = np.linalg.eigh(model.T @ model)
    basis = model @ (vectors[:, sizes > 1e-10] / np.sqrt(sizes[sizes > 1e-10]))
    floor = 1e-8 * (added**2).sum(axis=0)[::3, None]
    added -= basis @ (basis.T @ added)
    added = added.reshape(len(rows), -1, 3).swapaxes(0, 1)
    sizes, vectors = np.linalg.eigh(added.mT @ added)
    # A row that a robust base does not trust has no curvature, and then counts for nothing.
    residual = ratio(score, root[:, 0])
    explained = ratio(((residual @ added)[:, None] @ vectors)[:, 0] ** 2, sizes * (sizes > floor))
    df, gained = np.maximum((sizes > floor).sum(axis=1), 1), explained.sum(axis=1)
    left = np.maximum(residual @ residual - gained, 1e-12 * gained) / (problem.nu - df)
    if problem.known_dispersion:  # a missed curve can make a few Pearson residuals vast
        left = np.minimum(left, 1)
    return f_tail(ratio(gained / df, left), df, problem.nu - df)


def _spline(x: Array) -> Array:
    """(columns, n): as the formula would make them, with as many bends as the values allow."""
    columns = min(4 if len(x) >= ROWS_FOR_THREE_BENDS else 3, len(np.unique(x)) - 1)
    spline = ("ns", "x", columns)
    return Seen.of(spline, x, None).knots(spline, "").columns(x, natural=True)


def _refitted_test(
    trial: Trial, column: int, covariance: Covariance | None, order: Array | None
) -> float:
    """The p-value of a spline's bends: the larger of the model's and a sandwich's. `order` is that
    of the rows in time, if the sandwich does not allow for it."""
    x = trial.rows.matrix[:, column]
    bends = _spline(x)[1:]
    curved = trial.with_columns(column, np.vstack([x, bends]))
    if (prepared := curved.prepared) is None:
        return 1.0
    groups = trial.rows.extra.get("groups")
    groups = None if groups is None else np.unique_inverse(groups)[1]
    try:
        wide = covariance.described(prepared, groups)[0] if covariance else robust(prepared).normal
    except ShrinkregError:
        return 1.0
    inflation = 1.0
    if order is not None:  # errors that wander bend a slowly moving predictor's effect by chance
        slowest = max(_persistence(bend[order]) for bend in bends)
        carried = max(_persistence(curved.scores[0][order]), 0) * max(slowest, 0)
        inflation = (1 + carried) / (1 - carried)
    picked = np.eye(len(wide.estimate))[1 + curved.rows.width - len(bends) :][: len(bends)]
    tests = (
        normal.of(picked).joint_test(len(bends))
        for normal in (wide, intervals.base_normal(prepared))
    )
    return float(
        np.nan_to_num([f_tail(f / inflation, len(bends), dof) for f, dof in tests], nan=1).max()
    )


def _persistence(values: Array) -> float:
    """The correlation of neighbours, with its bias in short series taken out."""
    values, n = values - values.mean(), len(values)
    rho = float(ratio(values[1:] @ values[:-1], values @ values))
    return min(rho + (2 + 8 * rho) / n, 1 - 1 / n)


def _shapes(checks: RowChecks, slope: Slope, x: Array) -> Iterator[tuple[str, str, Array]]:
    """What each remedy is called, how it is written about {}, and its columns; simplest first."""
    if slope.crossed:  # its products need it to stay as it is
        yield "a square", "{0} + I({0}^2)", Recurrence.of(x, 2).orthonormal(x)
        return
    logged = any((operation(part) or "").startswith("log") for part in parts(slope.atom))
    if not logged:
        least = by_row(checks.rows, lambda block: block.matrix[:, slope.column].copy()).min()
        if least >= 0:
            log = np.log if least else np.log1p
            yield "a log", f"{log.__name__}({{}})", log(x)[None]
    yield "a square", "poly({}, 2)", Recurrence.of(x, 2).orthonormal(x)
    if len(spline := _spline(x)) > 2:
        yield "a spline", f"ns({{}}, {len(spline)})", spline


class Gain(NamedTuple):
    share: float  # of the loss; -inf if the base has no estimate with the remedy
    earned: float  # less a charge for its further columns
    called: str
    written: str
    trial: Trial  # without it


def _gains(checks: RowChecks, slope: Slope, trial: Trial) -> Iterator[Gain]:
    before = trial.loss(trial)
    for called, written, columns in _shapes(checks, slope, trial.rows.matrix[:, slope.column]):
        after = trial.with_columns(slope.column, columns).loss(trial)
        share = 1 - after / before if 0 < before < np.inf else 0.0
        # Each further column is charged twice what it would save by chance.
        charge = 2 * (len(columns) - 1) / (len(trial.rows) - trial.rows.width)
        yield Gain(share, 1 - (1 - share) * (1 + charge), called, written, trial)


def _best(gains: list[Gain]) -> Gain:
    best = max(gain.earned for gain in gains)
    return next(gain for gain in gains if gain.earned >= min(ENOUGH * best, best))


def _advised(
    checks: RowChecks, slope: Slope, p: float, tested: Trial, whole: Trial
) -> Check | None:
    """None if no remedy saves enough. Apparent outliers count if the curve explains them."""
    gain = _best(gains := list(_gains(checks, slope, whole)))
    if tested is not whole:
        # The user will fit the remedy to all the rows, so the base must not refuse it there.
        refused = {each.called for each in gains if each.share == -np.inf}
        allowed = [each for each in _gains(checks, slope, tested) if each.called not in refused]
        if allowed and 2 * gain.share < (without := _best(allowed)).share:
            gain = without
    if gain.share < LEAST_GAIN:
        return None
    design, trial = checks.design, gain.trial
    name = design.names[slope.column]
    old = spelt(slope.atom) if isinstance(slope.atom, str) else name
    new = gain.written.format(old)
    effect = f"cuts the {checks.base.loss_name.removeprefix('the ')} by {percent(gain.share)}"
    if checks.base.closed_form and checks.intercept:
        assert trial.prepared
        factor = trial.prepared.base_fit.information
        left = trial.prepared.problem.rss / (factor.rss + (factor.response[1:] ** 2).sum())
        digits = int(np.clip(np.ceil(-np.log10(left * gain.share)), 2, 6))
        before, after = (fixed(1 - left * kept, digits) for kept in (1, 1 - gain.share))
        effect = f"lifts the unshrunk R² from {before} to {after}"
    where = " without the outliers" * (trial is not whole)
    where += f", in {len(trial.rows):,} of the rows" * (len(whole.rows) < len(checks.rows))
    text = (
        f"The effect of '{name}' is curved ({p_value(p)}), so one slope misdescribes it. Use "
        f"{gain.called}: {new} in its place {effect}{where}."
    )
    brief = f"The effect of '{name}' is curved: consider {new}"
    formula = _rewritten(design, old, new)
    return Check("curvature", gain.share, p, True, text, brief, formula=formula)


def _rewritten(design: Design, old: str, new: str) -> str | None:
    """With one term for another. None if the response was given beside the table."""
    frame, response = design.origin.sample("").frame, design.plan.response
    if isinstance(response, str) and response not in frame.position:
        return None
    text = design.formula
    term = re.compile(rf"(?<=[~+])(\s*)`?{re.escape(old.strip('`'))}`?(?=\s*(?:[-+|]|$))")
    operators = {token for token in parse(text).right if not isinstance(token, Atom)}
    if operators <= {*"+-:|01"} and len(term.findall(text)) == 1:
        return term.sub(lambda found: found[1] + new, text)
    first, zeros = around_bar(text)
    change = new.removeprefix(old) if new.startswith(f"{old} + ") else f" - {old} + {new}"
    return first + change + zeros
