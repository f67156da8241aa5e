"""Data frames of any library, read a column at a time as pandas series."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._errors import ArgumentError, DataError, listing, quote

# What pandas infers for a column of Python objects that are all numbers or missing.
_NUMBER_OBJECTS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}


def _kind(value: Any) -> tuple[str, str]:
    """The library and class of a value, found without importing the library."""
    return type(value).__module__.partition(".")[0], type(value).__name__


def is_frame(value: Any) -> bool:
    return isinstance(value, pd.DataFrame | Mapping) or _kind(value) in (
        ("polars", "DataFrame"),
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


def _with_gaps(values: NDArray[Any], missing: NDArray[np.bool_]) -> Any:
    """As pandas holds them, with 1 in the gaps. As floats they would name a level 2.0."""
    kind = pd.arrays.BooleanArray if values.dtype == bool else pd.arrays.IntegerArray
    return kind(values, missing)


def _from_polars(column: Any) -> Any:
    import polars as pl

    if column.dtype in (pl.String, pl.Categorical):
        levels = column.unique().drop_nulls().cast(pl.String).sort()
        column = column.cast(pl.Enum(levels))
    if column.dtype == pl.Enum:
        codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, column.dtype.categories.to_list(), validate=False)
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


def as_series(values: Any, name: Hashable = None) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    library, _ = _kind(values)
    if library in ("polars", "pyarrow"):
        values = _from_polars(values) if library == "polars" else _from_arrow(values)
    return pd.Series(values, name=name, copy=False)


class Table(Mapping[Hashable, pd.Series]):
    """The columns of a pandas, Polars or Arrow frame, or of a dict. `index` labels the rows."""

    def __init__(self, frame: Any, first: int = 0) -> None:
        """The rows of a frame without an index count from `first`."""
        if _kind(frame) == ("dask", "DataFrame"):
            raise ArgumentError(
                "only `fit` and `glm` take a Dask data frame. Fix: pass data.compute(), or predict "
                "with data.map_partitions(fit.predict, meta=np.empty(0))."
            )
        if not is_frame(frame):
            raise ArgumentError(
                f"the data is a {type(frame).__name__}. Fix: pass a pandas or Polars data frame, "
                "an Arrow table, a dict of columns, a path to Parquet files or a pyarrow data set."
            )
        if isinstance(frame, Mapping):
            frame = _from_mapping(frame)
        if isinstance(frame, pd.DataFrame):
            # While this copy lives, pandas copies on write instead of changing what a fit reads.
            self._frame, self.index = frame.copy(deep=False), frame.index
        else:
            self._frame, self.index = frame, pd.RangeIndex(first, first + len(frame))
        self.names = list(frame.column_names if _kind(frame)[0] == "pyarrow" else frame.columns)
        self.rows = len(frame)
        self._names = set(self.names)

    def part(self, rows: slice) -> "Table":
        frame = self._frame
        return Table(frame.iloc[rows] if isinstance(frame, pd.DataFrame) else frame[rows])

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, name: Hashable) -> pd.Series:
        if name not in self._names:
            raise KeyError(name)
        if len(self._names) < len(self.names) and self.names.count(name) > 1:
            raise ArgumentError("several columns have this name. Fix: rename them.", column=name)
        return as_series(self._frame[name], name)


def _from_mapping(columns: Mapping[Hashable, Any]) -> pd.DataFrame:
    one_row = all(map(pd.api.types.is_scalar, columns.values()))
    # pandas would take the series of other libraries for plain arrays, and lose their types.
    foreign = {
        k: as_series(v).array for k, v in columns.items() if _kind(v)[0] in ("polars", "pyarrow")
    }
    try:
        return pd.DataFrame({**columns, **foreign}, index=[0] if one_row else None, copy=False)
    except ValueError as error:
        raise ArgumentError(
            f"the dict is not a table ({error}). Fix: give columns of one length."
        ) from error


def check_order(values: Any, index: Any, name: str) -> None:
    """Rows are matched by position, which cannot be meant for the same labels in another order."""
    if not (isinstance(values, pd.Series | pd.DataFrame) and isinstance(index, pd.Index)):
        return
    own = values.index
    if len(own) == len(index) and not own.equals(index) and own.isin(index).all():
        raise ArgumentError(
            f"`{name}` has the data's row labels in another order. Fix: reindex it like the data, "
            "or pass its .to_numpy() to match the rows by position."
        )


def is_categorical(column: pd.Series) -> bool:
    """Whether a column holds labels. Booleans count as numbers, and dates as neither."""
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) not in _NUMBER_OBJECTS
    return column.dtype.kind in "OSU" and not _is_number_type(column.dtype)


def check_labels(column: pd.Series, name: Hashable) -> None:
    """Refuse Python objects that would become a factor, a level a value, against all intent."""
    kind = pd.api.types.infer_dtype(column)
    if kind in ("date", "datetime", "timedelta"):
        raise DataError(
            f"it holds {kind} values. Fix: convert it to numbers, or make it a factor with C().",
            column=name,
        )
    if kind.startswith("mixed") and kind not in _NUMBER_OBJECTS:
        values = column.dropna().tolist()
        words = [each for each in values if isinstance(each, str)]
        if words and any(isinstance(each, int | float | np.number) for each in values):
            raise DataError(
                f"it mixes numbers with strings such as {quote(words[0])}. Fix: convert it with "
                "pd.to_numeric(errors='coerce'), or with .astype(str) to make it a factor.",
                column=name,
            )


def _is_number_type(dtype: Any) -> bool:
    return dtype.kind != "c" and (dtype.kind == "b" or pd.api.types.is_numeric_dtype(dtype))


def numbers(column: pd.Series, name: Hashable) -> NDArray[Any]:
    """The values of a numeric column, in place if they can be. Missing ones become NaN."""
    dtype = column.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return column.to_numpy()
    if is_categorical(column) or not (dtype == object or _is_number_type(dtype)):  # noqa: E721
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


def factorize(column: pd.Series) -> tuple[NDArray[Any], list[Any]]:
    """The codes, with -1 for a missing value, and the levels: sorted, unless they have an order."""
    if isinstance(column.dtype, pd.ArrowDtype) and hasattr(column.dtype.pyarrow_dtype, "ordered"):
        column = column.array.__arrow_array__().to_pandas()  # a dictionary becomes a categorical
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.array.codes, column.dtype.categories.tolist()
    try:
        codes, levels = pd.factorize(column, sort=True)
    except TypeError as error:
        raise DataError(
            f"its values cannot be the levels of a factor ({error}). Fix: convert them to strings.",
            column=column.name,
        ) from error
    return codes.astype(code_type(len(levels))), levels.tolist()


def code_type(levels: int) -> type[np.signedinteger[Any]]:
    return np.int8 if levels < 2**7 else np.int16 if levels < 2**15 else np.int32
