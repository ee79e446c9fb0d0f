"""The Bayesian linear model, under priors whose posteriors are known exactly."""
