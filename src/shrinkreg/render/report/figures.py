"""A plot as an image that the page holds."""

import base64
import io
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.layout_engine import TightLayoutEngine

from shrinkreg.render.plots.canvas import drawn, offscreen

HALF, WIDE = (4.1, 3.1), (5.0, 3.1)  # inches: small enough to stay legible on a phone
MOST_VECTOR_POINTS = 200  # more points than this take less room as pixels
RASTER_DPI = 170
STYLE = {
    "font.size": 9,
    "svg.fonttype": "none",  # the browser draws the letters, in any script
    "svg.hashsalt": "shrinkreg",  # the same data give the same page
    "axes.edgecolor": "#6b7280",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 7),
}
FONTS = "system-ui,'Segoe UI',Helvetica,Arial,sans-serif"


@dataclass(frozen=True)
class Figure:
    uri: str
    caption: str
    inches: float


def figure(
    draw: Callable[..., object],
    result: Any,
    caption: str,
    size: tuple[float, float] = HALF,
    **options: Any,
) -> Figure:
    """Drawn without pyplot and without the user's styles, which it leaves as they were."""
    with matplotlib.style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Tight layout not applied")
        canvas, ax = offscreen(size)
        for line in drawn(draw, result, ax, **options).lines:
            line.set_rasterized(len(line.get_xydata()) > MOST_VECTOR_POINTS)  # type: ignore[arg-type]
        metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        # `savefig` would draw it twice, and the constrained layout would measure it twice.
        canvas.set(dpi=RASTER_DPI, layout_engine=TightLayoutEngine(pad=0.4))
        FigureCanvasSVG(canvas).print_svg(buffer := io.StringIO(), metadata=metadata)
    svg = re.sub(r"\s+", " ", buffer.getvalue()[buffer.getvalue().index("<svg") :])
    svg = re.sub(r"font-family: 'DejaVu Sans'[^;\"]*", f"font-family:{FONTS}", svg)
    svg = re.sub(r'<path d="[^"]*', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), svg)
    uri = f"data:image/svg+xml;base64,{base64.b64encode(svg.encode()).decode()}"
    return Figure(uri, caption, size[0])
