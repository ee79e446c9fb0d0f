import base64
import html
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import matplotlib.figure
import numpy as np
import pandas as pd
import pytest
from support import collinear

import shrinkreg as sr
from shrinkreg.cli import main
from shrinkreg.data.blocks import iterators
from shrinkreg.render.report import analyses, sections
from shrinkreg.render.report.figures import Figure
from shrinkreg.render.report.repeating import quoted

LONGLEY = sr.datasets.load("longley")
ODD = ["<b>x</b>", "50%_a&b", "=SUM(A1)", "import os", "$x$ it's", "温度 {{7*7}}", "w" * 60]
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")


class Root(sr.bases.Link):
    def mean(self, eta):
        return np.maximum(eta, 0) ** 2 + 1e-9 * np.exp(np.minimum(eta, 0))  # increasing everywhere

    def mean_slope(self, eta):
        return 2 * np.maximum(eta, 0) + 1e-9 * np.exp(np.minimum(eta, 0)) * (eta < 0)

    def predictor(self, mean):
        return np.sqrt(mean)

    def scale(self, response):
        return f"the root of {response}"


class RootPoisson(sr.bases.GeneralisedLinear):
    name, title, source = "root_poisson", "Poisson regression on roots", "Doe 2031"
    likelihood = sr.bases.Likelihood(sr.bases.Poisson().distribution, Root())


@pytest.fixture
def unillustrated(monkeypatch):
    """Drawing is most of a report's time, and these tests read only its words."""
    monkeypatch.setattr(sections, "figure", lambda *_, **__: Figure("data:,", "", 1))


@pytest.fixture(scope="module")
def odd_page():
    x, y = collinear(n=40, p=len(ODD))
    frame = pd.DataFrame(x, columns=ODD).assign(**{"<script>y": y})
    return sr.report("<script>y", frame, title="</title><i>t").to_html()


def words(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page.partition("</style>")[2])).split())


def code(page):
    return html.unescape(re.sub("</?span>", "", re.search("<code>(.*)</code>", page, re.DOTALL)[1]))


def test_the_page_needs_nothing_else_and_names_stay_text(odd_page):
    assert all(
        link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', odd_page)
    )
    assert not re.search(r"<script|<b>|<i>|url\(|@import", odd_page)
    assert all(name in words(odd_page) for name in ODD)
    plots = [base64.b64decode(svg) for svg in re.findall('base64,(.*?)"', odd_page)]
    labels = {text.strip() for svg in plots for text in ElementTree.fromstring(svg).itertext()}
    assert set(ODD[:-1]) <= labels
    assert len(odd_page) < 300_000


MEASURE = """<script>onload = () => document.title = JSON.stringify([...frames_.children].map(f => {
  const page = f.contentDocument, root = page.documentElement;
  return [root.scrollWidth - root.clientWidth, [...page.images].map(i => i.naturalWidth > 0)];
}))</script>"""


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_in_a_browser_it_fits_a_phone_and_a_desktop(odd_page, tmp_path):
    frames = (f'<iframe width={w} srcdoc="{html.escape(odd_page)}"></iframe>' for w in (360, 1280))
    host = tmp_path / "host.html"
    host.write_text(f"<meta charset=utf-8><p id=frames_>{''.join(frames)}</p>{MEASURE}", "utf-8")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking "
    flags += "disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [CHROMIUM, *(f"--{flag}" for flag in flags.split()), f"--user-data-dir={tmp_path}/p"]
    done = subprocess.run([*command, host.as_uri()], capture_output=True, timeout=120, check=True)
    measured = json.loads(re.search(rb"<title>(\[.*?)</title>", done.stdout)[1])
    assert measured == [[0, [True] * odd_page.count("<img")]] * 2


@pytest.mark.usefixtures("unillustrated")
class TestWords:
    def test_it_opens_with_what_a_client_needs_and_folds_the_rest_away(self):
        page = sr.report("y", sr.datasets.load("hawkins_bradu_kass")).to_html()
        shown = words(page.partition("<details>")[0])
        order = ["are outliers", "model predicts", "count as one", "dropped", "What to do next"]
        assert sorted(order, key=shown.index) == order
        assert "<table" not in page.partition("<details>")[0]
        assert "<details open" not in page

    def test_the_methods_cite_what_was_used(self):
        text = words(sr.report("employed", LONGLEY, "kl", k="hkb", base="huber").to_html())
        for author in ("Huber (1973)", "Kibria and Lukman (2020)", "Kennard and Baldwin (1975)"):
            assert author in text
        assert "Massy" not in text.partition("References")[2]

    def test_the_methods_tell_of_weights_offsets_and_lost_rows(self):
        frame = LONGLEY.assign(gnp=LONGLEY.gnp.where(LONGLEY.year > 1948))
        with pytest.warns(sr.ShrinkregWarning, match="Dropped 2"):
            report = sr.report("employed ~ gnp + offset(deflator)", frame, weights="year")
        assert (
            "relative weights ('year'). The model had an offset. We left out 2 further rows"
        ) in words(report.to_html())

    def test_notes_give_advice_in_the_words_of_the_command(self):
        text = words(sr.report("y", sr.datasets.path("hawkins_bradu_kass"), base="huber").to_html())
        assert "--base mm" in text
        assert 'base="mm"' not in text

    def test_a_section_that_cannot_be_made_says_why(self, monkeypatch):
        def refused(fit):
            raise sr.LimitError("Too few rows.")

        monkeypatch.setattr(analyses, "compare", refused)
        text = words(sr.report("employed", LONGLEY).to_html())
        assert "could not be compared. Too few rows." in text

    def test_its_command_makes_the_same_page(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        frame = LONGLEY.rename(columns={"gnp": "it's $HOME", "employed": "-jobs (n)"})
        frame.to_csv("my data.csv", sep=";", decimal=",", index=False)
        options = {"k": 0.1 / 3, "free": ["it's $HOME"], "target": {"year": 2}, "level": 0.9}
        options |= {"base": sr.bases.BASES["huber"](c=2), "read": {"missing": ["-9"]}}
        sr.report("-jobs (n)", "my data.csv", "ridge", title='"A" `b`', **options).save("a b.html")
        page = Path("a b.html").read_text(encoding="utf-8")
        Path("a b.html").unlink()
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(code(page))[1:])
        assert Path("a b.html").read_text(encoding="utf-8") == page

    def test_its_python_makes_the_same_fit(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        options = {"k": "hkb", "d": 0.25, "scale": "sd", "weights": LONGLEY.year, "cov": "hc3"}
        page = sr.report(sr.fit("employed ~ .", LONGLEY, "tp", **options)).to_html()
        exec(code(page), {"data": LONGLEY, "weights": LONGLEY.year})
        again = Path("report.html").read_text(encoding="utf-8")
        assert again.partition("<pre>")[0] == page.partition("<pre>")[0]

    def test_a_family_from_outside_is_told_on_the_scale_of_its_own_link(self):
        path = sr.datasets.path("stack_loss")
        report = sr.report("stack_loss ~ air_flow", path, "none", base=RootPoisson())
        text = words(report.to_html())
        assert f"the root of 'stack_loss' is higher by {report.fit.coef.air_flow:.3g}" in text
        axes = report.fit.plot(ax=matplotlib.figure.Figure().add_subplot())
        assert axes.get_xlabel() == "change in the root of stack_loss per SD"
        assert "Doe 2031." in text.partition("References")[2]
        assert "base=base" in code(report.to_html())  # no command knows its name

    def test_an_estimator_without_factors_is_repeated_by_its_command(self, tmp_path, monkeypatch):
        monkeypatch.chdir(tmp_path)
        report = sr.report("employed", sr.datasets.path("longley"), "elastic_net", k=1e4, l1=0.9)
        page = report.to_html()
        assert "Zou and Hastie (2005)" in page
        assert "filter factors" not in page
        assert "could not be" not in page
        with pytest.raises(SystemExit, match="0"):
            main(shlex.split(code(page))[1:])
        assert "l1 at 0.9" in words(Path("report.html").read_text(encoding="utf-8"))

    def test_rows_of_a_file_are_said_to_be_numbered_as_there(self):
        remark, name = "Rows are numbered as in the file.", "hawkins_bradu_kass"
        assert remark in " ".join(str(sr.report("y", sr.datasets.path(name))).split())
        assert remark not in words(sr.report("y", sr.datasets.load(name)).to_html())

    def test_it_is_saved_only_as_a_page(self, tmp_path):
        with pytest.raises(sr.ShrinkregError, match=r"end in \.html"):
            sr.report("employed ~ gnp", LONGLEY).save(tmp_path / "data.csv")


@pytest.mark.skipif(not shutil.which("sh"), reason="needs a shell")
def test_a_shell_reads_back_what_was_quoted():
    awkward = [*ODD, "y ~ .", "`a b` ~ c", 'say "a"', "a\\b", "!1", "*", "", "#a", "$(echo a)"]
    line = f"printf '%s\\n' {' '.join(map(quoted, awkward))}"
    assert subprocess.check_output(["sh", "-c", line], encoding="utf-8").splitlines() == awkward


def test_data_read_in_blocks_get_the_sections_that_they_can(monkeypatch):
    monkeypatch.setattr(iterators, "GATHERED_VALUES", 0)
    x, y = collinear(n=60, p=2)
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(y=y)
    text = words(sr.report("y", iter([frame[:30], frame[30:]])).to_html())
    assert "could not be made" in text.partition("Checks of the model")[2]
    assert "all the rows in memory" in text


@pytest.mark.filterwarnings("ignore::shrinkreg.ShrinkregWarning")
@pytest.mark.parametrize(
    ("model", "rows", "estimator", "said"),
    [
        ("employed ~ .", 16, "adaptive", [True, False, True]),
        ("employed ~ gnp + poly(year, 2)", 16, "adaptive", [True, True, True]),
        ("employed ~ .", 6, "adaptive", [False, False, False]),
        ("employed ~ .", 16, "spectral", [False, False, False]),
    ],
)
def test_the_methods_name_only_what_the_default_did(model, rows, estimator, said):
    page = sr.report(model, sr.datasets.load("longley")[:rows], estimator).to_html()
    assert "Hoerl and Kennard 1970" in page
    assert [part in page for part in ("scale for each term", "as a whole", "99% conf")] == said
