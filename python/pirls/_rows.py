"""What a family takes and gives when it is run or checked on rows, outside any fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pirls import _core
from pirls._data.arrays import host_array
from pirls._errors import ArgumentError, listing


class Rows(NamedTuple):
    """The outputs of the row contract, one value a row."""

    mu: NDArray[np.float64]
    grad_eta: NDArray[np.float64]
    w_fisher: NDArray[np.float64]
    w_hessian: NDArray[np.float64]
    w_solver: NDArray[np.float64]
    z_f: NDArray[np.float64]
    z_h: NDArray[np.float64]
    dev: NDArray[np.float64]
    flags: NDArray[np.uint32]


class Terms(NamedTuple):
    """Each row's log-likelihood, its K slopes by eta, and minus its K by K second derivatives."""

    loglik: NDArray[np.float64]
    slopes: NDArray[np.float64]
    curvatures: NDArray[np.float64]


class Check(NamedTuple):
    """One comparison of a validation, at the row and field where it did worst."""

    name: str
    verdict: str  # passed, failed or skipped
    field: str
    row: int
    eta: float
    y: float
    weight: float
    value: float
    expected: float
    discrepancy: float
    tolerance: float
    message: str


@dataclass(frozen=True, repr=False)
class Report:
    """The result of `Family.validate`. It is true if no check failed, and prints a line a check."""

    ok: bool
    text: str
    checks: tuple[Check, ...]

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return self.text.rstrip()


def stack_rows(
    family: _core.Family,
    eta: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None,
    columns: Mapping[str, ArrayLike] | None = None,
) -> NDArray[np.float64]:
    """The etas, y, the weights and the columns, one below another and broadcast to one length."""
    count, names, columns = family.eta_count(), list(family.columns()), columns or {}
    etas = np.atleast_1d(host_array(eta, "eta"))
    if count > 1 and etas.shape[-1] != count:
        raise ArgumentError(
            f"`eta` has the shape {etas.shape}. Fix: give it {count} columns, one for each eta."
        )
    if set(columns) != set(names):
        raise ArgumentError(
            f"the family reads the columns {names}, not {list(columns)}. Fix: give just those."
        )
    given = [("y", y), ("weights", 1.0 if weights is None else weights)]
    given += [(name, columns[name]) for name in names]
    arrays = [*(np.moveaxis(etas, -1, 0) if count > 1 or etas.shape[1:] == (count,) else [etas])]
    arrays = [np.atleast_1d(each) for each in arrays + [host_array(v, name) for name, v in given]]
    if any(array.ndim > 1 for array in arrays) or len({len(each) for each in arrays} - {1}) > 1:
        raise ArgumentError(
            f"`eta`, `y` and `weights` have the shapes {listing([each.shape for each in arrays])}. "
            "Fix: give vectors of one length, or scalars."
        )
    return np.array(np.broadcast_arrays(*arrays), np.float64)
