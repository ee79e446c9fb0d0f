import numpy as np
import pandas as pd
import pytest

from shrinkreg.study.papers.paper import Claim, beat, falls, rises

TABLE = pd.DataFrame(
    {"a": [1, 1, 4, 2], "b": [2, 3, 3, 2], "c": [4, 2, 8, 9]},
    pd.MultiIndex.from_product([[10, 20], [0.9, 0.5]], names=["n", "rho"]),
    dtype=float,
)


def test_the_worst_winner_must_beat_the_best_rival():
    assert list(beat(["a", "b"], ["a", "b", "c"])(TABLE)) == [2 / 4, 3 / 2, 4 / 8, 2 / 9]


def test_a_tie_is_no_win():
    assert Claim("", beat(["a"], ["b"])).judge(TABLE) == ("mostly", 0.5, 0.75, 4)


def test_a_claim_is_judged_only_where_it_speaks_and_can_be_called():
    assert Claim("", beat(["a"], ["b"]), "n == 10").judge(TABLE).verdict == "holds"
    assert Claim("", beat(["a"], ["b"]), "n == 20").judge(TABLE).verdict == "fails"
    assert Claim("", beat(["a"], ["b"]), margin=0.01).judge(TABLE).cases == 3
    assert Claim("", beat(["a"], ["b"]), "n == 30").judge(TABLE) is None
    assert Claim("", beat(["a", "absent"], ["b"])).judge(TABLE) is None


def test_trends_compare_neighbouring_levels_in_order_of_size():
    assert sorted(rises("rho", ["a"])(TABLE)) == [2 / 4, 1]
    assert sorted(falls("n", ["c"])(TABLE)) == pytest.approx([8 / 4, 9 / 2])
    assert Claim("", rises("n", ["a"])).judge(TABLE.loc[[10]]) is None


@pytest.mark.parametrize(
    ("wins", "verdict"),
    [(0, "fails"), (9, "fails"), (10, "sometimes"), (89, "mostly"), (90, "holds")],
)
def test_verdicts(wins, verdict):
    table = pd.DataFrame({"a": np.where(np.arange(100) < wins, 1.0, 3.0), "b": 2.0})
    assert Claim("", beat(["a"], ["b"])).judge(table).verdict == verdict
