"""Designs whose rows are read anew in each pass, a batch at a time."""

import mmap
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, compress, pairwise, repeat, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._batches.survey import survey
from pirls._data.arrays import check_matrix, check_vector, dense_blocks, packed
from pirls._data.checksum import checksum
from pirls._data.coding import looked_up
from pirls._data.design import Batch, Call, Design
from pirls._data.groups import Numbering, as_labels, crossed, miscounted, no_column
from pirls._data.lookup import Lookup
from pirls._data.parquet import Dataset, batch_size
from pirls._errors import Error, SourceError
from pirls._formulas.layout import Layout
from pirls._inputs.about import About
from pirls._inputs.arguments import response_of
from pirls._inputs.plan import Plan
from pirls._inputs.predictors import Further

_CHANGED = (
    "the rows of the data set have changed since they were first read. "
    "Fix: leave its files alone while the fit is in use."
)


class Stream(Design):
    """Subclasses give `batches`, which hold the response too."""

    is_fitted = False  # until then, the core itself notices values that change

    def solve(
        self, call: Call, family: _core.Family, response: Any, options: _core.Options
    ) -> _core.Solution:
        def rewind() -> Iterator[tuple[_core.Data, "_core.Response", None]]:
            return ((design.open(), arrays, None) for design, arrays in self.batches(response))

        solution = _core.solve_source(call.context, rewind, family, options)
        self.is_fitted = True
        return solution

    def sandwich(self, sandwich: _core.Sandwich, ways: Sequence[Any]) -> None:
        """Its clusters, if any, are the intersections of the ways."""
        numbering = Numbering()

        def numbered(design: Design, labels: Sequence[Any]) -> _core.Tensor | None:
            if not labels:
                return None
            codes, levels = crossed([design.groups(each, "groups") for each in labels])
            return packed(looked_up(numbering(levels), codes))

        def rewind() -> Iterator[tuple[_core.Data, "_core.Response", _core.Tensor | None]]:
            for (design, arrays), labels in self._labelled(ways):
                yield design.open(), arrays, numbered(design, labels)

        with Call(self, "auto") as call:
            sandwich.from_source(call.context, rewind, call.backend)

    def _labelled(self, ways: Sequence[Any]) -> Iterator[tuple[Batch, Sequence[Any]]]:
        """Each batch with its part of the labels of each way."""
        if not ways:
            return zip(self.batches(None), repeat(()))
        labels = zip(*map(self._cut, ways), strict=True)
        return zip(self.batches(None), compress(labels, self._sizes()[1]), strict=False)

    def _sizes(self) -> tuple[Sequence[int], Sequence[int]]:
        """The rows given and the rows used in each batch, empty ones included."""
        raise NotImplementedError

    def _cut(self, groups: Any) -> Iterable[Any]:
        """Labels for each of those batches, from one for each row given or each row used."""
        if isinstance(groups, str):
            raise no_column(groups, "groups")
        labels, (given, kept) = as_labels(groups, "groups"), self._sizes()
        if len(labels) not in (sum(given), sum(kept)):
            raise miscounted(len(labels), self.rows, "groups")
        rows = labels.iloc if labels is groups else labels.array
        ends = accumulate(given if len(labels) == sum(given) else kept, initial=0)
        return (rows[first:end] for first, end in pairwise(ends))


class TableStream(Stream):
    """A model of a data set. Its rows are labelled by their position in that."""

    def __init__(self, dataset: Dataset, plan: Plan, batch_rows: int | None) -> None:
        self._dataset, self._plan = dataset, plan.for_batches()
        self._size = batch_size(batch_rows, len(self._plan.columns))
        self._lookups: dict[Hashable, Lookup] = {}
        self._survey = survey(self._plan, lambda function: map(function, self._tables()))
        recipe = self._plan.recipe
        for variable, levels in zip(recipe.variables, recipe.levels, strict=True):
            if levels and not variable.is_code:
                self._lookups[variable.text] = Lookup(levels)
        names, self._was_read = self._survey.names, False
        super().__init__(
            sum(self._survey.kept), len(names), [], names=names, numeric=self._survey.numeric
        )

    def _tables(self) -> Iterator[Any]:
        for table in self._dataset.tables(self._plan.columns, self._size):
            table.lookups = self._lookups
            yield table

    def about(self) -> About:
        return self._plan.about(self.names, self._survey.dropped)

    def _sizes(self) -> tuple[Sequence[int], Sequence[int]]:
        return self._survey.rows, self._survey.kept

    def _cut(self, groups: Any) -> Iterable[Any]:
        if not (isinstance(groups, str) and groups in self._dataset.names):
            return super()._cut(groups)
        return (table[groups] for table in self._dataset.tables([groups], self._size))

    def batches(self, response: Any) -> Iterator[Batch]:
        expected = self._survey.rows, self._survey.kept, self._survey.checksums
        for table, rows, kept, seen in zip_longest(self._tables(), *expected):
            if table is None or table.rows != rows or (self.is_fitted and checksum(table) != seen):
                raise SourceError(_CHANGED)
            try:
                model = self._plan.model(table)
            except Error as error:
                if not self._was_read:
                    raise
                raise SourceError(_CHANGED) from error
            if (model.design.rows if model else 0) != kept:
                raise SourceError(_CHANGED)
            if model:
                yield model.design, response_of(*model)
        self._was_read = True

    @property
    def row_labels(self) -> NDArray[Any]:
        return np.concatenate([design.row_labels for design, _ in self.batches(None)])

    def labels(self, rows: Sequence[int]) -> list[Hashable]:
        if not self._survey.dropped:
            return list(rows)
        found: dict[int, Hashable] = {}
        first = 0
        for design, _ in self.batches(None):
            here = [row for row in rows if 0 <= row - first < design.rows]
            found |= dict(zip(here, design.labels([row - first for row in here]), strict=True))
            first += design.rows
            if first > max(rows):
                break
        return [found[row] for row in rows]


def _release(array: Any) -> None:
    """Unmap the pages that were read, which the system's file cache keeps while it has room."""
    # A copy-on-write map would lose the changes made to it.
    if isinstance(array, np.memmap) and array.mode in ("r", "r+", "w+"):
        while isinstance(array, np.ndarray):
            array = array.base
        if isinstance(array, mmap.mmap):
            array.madvise(mmap.MADV_DONTNEED)


def batch_size_of(X: Any, batch_rows: int | None) -> int | None:
    """None if the matrix is no more than one batch."""
    check_matrix(X.shape)
    size = batch_size(batch_rows, X.shape[1])
    return size if len(X) > size else None


class ArrayStream(Stream):
    """A memory-mapped matrix, of which only a batch is ever resident or converted."""

    def __init__(
        self,
        X: Any,
        y: Any,
        weights: Any,
        offset: Any,
        size: int,
        layout: Layout | None,
        further: Further,
    ) -> None:
        given = {"y": y, "weights": weights, "offset": offset}
        self._X, self._size, self._layout = X, size, layout
        self._checksums: dict[int, int] = {}  # by a batch's first row
        self._vectors = [check_vector(values, name, len(X)) for name, values in given.items()]
        vectors = [check_vector(each, name, len(X)) for name, each in further.vectors.items()]
        self._further = further.having([*further.designs.values(), *vectors])
        outline = further.outline(layout, *X.shape)
        super().__init__(outline.rows, outline.columns, [], names=outline.names)

    def _sizes(self) -> tuple[Sequence[int], Sequence[int]]:
        sizes = [min(self._size, self.rows - first) for first in range(0, self.rows, self._size)]
        return sizes, sizes

    def batches(self, response: Any) -> Iterator[Batch]:
        for first in range(0, self.rows, self._size):
            rows = slice(first, min(first + self._size, self.rows))
            (count, columns), blocks, _ = dense_blocks(self._X[rows])
            design = Design(count, columns, blocks, index=np.arange(rows.start, rows.stop))
            arrays = *self._vectors, *self._further.arrays
            y, weights, offset, *others = (each[rows] if np.ndim(each) else each for each in arrays)
            if self.is_fitted or first not in self._checksums:
                now = checksum([self._X[rows], y, weights, offset, *others])
                if self._checksums.setdefault(first, now) != now:
                    raise SourceError(_CHANGED)
            if self._layout:
                design = self._further.having(others).join(self._layout, design)
            yield design, response_of(design, y, weights, offset)
            for each in (self._X, *arrays):
                _release(each)
