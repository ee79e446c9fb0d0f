"""How far to trust a fit: intervals, tests and robust covariances.

`normal`, `mixture` and `intervals` work on batches and know no names. The rest take a `Fit`.
"""
