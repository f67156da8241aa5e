"""A design matrix as blocks for the core, with the caller's labels for its rows and columns."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Block
from pirls._data.coding import Coded
from pirls._data.groups import coded, miscounted, no_column, without_gaps
from pirls._data.labels import check_labels_agree, check_together, index_of
from pirls._data.snapshot import Snapshot, snapshot_of
from pirls._data.tables import Table
from pirls._errors import ArgumentError, DataError, Error, choose
from pirls._runtime import Handle, Lease

# Under this many rows times (columns + 10)^2, a call under `auto` needs so little of a device that
# the design of an earlier fit may stay there.
_SMALL_WORK = 10**8

# A larger design does not stay on the device after its fit, unless a `pirls.Data` asks for that.
_STAYING_BYTES = 2**32

Batch: TypeAlias = "tuple[Design, _core.Response]"


def column_names(names: Sequence[str] | None, columns: int) -> Sequence[str]:
    return names or [f"x{j}" for j in range(columns)]


@dataclass(slots=True)
class Design:
    """Its copy on a device stays with a `pirls.Data`, or for a table until another's is made."""

    rows: int
    columns: int
    blocks: list[Block]
    device: int | None = None
    names: Sequence[str] | None = None
    index: Any = None  # the labels of all the caller's rows
    kept: NDArray[np.bool_] | None = None  # which of those are in the design, if not all
    source: Table | None = None
    backend: str = "auto"
    handle: Handle = field(default_factory=Handle)
    mirrors: Callable[[], Sequence[_core.Mirror]] | None = None  # of its arrays and the response's
    numeric: NDArray[np.bool_] | None = None  # from a table: the columns that involve a number
    trials: NDArray[np.float64] | None = None  # of each binomial row, if weights multiply them
    trials_term: float = 0.0  # for batches, what their trials add to the log-likelihood
    snapshot: Snapshot | None = None  # of the source, as it was fitted
    given_labels: Sequence[pd.Index] = ()  # of the response's rows

    def beside(self, **given: Any) -> "Design":
        """The design, for a response whose row labels must be its own and each other's."""
        for values in given.values():
            if values is not None and type(values) is not np.ndarray:
                found = check_together(given, self.index)
                return replace(self, given_labels=found) if found else self
        return self

    def watch(self) -> None:
        """Note what the source holds, for the columns that are looked up after the fit."""
        if self.source is not None and self.snapshot is None:
            self.snapshot = snapshot_of(self.source)

    @property
    def in_memory(self) -> bool:
        """A design that comes in batches has no blocks of its own."""
        return bool(self.blocks)

    def open(self) -> _core.Data:
        if (data := self.handle.data) is not None:
            return data
        data = _core.Data(self.rows)
        for add in self.blocks:
            add(data)
        if self.handle.is_lasting:
            self.handle.data = data
        return data

    def solve(
        self, call: "Call", family: _core.Family, response: Any, options: _core.Options
    ) -> _core.Solution:
        solution = _core.solve(call.context, data := self.open(), family, response, options)
        may_stay = solution.backend == "gpu" and self.source and not self.handle.is_lasting
        if may_stay and data.nbytes <= _STAYING_BYTES:
            self.handle.stay(data)
        return solution

    def batches(self, response: Any) -> Iterable[Batch]:
        """The rows in order, as designs that are in memory, each with its part of the response."""
        return [(self, response)]

    def map(self, function: Callable[[Batch], Any]) -> Iterable[Any]:
        """Of each batch, wherever it lies. One in memory comes without its response."""
        return map(function, self.batches(None))

    @property
    def row_labels(self) -> Any:
        if self.index is None:
            return np.arange(self.rows)
        return self.index if self.kept is None else self.index[self.kept]

    def labels(self, rows: Sequence[int]) -> list[Hashable]:
        return list(rows) if self.index is None else self.row_labels[rows].tolist()

    def label(self, row: int) -> Hashable:
        return self.labels([row])[0]

    def groups(self, labels: Any, name: str) -> Coded:
        """Codes for any labels: a column's name, or one for each row given or each row used.

        There are no more levels than rows.
        """
        if isinstance(labels, str):
            if self.source is None or labels not in self.source:
                raise no_column(labels, name)
            if self.snapshot:
                self.snapshot.check_column(labels)
            try:
                codes, levels = self.source.codes(labels)
            except DataError:
                codes, levels = coded(self.source[labels], name)
        else:
            used = None if self.kept is None or index_of(labels) is None else self.row_labels
            for index in self.index, used, *self.given_labels:
                check_labels_agree(index_of(labels), index, name)
            codes, levels = coded(labels, name)
        if self.kept is not None and len(codes) == len(self.kept):
            codes = codes[self.kept]
        if len(codes) != self.rows:
            raise miscounted(len(codes), self.rows, name)
        if codes.min() < 0:
            raise DataError(
                f"its label in `{name}` is missing. Fix: give it one, or drop the row first.",
                row=self.label(int(codes.argmin())),
            )
        return without_gaps(codes, levels) if len(levels) > self.rows else (codes, levels)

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
        if _core.BACKENDS[choose("backend", backend, _core.BACKENDS)] == "auto":
            backend = design.backend
        self.backend = choose("backend", backend, _core.BACKENDS)
        work = models * design.rows * (design.columns + 10) ** 2
        large = device is not None or work >= _SMALL_WORK
        self._design = design
        if backend == "gpu" or (backend == "auto" and large):
            design.handle.make_room()
        elif not design.handle.is_lasting:  # the CPU reads the caller's codes, so checks them again
            design.handle.data = None
        self._lease = Lease(device)

    def __enter__(self) -> "Call":
        self.context = self._lease.__enter__()
        if self._design.mirrors:
            self.context.set_mirrors(self._design.mirrors())
        return self

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object) -> None:
        if self._design.mirrors:
            self.context.set_mirrors(())
        self._lease.__exit__()
        if isinstance(raised, Error) and raised.has_positions:
            self._design.relabel(raised)
