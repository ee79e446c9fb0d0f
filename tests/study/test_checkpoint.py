"""A finished cell is never lost, and a changed one never reused."""

import os
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import shrinkreg as sr
from shrinkreg.study.pickling import digest

X = np.random.default_rng(0).normal(size=(12, 3))
PLAIN = {"beta": "top", "estimators": ["none", "kl(k=0.1)"], "reps": 20}


@pytest.fixture
def run(tmp_path):
    return lambda progress=None, **settings: sr.simulate(
        sr.Study(**PLAIN | settings), checkpoint=tmp_path / "cells", workers=1, progress=progress
    )


def test_an_interrupted_study_resumes_to_the_same_numbers(run):
    def interrupt(done, total):
        if done == 60:
            raise KeyboardInterrupt

    settings = {"n": [20, 30, 40, 50, 60], "keep": True}
    with pytest.raises(KeyboardInterrupt):
        run(interrupt, **settings)
    resumed, fresh = run(**settings), sr.simulate(sr.Study(**PLAIN | settings))
    assert resumed.reused >= 3
    for name in ("table", "estimates"):
        pd.testing.assert_frame_equal(
            getattr(resumed, name), getattr(fresh, name), check_exact=True
        )
    assert run(n=[70, 60, 20], keep=True, title="Another").reused == 2


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"seed": 1}),
        ({}, {"reps": 21}),
        ({}, {"keep": True}),
        ({}, {"coverage": True}),
        ({}, {"standardise": "unit"}),
        ({}, {"estimators": ["none", "kl(k=0.2)"]}),
        ({"beta": [1, 2]}, {"beta": [1, 3]}),
        ({"errors": "t(df=3)"}, {"errors": "t(df=4)"}),
        ({"design": "shared"}, {"design": "shared_last"}),
        ({"base": "huber"}, {"base": "huber(stop_after=2)"}),
        ({"x": X}, {"x": X + 1e-9 * np.eye(12, 3)}),
        ({"filters": {"kl": "1 / (1 + k)"}}, {"filters": {"kl": "1 / (2 + k)"}}),
        ({"filters": {"kl": lambda lam, k: k}}, {"filters": {"kl": lambda lam, k: -k}}),
        ({"generator": lambda rng, t: t.eta + 1}, {"generator": lambda rng, t: t.eta + 2}),
    ],
)
def test_only_an_unchanged_cell_is_reused(run, before, after):
    assert [run(**settings).reused for settings in (before, after, before, after)] == [0, 0, 1, 1]


@pytest.mark.parametrize(
    "source",
    [
        "def f(x): return x + {}",
        "c = {}\ndef f(x): return x + c",
        "def f(x, c={}): return x + c",
        "f = (lambda c: lambda x: x + c)({})",
        "def g(x): return f(x) + {}\ndef f(x): return [g(i) for i in x]",
        "import numpy as np\nc = np.full(9999, 1.0); c[5000] = {}\ndef f(x): return np.sum(c)",
        "import pandas as pd\nc = pd.DataFrame(dict(a=[{}]))\ndef f(x): return c.a",
        "def f(x): return x in {{'a', 'b', {}}}",
        "import functools\nf = functools.partial(max, {})",
        "import functools\n@functools.cache\ndef f(x): return {}",
        "import numpy as np\n@np.errstate(all='ignore')\ndef f(x): return {}",
        "import numpy as np\nf = np.vectorize(lambda x: {})",
        "class F:\n c = {}\n def __call__(self): return self.c\nf = F()",
        "class F:\n @property\n def c(self): return {}\n def g(self): return self.c\nf = F().g",
        "from dataclasses import dataclass\n@dataclass\nclass F:\n c: int\nf = F({})",
        "import types\nm = types.ModuleType('mine')\nm.g = lambda: {}\ndef f(x): return m.g()",
        "import types\nm = types.ModuleType('mine')\nm.c = {}\ng = lambda o: o.c\n"
        "def f(x): return (m, g)[1](m)",
    ],
)
def test_a_function_is_known_by_all_that_it_uses(source):
    def digest_of(value, padding=""):
        exec(padding + source.format(value), namespace := {"__name__": "__main__"})
        return digest(namespace["f"])

    assert digest_of(1) is not None
    assert digest_of(1) == digest_of(1, "\n\nunrelated = 5\n") != digest_of(2)


def test_a_module_that_a_function_imports_for_itself_counts(tmp_path, monkeypatch):
    def rule(problem):
        import my_rules

        return my_rules.K

    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for value in (1, 1, 22):
        (tmp_path / "my_rules.py").write_text(f"K = {value}")
        digests.append(digest(rule))
        sys.modules.pop("my_rules", None)
    assert digests[0] == digests[1] != digests[2]


MODULE = """
SHIFT = {}
class Settings:
    scale = {}
def shift():
    return SHIFT
def rule(problem):
    return shift() + Settings.scale + 0 * problem.sigma2
"""


@pytest.mark.parametrize("use", ["mine.rule", "lambda c: mine.rule(c)", "lambda c: rule(c)"])
def test_an_edit_to_the_users_module_counts(use, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    digests = []
    for values in [(1, 1), (1, 1), (22, 1), (1, 333)]:
        (tmp_path / "mine.py").write_text(MODULE.format(*values))
        exec(f"import mine\nfrom mine import rule\nf = {use}", names := {"__name__": "__main__"})
        digests.append(digest(names["f"]))
        del sys.modules["mine"]
    assert digests[0] == digests[1]
    assert len(set(digests) - {None}) == 3


SCRIPT = """
import dataclasses, enum, functools, sys
import numpy as np, pandas as pd, shrinkreg as sr
import mine

class Side(enum.Enum):
    LEFT = "left"

@dataclasses.dataclass
class Noise:
    names: frozenset = frozenset({"a", "b", "c", "d"})
    side: Side = Side.LEFT
    def __call__(self, rng, shape):
        return rng.normal(size=shape) * len(self.names) * weight("up")

@functools.cache
def weight(word):
    return (word in {"up", "down", "left", "right"}) * TABLE.a.sum()

TABLE = pd.DataFrame({"a": [1.0, float(sys.argv[1])], "b": ["x", "y"]})
own = sr.Estimator("own", lambda lam, k: lam / (lam + k) + 0 * np.fft.fft([0]).real)
study = sr.Study(
    beta=["top", "random"], errors=Noise(), reps=5,
    estimators=[(own, {"k": lambda c: mine.rule(c)}), ("ridge", {"k": mine.rule}), "kl(k=2/n)"],
)
print(*(sr.simulate(study.replace(), checkpoint="cells").reused for _ in range(2)))
"""


def test_a_script_resumes_in_a_new_process_under_any_hash_seed(tmp_path):
    (tmp_path / "mine.py").write_text(MODULE.format(1, 1))

    def reused(script, padding, hash_seed, value):
        (tmp_path / script).write_text(padding + SCRIPT)
        env = os.environ | {"PYTHONHASHSEED": hash_seed}
        command = [sys.executable, script, value]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert reused("first.py", "", "1", "1") == ["0", "2"]
    assert reused("moved.py", "# A comment\n\n", "2", "1") == ["2", "2"]
    assert reused("first.py", "", "1", "2") == ["0", "2"]


def test_what_cannot_be_read_is_never_reused(run):
    lock = threading.Lock()
    for _ in range(2):
        with pytest.warns(sr.ShrinkregWarning, match="not checkpointed"):
            assert not run(generator=lambda rng, truth: truth.eta + lock.locked()).reused


def test_a_damaged_cell_is_computed_again(run, tmp_path):
    expected = run().table
    with closing(sqlite3.connect(tmp_path / "cells")) as file, file:
        file.execute("UPDATE cells SET data = substr(data, 1, 500)")
    again = run()
    assert (again.reused, run().reused) == (0, 1)
    pd.testing.assert_frame_equal(again.table, expected)


@pytest.mark.parametrize("statement", [None, "CREATE TABLE theirs (a)", "PRAGMA user_version = 9"])
def test_another_file_is_refused_and_left_alone(run, tmp_path, statement):
    path = tmp_path / "cells"
    if statement is None:
        path.write_text("a,b\n1,2\n")
    else:
        if "version" in statement:
            run()
        with closing(sqlite3.connect(path)) as file:
            file.execute(statement)
    before = path.read_bytes()
    with pytest.raises(sr.DataError, match="as a checkpoint"):
        run()
    assert path.read_bytes() == before
