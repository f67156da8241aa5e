"""What runs beside a partition of the rows, in the process that holds it."""

import functools
import threading
from collections.abc import Callable, Collection, Hashable, Sequence
from typing import Any, TypeAlias

import pandas as pd

from pirls import _core
from pirls._data.arrays import packed
from pirls._data.checksum import checksum
from pirls._data.coding import looked_up
from pirls._data.design import Batch, Call, Design
from pirls._data.groups import crossed
from pirls._data.labels import check_order
from pirls._data.levels import Levels
from pirls._data.tables import Table
from pirls._errors import ArgumentError, NoGPUError, SourceError
from pirls._family import Family
from pirls._formulas.layout import Layout
from pirls._inputs.arguments import response_of
from pirls._inputs.classes import coded_classes
from pirls._inputs.data import as_design
from pirls._inputs.plan import Plan
from pirls._inputs.predictors import Further
from pirls._runtime import probe, serial_context

# Makes a partition into a design and its response, or None if it has no rows to fit.
Build: TypeAlias = Callable[[Any], "Batch | None"]

# A partition, the count of its rows and its checksum as they were fitted, and labels for each way.
Labelled: TypeAlias = Sequence[Any]


def build_table(plan: Plan, frame: Any) -> "Batch | None":
    model = plan.model(Table(frame))
    return model and (model.design, response_of(*model))


def build_arrays(
    layout: Layout | None, classes: list[Any], further: Further, partition: Sequence[Any]
) -> "Batch | None":
    first, X, y, weights, offset, *others = partition
    if X.shape[0] == 0:
        return None
    design, _ = as_design(X)
    design.index = pd.RangeIndex(first, first + design.rows)
    if layout and classes:
        y, _ = coded_classes(y, layout.family, design, Levels(classes))
    if layout:
        design = further.having(others).join(layout, design)
    return design, response_of(design, y, weights, offset)


def with_column(frame: pd.DataFrame, column: pd.Series, name: str) -> pd.DataFrame:
    if len(column) != len(frame):
        raise ArgumentError(
            f"`{name}` has {len(column)} rows in a partition where the data has {len(frame)}. "
            "Fix: make it a column of the data, or give it the same rows and partitions."
        )
    check_order(column, frame.index, name)
    return frame.assign(**{f"({name})": column.array})


def on_table(function: Callable[[Table], Any], frame: Any) -> Any:
    return function(Table(frame))


def on_batch(build: Build, function: Callable[[Batch], Any], partition: Any) -> list[Any]:
    batch = build(partition)
    return [function(batch)] if batch else []


def checksum_of(partition: Any) -> int:
    return checksum(partition if isinstance(partition, list) else Table(partition))


def checked(build: Build, labelled: Labelled) -> "Batch | None":
    partition, count, seen, _ = labelled
    batch = build(partition)
    if (batch[0].rows if batch else 0) != count or checksum_of(partition) != seen:
        raise SourceError(
            "the rows of a partition have changed since they were fitted. "
            "Fix: persist the data before the fit."
        )
    return batch


def _clusters(design: Design, labelled: Labelled) -> tuple[Any, Collection[Hashable] | Levels]:
    return crossed([design.groups(each, "groups") for each in labelled[-1]])


def levels_of(build: Build, labelled: Labelled) -> Collection[Hashable] | Levels:
    batch = checked(build, labelled)
    return _clusters(batch[0], labelled)[1] if batch else ()


def spliced(frames: Sequence[pd.DataFrame], first: int, count: int) -> pd.DataFrame:
    from dask.dataframe.dispatch import concat

    whole: pd.DataFrame = concat(list(frames))
    return whole.iloc[first : first + count]


def row_labels(build: Build, rows: Sequence[int], partition: Any) -> list[Hashable]:
    batch = build(partition)
    return batch[0].labels(rows) if batch else []


@functools.cache
def _best_backend() -> str:
    try:
        probe("gpu")
    except NoGPUError:
        return "cpu"
    return "gpu"


class Resident:
    """A partition that is ready for requests. A pickled one makes itself ready again when asked.

    With `numbers` the partition is `Labelled`, and they are those of its levels among all.
    """

    def __init__(
        self, build: Build, family: Family, backend: str, partition: Any, numbers: Any = None
    ) -> None:
        self._arguments = build, family, backend, partition, numbers
        self._part: _core.Part | None = None
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Resident, self._arguments

    def __sizeof__(self) -> int:
        """Dask weighs this when it thinks of moving or spilling the partition."""
        from dask.sizeof import sizeof

        return sizeof(self._arguments[3])

    def _open(self) -> _core.Part:
        build, family, backend, partition, numbers = self._arguments
        batch = build(partition)
        if batch is None:
            return _core.Part(serial_context(), None, family._handle, None, 0)
        (design, response), clusters = batch, None
        if numbers is not None:
            clusters = packed(looked_up(numbers, _clusters(design, partition)[0]))
        backend = _best_backend() if backend == "auto" else backend
        with Call(design, backend, *response) as call:
            # Partitions take turns on a GPU. On the CPU, the worker's threads each run one.
            context = call.context if backend == "gpu" else serial_context()
            data = design.open()
            return _core.Part(context, data, family._handle, response, call.backend, clusters)

    def serve(self, request: bytes) -> bytes:
        with self._lock:
            self._part = self._part or self._open()
            return self._part.serve(request)
