import json

import pytest

import shrinkreg as sr
from shrinkreg.cli import main
from shrinkreg.study.papers import PAPERS


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["reproduce", *arguments])
    return stop.value.code or 0, *capsys.readouterr()


def test_without_a_name_it_lists_the_papers(capsys):
    code, out, _ = run(capsys)
    assert code == 0 and all(name in out for name in PAPERS)


def test_the_study_file_is_printed_or_saved_and_loads(capsys, tmp_path):
    assert run(capsys, "lukman2019", "--study", "-o", str(tmp_path / "copy.toml"))[0] == 0
    assert run(capsys, "lukman2019", "--study")[1] == (tmp_path / "copy.toml").read_text()
    assert sr.Study.load(tmp_path / "copy.toml").reps == 5000


def test_a_run_with_the_users_data(capsys, tmp_path):
    cement = sr.datasets.load("portland_cement")
    cement.to_csv(file := tmp_path / "data.csv", sep=";", decimal=",", index=False)
    options = ["--draws", "1", "--reps", "20", "--workers", "1", "-f", "json"]
    code, out, err = run(capsys, "lukman2019", "--data", str(file), *options)
    data = json.loads(out)
    assert (code, data["draws"], data["reps"]) == (0, 1, 20) and data["example"]["findings"]
    assert "paper's data" in " ".join(err.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["jegede"], "Did you mean 'jegede2022'"),
        (["--study"], "Name the paper"),
        (["idowu2023", "--study", "--draws", "3"], "takes only -o"),
        (["idowu2023", "-o", "absent/out.txt"], "no folder"),
    ],
)
def test_refusals(capsys, arguments, message):
    code, out, err = run(capsys, *arguments)
    assert (code, out) == (1, "") and message in err
