"""Bases that estimate coefficients of their own, such as thresholds, jointly with the slopes."""
