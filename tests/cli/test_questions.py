import json
from pathlib import Path

import pytest

import shrinkreg as sr

CEMENT = sr.datasets.load("portland_cement")


@pytest.mark.parametrize(
    ("command", "flags", "options", "column"),
    [
        ("select", ["--prefer", "x3", "--folds", 5], {"prefer": "x3", "folds": 5}, "cost"),
        ("select", ["--vif", 5, "--draws", 20], {"vif": 5, "draws": 20}, "holds"),
        ("importance", ["--group", "a = x1 + x3"], {"groups": {"a": ["x1", "x3"]}}, "share"),
        ("path", ["-e", "lasso"], {"estimator": "lasso"}, "df"),
        ("validate", ["-e", "ridge", "-k", 0.1], {"estimator": "ridge", "k": 0.1}, "value"),
    ],
)
def test_a_command_gives_what_python_does(run, command, flags, options, column):
    done = run(command, "portland_cement", "y", *flags, "-f", "json", "--plot", "plot.png")
    expected = getattr(sr, command)("y", CEMENT, **options).table[column]
    assert [row[column] for row in json.loads(done.out)["table"]] == pytest.approx(list(expected))
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_without_a_model_every_column_is_pruned(run):
    assert "Drop 'population', 'deflator', 'gnp' and 'year'" in run("select", "longley").out


@pytest.mark.parametrize("flags", [["--group", "x1"], ["--plot", "plot.txt"]])
def test_a_refusal_writes_nothing(run, flags):
    assert run("importance", "portland_cement", "y", "-o", "out.csv", *flags).code == 1
    assert list(Path().iterdir()) == []
