"""The plot of a paper's reproduction."""

from matplotlib.axes import Axes

from shrinkreg.errors import SpecificationError
from shrinkreg.render.plots.canvas import BLUE, GREY, RED, legend_above, log_scale
from shrinkreg.render.summaries.papers import measure_name
from shrinkreg.study.papers import Reproduction


def printed(result: Reproduction, ax: Axes) -> None:
    """Each printed value against our median."""
    table = result.table.dropna(subset="printed")
    if table.empty:
        raise SpecificationError(
            "There are no printed values to draw. Use result.simulation.plot() for ours alone."
        )
    measure = result.paper.measures[0]
    table = table[(table.measure == measure) & ~table.estimator.isin(result.paper.readings)]
    for inside, colour, name in ((True, BLUE, "inside our interval"), (False, RED, "outside")):
        rows = table[table.inside == inside]
        ax.scatter(rows["median"], rows.printed, 8, colour, alpha=0.5, linewidths=0, label=name)
    ends = [table["median"].min(), table["median"].max()]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, label="equal")
    log_scale(ax.xaxis)
    log_scale(ax.yaxis)
    name = measure_name(result, measure)
    ax.set(xlabel=f"Our median {name} over draws of X", ylabel=f"Printed {name}")
    legend_above(ax)


REPRODUCTION_PLOTS = {"printed": printed}
