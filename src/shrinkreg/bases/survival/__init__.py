"""Censored times: Cox regression, its survival curves, and the checks that go with it."""
