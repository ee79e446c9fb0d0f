import os

# The tests run in several processes, on small matrices that gain nothing from BLAS's threads.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("MPLBACKEND", "Agg")
