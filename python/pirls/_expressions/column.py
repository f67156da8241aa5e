"""A value of an expression that has an entry for each row, whatever library or type it came in."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from formulaic.materializers.types import FactorValues
from numpy.typing import NDArray

from pirls._data.labels import is_default
from pirls._data.tables import EXACT, as_series, is_series, is_text, numbers, plain_series
from pirls._errors import FormulaError
from pirls._expressions.values import Factor, Mask, Smooth

Kind: TypeAlias = Literal["flag", "whole", "real", "other"]

# How whole numbers and flags are handed to a function: in their own types, with text as strings
# or left as codes, as doubles, or as Python's objects.
Form: TypeAlias = Literal["own", "codes", "doubles", "objects"]

_KINDS: dict[str, Kind] = {"b": "flag", "i": "whole", "u": "whole", "f": "real"}
_NULLABLE = {"flag": pd.arrays.BooleanArray, "whole": pd.arrays.IntegerArray}


class Reach(IntEnum):
    """Which rows an entry comes from."""

    OWN_ROW = 0
    UNKNOWN = 1
    OTHER_ROWS = 2


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers are a NumPy array, with NaN in its gaps. Any other value is left as it came."""

    values: Any
    kind: Kind
    index: pd.Index | None = None  # the rows' labels in its order; without any, the data's order
    is_array: bool = True  # functions get it without the labels
    reach: Reach = Reach.OWN_ROW
    narrow: Any = None  # the type in which real numbers were stored, if that is not a double
    metadata: Any = None  # formulaic's

    @property
    def is_vector(self) -> bool:
        return not isinstance(self.values, dict) and getattr(self.values, "ndim", 1) == 1

    def doubles(self) -> NDArray[Any]:
        """Whole numbers that a double would round get the wider type, which holds any 64 bits."""
        values = self.values
        if values.dtype.kind == "f":
            return values if values.itemsize >= 8 else values.astype(np.float64)
        return values.astype(np.longdouble if self.is_large() else np.float64)

    def is_large(self) -> bool:
        if self.kind != "whole" or self.values.itemsize < 8:
            return False
        ends = (each.reduce(self.values, None, initial=0) for each in (np.fmin, np.fmax))
        return any(abs(float(end)) >= EXACT for end in ends)

    def missing(self) -> Mask:
        values = self.values
        if isinstance(values, Factor | Smooth):
            each = [np.isnan(x) if x.dtype.kind == "f" else x < 0 for x in values.arrays]
            return np.asarray(np.logical_or.reduce(each))
        if isinstance(values, dict):
            return np.logical_or.reduce([pd.isna(each) for each in values.values()])
        gaps = np.asarray(pd.isna(values) if self.kind == "other" else np.isnan(values))
        return np.asarray(gaps.any(axis=1)) if gaps.ndim == 2 else gaps

    def take(self, rows: NDArray[np.intp], index: pd.Index | None) -> "Column":
        """Those rows, under these labels."""
        values = self.values
        if isinstance(values, dict):
            values = {key: np.asarray(each)[rows] for key, each in values.items()}
        elif isinstance(values, pd.Series | pd.DataFrame):
            values = values.take(rows)
            values = values if index is None else values.set_axis(index)
        else:
            values = values.take(rows) if isinstance(values, Factor | Smooth) else values[rows]
        return replace(self, values=values, index=index)

    def blank(self, gaps: Mask) -> "Column":
        """With those rows missing."""
        values = self.values
        if not gaps.any():
            return self
        if self.kind != "other":
            values = np.where(gaps, np.nan, self.doubles().T).T
        elif isinstance(values, dict):
            values = {key: np.where(gaps, np.nan, each) for key, each in values.items()}
        elif isinstance(values, Factor):
            values = replace(values, codes=np.where(gaps, -1, values.codes))
        elif isinstance(values, Smooth):
            values = values.having(
                np.where(gaps, np.nan if x.dtype.kind == "f" else -1, x) for x in values.arrays
            )
        elif isinstance(values, pd.DataFrame):
            values = values.mask(np.broadcast_to(gaps[:, None], values.shape))
        else:
            values = as_series(values).mask(gaps)
            values = values if self.index is None else values.set_axis(self.index)
        return replace(self, values=values)

    def _numbers(self, form: Form) -> Any:
        values = self.values
        if self.kind == "real" or form == "doubles":
            return values.astype(np.float64)
        own: Any = bool if self.kind == "flag" else np.int64
        if self.is_large() and np.nanmax(np.abs(exact := self.doubles())) >= 2.0**63:
            if not 0 <= np.nanmin(exact) <= np.nanmax(exact) < 2.0**64:
                return values.astype(np.float64)
            own = np.uint64
        if values.dtype.kind != "f" or not (gaps := np.isnan(values)).any():
            return values.astype(own).astype(object) if form == "objects" else values.astype(own)
        filled = np.where(gaps, 0, values).astype(own)
        if form == "objects":
            return np.where(gaps, np.nan, filled.astype(object))
        return _NULLABLE[self.kind](filled, gaps) if values.ndim == 1 else values.astype(np.float64)

    def given(self, form: Form = "own") -> Any:
        """As a function gets it. Numbers are copied, so that it cannot change the data."""
        values = self.values
        if self.kind != "other":
            values = self._numbers(form)
            if values.ndim == 0:
                return values.item()
            if not self.is_array:
                values = pd.Series(values, self.index, copy=False)
        elif isinstance(values, pd.Series):
            is_coded = isinstance(values.dtype, pd.CategoricalDtype) and is_text(values)
            is_text_wanted = is_coded and form != "codes"
            values = values.astype(object) if is_text_wanted else values.copy(deep=False)
        return values if self.metadata is None else FactorValues(values, self.metadata)

    def final(self) -> Any:
        """As the value of a variable. Numbers are not copied."""
        values = self.values
        if self.kind != "other" and values.itemsize > 8:
            values = values.astype(np.float64)
        return values if self.metadata is None else FactorValues(values, self.metadata)


def _numbers_of(series: pd.Series) -> tuple[Any, Kind]:
    if isinstance(series.dtype, np.dtype) and series.dtype.kind in _KINDS:
        return series.to_numpy(), _KINDS[series.dtype.kind]
    series = plain_series(series)
    kind = _KINDS.get(series.dtype.kind, "other")
    if kind == "other":
        return series, kind
    own = getattr(series.dtype, "numpy_dtype", getattr(series.dtype, "subtype", series.dtype))
    if kind == "real":
        return numbers(series, series.name).astype(own, copy=False), kind
    filled = Column(series.to_numpy(own, na_value=own.type(0)), kind)
    return filled.blank(series.isna().to_numpy()).values, kind


def adopt(value: Any) -> Column:
    """Of a series, an array, a scalar number, or whatever a transform gives."""
    if isinstance(value, FactorValues):
        return replace(adopt(value.__wrapped__), metadata=value.__formulaic_metadata__)
    index = value.index if isinstance(value, pd.Series | pd.DataFrame) else None
    if isinstance(value, int) and abs(value) >= EXACT:
        return Column(np.asarray(np.longdouble(value)), "whole")
    if isinstance(value, int | float | np.generic):
        value = np.asarray(value)
    values, kind = value, _KINDS.get(value.dtype.kind) if type(value) is np.ndarray else None
    is_vector = is_series(value) or (isinstance(value, np.ndarray) and value.ndim == 1)
    if kind is None and (is_vector or isinstance(value, list | tuple)):
        values, kind = _numbers_of(as_series(value))
        is_usable = isinstance(value, np.ndarray | pd.Index | pd.Categorical)
        values = value if kind == "other" and is_usable else values
    narrow = values.dtype if kind == "real" and values.itemsize < 8 else None
    return Column(values, kind or "other", index, index is None, narrow=narrow)


def has_rows(value: Any, rows: int) -> bool:
    """Whether it has an entry for each of so many rows."""
    value = value.__wrapped__ if isinstance(value, FactorValues) else value
    if isinstance(value, dict):
        return bool(value) and all(has_rows(each, rows) for each in value.values())
    if isinstance(value, list | tuple | range):
        return len(value) == rows and all(pd.api.types.is_scalar(each) for each in value[:1])
    shape = (len(value),) if is_series(value) else getattr(value, "shape", None)
    return isinstance(value, Factor | Smooth) or (isinstance(shape, tuple) and shape[:1] == (rows,))


def is_in_order(own: pd.Index | None, index: pd.Index) -> bool:
    """Labels that repeat can be equal after a shuffle, so they must be the very same."""
    return own is None or own.is_(index) or (own.equals(index) and index.is_unique)


def in_order(column: Column, index: pd.Index) -> Column:
    """With its rows in the order of the data's labels."""
    own = column.index
    if own is None or is_in_order(own, index):
        return column
    is_unique = own.is_unique and index.is_unique and own.nlevels == index.nlevels
    rows = own.get_indexer(index) if is_unique else np.array([-1])
    if is_default(own) and (rows < 0).any():  # pandas made them up
        rows = np.arange(len(index))
    elif is_default(own) or (rows < 0).any():
        raise FormulaError(
            "a series in the formula has other row labels than the data, or labels that do not "
            "tell its rows apart. Fix: give the data unique labels with reset_index(), or end that "
            "part with .to_numpy() if its rows are in the data's order."
        )
    return column.take(rows, index)
