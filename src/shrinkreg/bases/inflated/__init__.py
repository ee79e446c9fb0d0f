"""Counts with extra zeros."""
