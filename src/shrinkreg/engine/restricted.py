"""Fitting a base within exact restrictions on the slopes."""

from dataclasses import replace

import numpy as np

from shrinkreg.bases import Base, BaseFit
from shrinkreg.core.arrays import side_by_side
from shrinkreg.core.coordinates import Coordinates
from shrinkreg.core.factor import factorise
from shrinkreg.core.mapped import mapped
from shrinkreg.core.restricted import solutions
from shrinkreg.core.rows import Rows, RowSource


def fit_base(rows: RowSource, base: Base, coordinates: Coordinates) -> BaseFit:
    """The base's fit. An iterative one is found within the exact restrictions, since its weights
    depend on its estimate; the coordinates then do the rest. A variance function needs every
    predictor, so it is estimated without them."""
    intercept = coordinates.intercept != "none"
    if coordinates.exact is None or not base.refit_when_restricted:
        return base.fit(rows, intercept)
    spread = factorise(rows).spread
    lengths = spread.centred.reshape(-1, rows.width).max(axis=0)
    lengths[lengths == 0] = 1
    start, null = solutions(coordinates.exact.matrix[:, 1:] / lengths, coordinates.exact.value)

    def substituted(part: Rows) -> Rows:
        """The rows for θ, where the scaled slopes are start + null θ."""
        offset = part.linear_predictor(np.r_[0, start / lengths])
        return replace(part, x=part.matrix @ (null / lengths[:, None]), offset=offset)

    fit = base.fit(mapped(rows, substituted, null.shape[1]), intercept)
    back, factor = null.T * lengths, fit.information
    root = side_by_side(factor.root[..., :1], factor.root[..., 1:] @ back)
    return replace(
        fit, information=replace(factor, root=root, origin=factor.origin @ back), spread=spread
    )
