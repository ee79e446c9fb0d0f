"""Matplotlib plots. Each is a function of a result and the axes, listed by kind in a dict."""
