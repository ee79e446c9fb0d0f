"""How far to trust an estimate: intervals, sandwiches, resampling and posteriors, on arrays."""
