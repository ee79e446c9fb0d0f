import gc
import os
from functools import cache

import typer.main

# The tests run in several processes, on small matrices that gain nothing from BLAS's threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")

# Hundreds of tests run the command in this process, and need not each build its parser.
typer.main.get_command = cache(typer.main.get_command)


def pytest_collection_finish():
    gc.freeze()  # or every full collection would go through all the libraries and tests again
