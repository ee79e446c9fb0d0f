"""The `shrinkreg` command: arguments in, rendered results out.

Each command imports the library inside its function, so that `--help` loads none of it.
"""

import atexit
import gc
import sys
import warnings
from collections.abc import Sequence

from shrinkreg.errors import ShrinkregError, ShrinkregWarning


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit: 1 after a refusal, 2 for wrong usage, 130 after Ctrl-C."""
    # A fifth of a small job would go on searching the imported libraries for garbage.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        from shrinkreg.cli.app import app
        from shrinkreg.cli.output import refuse

        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ShrinkregWarning)  # each is among its result's notes
            # On Windows, Typer would expand even a quoted pattern of files, or a formula's *.
            app(arguments, prog_name="shrinkreg", windows_expand_args=False)
    except ShrinkregError as error:
        refuse(str(error))
    except MemoryError:
        refuse("There is not enough memory for this job.")
    except KeyboardInterrupt:
        sys.exit(130)
