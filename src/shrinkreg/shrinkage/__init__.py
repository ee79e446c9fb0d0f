"""Filters, the rules that tune them, and the default. All act on a canonical problem."""
