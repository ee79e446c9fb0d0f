"""Fits from files, against pandas and Ridge. With --scaling: memory and time as the rows grow."""

import subprocess
import sys
import tempfile
import time
import warnings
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


def mixed_table(n, seed=0):
    """Ten numbers, two factors of text and a date, with gaps in 3% of the rows."""
    rng = np.random.default_rng(seed)
    frame = table(n, 8, seed).round(3)
    return frame.assign(
        x1=frame.x1.mask(rng.random(n) < 0.02),
        age=rng.integers(18, 80, n),
        income=rng.lognormal(10, 0.5, n).astype(int),
        region=rng.choice(["north", "south", "east", "west", None], n, p=[0.2475] * 4 + [0.01]),
        trade=rng.choice(["farming", "mining", "building", "retail", "health", "other"], n),
        day=(np.datetime64("2020-01-01") + rng.integers(0, 1500, n)).astype("datetime64[s]"),
    )


def pandas_and_ridge(read, path):
    from sklearn.linear_model import Ridge

    frame = read(path)
    if "day" in frame:  # what a fit does unasked
        frame = pd.get_dummies(frame.drop(columns="day").dropna(), drop_first=True)
    y = frame.pop("y")
    return Ridge().fit(frame, y)


TABLES = {
    "5,000 × 13 with text, dates and gaps": lambda: mixed_table(5_000),
    "500,000 × 13 with text, dates and gaps": lambda: mixed_table(500_000),
    "200,000 × 20": lambda: table(200_000, 20),
    "500,000 × 50": lambda: table(500_000, 50),
    "2,000,000 × 20, in blocks": lambda: table(2_000_000, 20),
}


def jobs():
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", sr.ShrinkregWarning)
        csv, parquet = Path(folder, "data.csv"), Path(folder, "data.parquet")
        for name, make in TABLES.items():
            frame = make()
            pyarrow.csv.write_csv(pa.Table.from_pandas(frame), csv)
            frame.to_parquet(parquet)
            del frame
            for kind, path, read in (
                ("CSV", csv, pd.read_csv),
                ("Parquet", parquet, pd.read_parquet),
            ):
                yield harness.Job(
                    f"Fit from {kind}, {name}",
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
