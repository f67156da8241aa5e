"""Data frames of any library, read a column at a time as pandas series."""

from collections.abc import Hashable, Iterator, Mapping
from numbers import Number
from types import MappingProxyType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls import _core
from pirls._data.coding import Coded, factorize
from pirls._data.labels import check_together, index_of
from pirls._data.levels import listed
from pirls._data.lookup import Lookup
from pirls._data.store import Store
from pirls._data.strays import Stray, check_strays, first_stray, mixed
from pirls._data.threads import LONG, shares, spread, threaded
from pirls._errors import ArgumentError, DataError, listing

EXACT = 2**53  # doubles hold every whole number below this

# Names the categories of a column of strings that is held as codes only for speed.
_TEXT = "(text)"

# What pandas infers for a column of Python objects that are all numbers or missing.
_NUMBER_OBJECTS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}


def _kind(value: Any) -> tuple[str, str]:
    """The library and class of a value, found without importing the library."""
    return type(value).__module__.partition(".")[0], type(value).__name__


def is_frame(value: Any) -> bool:
    if isinstance(value, list | tuple):  # of records
        return len(value) > 0 and isinstance(value[0], Mapping)
    return isinstance(value, pd.DataFrame | Mapping) or _kind(value) in (
        ("polars", "DataFrame"),
        ("polars", "LazyFrame"),
        ("pyarrow", "Table"),
        ("pyarrow", "RecordBatch"),
    )


def is_series(value: Any) -> bool:
    library, name = _kind(value)
    return (
        isinstance(value, pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
        or (library, name) == ("polars", "Series")
        or (library == "pyarrow" and name.endswith("Array"))
    )


def _inferred(column: pd.Series) -> str:
    """What pandas takes a column of Python objects for."""
    values = np.asarray(column)
    may_be_text = len(values) >= LONG and str in map(type, values[:: len(values) // 64])
    if may_be_text and threaded(_core.holds_only_text, values, pd.NA):
        return "string"
    return str(pd.api.types.infer_dtype(values))


def _with_gaps(values: NDArray[Any], missing: NDArray[np.bool_]) -> Any:
    """As pandas holds them, with 1 in the gaps. As floats they would name a level 2.0."""
    kind = pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray
    return kind(values, missing)


def _from_polars(column: Any) -> Any:
    import polars as pl

    if column.dtype in (pl.String, pl.Categorical, pl.Enum):
        runs = [column[rows] for rows in shares(len(column))]
        if is_ordered := column.dtype == pl.Enum:
            levels = column.dtype.categories
        else:
            levels = pl.concat(spread(pl.Series.unique, runs)).unique().drop_nulls()
            levels = levels.cast(pl.String).sort()
        kind, whole = pl.Enum(levels), pl.Int16 if len(levels) < 2**15 else pl.Int32
        codes = spread(lambda run: run.cast(kind).to_physical().cast(whole).fill_null(-1), runs)
        categories = pd.Index(levels.to_list(), name=_TEXT if column.dtype == pl.String else None)
        values = pl.concat(codes).to_numpy()
        return pd.Categorical.from_codes(values, categories, is_ordered, validate=False)
    if column.dtype == pl.Int128 or (column.dtype == pl.Decimal and column.dtype.scale == 0):
        return np.array(column.to_list(), object)
    if (column.dtype.is_integer() or column.dtype == pl.Boolean) and column.has_nulls():
        return _with_gaps(column.fill_null(strategy="one").to_numpy(), column.is_null().to_numpy())
    return (column.cast(pl.Float64) if column.dtype == pl.Decimal else column).to_numpy()


def _from_arrow(column: Any) -> Any:
    from pyarrow import types

    if types.is_integer(column.type) and column.null_count:
        return _with_gaps(_from_arrow(column.fill_null(1)), np.asarray(column.is_null()))
    if types.is_floating(column.type) or types.is_integer(column.type):
        return column.to_numpy(zero_copy_only=False)  # several times faster than to_pandas
    return column.to_pandas().array


def _has_none(values: Any) -> bool:
    return any(each is None for each in values)


def as_series(values: Any, name: Hashable = None) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    library, _ = _kind(values)
    if library in ("polars", "pyarrow"):
        values = _from_polars(values) if library == "polars" else _from_arrow(values)
    elif isinstance(values, list | tuple) and pd.api.types.infer_dtype(values) == "integer":
        values = pd.array(values) if _has_none(values) else values  # floats could round them
    return pd.Series(values, name=name, copy=False)


def plain_series(column: pd.Series) -> pd.Series:
    """With numbers in a type of their own, and anything else not in one of Arrow's."""
    if isinstance(column.dtype, pd.ArrowDtype) and column.dtype.kind not in "fiub":
        column = column.array.__arrow_array__().to_pandas().set_axis(column.index)
    if column.dtype != object:
        return column
    kind = _inferred(column)
    if kind not in _NUMBER_OBJECTS - {"empty"}:
        return column
    if kind == "boolean":
        return column.astype("boolean")
    doubles = pd.Series(numbers(column, column.name), column.index)
    is_large = kind != "floating" and EXACT <= doubles.abs().max() < np.inf
    if not (kind == "integer" or (is_large and (column.dropna() % 1 == 0).all())):
        return doubles
    gaps = column.isna().to_numpy()
    whole = [*map(int, column.mask(gaps, 1))]
    for own in np.int64, np.uint64:
        if np.iinfo(own).min <= min(whole) and max(whole) <= np.iinfo(own).max:
            return pd.Series(_with_gaps(np.array(whole, own), gaps), column.index)
    return column


class Table(Mapping[Hashable, pd.Series]):
    """The columns of a pandas, Polars or Arrow frame, or of a dict. `index` labels the rows."""

    store: Store | None = None  # only in a `pirls.Data`
    lookups: Mapping[Hashable, Lookup] = MappingProxyType({})  # for batches of a surveyed data set

    def __init__(self, frame: Any, first: int = 0) -> None:
        """The rows of a frame without an index count from `first`."""
        if _kind(frame) == ("dask", "DataFrame"):
            raise ArgumentError(
                "only `fit` and `glm` take a Dask data frame. Fix: pass data.compute(), or predict "
                "with data.map_partitions(fit.predict, meta=np.empty(0))."
            )
        if not is_frame(frame):
            raise ArgumentError(
                f"the data is of type {type(frame).__name__}. Fix: pass a pandas or Polars "
                "data frame, an Arrow table, a dict of columns, a list of records, a path to "
                "Parquet files or a pyarrow data set."
            )
        if _kind(frame) == ("polars", "LazyFrame"):
            frame = frame.collect()
        if isinstance(frame, list | tuple):
            frame = _from_records(frame)
        if isinstance(frame, Mapping):
            frame = _from_mapping(frame)
        if isinstance(frame, pd.DataFrame):
            # While this copy lives, pandas copies on write instead of changing what a fit reads.
            self._frame, self.index = frame.copy(deep=False), frame.index
        else:
            self._frame = frame.clone() if _kind(frame)[0] == "polars" else frame
            self.index = pd.RangeIndex(first, first + len(frame))
        names = frame.column_names if _kind(frame)[0] == "pyarrow" else frame.columns
        self.names: list[Hashable] = listed(names)
        self.rows = len(self.index)
        self.places = {name: j for j, name in enumerate(self.names)}

    def __contains__(self, name: object) -> bool:
        return name in self.places

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: Hashable) -> pd.Series:
        if name not in self.places:
            raise KeyError(name)
        if len(self.places) < len(self.names) and self.names.count(name) > 1:
            raise ArgumentError("several columns have this name. Fix: rename them.", column=name)
        column = as_series(self._frame[name], name)
        if not isinstance(self._frame, pd.DataFrame):
            column.index = self.index
        return column

    def codes(self, name: Hashable) -> Coded:
        if self.store is None:
            return factorize(self[name])
        return self.store.get(("codes", name), lambda: factorize(self[name]), True)

    def stored(self, name: Hashable) -> Any:
        """pandas's own array for a column, without the time that a series takes, or None."""
        if name in self.lookups:
            return self.lookups[name].coded(self._frame[name])
        is_at_hand = isinstance(self._frame, pd.DataFrame) and len(self.places) == len(self.names)
        j = self.places.get(name) if is_at_hand else None
        return None if j is None else self._frame._get_column_array(j)


def _from_records(records: Any) -> dict[Hashable, list[Any]]:
    """A key that a record lacks is a missing value."""
    for row, each in enumerate(records):
        if not isinstance(each, Mapping):
            raise ArgumentError(
                f"the record is of type {type(each).__name__}. Fix: give a dict for each row.",
                row=row,
            )
    names = dict.fromkeys(name for each in records for name in each)
    return {name: [each.get(name) for each in records] for name in names}


def _from_mapping(columns: Mapping[Hashable, Any]) -> pd.DataFrame:
    one_row = all(map(pd.api.types.is_scalar, columns.values()))
    # pandas would take the series of other libraries for plain arrays, and lose their types.
    foreign = {
        name: as_series(values).array
        for name, values in columns.items()
        if _kind(values)[0] in ("polars", "pyarrow") or (type(values) is list and _has_none(values))
    }
    if any(index_of(each) is None and pd.api.types.is_list_like(each) for each in columns.values()):
        check_together(columns)  # pandas would align the series, and not the arrays
    try:
        return pd.DataFrame({**columns, **foreign}, index=[0] if one_row else None, copy=False)
    except ValueError as error:
        raise ArgumentError(
            f"the dict is not a table ({error}). Fix: give columns of one length."
        ) from error


def is_categorical(column: pd.Series) -> bool:
    """Whether a column holds labels. Booleans count as numbers, and dates as neither."""
    if column.dtype == object:
        return _inferred(column) not in _NUMBER_OBJECTS
    return column.dtype.kind in "OSU" and not _is_number_type(column.dtype)


def is_text(column: pd.Series) -> bool:
    """Whether it holds strings that were not made categorical."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.dtype.categories.name == _TEXT
    if column.dtype == object:
        return _inferred(column) == "string"
    return pd.api.types.is_string_dtype(column.dtype)


def check_text(column: pd.Series, name: Hashable, index: pd.Index) -> None:
    """Refuse numbers that a stray entry has made text."""
    if is_text(column) or (column.dtype == object and is_categorical(column)):
        codes, levels = factorize(column)
        check_strays(levels, first_stray(codes, levels, index), name)


def check_objects(column: pd.Series, name: Hashable, index: pd.Index) -> None:
    """Refuse Python objects that would become a factor, a level a value, against all intent."""
    kind = _inferred(column)
    if kind in ("date", "datetime", "timedelta"):
        raise DataError(
            f"it holds {kind} values. Fix: convert it to numbers, or make it a factor with C().",
            column=name,
        )
    if kind.startswith("mixed") and kind not in _NUMBER_OBJECTS:
        values = column.tolist()
        words = [row for row, each in enumerate(values) if isinstance(each, str)]
        if words and any(isinstance(each, Number) and each == each for each in values):
            stray = first_stray(*factorize(column), index)
            stray = stray or Stray(index[words[:1]].tolist()[0], values[words[0]])
            raise mixed(stray, name, "If the values are labels, write C() round it in the formula.")


def _is_number_type(dtype: Any) -> bool:
    return dtype.kind != "c" and (dtype.kind == "b" or pd.api.types.is_numeric_dtype(dtype))


def numbers(column: pd.Series, name: Hashable) -> NDArray[Any]:
    """The values of a numeric column, in place if they can be. Missing ones become NaN."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return column.to_numpy()
    if is_categorical(column) or not (dtype == object or _is_number_type(dtype)):  # noqa: E721
        check_text(column, name, column.index)
        raise DataError(
            f"it holds {dtype} values ({listing(column.head(3).tolist())}), where numbers are "
            "needed. Fix: convert it to numbers, or in a formula make it a factor with C().",
            column=name,
        )
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "fib" and not column.hasnans:
        return column.to_numpy(dtype.numpy_dtype)
    return column.astype(object if dtype.kind == "O" else dtype).to_numpy(
        np.float64, na_value=np.nan
    )
