"""Numerical methods for batches of small problems. They know nothing of statistics."""
