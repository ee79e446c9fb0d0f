"""Paths as users type them."""

import os
from pathlib import Path


def expanded(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. An unknown user's is left as typed, to be reported as missing."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on an unknown user)
