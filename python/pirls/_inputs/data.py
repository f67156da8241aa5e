"""Whatever a caller passes as `X`, made into a design."""

import functools
from typing import Any

import numpy as np
import scipy.sparse

from pirls import _core
from pirls._data.arrays import check_matrix, dense_blocks, downloaded, on_device, sparse_block
from pirls._data.design import Call, Design
from pirls._data.parquet import is_dataset
from pirls._data.snapshot import snapshot_of
from pirls._data.store import Store
from pirls._data.tables import Table, is_frame
from pirls._errors import ArgumentError, choose
from pirls._formulas.recipe import Recipe, learn_frame
from pirls._runtime import default_device, probe


class Data:
    """Data that is checked once and, on the GPU, uploaded once, for any number of fits.

    Args:
        X: Anything that `pirls.fit` takes. It is read in place, and must not change while the
            `Data` is in use. A data frame serves formulas too, which share its coded columns.
        backend: "gpu" uploads it now, or a frame's columns as they are first used. Fits with
            `backend="auto"` use the backend given here.
    """

    def __init__(self, X: Any, *, backend: str = "auto") -> None:
        if isinstance(X, Data):
            raise TypeError("`X` is a pirls.Data already. Fix: pass the array that it was made of.")
        choose("backend", backend, _core.BACKENDS)
        self._backend, self._table = backend, in_memory(X) if is_frame(X) else None
        if self._table is None:
            self._whole = self._opened(*as_design(X))
            return
        probe(backend)
        self._table.store = Store(backend)
        snapshot_of(self._table)

    def _opened(self, design: Design, recipe: Recipe | None) -> tuple[Design, Recipe | None]:
        design.backend, design.handle.is_lasting = self._backend, True
        design.watch()
        if self._backend == "gpu" and design.device is None:
            design.device = default_device()
        with Call(design, self._backend) as call:
            data = design.open()
            if self._backend == "gpu":
                data.upload(call.context)
        return design, recipe

    @functools.cached_property
    def _whole(self) -> tuple[Design, Recipe | None]:
        """A frame's is made only if it is fitted as it is."""
        return self._opened(*learn_frame(in_memory(self)))

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the design, with a column for each level of a factor."""
        return self._whole[0].rows, self._whole[0].columns

    @property
    def backend(self) -> str:
        return self._backend

    def __repr__(self) -> str:
        rows, columns = self.shape if self._table is None else (self._table.rows, len(self._table))
        return f"<pirls.Data: {rows} rows, {columns} columns, {self.backend}>"

    def __reduce__(self) -> Any:
        raise TypeError(
            "a pirls.Data cannot be pickled. Fix: pickle the array that it was made of."
        )


def is_table(data: Any) -> bool:
    return data._table is not None if isinstance(data, Data) else is_frame(data)


def refuse_formula(X: Any, y: Any, instead: str) -> None:
    if isinstance(X, str) and "~" in X and is_table(y):
        raise ArgumentError(f"`X` is a formula. Fix: call pirls.{instead}, which takes one.")


def in_memory(data: Any) -> Table:
    if is_dataset(data):
        raise ArgumentError(
            "the data is a path or a data set, which only `fit` and `glm` read in batches. "
            "Fix: load it into memory, as pyarrow.parquet.read_table does."
        )
    if isinstance(data, Data) and data._table is not None:
        return data._table
    if isinstance(data, Data):
        raise ArgumentError("the pirls.Data holds an array. Fix: make it of a data frame.")
    if isinstance(data, dict) and any(map(on_device, data.values())):
        data = {k: downloaded(v, str(k)) if on_device(v) else v for k, v in data.items()}
    return data if isinstance(data, Table) else Table(data)


def as_design(X: Any) -> tuple[Design, Recipe | None]:
    """The design, and for a data frame the recipe that builds the same columns from another."""
    if not isinstance(X, np.ndarray):
        if isinstance(X, Data):
            return X._whole
        if isinstance(X, Design):
            return X, None
        if is_dataset(X) or is_frame(X):
            return learn_frame(in_memory(X))
        if scipy.sparse.issparse(X):
            check_matrix(X.shape)
            return Design(X.shape[0], X.shape[1], [sparse_block(X)]), None
    (rows, columns), blocks, device = dense_blocks(X)
    return Design(rows, columns, blocks, device), None
