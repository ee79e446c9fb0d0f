"""Times our job and its peers in the same run. Each topic's `jobs()` yields `Job`s."""

import gc
import time
import tracemalloc
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

HEADER = "| Job | shrinkreg | Fastest peer | Its time | Ratio |\n|---|--:|---|--:|--:|"


class Job(NamedTuple):
    name: str
    ours: Callable[[], object]
    peers: Mapping[str, Callable[[], object]]
    unit: str = ""  # such as " per replication", where the callables return `Seconds`


class Seconds(float):
    """Returned by a callable that times itself, such as one that starts another program."""


def once(function):
    gc.collect()
    start = time.perf_counter()
    result = function()
    elapsed = time.perf_counter() - start
    return float(result) if isinstance(result, Seconds) else elapsed, elapsed


def best(function, budget=1.0):
    """The least time of the runs that fill `budget` seconds: at least three, unless one is long."""
    time.sleep(0.2)  # the last job's BLAS threads spin for a while after it ends
    least, spent = once(function)
    runs = 1
    while spent < budget or (runs < 3 and spent < 10 * budget):
        start = time.perf_counter()
        result = function()
        elapsed = time.perf_counter() - start
        least = min(least, float(result) if isinstance(result, Seconds) else elapsed)
        spent, runs = spent + elapsed, runs + 1
    return least


def extra_memory(function):
    """The peak of the bytes that Python and NumPy allocate during a call."""
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def row(job):
    ours = best(job.ours)
    start = f"| {job.name}{job.unit} | {duration(ours)} |"
    if not job.peers:
        return f"{start} none | | |"
    times = {name: best(peer) for name, peer in job.peers.items()}
    peer = min(times, key=times.get)
    ratio = times[peer] / ours
    shown = f"{ratio:.2f}" if ratio < 3 else f"{ratio:.1f}"
    return f"{start} {peer} | {duration(times[peer])} | {shown} |"


def main(jobs: Iterable[Job]):
    print(HEADER)
    for job in jobs:
        print(row(job), flush=True)
