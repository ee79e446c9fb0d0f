import re

import pytest
from matplotlib.mathtext import MathTextParser

import shrinkreg as sr
from shrinkreg.mathematics import COMMANDS, LETTERS, Mixed, formula_of, read
from shrinkreg.render.document import Document


def test_each_format_has_its_own_form_and_the_words_stay_text():
    document = Document("", [Mixed("$5 & ", read(r"\hat\beta_{k,d}^2"))])
    assert r"\$5 \& $\hat{\beta}_{k,d}^{2}$" in document.to_latex()
    assert document.to_markdown() == r"\$5 \& $\hat{\beta}_{k,d}^{2}$" + "\n"
    assert "&amp; β̂<sub><i>k</i>,<i>d</i></sub><sup>2</sup>" in document.to_html()
    assert document.to_text() == "$5 & β̂_(k,d)^2\n"
    assert document.to_text(encoding="ascii").isascii()


def test_matplotlib_knows_every_command():
    for name in set(COMMANDS) - set(LETTERS) | {"lambda", "Sigma", "varrho", "ell"}:
        MathTextParser("path").parse(
            "$" + formula_of(rf"\boldsymbol{{a\{name}{{x}}{{y}}}}").tex + "$"
        )


@pytest.mark.parametrize(
    ("source", "named"),
    [
        (r"\input{notes}", r"\input is not allowed"),
        (r"\hat{\write18{x}}", r"\write is not allowed"),
        (r"\text{\csname x}", r"\csname is not allowed"),
        (r"a\\b", r"\\ is not allowed"),
        ("a^^5cinput", "^ needs something"),
        ("$k$", "Leave out the dollars"),
        ("k % d", "% is not allowed"),
        ("k & d", "& is not allowed"),
        ("k}", "has no {"),
        (r"\hat{k", "has no }"),
        ("k_1_2", "its own symbol"),
        ("\beta", "control character"),
        ("{" * 90 + "k" + "}" * 90, "nested"),
        ("W" * 30, "too wide"),
        ("{}", "shows nothing"),
        (3, "as text"),
    ],
)
def test_anything_else_is_refused_by_name(source, named):
    with pytest.raises(sr.SpecificationError, match=re.escape(named)):
        read(source)


def test_mathematics_cannot_make_a_tag_or_a_link():
    document = Document("", [read("<b>[a](b)")])
    assert "<b>" not in document.to_html()
    assert not re.search(r"<b|\]\(", document.to_markdown())
