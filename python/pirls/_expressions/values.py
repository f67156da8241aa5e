"""The values of one variable of a model: numeric columns, or the codes of a factor."""

import functools
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import host_array, host_vector
from pirls._data.coding import code_type, factorize, looked_up, used
from pirls._data.levels import Levels
from pirls._data.strays import Stray, check_strays, first_stray
from pirls._data.tables import as_series, check_objects, is_categorical, is_series, is_text
from pirls._data.threads import threaded
from pirls._errors import DataError, FormulaError, listing, quote
from pirls._expressions.splines import Spline

Mask: TypeAlias = NDArray[np.bool_]
Selection: TypeAlias = NDArray[Any] | slice | list[int]

_TREATMENT = TreatmentContrasts()
_PLAIN = FactorValues(()).__formulaic_metadata__


class _ByRow:
    """Values never change, so what is found out about them can be kept."""

    @property
    def arrays(self) -> list[NDArray[Any]]:
        raise NotImplementedError

    def having(self, arrays: Iterator[NDArray[Any]]) -> Self:
        """With the next of these in place of its arrays."""
        raise NotImplementedError

    @functools.cached_property
    def has_gaps(self) -> bool:
        return gaps(self) is not None

    def take(self, kept: Selection) -> Self:
        return self.having(each[kept] for each in self.arrays)


@dataclass(eq=False)
class Numbers(_ByRow):
    """Named columns. If they add up to a constant, `redundant` is the one to drop beside one."""

    columns: dict[str, NDArray[Any]]
    redundant: str | None = None

    @property
    def spans_intercept(self) -> bool:
        return self.redundant is not None

    @property
    def arrays(self) -> list[NDArray[Any]]:
        return [*self.columns.values()]

    def having(self, arrays: Iterator[NDArray[Any]]) -> Self:
        return replace(self, columns={name: next(arrays) for name in self.columns})


class Bounds(Numbers):
    """Numbers among which NaN has a meaning, and is no missing value."""


@dataclass(eq=False)
class Factor(_ByRow):
    """Each row's position among the levels, or -1. `declared` levels are the formula's own."""

    codes: NDArray[Any]
    levels: Levels
    contrasts: Contrasts
    spans_intercept: bool = True
    declared: Levels | None = None
    is_text: bool = False  # it is a factor only because it holds strings
    stray: Stray | None = None  # the first of those that is no number
    is_ordered: bool = False  # it comes from an ordered categorical
    has_blank: bool = False  # a code past the last level stands for none of them

    @property
    def arrays(self) -> list[NDArray[Any]]:
        return [self.codes]

    def having(self, arrays: Iterator[NDArray[Any]]) -> Self:
        return replace(self, codes=next(arrays))

    def check_text(self, name: Hashable) -> None:
        if self.is_text:
            check_strays(self.levels, self.stray, name)

    @functools.cached_property
    def _pruned(self) -> "Factor | None":
        if (seen := used(self.codes, len(self.levels))).all():
            return None
        levels = self.levels.take(np.flatnonzero(seen))
        table = (np.cumsum(seen) - 1).astype(code_type(len(levels)))
        return replace(self, codes=looked_up(table, self.codes), levels=levels)

    def pruned(self) -> "Factor":
        """Of complete rows: without the levels that do not occur."""
        return self._pruned or self

    def recode(self, levels: Levels, name: Hashable, label: Callable[[int], Hashable]) -> "Factor":
        """The same values among other levels. `label` names a row for an error."""
        if levels == self.levels:
            return self if levels is self.levels else replace(self, levels=levels)
        table = self.levels.among(levels).astype(code_type(len(levels)))
        codes = looked_up(table, self.codes)
        if table.min(initial=0) < 0 and codes.min(initial=0) < 0:
            row = int(codes.argmin())
            raise DataError(
                f"the level {quote(self.levels[self.codes[row]])} is not one of the model's "
                f"({listing(levels)}). Fix: drop such rows, recode them to a known level, or "
                'predict with unseen="nan" or "reference".',
                row=label(row),
                column=name,
            )
        return replace(self, codes=codes, levels=levels)


class SmoothKind(NamedTuple):
    """What a formula says of each margin of a spline. A random effect has none."""

    sizes: tuple[int, ...] = ()
    cyclic: tuple[bool, ...] = ()
    periods: tuple[tuple[float, float] | None, ...] = ()
    is_interaction: bool = False
    on_values: bool = False


@dataclass(eq=False)
class Smooth(_ByRow):
    """The numbers of a spline or the groups of a random effect, and then any `by`."""

    parts: list[Numbers | Factor]
    kind: SmoothKind
    spline: Spline | None = None  # once that has been learned

    @property
    def xs(self) -> list[NDArray[Any]]:
        return self.arrays[: len(self.kind.sizes)]

    @property
    def by(self) -> Numbers | Factor | None:
        return self.parts[-1] if len(self.parts) > max(len(self.kind.sizes), 1) else None

    @property
    def spans_intercept(self) -> bool:
        return bool(self.kind.sizes) and self.by is None and not self.kind.is_interaction

    @property
    def arrays(self) -> list[NDArray[Any]]:
        return [each.arrays[0] for each in self.parts]

    def having(self, arrays: Iterator[NDArray[Any]]) -> Self:
        return replace(self, parts=[each.having(arrays) for each in self.parts])


Values: TypeAlias = Numbers | Factor | Smooth


def gaps(*values: _ByRow) -> Mask | None:
    """The rows in which any of them is missing, or None if there are none."""
    arrays = [
        array
        for each in values
        for array in each.arrays
        if (array.dtype.kind == "f" and not isinstance(each, Bounds))
        or isinstance(each, Factor | Smooth)
    ]
    return threaded(_core.gaps, arrays) if arrays else None


def without(missing: Mask, *values: Values) -> list[Values]:
    """Less those rows."""
    arrays = iter(threaded(_core.without, [x for each in values for x in each.arrays], missing))
    return [each.having(arrays) for each in values]


def C(
    data: Any,
    contrasts: Any = None,
    *,
    levels: Iterable[Any] | None = None,
    spans_intercept: bool = True,
) -> Factor:
    """formulaic's `C`, giving codes where that gives indicator columns."""
    if isinstance(data, Factor):
        codes, found, is_ordered = data.codes, data.levels, data.is_ordered
    else:
        codes, found = factorize(column := as_series(getattr(data, "__wrapped__", data)))
        is_ordered = getattr(getattr(column.dtype, "pyarrow_dtype", column.dtype), "ordered", False)
    if contrasts is None:
        contrasts = _TREATMENT
    elif isinstance(contrasts, type):
        contrasts = contrasts()
    elif not isinstance(contrasts, Contrasts):
        contrasts = CustomContrasts(contrasts)
    declared = None if levels is None else Levels([*levels])
    return Factor(codes, found, contrasts, spans_intercept, declared, is_ordered=is_ordered)


def _columns_of(value: Any, names: Any) -> Mapping[Any, Any] | None:
    """The columns of a value that has several."""
    if isinstance(value, dict | pd.DataFrame):
        return {key: each for key, each in value.items() if not str(key).startswith("__")}
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return dict(zip(names or range(value.shape[1]), value.T, strict=True))
    return None


def as_stored(array: Any, name: str, as_factor: bool | None) -> Values | None:
    """The values of a column that needs no conversion, and no checks."""
    if type(array) is np.ndarray and array.dtype.kind in "fiub" and not as_factor:
        return Numbers({name: host_array(array, name)})
    if type(array) is pd.Categorical and as_factor is not False and array.categories.name is None:
        return Factor(
            array.codes, Levels(array.categories), _TREATMENT, is_ordered=bool(array.ordered)
        )
    return None


def classify(
    value: Any, name: str, index: pd.Index, as_factor: bool | None = None, is_read: bool = True
) -> Values:
    """The values of a column or an expression. `as_factor` is what an earlier fit took it for.

    `is_read` says that any text comes from the data, where it may have been meant as numbers.
    """
    metadata, rows = _PLAIN, len(index)
    if isinstance(value, FactorValues):
        metadata, value = value.__formulaic_metadata__, value.__wrapped__
    if metadata.encoder is not None:
        raise FormulaError(
            "it has an encoder of its own, which pirls cannot turn into codes. "
            "Fix: use C() with contrasts, or return plain columns.",
            column=name,
        )
    if (columns := _columns_of(value, metadata.column_names)) is not None:
        label = {key: metadata.format.format(name=name, field=key) for key in columns}
        return Numbers(
            {label[key]: host_vector(each, label[key], rows) for key, each in columns.items()},
            label[metadata.drop_field] if metadata.spans_intercept else None,
        )
    is_numbers = type(value) is np.ndarray and value.dtype.kind in "fiub" and not as_factor
    if not is_numbers and (is_series(value) or isinstance(value, list | tuple | np.ndarray)):
        value = as_series(value)
        is_open = as_factor is None and metadata.kind.value != "categorical"
        if is_open and value.dtype == object:
            check_objects(value, name, index)
        if is_categorical(value) if is_open else as_factor is not False:
            may_be_numbers, value = is_open and is_read and is_text(value), C(value)
            if may_be_numbers:
                stray = first_stray(value.codes, value.levels, index)
                value = replace(value, is_text=True, stray=stray)
    if not isinstance(value, Factor | Smooth):
        return Numbers({name: host_vector(value, name, rows)})
    host_vector(value.arrays[0], name, rows)  # checks the length
    return value
