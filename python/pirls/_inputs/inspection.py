"""Questions about a design that the core answers a batch at a time."""

from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from pirls._data.arrays import Floats
from pirls._data.design import Batch, Call, Design
from pirls._data.names import JointNames
from pirls._family import Family


def _constants(batch: Batch) -> Floats:
    design, _ = batch
    with Call(design, "auto" if design.device is not None else "cpu") as call:
        return design.open().constants(call.context)


def intercepts_of(design: Design) -> list[int]:
    """Each predictor's first column with one value, other than zero, in all the rows.

    All of an ordinal model's thresholds are such.
    """
    values = reduce(lambda a, b: np.where(a == b, a, 0), design.map(_constants))
    names, found = design.names, []
    for name, span in (
        names.ranges.items() if isinstance(names, JointNames) else [("", range(len(values)))]
    ):
        constant = (np.flatnonzero(values[span.start : span.stop]) + span.start).tolist()
        found += constant if name == "threshold" else constant[:1]
    return found


def numeric_among(design: Design, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of the chosen columns that are neither the intercept nor made of factors."""
    if chosen.any() and (numeric := next(iter(design.batches(None)))[0].numeric) is not None:
        chosen = chosen & numeric
    if chosen.any():
        chosen = chosen & ~np.isin(np.arange(design.columns), intercepts_of(design))
    return chosen


def _trials_term(family: Family, batch: Batch) -> float:
    design, (y, weights, _) = batch
    if design.trials is None or weights is None:
        return 0.0
    return family._handle.trials_term(y.every(1), weights.every(1), design.trials)


def trials_term(design: Design, family: Family) -> float:
    """What the trials of weighted rows add to the log-likelihood, where those come in batches."""
    return float(sum(design.map(partial(_trials_term, family))))
