import numpy as np
from numpy.testing import assert_array_equal

from shrinkreg.core.rows import Rows, batch_shape, by_row, members_of

X = np.arange(12.0).reshape(6, 2)
EVENTS = np.arange(18).reshape(3, 6)
ROWS = Rows(X, np.arange(6.0), copies=np.ones(6), extra={"event": EVENTS})


def test_extra_arrays_follow_their_rows():
    assert_array_equal(ROWS[1::2].extra["event"], EVENTS[:, 1::2])
    for which in (np.array([4, 0, 0]), ROWS.y > 2):
        chosen = ROWS.select(which)
        assert_array_equal(chosen.x, X[which])
        assert_array_equal(chosen.extra["event"], EVENTS[:, which])
    assert_array_equal(by_row(ROWS, lambda block: block.extra["event"]), EVENTS)


def test_members_may_differ_in_an_extra_array_alone():
    assert batch_shape(ROWS) == (3,)
    assert_array_equal(members_of(ROWS, 1).extra["event"], EVENTS[1])


def test_the_linear_predictor_ignores_auxiliary_coefficients():
    assert_array_equal(ROWS.linear_predictor(np.array([1.0, 2, 3, 99])), 1 + X @ [2, 3])
