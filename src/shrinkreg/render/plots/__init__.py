"""Matplotlib plots. Each module has `PLOTS`: functions of a result and the axes, by kind."""
