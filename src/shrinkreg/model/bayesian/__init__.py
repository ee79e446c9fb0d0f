"""The Bayesian linear model, under priors whose posteriors are known exactly."""

from shrinkreg.model.bayesian.posterior import BayesianFit, bayes

__all__ = ["BayesianFit", "bayes"]
