"""Feasible generalised least squares: bases that estimate the errors' covariance first."""
