"""A design matrix as blocks for the core, with the caller's labels for its rows and columns."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._arrays import Block, packed
from pirls._errors import ArgumentError, DataError, Error, choose
from pirls._labels import check_order
from pirls._runtime import Lease
from pirls._tables import Table, as_series

# Under this many rows times (columns + 10)^2, `auto` finishes on the CPU long before CUDA could
# start, so there is no reason to look for NVRTC.
_SMALL_WORK = 10**8

Batch: TypeAlias = "tuple[Design, _core.Response]"


def column_names(names: Sequence[str] | None, columns: int) -> list[str]:
    return list(names or (f"x{j}" for j in range(columns)))


@dataclass(slots=True)
class Design:
    """Only a `pirls.Data` keeps the core's handle, so a finished fit pins no copy on a device."""

    rows: int
    columns: int
    blocks: list[Block]
    device: int | None = None
    names: Sequence[str] | None = None
    index: Any = None  # the labels of all the caller's rows
    kept: NDArray[np.bool_] | None = None  # which of those are in the design, if not all
    source: Table | None = None
    backend: str = "auto"
    resident: _core.Data | None = None
    numeric: Sequence[bool] | None = None  # from a table: which columns are not made of factors
    trials: NDArray[np.float64] | None = None  # of each binomial row, if weights multiply them

    def open(self) -> _core.Data:
        if self.resident is not None:
            return self.resident
        data = _core.Data(self.rows)
        for add in self.blocks:
            add(data)
        return data

    def solve(
        self, call: "Call", family: _core.Family, response: Any, options: _core.Options
    ) -> _core.Solution:
        return _core.solve(call.context, self.open(), family, response, options)

    def batches(self, response: Any) -> Iterable[Batch]:
        """The rows in order, as designs that are in memory, each with its part of the response."""
        return [(self, response)]

    @property
    def row_labels(self) -> Any:
        if self.index is None:
            return np.arange(self.rows)
        return self.index if self.kept is None else self.index[self.kept]

    def labels(self, rows: Sequence[int]) -> list[Hashable]:
        return list(rows) if self.index is None else self.row_labels[rows].tolist()

    def label(self, row: int) -> Hashable:
        return self.labels([row])[0]

    def groups(self, labels: Any, name: str) -> _core.Tensor:
        """Numbers for any labels: a column's name, or one for each row given or each row used."""
        if isinstance(labels, str):
            if self.source is None or labels not in self.source:
                raise ArgumentError(
                    f"`{name}` is {labels!r}, which is no column of the data. "
                    "Fix: name one, or give a label for each row."
                )
            labels = self.source[labels]
        check_order(labels, self.index, name)
        codes, _ = pd.factorize(as_series(labels))
        if self.kept is not None and len(codes) == len(self.kept):
            codes = codes[self.kept]
        if len(codes) != self.rows:
            raise ArgumentError(
                f"`{name}` has {len(codes)} labels for {self.rows} rows. Fix: give one a row."
            )
        if codes.min() < 0:
            raise DataError(
                f"its label in `{name}` is missing. Fix: give it one, or drop the row first.",
                row=self.label(int(codes.argmin())),
            )
        return packed(pd.factorize(codes)[0])

    def relabel(self, error: Error) -> None:
        """Put the caller's labels in place of the core's positions."""
        error.has_positions = False
        if isinstance(error.row, int):
            error.row = self.label(error.row)
        if isinstance(error.column, int) and self.names and error.column < len(self.names):
            error.column = self.names[error.column]


class Call:
    """One call into the core on a design: it has a context, and its errors get labels."""

    __slots__ = ("_design", "_lease", "backend", "context")

    def __init__(
        self, design: Design, backend: str, *arrays: _core.Tensor | None, models: int = 1
    ) -> None:
        device = design.device
        for array in arrays:
            if array is not None and array.device is not None:
                if device not in (None, array.device):
                    raise ArgumentError(
                        f"the arrays are on devices {device} and {array.device}. "
                        "Fix: move them to one."
                    )
                device = array.device
        if backend == "auto":
            backend = design.backend
        self.backend = choose("backend", backend, _core.BACKENDS)
        work = models * design.rows * (design.columns + 10) ** 2
        large = device is not None or work >= _SMALL_WORK
        self._design = design
        self._lease = Lease(backend == "gpu" or (backend == "auto" and large), device)

    def __enter__(self) -> "Call":
        self.context = self._lease.__enter__()
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        self._lease.__exit__()
        if isinstance(raised, Error) and raised.has_positions:
            self._design.relabel(raised)
