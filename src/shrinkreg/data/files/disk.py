"""Paths as users type them, and output files that appear whole, or not at all, and never
in place of the data."""

import os
import secrets
import shutil
from pathlib import Path

from shrinkreg.data.types import FilePath
from shrinkreg.errors import DataError

_inputs: set[tuple[int, ...]] = set()  # the data files that this process has read


def expanded(path: FilePath) -> Path:
    """With ~ as the home folder. An unknown user's is left as typed, to be reported as missing."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on an unknown user)


def as_input(path: FilePath) -> Path:
    """A data file that is about to be read, and that no result may then be written over."""
    file = expanded(path)
    _inputs.add(_identity(file))
    return file


def _identity(file: Path) -> tuple[int, ...]:
    """The same through any link or spelling of the path, for as long as the file is unchanged."""
    status = file.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def write_atomically(path: FilePath, content: str | bytes) -> None:
    """Write `content`, text as UTF-8. If that fails, a file already at `path` is left as it was."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    target = expanded(path)
    try:
        if target.exists() and not target.is_file():
            target.write_bytes(data)  # a pipe or a device, which must not be replaced
        elif target.exists() and _identity(target) in _inputs:
            raise DataError(f"'{path}' holds data that were read here. Write to another file.")
        else:
            _replace(target.resolve(), data)
    except FileNotFoundError:
        raise DataError(f"Cannot write '{path}': there is no folder '{target.parent}'.") from None
    except OSError as error:
        raise DataError(f"Cannot write '{path}': {error.strerror or error}.") from None


def _replace(target: Path, data: bytes) -> None:
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError("the file is read-only")
    draft = target.with_name(f".shrinkreg-{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:  # unlike tempfile's, its permissions follow the umask
            if target.exists():
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
