"""Holds the working tree against a git revision: the same numbers, in no more time.

    python benchmarks/against_release.py outputs REVISION [TOPIC ...] [--wording] [--only TEXT]
    python benchmarks/against_release.py timings REVISION [TOPIC ...] [--only TEXT]

`outputs` runs the cases of `recorded.py` on both sides. It lists each number that differs by more
than rounding, and each refusal or warning that comes or goes. `timings` runs the jobs of `timed.py`
on each side in turn, and marks those of over 3 ms that are over 10% slower; it needs an idle
machine. Both exit with 1 if they find something. The revision's source and its outputs are kept in
the temporary folder, so only the first run pays for them.
"""

import argparse
import hashlib
import io
import os
import pickle
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

import numpy as np
import run
from harness import duration

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
CACHE = Path(tempfile.gettempdir(), "shrinkreg-revisions")
TIMED_TOPICS = ["features", "bases", *run.TOPICS]
# A batch of GLM fits starts in single precision and stops within about 1e-7 of each maximum, so a
# draw that happens to be near zero is judged on the scale of the other draws.
BATCHED_TOPICS = ["bootstrap", "studies"]
SLOWER = 1.1
NOTICEABLE = 0.003  # seconds


def git(*words):
    return subprocess.run(["git", *words], cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def exported(revision):
    """A folder with the revision's `src`."""
    folder = CACHE / git("rev-parse", revision).decode().strip()
    if not folder.exists():
        CACHE.mkdir(exist_ok=True)
        partial = Path(tempfile.mkdtemp(dir=CACHE))
        with tarfile.open(fileobj=io.BytesIO(git("archive", revision, "src"))) as archive:
            archive.extractall(partial, filter="data")
        partial.rename(folder)
    return folder


def environment(tree):
    """Under which Python imports the package from that tree."""
    settings = {"PYTHONPATH": str(tree / "src"), "MPLBACKEND": "Agg", "PYTHONUTF8": "1"}
    return os.environ | settings | {"PYTHONDONTWRITEBYTECODE": ""}  # start-up is timed too


def record(tree, topic, only=""):
    """The topic's outputs by name, pickled."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, HERE / "recorded.py", topic, only, "record.pickle"]
        subprocess.run(command, cwd=folder, env=environment(tree), check=True)
        return Path(folder, "record.pickle").read_bytes()


def cached_record(tree, topic, only):
    cases = (HERE / "recorded.py").read_bytes() + only.encode()
    path = tree / f"{topic}-{hashlib.sha256(cases).hexdigest()[:12]}.pickle"
    if not path.exists():
        partial = path.with_suffix(f".{os.getpid()}")
        partial.write_bytes(record(tree, topic, only))
        partial.replace(path)
    return path.read_bytes()


def gaps(old, new, floor):
    """Relative differences, taking each entry to be at least `floor` times the largest."""
    largest = np.abs(old[np.isfinite(old)]).max(initial=0)
    with np.errstate(invalid="ignore"):
        gap = np.abs(new - old) / np.maximum(np.abs(old), max(floor * largest, 1e-7))
    same = (old == new) | (np.isnan(old) & np.isnan(new))
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))


def difference(old, new, tolerance, floor, wording):
    """How two recorded (kind, value) pairs differ, or None."""
    (kind, before), (new_kind, after) = old, new
    if kind == new_kind == "numbers":
        if before.shape != after.shape:
            return f"shape {before.shape} -> {after.shape}"
        gap = gaps(before, after, floor).ravel()
        if gap.max(initial=0) <= tolerance:
            return None
        at = gap.argmax()
        return f"[{at}] {before.flat[at]:.12g} -> {after.flat[at]:.12g} (by {gap[at]:.1e})"
    if kind != new_kind:
        return " ".join(f"{kind} {before!s:.150} -> {new_kind} {after!s:.300}".split())
    if before != after and (wording or kind == "labels"):
        return f"{kind}\n    - {before}\n    + {after}"
    return None


def differences(old, new, tolerance, floor, wording):
    """A list of lines for each case that differs."""
    for case in old | new:
        before, after = old.get(case, {}), new.get(case, {})
        lines = []
        both = [*before.items(), *after.items()]
        failed = tuple(f"{name}." for name, (kind, _) in both if kind in ("refusal", "crash"))
        for name in before | after:
            sides = [side.get(name, ("absent", "")) for side in (before, after)]
            kinds = {kind for kind, _ in sides}
            if "absent" in kinds and name.startswith(failed):
                continue  # the failure is listed, and not each thing that it takes away
            if kinds == {"absent", "wording"} and not wording:
                continue
            if found := difference(*sides, tolerance, floor, wording):
                lines.append(f"  {name or 'result'}: {found}")
        if lines:
            yield case, lines


def chosen(topics, known):
    if set(topics) - set(known):
        sys.exit(f"The topics are: {' '.join(known)}")
    return topics or known


def outputs(options):
    from recorded import TOPICS

    release, differing = exported(options.revision), 0
    for topic in chosen(options.topics, TOPICS):
        old = pickle.loads(cached_record(release, topic, options.only))
        new = pickle.loads(record(ROOT, topic, options.only))
        floor = 1 if topic in BATCHED_TOPICS else 1e-3
        found = dict(differences(old, new, options.tolerance, floor, options.wording))
        for case, lines in found.items():
            print(f"{topic}: {case}", *lines[: options.lines], sep="\n")
            if len(lines) > options.lines:
                print(f"  and {len(lines) - options.lines} more")
        values = [value for case in old.values() for value in case.values()]
        numbers = sum(value.size for kind, value in values if kind == "numbers")
        refusals = sum(kind == "refusal" for kind, _ in values)
        print(
            f"== {topic}: {len(found)} of {len(old)} cases differ "
            f"({numbers:,} numbers, {refusals} refusals)",
            flush=True,
        )
        differing += len(found)
    return differing


def timer(tree, topic):
    command, pipe = [sys.executable, HERE / "timed.py", topic], subprocess.PIPE
    return subprocess.Popen(
        command, stdin=pipe, stdout=pipe, env=environment(tree), encoding="utf-8"
    )


def ask(process, request):
    print(request, file=process.stdin, flush=True)
    if not (answer := process.stdout.readline()):
        sys.exit(f"One side failed at '{request}'.")
    return answer.rstrip("\n")


def is_slower(old, new):
    return new > NOTICEABLE and new > SLOWER * old


def least_times(sides):
    """Of up to three turns each, and more while the new side looks slower, which may be noise."""
    least, start = [np.inf, np.inf], time.perf_counter()
    for turn in range(1, 13):
        for at, side in enumerate(sides):
            time.sleep(0.03)  # the other side's BLAS threads spin for a while after it ends
            least[at] = min(least[at], float(ask(side, "time")))
        spent = time.perf_counter() - start
        if spent > 30 or (not is_slower(*least) and (turn >= 3 or spent > 2)):
            break
    return least


def timings(options):
    release, ratios, slower = exported(options.revision), [], []
    print(f"| Job | {options.revision} | Working tree | Ratio |\n|---|--:|--:|--:|")
    for topic in chosen(options.topics, TIMED_TOPICS):
        with timer(release, topic) as old, timer(ROOT, topic) as new:
            while name := ask(old, "next"):
                if options.only not in name:
                    continue
                if not ask(new, f"find {name}"):
                    sys.exit(f"The working tree has no job '{name}'.")
                before, after = least_times([old, new])
                ratios.append(after / before)
                row = (
                    f"| {topic}: {name} | {duration(before)} | {duration(after)} | {ratios[-1]:.2f}"
                )
                if is_slower(before, after):
                    slower.append(f"{row} |")
                    row += " **slower**"
                print(f"{row} |", flush=True)
    if not ratios:
        sys.exit(f"No job's name contains '{options.only}'.")
    print(
        f"\n{len(slower)} of {len(ratios)} are slower; the median ratio is {np.median(ratios):.2f}."
    )
    print(*slower, sep="\n")
    return len(slower)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    modes = parser.add_subparsers(required=True)
    for function in timings, outputs:
        mode = modes.add_parser(function.__name__)
        mode.set_defaults(run=function)
        mode.add_argument("revision")
        mode.add_argument("topics", nargs="*")
        mode.add_argument("--only", default="", help="the cases whose names contain this")
    mode = modes.choices["outputs"]
    mode.add_argument("--tolerance", type=float, default=1e-6, help="relative (default 1e-6)")
    mode.add_argument("--wording", action="store_true", help="also list changed text")
    mode.add_argument("--lines", type=int, default=4, help="the most to list for each case")
    options = parser.parse_args()
    sys.exit(1 if options.run(options) else 0)


if __name__ == "__main__":
    main()
