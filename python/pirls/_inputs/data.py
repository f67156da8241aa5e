"""Whatever a caller passes as `X`, made into a design."""

from typing import Any

import numpy as np
import scipy.sparse

from pirls._data.arrays import check_matrix, dense_blocks, sparse_block
from pirls._data.design import Call, Design
from pirls._data.parquet import is_dataset
from pirls._data.tables import Table, is_frame
from pirls._errors import ArgumentError
from pirls._formulas.recipe import Recipe, learn_frame
from pirls._runtime import default_device


class Data:
    """A design that is checked once and, on the GPU, uploaded once, for any number of fits.

    Args:
        X: Anything that `pirls.fit` takes. It is read in place, and must not change while the
            `Data` is in use.
        backend: "gpu" uploads it now. Fits with `backend="auto"` use the backend given here.
    """

    def __init__(self, X: Any, *, backend: str = "auto") -> None:
        if isinstance(X, Data):
            raise TypeError("`X` is a pirls.Data already. Fix: pass the array that it was made of.")
        design, self._recipe = as_design(X)
        design.backend = backend
        design.watch()
        if backend == "gpu" and design.device is None:
            design.device = default_device()
        with Call(design, backend) as call:
            design.resident = design.open()
            if backend == "gpu":
                design.resident.upload(call.context)
        self._design: Design = design

    @property
    def shape(self) -> tuple[int, int]:
        """The rows and columns of the design, with a column for each level of a factor."""
        return self._design.rows, self._design.columns

    @property
    def backend(self) -> str:
        return self._design.backend

    def __repr__(self) -> str:
        return f"<pirls.Data: {self.shape[0]} rows, {self.shape[1]} columns, {self.backend}>"

    def __reduce__(self) -> Any:
        raise TypeError(
            "a pirls.Data cannot be pickled. Fix: pickle the array that it was made of."
        )


def refuse_formula(X: Any, y: Any, instead: str) -> None:
    if isinstance(X, str) and "~" in X and is_frame(y):
        raise ArgumentError(f"`X` is a formula. Fix: call pirls.{instead}, which takes one.")


def in_memory(data: Any) -> Table:
    if is_dataset(data):
        raise ArgumentError(
            "the data is a path or a data set, which only `fit` and `glm` read in batches. "
            "Fix: load it into memory, as pyarrow.parquet.read_table does."
        )
    return Table(data)


def as_design(X: Any) -> tuple[Design, Recipe | None]:
    """The design, and for a data frame the recipe that builds the same columns from another."""
    if not isinstance(X, np.ndarray):
        if isinstance(X, Data):
            return X._design, X._recipe
        if isinstance(X, Design):
            return X, None
        if is_dataset(X) or is_frame(X):
            return learn_frame(in_memory(X))
        if scipy.sparse.issparse(X):
            check_matrix(X.shape)
            return Design(X.shape[0], X.shape[1], [sparse_block(X)]), None
    (rows, columns), blocks, device = dense_blocks(X)
    return Design(rows, columns, blocks, device), None
