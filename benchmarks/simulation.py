"""Monte Carlo studies against a plain R loop on lm.fit, glm.fit and MASS::rlm.

Both sides draw a response at p = 5, ρ = 0.9 and fit the base. Ours is a whole `sr.simulate` on all
cores, up to its table: bias, variance, prediction error and paired differences, with standard
errors. R adds up squared errors on one core, and its start-up is not counted.

| Rows      | shrinkreg computes            | R computes                    |
|-----------|-------------------------------|-------------------------------|
| base      | none                          | none                          |
| 3 filters | none, ridge(k=hkb), kl(k=hkb) | the same three                |
| default   | none, adaptive                | none, as R has no such method |

Huber stops by MASS::rlm's own rule on both sides, except in the "converged" row, where ours goes on
to the exact solution. Most rows take under a second and so run in threads; the "long" ones move to
processes, whose start is counted.
"""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

from harness import Job, Seconds, main

import shrinkreg as sr

P = 5
# Our base, R's function, the goal, and enough replications for about half a second of each.
BASES = {
    "ols": ("ols", "lm.fit", 100, 1_000_000, 10_000),
    "logistic": ("logistic", "glm.fit", 50, 50_000, 1_000),
    "huber": ("huber(stop_after=20)", "MASS::rlm", 50, 50_000, 500),
}
FILTERS = ["none", "ridge(k=hkb)", "kl(k=hkb)"]


def ours(base, n, estimators, reps):
    start = time.perf_counter()
    study = sr.Study(n=n, p=P, rho=0.9, beta="top", base=base, estimators=estimators, reps=reps)
    assert sr.simulate(study).table.mse.notna().all()
    return Seconds((time.perf_counter() - start) / reps)


def in_r(base, n, reps, shrink):
    script = Path(__file__).with_suffix(".R")
    command = ["Rscript", script, base, str(n), str(P), str(reps), str(shrink).upper()]
    return Seconds(subprocess.run(command, check=True, capture_output=True, text=True).stdout)


def jobs():
    if not (has_r := shutil.which("Rscript")):
        print("The studies have no peer here: it needs R with MASS.", file=sys.stderr)
    for name, (base, function, goal, reps, r_reps) in BASES.items():
        rows = [(n, "3 filters", base, FILTERS, reps, goal) for n in (50, 100, 250)]
        rows.append((100, "3 filters, long", base, FILTERS, 12 * reps, goal))
        rows.append((100, "base", base, ["none"], reps, goal))
        rows.append((100, "default", base, ["none", "adaptive"], reps // 10, 2))
        if name == "huber":
            rows.append((100, "3 filters, converged", name, FILTERS, reps, goal))
        for n, what, words, estimators, count, target in rows:
            peer = partial(in_r, name, n, r_reps, estimators is FILTERS)
            yield Job(
                f"Study, {name}, n = {n}, {what}",
                partial(ours, words, n, estimators, count),
                {f"R loop on {function}": peer} if has_r else {},
                target if n == 100 else 2,
                ", per replication",
            )


if __name__ == "__main__":
    main(jobs())
