"""The papers' dominance theorems, tried on sr.dominance. Where one is false, a counter-example."""

import numpy as np
import pytest

import shrinkreg as sr
from shrinkreg.shrinkage.catalogue import CATALOGUE

LAM = np.array([4.0, 1.0, 0.01])
RNG = np.random.default_rng(0)
X = np.linalg.qr(RNG.normal(size=(40, 3)))[0] * np.sqrt(LAM)  # canonical already: β is α
Y = X.sum(axis=1) + RNG.standard_t(2, size=40)
ZERO = np.zeros(3)


def fitted(name, k, d, **options):
    values = {p: {"k": k, "d": d}[p] for p in CATALOGUE[name].parameters}
    fit = sr.fit(X, Y, name, scale="none", intercept="none", **values, **options)
    return fit, CATALOGUE[name](LAM, **values)


def lemma(f, g, alpha, target=0):
    """Trenkler and Toutenburg's condition for filter f to beat g, which all the theorems state."""
    bias_f, bias_g = (f - 1) * (alpha - target), (g - 1) * alpha
    return (
        bias_f @ np.linalg.solve(np.diag((g**2 - f**2) / LAM) + np.outer(bias_g, bias_g), bias_f)
        < 1
    )


def agreement(first, second, ks, target=None):
    rng, verdicts = np.random.default_rng(1), []
    for _ in range(25):
        k, d = 10 ** rng.uniform(*ks), rng.uniform(0.05, 0.95)
        (a, f), (b, g) = fitted(first, k, d, target=target), fitted(second, k, d)
        alpha = rng.normal(size=3) * 10 ** rng.uniform(-1, 1.5)
        verdicts.append(sr.dominance(a, b, beta=alpha, sigma=1).matrix)
        assert verdicts[-1] == lemma(f, g, alpha, 0 if target is None else target)
    assert any(verdicts) and not all(verdicts)


@pytest.mark.parametrize("rival", ["none", "ridge", "tp"])
def test_idowu_holds_against(rival):
    agreement("ntpkl", rival, (-2, 1))


@pytest.mark.parametrize(("rival", "k"), [("liu", 0.1), ("kl", 1), ("mrt", 1)])
def test_idowu_is_false_against(rival, k):
    """The proofs take NTPKL's variance to be the smaller for every k and d. It is not."""
    (a, f), (b, g) = fitted("ntpkl", k, 0.5), fitted(rival, k, 0.5)
    assert lemma(f, g, ZERO) and (f**2 > g**2).any()
    assert not sr.dominance(a, b, beta=ZERO, sigma=1).matrix


@pytest.mark.parametrize(("rival", "ks"), [("none", (-2, 1)), ("liu", (0.01, 1))])
def test_lukman_3_and_5_hold(rival, ks):
    agreement("tp", rival, ks, target=np.array([0.3, -0.2, 0.1]))


def test_lukman_7_holds_only_for_k_above_1():
    for k in (0.5, 2):
        a, b = (fitted(name, k, 0.5, target=[1, 1, 1])[0] for name in ("tp", "liu"))
        assert sr.dominance(a, b, beta=[1, 1, 1], sigma=1).matrix == (k > 1)


@pytest.mark.parametrize("target", [None, [1, 1, 1]])
def test_lukman_4_and_6_can_never_favour_mtpe(target):
    """At the same k it has more variance than ridge in every direction, and a bias makes up for
    one direction at most. Even with the truth as its target it does not win."""
    for k in (0.01, 1, 100):
        a, b = fitted("tp", k, 0.5, target=[1, 1, 1])[0], fitted("ridge", k, 0.5, target=target)[0]
        assert not sr.dominance(a, b, beta=[1, 1, 1], sigma=1).matrix


@pytest.mark.parametrize(
    ("target", "wins"),
    [([0.95, 0.95, 0.95], True), ([2.1, 2.1, 2.1], False), ([1, 1, 0.95], False)],
)
def test_lukman_8_needs_a_target_in_line_with_the_truth(target, wins):
    a, b = fitted("tp", 1, 0.5, target=target)[0], fitted("tp", 1, 0.5)[0]
    assert sr.dominance(a, b, beta=[1, 1, 1], sigma=1).matrix == wins


def test_jegede_2_1_holds():
    for k in (0.002, 0.3, 10):
        robust, plain = fitted("jkl", k, 0, base="huber")[0], fitted("jkl", k, 0)[0]
        assert sr.dominance(robust, plain).scalar  # the errors are heavy-tailed
        assert sr.dominance(robust, plain, sigma=(0.8, 1)).matrix
        assert not sr.dominance(robust, plain, sigma=(1, 0.8)).scalar


def test_the_provisos_of_jegede_2_2_never_hold_together():
    f, g = (CATALOGUE[name](np.logspace(-4, 4, 2001), k=1) for name in ("jkl", "kl"))
    assert not ((f**2 > g**2) & ((f - 1) ** 2 > (g - 1) ** 2)).any()


@pytest.mark.parametrize("rival", ["ridge", "none"])
def test_the_provisos_of_jegede_2_3_and_2_4_are_reversed(rival):
    """They say that RJKL has both more variance and more bias; then it is the worse."""
    (a, f), (b, g) = fitted("jkl", 200, 0, base="huber"), fitted(rival, 200, 0, base="huber")
    assert (f**2 > g**2).all() and ((f - 1) ** 2 > (g - 1) ** 2).all()
    result = sr.dominance(a, b, beta=[0.01, 0.01, 0.01])
    assert set(result.table.winner) == {result.labels[1]}


def test_jegede_2_4_reversed_is_the_matrix_criterion_and_only_sufficient_for_the_scalar():
    (a, f), (b, g) = fitted("jkl", 0.005, 0, base="huber"), fitted("none", 0, 0, base="huber")
    scale = np.sqrt(b.solution.prepared.base_fit.inflation)
    for alpha, wins in (([1, 1, 1], True), ([40, 1, 1], False)):
        result = sr.dominance(a, b, beta=alpha, sigma=1 / scale)
        assert result.scalar and result.matrix == lemma(f, g, np.array(alpha)) == wins
