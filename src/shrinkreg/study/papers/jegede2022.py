"""Jegede et al. (2022): the robust jackknife Kibria-Lukman estimator, RJKL."""

from shrinkreg.model.fitting import fit_design
from shrinkreg.study.papers import examples
from shrinkreg.study.papers.examples import MSE, Example, ExampleData
from shrinkreg.study.papers.paper import Claim, Paper, beat, falls, rises

PLAIN, ROBUST = ("ols", "ridge", "kl"), ("m", "ridge_m", "kl_m")
PRINTED = (*PLAIN, *ROBUST, "jkl_printed", "jkl_m_printed")
DEFINED = (*PLAIN, *ROBUST, "jkl_defined", "jkl_m_defined")

IRAQ = "y ~ x1 + x2 + x3"
IRAQ_NEEDS = (
    "the 31 rows of Iraqi manufacturing data, with columns y (the product's value), x1, x2 and x3 "
    "(imported intermediate goods, capital goods and raw materials)"
)
TABLE_9 = {
    "ols": (208.8853, 0.6130, 1.2563, -1.2213, 1850.4816),
    "m": (173.3445, 0.9976, 1.1153, -1.1159, 864.4366),
    "ridge": (178.6308, 0.8627, 1.1574, -1.2635, 1353.9507),
    "ridge_m": (155.4823, 1.1450, 1.0569, -1.1408, 695.6977),
    "kl": (148.3763, 1.1124, 1.0584, -1.3058, 935.0263),
    "kl_m": (137.6202, 1.2924, 0.9985, -1.1658, 545.3211),
    "jkl_printed": (92.9456, 1.5698, 0.8772, -1.3832, 785.1599),
    "jkl_m_printed": (103.4135, 1.5747, 0.8867, -1.2135, 500.0968),
}


def example(source: ExampleData) -> Example:
    design = source.design(IRAQ)
    fits = {  # the simulation's own estimators
        entry.label: fit_design(design, entry.method(examples.COORDINATES))
        for entry in PAPER.study.lineup.entries
    }
    ours = examples.figures(fits)
    printed, mse = examples.as_printed(TABLE_9, ours), ours[MSE]
    return Example(
        "The Iraqi manufacturing data (Table 9)",
        examples.beside(printed, ours),
        [
            examples.recovered("The coefficients recur.", printed.drop(columns=MSE), ours),
            examples.recovered("The MSEs recur.", printed[[MSE]], ours),
            examples.least("RJKL as printed has the least MSE.", PRINTED[-1:], mse[[*PRINTED]]),
            examples.least("RJKL as defined has the least MSE.", DEFINED[-1:], mse[[*DEFINED]]),
        ],
        "The MSE is the plug-in one. We have not seen these data, so a difference may come from "
        "our reading of the paper.",
        examples.other_data(design, TABLE_9["ols"][:-1], fits["ols"]),
    )


WITH, WITHOUT = "outliers > 0", "outliers == 0"

PAPER = Paper(
    name="jegede2022",
    citation="Jegede, Lukman, Ayinde and Odeniyi (2022). Jackknife Kibria-Lukman M-estimator: "
    "simulation and application. Journal of the Nigerian Society of Physical Sciences 4, 251–264.",
    keys=("p", "outliers", "n", "sigma", "rho"),
    draws=3,
    example=example,
    needs=IRAQ_NEEDS,
    readings={"jkl_defined": "jkl_printed", "jkl_m_defined": "jkl_m_printed"},
    claims=(
        Claim("With outliers, RJKL as printed is best.", beat(PRINTED[-1:], PRINTED), WITH),
        Claim("With outliers, RJKL as defined is best.", beat(DEFINED[-1:], DEFINED), WITH),
        Claim(
            "Without them, JKL as printed beats OLS, ridge and KL.",
            beat(["jkl_printed"], PLAIN),
            WITHOUT,
        ),
        Claim(
            "Without them, JKL as defined beats OLS, ridge and KL.",
            beat(["jkl_defined"], PLAIN),
            WITHOUT,
        ),
        Claim("MSE rises with σ.", rises("sigma", PRINTED)),
        Claim("MSE rises with ρ.", rises("rho", PRINTED)),
        Claim("MSE rises with the outliers.", rises("outliers", PRINTED)),
        Claim("MSE falls with n.", falls("n", PRINTED)),
    ),
    remarks=(
        "With M = (λ − k)/(λ + k), the paper defines JKL as M²(2 − M), and its tables are those "
        "of M(M − (1 − M)²). The first is jkl_defined here and jkl elsewhere in shrinkreg; the "
        "second is jkl_printed. A name with _m is the same filter on Huber's estimate.",
        "For its outliers the paper cites another. Here they get 10 max(y) added.",
    ),
)
