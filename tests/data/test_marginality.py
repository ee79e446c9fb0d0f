"""Terms, their lower terms and their regions, against recodings of the data by brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import linalg

import shrinkreg as sr
from shrinkreg.core.terms import Term, Terms
from shrinkreg.data import read_design

ROWS = 400
# Each is closed under shifts of x and z, however much of a factor's margins it leaves out.
FAMILIES = [
    *("g", "h", "k", "w", "x", "b * w", "g * h", "g:h", "h:k", "g / k", "g * h * k"),
    *("g * x", "g / x", "h / z", "k / x", "x * z", "x * z * g", "g * h * x", "g:h + g:h:z"),
    "x + I(x^2)",
    "x + I(x^2 / 100) + I(x**3)",
    "x + I((x - 1990)^2)",
    "x + I(2 * x - x * x)",
    "center(z) + I(scale(z)^2)",
    "x + z + I(x * z)",
    "x * z + I(x^2) + I(x^2):z",
    "poly(x, 3)",
    "poly(z, 2, raw=True)",
    "poly(x, 2) * h",
    "poly(x, 2) * poly(z, 2)",
    "log(w) + I(log(w)^2)",
    "h / x + I(x^2)",
]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    factors = {"g": "abc", "h": "uv", "k": "pqrs"}
    columns = {name: rng.choice(list(levels), ROWS) for name, levels in factors.items()}
    columns |= {name: rng.normal(size=ROWS) for name in "xyz"}
    return pd.DataFrame(columns).assign(w=rng.uniform(1, 3, ROWS), b=rng.random(ROWS) < 0.4)


def recoded(frame, rng):
    levels = {
        name: pd.Categorical(frame[name], rng.permutation([*frame[name].unique()]))
        for name in "ghk"
    }
    return frame.assign(**levels, x=3 - 2 * frame.x, z=frame.z + 1.5, w=5 * frame.w, b=~frame.b)


def span(columns):
    """A signature of the projection on these columns."""
    basis = (
        linalg.orth(columns / np.linalg.norm(columns, axis=0), 1e-11) if columns.size else columns
    )
    return basis @ (basis.T @ np.cos(np.arange(ROWS)))


def spans(formula, frame):
    """What each term adds to its lower ones, and what each region adds to all the rest."""
    design = read_design(formula, frame)
    x, constant = np.c_[np.ones(ROWS), design.rows.x[:]], [0] * design.intercept
    structure, every = design.structure or Terms(), set(range(1, x.shape[1]))
    alone = every.difference(*(term.columns for term in structure.terms))
    assert len(alone) + sum(len(term.columns) for term in structure.terms) == len(every)

    def added(columns, lower):
        return span(x[:, [*constant, *lower, *columns]]) - span(x[:, [*constant, *lower]])

    terms = [*structure.terms, *(Term((j,), (), False) for j in alone)]
    return (
        [added(term.columns, term.lower) for term in terms],
        [added(region, every.difference(region)) for region in structure.regions],
    )


def same_sets(ours, theirs):
    close = np.abs(np.array(ours)[:, None] - np.array(theirs)).max(axis=-1) < 1e-5
    return close.any(axis=0).all() and close.any(axis=1).all()


@pytest.mark.parametrize("seed", range(150))
def test_what_a_term_adds_is_the_same_under_any_coding_and_order(frame, seed):
    rng = np.random.default_rng(seed)
    chosen = [FAMILIES[seed % len(FAMILIES)], *rng.choice(FAMILIES, seed // 50 + 1)]
    start = "y ~ 0 + k + " if seed % 7 == 0 else "y ~ "
    terms, regions = spans(start + " + ".join(chosen), frame)
    other_terms, other_regions = spans(start + " + ".join(chosen[::-1]), recoded(frame, rng))
    assert same_sets(terms, other_terms), chosen
    assert not (regions or other_regions) or same_sets(regions, other_regions), chosen


def test_a_polynomial_is_its_written_out_powers(frame):
    written = spans("y ~ (x + I(x^2) + I(x^3)) * g", frame)
    for ours, theirs in zip(spans("y ~ poly(x, 3) * g", frame), written, strict=True):
        assert len(ours) == len(theirs)
        assert same_sets(ours, theirs)


def test_terms_and_regions_of_a_small_model(frame):
    # The columns are g[b], g[c], x, I(x^2), z, b, g[b]:x and g[c]:x.
    structure = sr.fit("y ~ g * x + I(x^2) + z + b", frame).solution.prepared.coordinates.terms
    assert structure.terms == (
        Term((1, 2), (), True),
        Term((4,), (3,), False),
        Term((6,), (), True),
        Term((7, 8), (1, 2, 3), False),
    )
    assert set(structure.regions) == {(1, 2, 7, 8), (3, 4, 7, 8), (1, 2, 3, 4, 7, 8)}


@pytest.mark.parametrize(
    ("right", "term"),
    [
        ("h", Term((1,), (), True)),
        ("I(x > 0)", Term((1,), (), True)),
        ("h * b", Term((3,), (1, 2), True)),
        ("I(x^2)", Term((1,), (), False)),
        ("log10(w) + I(log(w)^2)", Term((2,), (1,), False)),
        ("x + I(x^3)", Term((2,), (1,), False)),
        ("0 + h + x", Term((3,), (1, 2), False)),
    ],
)
def test_the_last_term(frame, right, term):
    assert read_design(f"y ~ {right}", frame).structure.terms[-1] == term


@pytest.mark.parametrize("right", ["x + z", "w + log(w) + I(1 / w)", "scale(x) + I(x + z)", "1"])
def test_plain_slopes_have_no_terms(frame, right):
    assert read_design(f"y ~ {right}", frame).structure is None
