"""How far to trust a fit: intervals, tests, robust covariances and effects.

`normal`, `mixture` and `intervals` work on batches and know no names. The rest take a `Fit`.
"""
