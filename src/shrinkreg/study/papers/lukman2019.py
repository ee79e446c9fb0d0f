"""Lukman et al. (2019): the modified two-parameter estimator, MTPE, which shrinks to a target."""

import pandas as pd

from shrinkreg.study.papers import examples
from shrinkreg.study.papers.examples import MSE, Example, ExampleData
from shrinkreg.study.papers.jegede2022 import IRAQ, IRAQ_NEEDS, TABLE_9
from shrinkreg.study.papers.paper import Claim, Paper, beat, rises

UNTARGETED = ("ols", "ridge", "liu", "tp")
TARGETS = {"data": "from the data", "as_if": "as if fixed", "fixed": "truly fixed"}
SHARE = 0.95
NOISE_MARGIN = 0.001  # below about 4/reps, a relative difference in MSE is mostly simulation noise
K, D = 1036.427, 0.0043  # as printed


def contenders(target: str) -> list[str]:
    """The paper's seven estimators, with this kind of target. MTPE comes last."""
    return [*UNTARGETED, *(f"{name}_{target}" for name in ("ridge", "liu", "mtpe"))]


def example(source: ExampleData) -> Example:
    design = source.design(IRAQ)
    unshrunk = examples.fitted(design, "none")
    fits = {UNTARGETED[0]: unshrunk}
    aims: dict[str, dict] = {
        "": {},
        "_data": {"target_fraction": SHARE},
        "_as_if": {"target": SHARE * unshrunk.coef},
    }
    for ending, aim in aims.items():
        fits[f"ridge{ending}"] = examples.fitted(design, "ridge", k=K, **aim)
        fits[f"liu{ending}"] = examples.fitted(design, "liu", d=D, **aim)
        fits[f"mtpe{ending}" if aim else "tp"] = examples.fitted(design, "tp", k=K, d=D, **aim)
    ours = examples.figures(fits)
    findings = [
        examples.least(
            f"With the target {TARGETS[target]}, MTPE has the least MSE.",
            [f"mtpe_{target}"],
            ours[MSE][contenders(target)],
        )
        for target in ("as_if", "data")
    ]
    return Example(
        "The Iraqi manufacturing data",
        examples.beside(pd.DataFrame(), ours),
        findings,
        f"At the paper's k = {K} and d = {D}, with the target {SHARE} times least squares. Taking "
        "it as fixed changes no coefficient, but leaves its variance out of the plug-in MSE.",
        examples.other_data(design, TABLE_9["ols"][:-1], fits["ols"]),
    )


PAPER = Paper(
    name="lukman2019",
    citation="Lukman, Ayinde, Sek and Adewuyi (2019). A modified new two-parameter estimator in a "
    "linear regression model. Modelling and Simulation in Engineering, 6342702.",
    keys=("n", "sigma", "rho"),
    draws=40,
    example=example,
    needs=IRAQ_NEEDS,
    measures=(),
    claims=(
        *(
            Claim(
                f"With the target {how}, MTPE is best.",
                beat([f"mtpe_{kind}"], contenders(kind)),
                margin=NOISE_MARGIN,
            )
            for kind, how in TARGETS.items()
        ),
        *(
            Claim(
                f"With the target {how}, all six beat OLS.",
                beat(contenders(kind)[1:], ["ols"]),
                margin=NOISE_MARGIN,
            )
            for kind, how in TARGETS.items()
        ),
        Claim("MSE rises with σ.", rises("sigma", contenders("data"))),
        Claim("MSE rises with ρ.", rises("rho", contenders("data"))),
    ),
    remarks=(
        "Our copy of the paper lacks its equations and tables, so no printed MSE is compared, and "
        "the rules for k and d, which decide who is best, are derived from its prose.",
        "The paper's target is 0.95 times least squares (names that end in _data). Treating that "
        "as fixed gives the MSE of the target 0.95 β, which takes knowing the truth (_as_if). The "
        "truly fixed target is our own guess of 0.5 for each slope (_fixed).",
        "At small σ the estimators all but tie. The verdicts leave out cases within "
        f"{NOISE_MARGIN:.1%}.",
    ),
)
