"""The default estimator."""

from shrinkreg.shrinkage.spectral import Spectral


class Adaptive(Spectral):
    name = "adaptive"
    title = "adaptive shrinkage"
    source = "this package; the default"
