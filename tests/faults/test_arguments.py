"""Every option of every command either changes the result or is refused."""

import numpy as np
import pandas as pd
import pytest
import typer

from shrinkreg.cli import main
from shrinkreg.cli.app import app

# A value for each option that matters on the table below. None is for a switch.
VALUES = {
    "--base": "huber",
    "--weights": "w",
    "--counts": "n",
    "--offset": "w",
    "--trials": "n",
    "--event": "0",
    "--time": "when",
    "--groups": "site",
    "--estimator": "liu",
    "--k": "0.3",
    "--d": "0.3",
    "--r": "1",
    "--l1": "0.3",
    "--prior": "flat",
    "--controls": "a",
    "--free": "a",
    "--target": "a=3",
    "--target-fraction": "0.5",
    "--restrict": "a = b",
    "--scale": "none",
    "--intercept": "none",
    "--level": "0.8",
    "--interval": "wald",
    "--draws": "50",
    "--seed": "3",
    "--cov": "hc0",
    "--per": "a=2",
    "--marginal-effects": None,
    "--elasticities": None,
    "--test": "a = b",
    "--digits": "2",
    "--full": None,
    "--folds": "3",
    "--coefficients": None,
    "--paper": None,
    "--across": "term",
    "--decimals": "1",
    "--caption": "Another",
    "--label": "tab:a",
    "--math": "ridge(k=hkb)=k_1",
    "--focus": "none",
    "--width": "240",
    "--vif": "3",
    "--prefer": "c",
    "--tolerance": "0.9",
    "--group": "ab=a+b",
    "--title": "Another",
    "--sheet": "2",
    "--encoding": "utf-16",
    "--separator": ";",
    "--decimal": ",",
    "--header": "0",
    "--last-row": "50",
    "--missing": "0.25",
    "--text": "c",
    "--labelled": "numbers",
}
# These choose where the result goes, or settle a doubt that this table does not raise.
TESTED_ELSEWHERE = {"--output", "--format", "--save", "--plot", "--date-order", "--totals"}

JOBS = [
    ("fit", "y", "--estimator", "ridge"),
    ("fit", "y", "--prior", "spectral"),
    ("fit", "y", "--estimator", "ridge", "--interval", "posterior"),
    ("fit", "y", "--estimator", "ridge", "--interval", "bootstrap", "--draws", "40"),
    ("fit", "sick", "--estimator", "ridge(k=cv)", "--base", "logistic"),
    ("diagnose", "y"),
    ("importance", "y", "--draws", "20"),
    ("validate", "y", "--estimator", "ridge(k=hkb)"),
    ("compare", "y", "--estimator", "ridge(k=hkb)", "--estimator", "none"),
]


def options(command):
    parameters = typer.main.get_command(app).commands[command].params
    return {p.opts[0] for p in parameters if p.opts[0].startswith("--")} - TESTED_ELSEWHERE


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng = np.random.default_rng(0)
    a = rng.normal(5, 1, size=60)
    frame = pd.DataFrame({"a": a, "b": a + rng.normal(0, 0.2, 60), "c": rng.integers(1, 5, 60) / 4})
    frame["y"] = frame.sum(axis=1) + rng.standard_t(3, 60)
    frame["sick"] = (frame.y + rng.normal(0, 1, 60) > 10.6).astype(int)
    frame["w"], frame["n"] = rng.uniform(1, 3, 60), rng.integers(1, 4, 60)
    frame["when"], frame["site"] = rng.permutation(60), rng.integers(0, 12, 60)
    frame.to_csv(path := tmp_path_factory.mktemp("options") / "table.csv", index=False)
    return path


@pytest.mark.parametrize("job", JOBS, ids=" ".join)
def test_an_option_is_applied_or_refused(job, table, capsys):
    command, response, *fixed = job

    def outcome(*words):
        with pytest.raises(SystemExit) as stop:
            main([command, str(table), f"{response} ~ a + b + c", *fixed, *filter(None, words)])
        return stop.value.code, capsys.readouterr().out

    plain = outcome()
    assert plain[0] == 0
    assert [flag for flag in options(command) if outcome(flag, VALUES[flag]) == plain] == []


def test_free_takes_the_variable_of_a_factor(table, capsys):
    outputs = []
    for free in (["--free", "site"], ["--free", "C(site)"], []):
        with pytest.raises(SystemExit) as ended:
            main(["fit", str(table), "y ~ a + b + C(site)", "-f", "csv", *free])
        assert not ended.value.code
        outputs.append(capsys.readouterr().out)
    assert outputs[0] == outputs[1] != outputs[2]
