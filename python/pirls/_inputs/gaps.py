"""Leaving the search for NaN in a large table to the fit's first pass, which reads it anyway."""

from collections.abc import Sequence

import numpy as np

from pirls._expressions.values import Numbers, Values, gaps
from pirls._formulas.rank import Shape

_MANY = 2**22  # values, under which a search takes too little time to be worth a second try
_SAMPLE = 256  # rows, at either end and in between


def may_wait(shape: Shape, variables: Sequence[Values], others: Sequence[Values]) -> list[Values]:
    """The variables whose search may wait, if there is no sign of a gap anywhere.

    They are columns of the design as they stand, so the core refuses any NaN in them.
    """
    alone = {term[0] for term in shape if len(term) == 1}
    waiting: list[Values] = []
    rest = [*others]
    for k, each in enumerate(variables):
        is_column = isinstance(each, Numbers) and len(each.columns) == 1 and k in alone
        is_real = is_column and not each.spans_intercept and each.arrays[0].dtype.kind == "f"
        (waiting if is_real else rest).append(each)
    if not waiting or (rows := len(waiting[0].arrays[0])) * len(waiting) < _MANY:
        return []
    samples = slice(_SAMPLE), slice(-_SAMPLE, None), slice(None, None, rows // _SAMPLE + 1)
    if any(np.isnan(each.arrays[0][part]).any() for each in waiting for part in samples):
        return []
    return waiting if gaps(*rest) is None else []
