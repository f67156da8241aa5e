"""From the values of a smooth term to what it learns, and to its block of the design."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from operator import methodcaller

import numpy as np

from pirls import _core
from pirls._data.arrays import Block, Floats, packed, sparse_block
from pirls._data.coding import code_type, looked_up
from pirls._data.levels import Levels
from pirls._errors import DataError, LimitError
from pirls._expressions.margins import Margin, product_rows, product_sums
from pirls._expressions.splines import Centring, Spline
from pirls._expressions.values import Factor, Numbers, Smooth

_MOST_GROUPS = 2000


def _levels(part: Numbers | Factor | None) -> Levels | None:
    return (part.declared or part.pruned().levels) if isinstance(part, Factor) else None


def spline_sums(spline: Spline, smooth: Smooth) -> Floats:
    return product_sums(spline.margins, smooth.xs) if spline.margins else np.zeros(0)


def learn_spline(smooth: Smooth, name: str) -> Spline:
    kind, by = smooth.kind, _levels(smooth.by)
    if isinstance(smooth.by, Factor):
        smooth.by.check_text(name)
    if kind.sizes:
        settings = zip(smooth.xs, kind.sizes, kind.cyclic, kind.periods, strict=True)
        margins = [Margin.learn(*each, name) for each in settings]
        centring: Centring = "middle" if smooth.by is None else "whole" if by else "none"
        spline = Spline(margins, "margins" if kind.is_interaction else centring, by=by)
        means = spline_sums(spline, smooth) / len(smooth.xs[0])
        spline = replace(spline, means=means.tolist(), on_values=kind.on_values)
    else:
        spline = Spline((), "none", by=by, groups=_levels(smooth.parts[0]))
    if spline.groups and spline.size * spline.copies > _MOST_GROUPS:
        raise LimitError(
            f"it has {spline.size * spline.copies:,} effects, past the limit of {_MOST_GROUPS:,} "
            "for a smooth. Fix: write (1 | g), which takes millions.",
            column=name,
        )
    if spline.copies * spline.penalty_count > _core.MAX_SMOOTHS:
        raise LimitError(
            f"its `by` has {spline.copies:,} levels, and a model can select "
            f"{_core.MAX_SMOOTHS} multipliers. Fix: pool the levels.",
            column=name,
        )
    return spline


def _unseen_last(groups: Factor, levels: Levels) -> Factor:
    table = groups.levels.among(levels)
    table = np.where(table < 0, len(levels), table).astype(code_type(len(levels) + 1))
    return replace(groups, codes=looked_up(table, groups.codes))


def coded_smooth(
    smooth: Smooth, spline: Spline, name: str, label_row: Callable[[int], Hashable]
) -> Smooth:
    """With the spline, and its factors among the spline's levels."""
    parts = [*smooth.parts]
    if isinstance(smooth.by, Factor) != bool(spline.by):
        raise DataError(
            f"its `by` was fitted as {'a factor' if spline.by else 'numbers'}. Fix: give it the "
            "same type.",
            column=name,
        )
    if spline.by and isinstance(smooth.by, Factor):
        parts[-1] = smooth.by.recode(spline.by, name, label_row)
    if spline.groups and isinstance(parts[0], Factor):
        parts[0] = _unseen_last(parts[0], spline.groups)
    return replace(smooth, parts=parts, spline=spline)


def smooth_block(smooth: Smooth, reduced: bool, name: str) -> Block:
    spline, by = smooth.spline, smooth.by
    assert spline
    if any(np.isinf(x).any() for x in smooth.arrays if x.dtype.kind == "f"):
        raise DataError("a value is infinite. Fix: drop such rows.", column=name)
    codes = by.codes if isinstance(by, Factor) else None
    numbers = by.arrays[0] if isinstance(by, Numbers) else None
    if spline.margins:
        bands = spline.bands(reduced)
        return sparse_block(
            product_rows(spline.margins, bands, smooth.xs, codes, spline.copies, numbers)
        )
    factors = [(packed(smooth.arrays[0]), spline.size + 1, spline.size, None)]
    factors += [] if codes is None else [(packed(codes), spline.copies, -1, None)]
    return methodcaller("add_factors", factors, None if numbers is None else packed(numbers))
