"""The values of one variable of a model: numeric columns, or the codes of a factor."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from formulaic.transforms.contrasts import Contrasts, CustomContrasts, TreatmentContrasts
from numpy.typing import NDArray

from pirls._data.arrays import host_vector
from pirls._data.strays import Stray, check_strays, first_stray
from pirls._data.tables import (
    as_series,
    check_objects,
    code_type,
    factorize,
    is_categorical,
    is_series,
    is_text,
)
from pirls._errors import DataError, FormulaError, listing, quote
from pirls._expressions.splines import Spline

Mask: TypeAlias = NDArray[np.bool_]
Selection: TypeAlias = NDArray[Any] | slice | list[int]

_PLAIN = FactorValues(()).__formulaic_metadata__


@dataclass
class Numbers:
    """Named columns. If they add up to a constant, `redundant` is the one to drop beside one."""

    columns: dict[str, NDArray[Any]]
    redundant: str | None = None

    @property
    def spans_intercept(self) -> bool:
        return self.redundant is not None

    def missing(self) -> list[Mask]:
        masks = (np.isnan(column) for column in self.columns.values() if column.dtype.kind == "f")
        return [mask for mask in masks if mask.any()]

    def take(self, kept: Selection) -> "Numbers":
        return replace(self, columns={name: each[kept] for name, each in self.columns.items()})


@dataclass
class Factor:
    """Each row's position among the levels, or -1. `declared` levels are the formula's own."""

    codes: NDArray[Any]
    levels: list[Any]
    contrasts: Contrasts
    spans_intercept: bool = True
    declared: list[Any] | None = None
    is_text: bool = False  # it is a factor only because it holds strings
    stray: Stray | None = None  # the first of those that is no number

    def check_text(self, name: Hashable) -> None:
        if self.is_text:
            check_strays(self.levels, self.stray, name)

    def missing(self) -> list[Mask]:
        return [self.codes < 0] if self.codes.min(initial=0) < 0 else []

    def take(self, kept: Selection) -> "Factor":
        return replace(self, codes=self.codes[kept])

    def used_levels(self) -> list[Any]:
        # A sample usually shows every level, and saves counting all the rows.
        counts = np.bincount(self.codes[::17], minlength=len(self.levels))
        if not counts.all():
            counts = np.bincount(self.codes, minlength=len(self.levels))
        return [level for level, count in zip(self.levels, counts, strict=True) if count]

    def recode(
        self, levels: list[Any], name: Hashable, label: Callable[[int], Hashable]
    ) -> "Factor":
        """The same values among other levels. `label` names a row for an error."""
        if levels == self.levels:
            return replace(self, levels=levels)
        positions = {level: position for position, level in enumerate(levels)}
        table = np.array([positions.get(each, -1) for each in self.levels], code_type(len(levels)))
        codes = table[self.codes]
        if codes.min(initial=0) < 0:
            row = int(codes.argmin())
            raise DataError(
                f"the level {quote(self.levels[self.codes[row]])} is not one of the model's "
                f"({listing(levels)}). Fix: drop such rows, or recode them to a known level.",
                row=label(row),
                column=name,
            )
        return replace(self, codes=codes, levels=levels)


@dataclass
class Smooth:
    """A number that enters through a P-spline of `size` columns, once that has been learned."""

    x: NDArray[Any]
    size: int
    spline: Spline | None = None
    spans_intercept = True

    def missing(self) -> list[Mask]:
        return Numbers({"x": self.x}).missing()

    def take(self, kept: Selection) -> "Smooth":
        return replace(self, x=self.x[kept])


Values: TypeAlias = Numbers | Factor | Smooth


def s(x: Any, k: int = 10, *others: Any, **options: Any) -> Smooth:
    """A smooth function of x: a P-spline of k coefficients, whose penalty the fit selects."""
    if others or options or not isinstance(k, int | np.integer) or not 4 <= k <= 1000:
        raise FormulaError(
            "s() takes one variable and `k`, from 4 to 1000. Fix: write s(x) or s(x, k=20); for "
            "other smooths, pass their columns and `penalties`."
        )
    return Smooth(host_vector(x, str(getattr(x, "name", "x")), len(x)), int(k))


def C(
    data: Any,
    contrasts: Any = None,
    *,
    levels: Iterable[Any] | None = None,
    spans_intercept: bool = True,
) -> Factor:
    """formulaic's `C`, giving codes where that gives indicator columns."""
    if isinstance(data, Factor):
        codes, found = data.codes, data.levels
    else:
        codes, found = factorize(as_series(getattr(data, "__wrapped__", data)))
    if contrasts is None:
        contrasts = TreatmentContrasts()
    elif isinstance(contrasts, type):
        contrasts = contrasts()
    elif not isinstance(contrasts, Contrasts):
        contrasts = CustomContrasts(contrasts)
    return Factor(codes, found, contrasts, spans_intercept, None if levels is None else [*levels])


def _columns_of(value: Any, names: Any) -> Mapping[Any, Any] | None:
    """The columns of a value that has several."""
    if isinstance(value, dict | pd.DataFrame):
        return {key: each for key, each in value.items() if not str(key).startswith("__")}
    if isinstance(value, np.ndarray) and value.ndim == 2:
        return dict(zip(names or range(value.shape[1]), value.T, strict=True))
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
    by_row = value.codes if isinstance(value, Factor) else value.x
    host_vector(by_row, name, rows)  # checks the length
    return value
