"""How long the commands take from a cold start, against importing what a script would need."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from harness import Job, main


def python(*words):
    return partial(subprocess.run, [sys.executable, *words], check=True, capture_output=True)


def jobs():
    shrinkreg = partial(python, "-m", "shrinkreg")
    linear = {"import sklearn.linear_model": python("-c", "import sklearn.linear_model")}
    yield Job("`from shrinkreg import fit`", python("-c", "from shrinkreg import fit"), linear)
    sklearn = {"import sklearn": python("-c", "import sklearn")}
    yield Job("`shrinkreg fit`, Longley", shrinkreg("fit", "longley", "employed"), sklearn)
    with tempfile.TemporaryDirectory() as folder:
        yield Job(
            "`shrinkreg report`, Longley",
            shrinkreg("report", "longley", "employed", "-o", Path(folder, "report.html")),
            {"import sklearn and pyplot": python("-c", "import sklearn, matplotlib.pyplot")},
        )


if __name__ == "__main__":
    main(jobs())
