"""Oladapo et al. (2023): rules for the k of the logistic Dawoud-Kibria estimator, LDK."""

from dataclasses import replace

import numpy as np

from shrinkreg.data import Design
from shrinkreg.model.result import Fit
from shrinkreg.study.papers import examples
from shrinkreg.study.papers.examples import MSE, Example, ExampleData
from shrinkreg.study.papers.paper import Claim, Paper, beat

RIVALS = ("ml", "ridge")
RULES = ("sum", "median", "mean", "printed_hm", "max", "min", "midrange")
LDK = tuple(f"dk_{rule}" for rule in RULES)

SWAPPED = "MSE, β for α"
TABLE_5 = {
    "ml": (-7.24633, 1.885951, -0.06628, 0.110422, -0.31173, 21.35138842),
    "ridge": (-2.4e-6, 0.008038, -0.02442, 0.015783, -0.01186, 0.28340673),
    "dk_median": (3.801875, 0.438059, -0.03186, 0.006407, -0.39032, 5.782491876),
    "dk_min": (-4.75037, 1.571575, -0.05868, 0.086835, -0.33312, 9.513392712),
    "dk_mean": (7.222206, -1.28265, -0.00251, -0.02318, -0.03271, 20.95427864),
}
ESTIMATORS = {  # the paper gives no k: these are inferred from its coefficients
    "ml": "none",
    "ridge": "ridge(k=320.2053)",
    "dk_median": "dk(k=0.1432365, d=0)",
    "dk_min": "dk(k=0.00970345, d=0)",
    "dk_mean": "dk(k=7.314075, d=0)",
}


def example(source: ExampleData) -> Example:
    design = _once(source.design("growth ~ ph + nisin + temperature + brix"))
    fits = {n: examples.fitted(design, words, base="logistic") for n, words in ESTIMATORS.items()}
    ours = examples.figures(fits)
    printed, mse = examples.as_printed(TABLE_5, ours), ours[MSE]
    ours[SWAPPED] = [_swapped_mse(fit) for fit in fits.values()]
    return Example(
        "Growth in apple juice (Table 5)",
        examples.beside(printed, ours),
        [
            examples.recovered("The coefficients recur.", printed.drop(columns=MSE), ours),
            examples.recovered("The MSEs recur from the paper's formulas.", printed[[MSE]], ours),
            examples.recovered(
                "They recur if β stands for α in the bias.",
                printed[[MSE]],
                ours.assign(**{MSE: ours[SWAPPED]}),
            ),
            examples.least("Ridge and the median rule are best.", ["ridge", "dk_median"], mse),
        ],
        f"On {len(design.rows.in_memory('The example'))} rows: the public file lists its 37 twice, "
        "and the paper's MSEs count them once. Each k is inferred from the printed coefficients.",
        examples.other_data(design, TABLE_5["ml"][:-1], fits["ml"]),
    )


def _once(design: Design) -> Design:
    """Without the second half of the rows, if that only repeats the first."""
    rows = design.rows.in_memory("The example")
    table, half = np.c_[rows.matrix, rows.y], len(rows) // 2
    if not np.array_equal(table[:half], table[half:]):
        return design
    return replace(design, rows=replace(rows, x=rows.matrix[:half], y=rows.y[:half]))


def _swapped_mse(fit: Fit) -> float:
    """The plug-in MSE with ML's coefficients where the formula has the canonical ones."""
    factors, lam = fit.solution.shrunk.factors, fit.solution.problem.lam
    assert factors is not None
    return float(np.sum(factors**2 / lam + ((1 - factors) * fit.base_coef.to_numpy()) ** 2))


PAPER = Paper(
    name="oladapo2023",
    citation="Oladapo, Alabi and Ayinde (2023). Performance of some Dawoud-Kibra estimators for "
    "logistic regression model: application to Pena data set. Equations 3, 130–139.",
    keys=("n", "rho", "p"),
    draws=15,
    example=example,
    needs="the apple juice data of Peña et al. (2011), with columns growth, ph, nisin, "
    "temperature and brix",
    measures=("relative", "mse"),
    claims=(
        Claim("All seven LDK rules beat ridge and ML.", beat(LDK, RIVALS)),
        Claim("The median rule beats ridge and ML.", beat(["dk_median"], RIVALS)),
        Claim("At ρ = 0.8, the mean rule is best.", beat(["dk_mean"], RIVALS + LDK), "rho == 0.8"),
        Claim(
            "Above that, the median rule is best.", beat(["dk_median"], RIVALS + LDK), "rho > 0.8"
        ),
    ),
    remarks=(
        "The paper leaves its intercept, its rule for ridge and its replications unstated, and no "
        "reading that we tried gives its level of MSE. Compare the ratios to ML, and the ranking.",
    ),
)
