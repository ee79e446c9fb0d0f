"""The jobs that `against_release.py` times: our side of each benchmark, and many smaller ones.

Run with a topic, it serves one side of the comparison, a line for each request:

    next        moves to the next job, and answers with its name; with nothing, after the last
    find NAME   moves on to the job of that name, as one side may have jobs that the other lacks
    time        answers with the job's least time in a short burst of runs
"""

import contextlib
import gc
import sys
import tempfile
import time
import warnings
from functools import partial
from importlib import import_module
from pathlib import Path

import recorded
import sweep
from harness import Job

import shrinkreg as sr

BURST = 0.03  # seconds


def features():
    """Each feature and interface, on small, middling and wide data."""
    with tempfile.TemporaryDirectory() as folder:
        for n, p in (60, 4), (5_000, 20), (80, 400):
            for name, job in sweep.features(*sweep.sample(n, p), Path(folder)).items():
                yield Job(f"{name}, {n:,} × {p}", job, {})


def bases():
    """What repeats a base many times, and a fit large enough for the solvers' other algorithms."""

    def bootstrap(x, y, base):
        return sr.fit(x, y, "ridge", k="hkb", base=base).bootstrap(20 if base == "mm" else 200)

    def study(base):
        reps = 5 if base == "mm" else 40
        return sr.simulate(sr.Study(beta="top", base=base, reps=reps, coverage=True)).table

    def intervals(x, y, base):
        fit = sr.fit(x, y, base=base)
        return fit.table(), fit.predict(x[:1_000], "confidence")

    for base in recorded.BASES:
        small, middling = recorded.sample(base, 100, 5), recorded.sample(base, 30_000, 15)
        yield Job(f"{base}: bootstrap, 100 × 5", partial(bootstrap, *small, base), {})
        yield Job(f"{base}: compare, 100 × 5", partial(sr.compare, *small, base=base), {})
        yield Job(f"{base}: study with coverage", partial(study, base), {})
        yield Job(
            f"{base}: fit and intervals, 30,000 × 15", partial(intervals, *middling, base), {}
        )


def jobs(topic):
    own = {"features": features, "bases": bases}
    return own[topic]() if topic in own else import_module(topic).jobs()


def least_time(function):
    gc.collect()
    least, end = float("inf"), time.perf_counter() + BURST
    while (start := time.perf_counter()) < end:
        with contextlib.suppress(sr.ShrinkregError):  # a refusal has to be quick too
            function()
        least = min(least, time.perf_counter() - start)
    return least


def serve(topic):
    remaining, job = jobs(topic), None
    for line in sys.stdin:
        request, _, name = line.rstrip("\n").partition(" ")
        if request == "time":
            print(least_time(job.ours), flush=True)
        else:
            job = None  # frees its data before the next job's are made
            job = next((job for job in remaining if request == "next" or job.name == name), None)
            print(job.name if job else "", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore", sr.ShrinkregWarning)
    serve(sys.argv[1])
