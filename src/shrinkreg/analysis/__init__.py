"""Diagnose, compare and relate fits."""
