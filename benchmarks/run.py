"""Times every job and rewrites docs/benchmarks.md. That page says what it needs.

uv run --group bench python benchmarks/run.py [TOPIC ...]
"""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import harness

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
TOPICS = {
    "linear": "Least squares",
    "formulas": "Formulas",
    "streaming": "Files and blocks",
    "glm": "GLMs",
    "families": "Beta, Bell, probit and cloglog",
    "ordinal": "Ordinal regression",
    "cox": "Cox regression",
    "zeros": "Counts with extra zeros",
    "lasso": "The lasso and PLS",
    "robust": "Robust and GLS fits",
    "analysis": "Diagnose and compare",
    "questions": "Select, importance and validate",
    "bootstrap": "Inference",
    "simulation": "Simulation",
    "papers": "The papers, for one draw of X",
    "commands": "Start-up and commands",
}


def rewrite(topic):
    """Each topic has its own process, so that none inherits another's memory or threads."""
    done = subprocess.run(
        [sys.executable, __file__, "--rows", topic], stdout=subprocess.PIPE, text=True, check=True
    )
    heading = f"| **{TOPICS[topic]}** | | | | |\n"
    rows = re.escape(heading) + r"(\| [^*].*\n)*"
    PAGE.write_text(re.sub(rows, lambda _: heading + done.stdout, PAGE.read_text("utf-8")), "utf-8")
    print(heading + done.stdout, end="", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--rows"]:
        for job in import_module(sys.argv[2]).jobs():
            print(harness.row(job), flush=True)
    else:
        for name in sys.argv[1:] or TOPICS:
            rewrite(name)
