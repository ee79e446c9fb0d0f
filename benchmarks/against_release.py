"""Holds the working tree against a git revision: the same numbers, in no more time.

    python benchmarks/against_release.py outputs REVISION [TOPIC ...] [--wording] [--only TEXT]
    python benchmarks/against_release.py timings REVISION [TEXT ...]

`outputs` runs the cases of `recorded.py` on both sides. It lists each number that differs by more
than rounding, and each refusal or warning that comes or goes. `timings` runs the jobs of `timed.py`
whose names contain any TEXT. Both exit with 1 if they find something. The revision's source and
its outputs are kept in the temporary folder, so only the first run pays for them.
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
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent
CACHE = Path(tempfile.gettempdir(), "shrinkreg-revisions")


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
    return os.environ | {"PYTHONPATH": str(tree / "src"), "MPLBACKEND": "Agg"}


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


def gaps(old, new):
    """Relative differences. An entry that is tiny beside the others is judged on their scale."""
    largest = np.abs(old[np.isfinite(old)]).max(initial=0)
    with np.errstate(invalid="ignore"):
        gap = np.abs(new - old) / np.maximum(np.abs(old), max(1e-3 * largest, 1e-7))
    same = (old == new) | (np.isnan(old) & np.isnan(new))
    return np.where(same, 0, np.where(np.isnan(gap), np.inf, gap))


def difference(old, new, tolerance, wording):
    """How two recorded (kind, value) pairs differ, or None."""
    (kind, before), (new_kind, after) = old, new
    if kind == new_kind == "numbers":
        if before.shape != after.shape:
            return f"shape {before.shape} -> {after.shape}"
        gap = gaps(before, after).ravel()
        if gap.max(initial=0) <= tolerance:
            return None
        at = gap.argmax()
        return f"[{at}] {before.flat[at]:.12g} -> {after.flat[at]:.12g} (by {gap[at]:.1e})"
    if kind != new_kind:
        return f"{kind} {before!s:.150} -> {new_kind} {after!s:.300}"
    if before != after and (wording or kind == "labels"):
        return f"{kind}\n    - {before}\n    + {after}"
    return None


def differences(old, new, tolerance, wording):
    """A list of lines for each case that differs."""
    for case in old | new:
        before, after = old.get(case, {}), new.get(case, {})
        lines = []
        # What is on one side alone comes last, as a refusal before it may be the cause.
        for name in sorted(before | after, key=lambda name: (name in before) != (name in after)):
            sides = [side.get(name, ("absent", "")) for side in (before, after)]
            if {kind for kind, _ in sides} == {"absent", "wording"} and not wording:
                continue
            if found := difference(*sides, tolerance, wording):
                lines.append(f"  {name or 'result'}: {found}")
        if lines:
            yield case, lines


def outputs(options):
    from recorded import TOPICS

    release, differing = exported(options.revision), 0
    for topic in options.topics or TOPICS:
        if topic not in TOPICS:
            sys.exit(f"The topics are: {' '.join(TOPICS)}")
        old = pickle.loads(cached_record(release, topic, options.only))
        new = pickle.loads(record(ROOT, topic, options.only))
        found = dict(differences(old, new, options.tolerance, options.wording))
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


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    modes = parser.add_subparsers(required=True)
    mode = modes.add_parser("outputs")
    mode.set_defaults(run=outputs)
    mode.add_argument("revision")
    mode.add_argument("topics", nargs="*")
    mode.add_argument("--only", default="", help="the cases whose names contain this")
    mode.add_argument("--tolerance", type=float, default=1e-6, help="relative (default 1e-6)")
    mode.add_argument("--wording", action="store_true", help="also list changed text")
    mode.add_argument("--lines", type=int, default=4, help="the most to list for each case")
    options = parser.parse_args()
    sys.exit(1 if options.run(options) else 0)


if __name__ == "__main__":
    main()
