"""The elastic net's default l1."""

from shrinkreg.shrinkage.elastic_net import l1_for
from shrinkreg.shrinkage.rules.rule import Formula

BALANCED = Formula(
    "balanced",
    "equal parts of the two penalties in standard units, as glmnet's alpha = 0.5",
    "Friedman, Hastie and Tibshirani 2010",
    lambda task, name, others: l1_for(task.problem, 0.5),
    needs_base=False,
)
