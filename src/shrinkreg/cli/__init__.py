"""The `shrinkreg` command: arguments in, rendered results out.

Each command imports the library inside its function, so that `--help` loads none of it.
"""

from shrinkreg.cli.app import main

__all__ = ["main"]
