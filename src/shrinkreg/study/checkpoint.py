"""Finished cells, in one SQLite file, each under the digest of its whole definition."""

import hashlib
import io
import os
import sqlite3
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from shrinkreg.data.files import expanded
from shrinkreg.errors import DataError, warn
from shrinkreg.study.jobs import Job, probe
from shrinkreg.study.pickling import Digest, digest
from shrinkreg.study.tally import Record

APPLICATION = int.from_bytes(b"shrk")
VERSION = 1
PIECE = 100_000_000  # bytes in a row; SQLite takes a billion at most


class Checkpoint:
    """A cell is written in one transaction, so a crash at any moment leaves the others whole."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = path
        self.keys: dict[Job, str | None] = {}
        with self._explained():
            self.file = sqlite3.connect(expanded(path).absolute(), timeout=60)
            try:
                self._claim()
            except BaseException:
                self.file.close()
                raise

    def close(self) -> None:
        self.file.close()

    def _claim(self) -> None:
        """Make a new file ours, and leave alone one that is not."""
        with self.file:
            self.file.execute("BEGIN IMMEDIATE")
            application, version, tables = (
                self.file.execute(f"PRAGMA {name}").fetchone()[0]
                for name in ("application_id", "user_version", "schema_version")
            )
            if not (application or tables):
                self.file.execute(f"PRAGMA application_id = {APPLICATION}")
                self.file.execute(f"PRAGMA user_version = {VERSION}")
                self.file.execute("CREATE TABLE cells (key, piece, data, PRIMARY KEY (key, piece))")
            elif application != APPLICATION:
                raise sqlite3.DatabaseError("it is another program's database")
            elif version != VERSION:
                raise sqlite3.DatabaseError(f"it has version {version}, and not {VERSION}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, TypeError, ValueError) as error:
            raise DataError(
                f"Cannot use '{self.path}' as a checkpoint: {error}. Name a new file, in a folder "
                "that you can write to."
            ) from None

    def reusable(self, jobs: Sequence[Job]) -> dict[Job, Record]:
        """The records of those jobs that an earlier run finished. Call it before `store`."""
        self.keys = _keys(jobs)
        if None in self.keys.values():
            warn(
                "One of the study's functions uses an object whose state cannot be read, such as "
                "an open file, so a change to it could go unseen. Its cells are not checkpointed."
            )
        return {job: record for job, key in self.keys.items() if (record := self._read(key))}

    def _read(self, key: str | None) -> Record | None:
        with self._explained():
            pieces = self.file.execute("SELECT data FROM cells WHERE key = ? ORDER BY piece", [key])
            data = b"".join(piece for (piece,) in pieces)
        try:
            return dict(np.load(io.BytesIO(data), allow_pickle=False)) if data else None
        except (zipfile.BadZipFile, ValueError, EOFError):
            return None  # damaged, and so computed again

    def store(self, job: Job, record: Record) -> None:
        if (key := self.keys[job]) is None:
            return
        np.savez(buffer := io.BytesIO(), allow_pickle=False, **record)
        data = buffer.getbuffer()
        pieces = ((key, i, data[i : i + PIECE]) for i in range(0, len(data), PIECE))
        with self._explained(), self.file:
            self.file.execute("DELETE FROM cells WHERE key = ?", [key])
            self.file.executemany("INSERT INTO cells VALUES (?, ?, ?)", pieces)


def _keys(jobs: Sequence[Job]) -> dict[Job, str | None]:
    """What cells share, such as the user's X and the estimators, is read once."""
    shared: dict[int, Digest | None] = {}

    def digest_once(part: object) -> Digest | None:
        if id(part) not in shared:
            shared[id(part)] = digest(part)
        return shared[id(part)]

    def key(job: Job) -> str | None:
        settings = vars(job.cell) | vars(job)
        del settings["cell"], settings["labels"]
        parts = [part for part in map(digest_once, settings.values()) if part]
        if len(parts) < len(settings):
            return None
        seen = probe(job) if any(part.foreign for part in parts) else b""
        return hashlib.sha256(b"".join(part.sha for part in parts) + seen).hexdigest()

    return {job: key(job) for job in jobs}
