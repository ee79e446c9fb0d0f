"""What is wrong with the predictors and the errors, in figures and in words."""

from shrinkreg.analysis.diagnosis.dependencies import Dependency
from shrinkreg.analysis.diagnosis.result import Diagnosis, diagnose
from shrinkreg.analysis.diagnosis.sentences import Finding

__all__ = ["Dependency", "Diagnosis", "Finding", "diagnose"]
