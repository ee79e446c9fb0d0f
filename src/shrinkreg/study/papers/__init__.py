"""Five published papers, run again.

Each has a study file, its printed tables as CSV, and a module with its example and claims.
"""

from shrinkreg.study.papers.reproduction import PAPERS, Reproduction, paper_named, reproduce

__all__ = ["PAPERS", "Reproduction", "paper_named", "reproduce"]
