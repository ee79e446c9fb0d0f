"""The examples in the package's docstrings run as tests, each in an empty folder."""

import pytest


@pytest.fixture(autouse=True)
def _docstring_example(request):
    if not isinstance(request.node, pytest.DoctestItem):
        return
    # Not at the top: tests/conftest.py has to limit BLAS's threads before NumPy loads.
    import numpy as np
    import pandas as pd

    import shrinkreg as sr

    request.getfixturevalue("doctest_namespace").update(sr=sr, np=np, pd=pd)
    request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
