"""The papers, by name."""

from shrinkreg.errors import SpecificationError, unknown
from shrinkreg.study.papers import adepoju2017, idowu2023, jegede2022, lukman2019, oladapo2023
from shrinkreg.study.papers.paper import Paper

PAPERS = {
    module.PAPER.name: module.PAPER
    for module in (idowu2023, lukman2019, oladapo2023, jegede2022, adepoju2017)
}


def paper_named(name: str) -> Paper:
    if (paper := PAPERS.get(str(name).strip().lower())) is None:
        raise SpecificationError(unknown("paper", name, PAPERS))
    return paper
