"""Where the axes meet: a method, applied to rows, gives a solution; with names, a fit."""
