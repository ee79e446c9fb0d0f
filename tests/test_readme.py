"""What the README and the quick start show as printed is what is printed."""

import doctest
import re
import shlex
from pathlib import Path

import pytest

from shrinkreg.cli import main

ROOT = Path(__file__).parents[1]


def test_the_readme_example_prints_what_it_shows():
    found = doctest.testfile(str(ROOT / "README.md"), module_relative=False, encoding="utf-8")
    assert found.attempted
    assert not found.failed


def test_the_quick_start_shows_the_commands_table(capsys):
    page = (ROOT / "docs" / "quickstart.md").read_text(encoding="utf-8")
    [(command, shown)] = re.findall(
        r"^```console\n\$ shrinkreg (.*?)\n(.*?)^```", page, re.M | re.S
    )
    with pytest.raises(SystemExit):
        main(shlex.split(command))
    printed = capsys.readouterr().out
    assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed
