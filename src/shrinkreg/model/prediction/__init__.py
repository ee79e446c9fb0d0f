"""New rows: what predicting them needs of a fit, the `predict` method, and AR(1) forecasts."""
