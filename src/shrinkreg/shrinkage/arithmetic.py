from shrinkreg.arithmetic import parse
from shrinkreg.shrinkage.written import Arithmetic

__all__ = ["Arithmetic", "parse"]
