"""Filters, the rules that tune them, and the adaptive default. All act on a canonical problem."""
