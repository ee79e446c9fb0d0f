"""A response written Surv(time, status), in each of the ways that a status is coded."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import shrinkreg as sr
from shrinkreg.data import read_design

DIED = np.array([1, 0, 1, 1, 0, 1])
TABLE = pd.DataFrame({"days": [5.0, 8, 2, 9, 4, 7], "x": [1.0, 3, 2, 5, 8, 1]})
FORMULA = "Surv(days, s) ~ ."


@pytest.mark.parametrize(
    ("status", "event"),
    [
        (DIED, None),
        (DIED + 1.0, None),
        (DIED == 1, None),
        (1 - DIED, 0),
        (np.where(DIED, "died", "survived"), "died"),
        (pd.Categorical(np.where(DIED, "died", "survived")), "died"),
        ([2, 0, 2, 2, 1, 2], "2.0"),
    ],
)
def test_every_coding_gives_the_same_events_through_every_door(status, event, tmp_path):
    frame = TABLE.assign(s=status)
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    doors = [(FORMULA, data) for data in (frame, pl.from_pandas(frame), path)]
    doors += [(frame[["x"]], sr.Surv(frame.days, frame.s))]
    doors += [(frame[["x"]].to_numpy(), sr.Surv(list(frame.days), list(frame.s)))]
    for model, data in doors:
        design = read_design(model, data, event=event)
        assert design.censored
        assert len(design.names) == 1
        assert design.rows.y.tolist() == TABLE.days.tolist()
        assert design.rows.extra["status"].tolist() == DIED.tolist()


def test_both_parts_can_be_arithmetic_and_a_gap_drops_its_row():
    frame = TABLE.assign(s=[2, 0, np.nan, 2, 1, 2])
    design = read_design("Surv(days / 2, event=s == 2) ~ .", frame)
    assert design.names == ("x",)
    assert design.rows.y.tolist() == [2.5, 4, 4.5, 2, 3.5]
    assert design.rows.extra["status"].tolist() == [1, 0, 1, 0, 1]


def test_one_stays_censored_when_every_two_is_dropped():
    frame = TABLE.assign(s=DIED + 1, x=np.where(DIED, np.nan, TABLE.x))
    design = read_design("Surv(days, s) ~ x", frame)
    assert not design.rows.extra["status"].any()
    assert "A row has an event where 's' is '2', and is censored where it is '1'." in design.notes


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("Surv(days, three) ~ x", {}, "not clear which marks an event"),
        ("Surv(days, label) ~ x", {}, "not clear which marks an event"),
        ("Surv(days, label) ~ x", {"event": "dead"}, "no level of 'label' called 'dead'"),
        ("Surv(days, label == 'died') ~ x", {}, "give the label as event="),
        ("Surv(x, days, s) ~ three", {}, "late entry"),
        ("days ~ Surv(x, s)", {}, "can only be the response"),
        ("Surv(days, s) ~ x + s", {}, "cannot be a predictor too"),
        ("Surv(days, s) ~ x + strata(label)", {}, "one baseline hazard"),
        ("Surv(days, s) ~ x + cluster(label)", {}, "groups="),
        ("Surv(days, s) ~ x", {}, 'take as complete. Use base="cox"'),
    ],
)
def test_refusals(formula, options, message):
    frame = TABLE.assign(s=DIED, three=[2, 0, 2, 2, 1, 2], label=np.where(DIED, "died", "lived"))
    with pytest.raises(sr.ShrinkregError, match=message):
        sr.fit(formula, frame, **options)


def test_blocks_are_refused(monkeypatch):
    monkeypatch.setattr("shrinkreg.data.blocks.iterators.GATHERED_VALUES", 1)
    frame = TABLE.assign(s=DIED)
    with pytest.raises(sr.LimitError, match="ranked in memory"):
        read_design(FORMULA, iter([frame, frame]))
