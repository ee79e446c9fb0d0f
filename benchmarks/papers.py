"""Each paper's whole simulation, for one draw of X. Their code is not public, so no peer runs."""

from functools import partial

from harness import Job, main

import shrinkreg as sr
from shrinkreg.study.papers import PAPERS


def jobs():
    for name, paper in PAPERS.items():
        yield Job(f"All of {name}, one draw of X", partial(sr.simulate, paper.study), {})


if __name__ == "__main__":
    main(jobs())
