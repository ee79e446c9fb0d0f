"""Each paper's whole simulation, for one draw of X. Their code is not public, so no peer runs."""

from functools import partial

from harness import Job, Seconds, main

import shrinkreg as sr
from shrinkreg.study.papers import PAPERS

AIM = {"none: the aim is a minute": partial(Seconds, 60)}


def jobs():
    for name, paper in PAPERS.items():
        yield Job(f"All of {name}, one draw of X", partial(sr.simulate, paper.study), AIM, goal=1)


if __name__ == "__main__":
    main(jobs())
