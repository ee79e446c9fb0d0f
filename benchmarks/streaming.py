"""Fits from files, against pandas and Ridge. With --scaling: memory and time as the rows grow."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import harness
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

import shrinkreg as sr


def table(n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 2 * rng.normal(size=(n, 1))
    y = x @ np.linspace(-1, 1, p) + rng.normal(size=n)
    return pd.DataFrame(x).add_prefix("x").assign(y=y).round(6)


def pandas_and_ridge(read, path):
    from sklearn.linear_model import Ridge

    frame = read(path)
    y = frame.pop("y")
    return Ridge().fit(frame, y)


def jobs():
    with tempfile.TemporaryDirectory() as folder:
        csv, parquet = Path(folder, "data.csv"), Path(folder, "data.parquet")
        for n, p in ((200_000, 20), (500_000, 50), (2_000_000, 20)):
            frame = table(n, p)
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame), csv)
            frame.to_parquet(parquet)
            del frame
            for kind, path, read in (
                ("CSV", csv, pd.read_csv),
                ("Parquet", parquet, pd.read_parquet),
            ):
                yield harness.Job(
                    f"Fit from {kind}, {n:,} × {p}",
                    lambda path=path: sr.fit("y ~ .", path),
                    {"pandas + Ridge": lambda r=read, path=path: pandas_and_ridge(r, path)},
                )


def measure(source, values):
    """One fit of that many values, as the same 2 million over and over. Prints a table's row."""
    frame, copies = table(100_000, 19), values // 2_000_000
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "part.parquet")
        frame.to_parquet(path)
        data = [path] * copies if source == "Parquet" else (frame for _ in range(copies))
        start = time.perf_counter()
        fit = sr.fit("y ~ .", data)
        elapsed = time.perf_counter() - start
    assert fit.n == copies * len(frame)
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(f"| {source} | {values:,} | {peak:.0f} MB | {harness.duration(elapsed)} |")


def scaling():
    """Each in a new process, for its own peak of resident memory. Linux only."""
    print("| Source | Values | Peak memory | Time |\n|---|--:|--:|--:|", flush=True)
    for source in ("iterator", "Parquet"):
        for values in (40_000_000, 400_000_000):
            subprocess.run([sys.executable, __file__, source, str(values)], check=True)


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--scaling"]:
            scaling()
        case [source, values]:
            measure(source, int(values))
        case _:
            harness.main(jobs())
