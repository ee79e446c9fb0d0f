"""BLAS's thread count is global, so this is checked in a process of its own."""

import os
import subprocess
import sys

SCRIPT = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np
import scipy.special  # brings a second BLAS, which a fit would load midway
from threadpoolctl import threadpool_info
import shrinkreg as sr
from shrinkreg.core.threads import single_threaded_blas

def counts():
    return {library["num_threads"] for library in threadpool_info()}

def counts_inside():
    with single_threaded_blas():
        return counts()

x = np.random.default_rng(0).normal(size=(60_000, 9))
before, alone = counts(), sr.fit(x[:, 1:], x[:, 0]).coef
with ThreadPoolExecutor(4) as pool:
    fits = list(pool.map(lambda _: sr.fit(x[:, 1:], x[:, 0]).coef, range(16)))
    assert pool.submit(counts_inside).result() == {1}
assert all((coef == alone).all() for coef in fits)
assert counts() == before
"""


def test_concurrent_fits_agree_and_leave_blas_as_it_was():
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    subprocess.run([sys.executable, "-c", SCRIPT], env=environment, check=True)
