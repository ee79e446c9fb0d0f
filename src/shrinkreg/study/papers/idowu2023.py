"""Idowu et al. (2023): the two-parameter Kibria-Lukman estimators NTPKL, MTPKL1 and MTPKL2."""

import numpy as np
import pandas as pd

from shrinkreg import datasets
from shrinkreg.shrinkage.catalogue import FILTERS
from shrinkreg.study.papers import examples
from shrinkreg.study.papers.examples import MSE, CheckedClaim, Example, ExampleData
from shrinkreg.study.papers.paper import Claim, Paper, beat

EXISTING = ("ols", "ridge", "liu", "kl", "mrt", "tp")
MODIFIED = ("mtpkl1", "mtpkl2")
PROPOSED = ("ntpkl", *MODIFIED)

K, D = 0.9, 0.999997  # not printed: inferred from the columns of ridge and Liu
TABLE_13 = {
    "ols": (-52.9936, 0.0711, -0.4235, -0.5726, -0.4142, 48.4179, 17095.15),
    "ridge": (-49.3576, 0.0703, -0.4323, -0.5746, -0.4079, 48.0144, 15027.25),
    "liu": (-52.9936, 0.0711, -0.4235, -0.5726, -0.4142, 48.4179, 17095.14),
    "kl": (-45.7216, 0.0696, -0.4411, -0.5767, -0.4015, 47.6109, 13122.26),
    "mrt": (41.6554, 47.40767, 0.864403, 0.374561, 13.75574, -4.72919, 13316.98),
    "tp": (41.6554, 47.4077, 0.8644, 0.3746, 13.7557, -4.7292, 17095.14),
    "ntpkl": (-24.8522, 47.42099, 1.018985, 0.415282, 13.64773, 2.27232, 11510.3),
    "mtpkl1": (-49.3576, 0.070317, -0.43227, -0.57463, -0.40785, 48.01439, 2915.66),
    "mtpkl2": (-52.9936, 0.071073, -0.42347, -0.57257, -0.4142, 48.41786, 5150.228),
}


def example(_: ExampleData) -> Example:
    design = ExampleData(datasets.load("longley"), None).design("employed ~ . - 1")
    fits = {}
    for name in TABLE_13:
        words = name if name in FILTERS else "none"
        values = {p: {"k": K, "d": D}[p] for p in FILTERS[words].parameters}
        fits[name] = examples.fitted(design, words, intercept="none", **values)
    ours = examples.figures(fits)
    printed = examples.as_printed(TABLE_13, ours)

    problem, grid = fits["ols"].solution.problem, np.linspace(0, 1, 1001)[:, None]
    floor = pd.Series(
        {name: problem.mse(FILTERS[name](problem.lam, k=K, d=grid)).min() for name in PROPOSED}
    )
    reached = CheckedClaim(
        "The printed MSEs of the three new estimators can be reached with 0 ≤ d ≤ 1.",
        bool((floor <= printed[MSE][floor.index]).all()),
        "; ".join(
            f"{n} has at least {v:,.0f} (printed {TABLE_13[n][-1]:,.0f})" for n, v in floor.items()
        )
        + ".",
    )
    return Example(
        "Longley's data (Table 13)",
        examples.beside(printed, ours),
        [
            examples.recovered("The columns of OLS, ridge, Liu and KL recur.", printed[:4], ours),
            examples.recovered("The other five columns recur.", printed[4:], ours),
            examples.least("The three new estimators beat the six others.", PROPOSED, ours[MSE]),
            reached,
        ],
        f"The paper gives no k or d. Its ridge and Liu columns imply k = {K} and d = {D}, at which "
        "the three new estimators all but coincide. The MSE is the plug-in one.",
    )


PAPER = Paper(
    name="idowu2023",
    citation="Idowu, Owolabi, Oladapo, Ayinde, Oshuoporu and Alao (2023). Mitigating "
    "multicollinearity in linear regression model with two parameter Kibria-Lukman estimators. "
    "WSEAS Transactions on Systems and Control 18, 612–635.",
    keys=("k", "d", "n", "sigma", "rho"),
    draws=100,
    example=example,
    claims=(
        Claim("All three new estimators beat least squares.", beat(PROPOSED, ["ols"])),
        Claim("MTPKL1 and MTPKL2 beat NTPKL.", beat(MODIFIED, ["ntpkl"])),
        Claim("MTPKL1 and MTPKL2 beat the six existing estimators.", beat(MODIFIED, EXISTING)),
        Claim("NTPKL beats the six existing estimators.", beat(["ntpkl"], EXISTING)),
        Claim("MTPKL1 has the least MSE of all.", beat(["mtpkl1"], EXISTING + PROPOSED)),
    ),
    remarks=(
        "The text puts X in correlation form, but the tables are those of X as drawn.",
        "The paper itself notes exceptions to its claims, at small k and d and at the highest ρ.",
    ),
)
