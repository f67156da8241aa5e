"""Which parts of a tensor's surface have training rows near them."""

import numpy as np
from scipy import ndimage

from pirls._errors import Error
from pirls._expressions.calls import Memory
from pirls._expressions.scope import Scope
from pirls._expressions.values import Factor, Mask, Smooth
from pirls._formulas.smooths import spline_sums
from pirls._results.byrow import ByRow
from pirls._results.smooths import Piece

_NEAR = 0.1  # as a part of a side


def _training_values(fit: ByRow, piece: Piece) -> Smooth | None:
    """None unless the table is in memory, and as it was fitted."""
    design, recipe = fit._training[0] if fit._training else None, fit._about.recipe
    if not (design and design.in_memory and design.source is not None and recipe):
        return None
    variable = next(x for x in recipe.variables if recipe.splines.get(x.text) is piece.spline)
    scope = Scope(design.source, recipe.constants, False, recipe.columns, recipe.types)
    try:
        values = scope.evaluate(variable, recipe.memories.get(variable.text, Memory()))
    except Error:
        return None
    assert isinstance(values, Smooth)
    if len(values.xs[0]) != (design.rows if design.kept is None else len(design.kept)):
        return None
    values = values if design.kept is None else values.take(design.kept)
    is_finite = all(np.isfinite(x).all() for x in values.xs)
    is_same = is_finite and np.allclose(
        spline_sums(piece.spline, values) / design.rows, piece.spline.means
    )
    return values if is_same else None


def far_from_rows(fit: ByRow, piece: Piece, side: int) -> Mask:
    """For each point of the grid over the first two variables. Without the rows, none is far."""
    if (values := _training_values(fit, piece)) is None:
        return np.zeros(side * side, bool)
    own: Mask | slice = slice(None)
    if piece.spline.by and isinstance(by := values.by, Factor):
        own = by.recode(piece.spline.by, piece.term, int).codes == [*piece.spline.by].index(
            piece.level
        )
    cells = []
    for margin, x in zip(piece.spline.margins[:2], values.xs, strict=False):
        start, end = margin.grid(2)
        at = (x[own] - start) / (end - start)
        cells.append(
            np.rint((at % 1 if margin.is_cyclic else at.clip(0, 1)) * (side - 1)).astype(int)
        )
    is_empty = np.ones((side, side), bool)
    is_empty[cells[0], cells[1]] = False
    return np.asarray(ndimage.distance_transform_edt(is_empty) > _NEAR * (side - 1)).ravel()
