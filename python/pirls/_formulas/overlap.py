"""Refusing smooths of one predictor that could each take the same function."""

import ast
from collections.abc import Hashable, Sequence
from itertools import combinations

import numpy as np

from pirls._errors import FormulaError
from pirls._expressions.values import Smooth, Values
from pirls._expressions.variable import Variable, parse_code, unparsed


def _effects(text: str, smooth: Smooth) -> set[Hashable]:
    """Its main effects and interactions. A cycle that the values go round again is its own."""
    tree, quoted = parse_code(text)
    if not (smooth.kind.sizes and isinstance(tree, ast.Call)):
        return set()
    options = {each.arg: unparsed(each.value, quoted) for each in tree.keywords}
    names = [unparsed(each, quoted) for each in tree.args] or [options.get("x", text)]
    margins = [
        (name, ends[1] - ends[0] if ends and np.ptp(x) > 1.5 * (ends[1] - ends[0]) else None)
        for name, ends, x in zip(names, smooth.kind.periods, smooth.xs, strict=False)
    ]
    by = None if smooth.by is None else options.get("by", text)
    sizes = range(len(margins) if smooth.kind.is_interaction else 1, len(margins) + 1)
    return {(by, frozenset(each)) for size in sizes for each in combinations(margins, size)}


def refuse_overlap(variables: Sequence[Variable], values: Sequence[Values]) -> None:
    smooths = [
        (text, _effects(str(text), each))
        for (text, _), each in zip(variables, values, strict=True)
        if isinstance(each, Smooth)
    ]
    for (one, own), (other, others) in combinations(smooths, 2):
        if own & others:
            raise FormulaError(
                f"`{one}` and `{other}` hold the same effect, so the data cannot tell them apart. "
                "Fix: give each effect once, as in s(x) + s(z) + ti(x, z), or te(x, z) alone."
            )
