"""Generalised linear models: a distribution and a link, fitted by maximum likelihood."""
