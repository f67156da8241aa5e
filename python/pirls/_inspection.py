"""Questions about a design that the core answers a batch at a time."""

from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._arrays import INTERCEPT, Floats, packed
from pirls._design import Batch, Call, Design
from pirls._family import Family


def _constants(batch: Batch) -> Floats:
    design, _ = batch
    with Call(design, "auto" if design.device is not None else "cpu") as call:
        return design.open().constants(call.context)


def constant_of(design: Design) -> int | None:
    """The model's intercept: the first column with one value, other than zero, in all the rows."""
    values = reduce(lambda a, b: np.where(a == b, a, 0), design.map(_constants))
    return int(np.flatnonzero(values)[0]) if values.any() else None


def numeric_among(design: Design, chosen: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Those of the chosen columns that are neither the intercept nor made of factors."""
    if chosen.any() and (numeric := next(iter(design.batches(None)))[0].numeric) is not None:
        chosen = chosen & np.array(numeric)
    if chosen.any() and (constant := constant_of(design)) is not None:
        chosen = chosen & (np.arange(design.columns) != constant)
    return chosen


def _trials_term(family: Family, batch: Batch) -> float:
    """Any fit to the batch shows it, so this takes one whose only coefficient is held."""
    design, (y, weights, _) = batch
    held = Design(design.rows, 1, [INTERCEPT], index=design.row_labels)
    zero = packed(np.zeros(1))

    def loglik(trials: _core.Tensor | None) -> float:
        with Call(held, "cpu") as call:
            options = _core.Options(call.backend, lower=zero, upper=zero, trials=trials)
            return _core.Fit(held.solve(call, family._handle, (y, weights, None), options)).loglik

    return 0.0 if design.trials is None else loglik(packed(design.trials)) - loglik(None)


def trials_term(design: Design) -> float:
    """What the trials of weighted rows add to the log-likelihood, where those come in batches."""
    return float(sum(design.map(partial(_trials_term, Family("binomial")))))
