"""Adepoju et al. (2017): least squares, feasible GLS and a Bayesian estimate under a flat prior."""

import numpy as np
import pandas as pd

from shrinkreg.model.bayesian.posterior import bayes
from shrinkreg.model.fitting import fit
from shrinkreg.study.papers import examples
from shrinkreg.study.papers.examples import CheckedClaim, Example, ExampleData
from shrinkreg.study.papers.paper import Claim, Paper, beat, falls, rises
from shrinkreg.study.runner import simulate

CLASSICAL = ("ols", "fgls_ar1", "fgls_hetero")
PRINTED = ("ols", "fgls_ar1", "bayes_flat")
SLOPES = 5


def example(_: ExampleData) -> Example:
    """The paper has none. One sample of its design shows what its Bayesian estimate is."""
    x, y, _truth = simulate(PAPER.study.replace(n=25, rho=0.9, reps=1, estimators="none")).sample()
    flat = bayes(x, y, "flat", intercept="none")
    ours = pd.DataFrame(
        {
            "ols": fit(x, y, "none", intercept="none").coef,
            "bayes_flat": flat.mean,
            "bayes_flat, 10,000 draws": flat.sample(10_000).mean(),
            "bayes_zero": bayes(x, y, "conjugate", k=1, scale="none", intercept="none").mean,
        }
    ).T
    gap = float(np.abs(ours.loc["bayes_flat"] - ours.loc["ols"]).max())

    # An unbiased estimator's variance falls as 1/n or faster.
    mse, bias = PAPER.printed["mse"], PAPER.printed["abs_bias"]
    fall = float((mse.ols[10] / mse.ols[500]).median())
    like_bias = float(np.median(mse / (bias / SLOPES) ** 2))
    return Example(
        "One sample of the design, with n = 25 and ρ = 0.9",
        examples.beside(pd.DataFrame(), ours),
        [
            CheckedClaim(
                "The flat prior's posterior mean differs from least squares.",
                gap > 1e-9,
                f"the largest difference is {gap:.2g}.",
            ),
            CheckedClaim(
                "The printed MSE of least squares falls with n as a variance must.",
                fall > 25,
                f"from n = 10 to 500 it falls by a factor of {fall:.1f}, where about 50 or more is "
                f"due. The printed MSEs are a median {like_bias:.2f} times (ABIAS/{SLOPES})², so "
                "they may be squared biases.",
            ),
        ],
        "The paper has no worked example. The third row averages posterior draws, as it does.",
    )


PAPER = Paper(
    name="adepoju2017",
    citation="Adepoju, Adebajo and Ogundunmade (2017). Frequentist and Bayesian estimation of "
    "parameters of linear regression model with correlated explanatory variables. Journal of the "
    "Nigerian Association of Mathematical Physics 42, 229–238.",
    keys=("n", "rho"),
    draws=3,
    example=example,
    measures=("relative", "mse", "abs_bias"),
    readings={"fgls_hetero": "fgls_ar1"},
    claims=(
        Claim("Flat-prior Bayes has the least MSE.", beat(["bayes_flat"], CLASSICAL)),
        Claim("It has the least absolute bias.", beat(["bayes_flat"], CLASSICAL), "", "abs_bias"),
        Claim("FGLS has a smaller MSE than OLS.", beat(["fgls_ar1"], ["ols"])),
        Claim("MSE rises with ρ.", rises("rho", PRINTED)),
        Claim("MSE falls with n.", falls("n", PRINTED)),
        Claim("Our addition: a prior about 0 beats OLS.", beat(["bayes_zero"], ["ols"])),
        Claim("Our addition: a prior about 0.8 β beats OLS.", beat(["bayes_near"], ["ols"])),
    ),
    remarks=(
        "The paper gives neither σ nor the covariance that its FGLS estimates. We take σ = 1 and "
        "try two covariances against its one FGLS column, so only ratios to OLS are comparable.",
        "Its three estimators are unbiased, so their absolute bias is simulation noise.",
    ),
)
