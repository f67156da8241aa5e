"""Parquet files, and any other data set of pyarrow's, as batches of rows."""

import contextlib
import os
import sys
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from pirls._data.tables import Table
from pirls._errors import ArgumentError, SourceError

_BATCH_VALUES = 1 << 22


def batch_size(batch_rows: int | None, columns: int) -> int:
    if batch_rows is None:
        return max(_BATCH_VALUES // max(columns, 8), 1024)
    if not isinstance(batch_rows, int | np.integer) or batch_rows < 1:
        raise ArgumentError(f"`batch_rows` is {batch_rows!r}. Fix: give a positive whole number.")
    return min(int(batch_rows), 2**31 - 1)


def is_dataset(value: Any) -> bool:
    module = sys.modules.get("pyarrow.dataset")
    return isinstance(value, str | os.PathLike) or bool(
        module and isinstance(value, module.Dataset)
    )


@contextlib.contextmanager
def _reading() -> Iterator[None]:
    import pyarrow

    try:
        yield
    except MemoryError:
        raise
    except (OSError, pyarrow.ArrowException) as error:
        raise SourceError(
            f"the data set cannot be read ({type(error).__name__}: {error}). Fix: name sound "
            "Parquet files of one schema, and leave them alone until the fit ends."
        ) from error


def _is_polars_categorical(field: Any) -> bool:
    return any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata or ())


def _as_meant(field: Any) -> Any:
    """The levels of Polars's Categorical are sorted, whatever the order of its dictionary."""
    plain = field.with_type(getattr(field.type, "value_type", field.type))
    return plain if _is_polars_categorical(field) else field


def _pandas_kinds(schema: Any) -> dict[str, str]:
    """What pandas, if it wrote the files, held in each column."""
    columns = (schema.pandas_metadata or {}).get("columns", ())
    return {each["field_name"]: each["pandas_type"] for each in columns}


def _folder_types(dataset: Any) -> dict[str, Any]:
    """Of the `key=value` columns that the files describe. pyarrow guesses integers or strings."""
    import pyarrow

    stored, kinds = next(dataset.get_fragments()).physical_schema, _pandas_kinds(dataset.schema)
    known = {
        "bool": pyarrow.bool_(),
        "float32": pyarrow.float32(),
        "float64": pyarrow.float64(),
        "object": pyarrow.string(),
        "unicode": pyarrow.string(),
    }
    keys = [name for name in dataset.schema.names if name not in stored.names]
    return {name: known[kinds[name]] for name in keys if kinds.get(name) in known}


def _widest(dataset: Any) -> Any:
    """Types that hold every file's values. pyarrow would cast them all to the first file's."""
    import pyarrow

    fields = {field.name: field for field in dataset.schema}
    fields |= {name: pyarrow.field(name, kind) for name, kind in _folder_types(dataset).items()}
    for file in dataset.get_fragments():
        for field in file.physical_schema:
            known = fields.setdefault(field.name, field)
            if known.type == field.type:
                continue
            if pyarrow.types.is_boolean(known.type) and not pyarrow.types.is_null(field.type):
                fields[field.name] = field
                continue
            with contextlib.suppress(pyarrow.ArrowException):  # the cast decides, value by value
                both = [pyarrow.schema([each]) for each in (known, field)]
                fields[field.name] = pyarrow.unify_schemas(both, promote_options="permissive")[0]
    return pyarrow.schema(fields.values(), dataset.schema.metadata)


def _open(path: str) -> Any:
    import pyarrow.dataset

    partitioning: str | None = "hive"
    try:
        found = pyarrow.dataset.dataset(path, partitioning=partitioning)
    except pyarrow.ArrowTypeError:  # the files hold the subfolders' columns too, in their own types
        found, partitioning = pyarrow.dataset.dataset(path), None
    if not found.files:
        raise FileNotFoundError(f"{path} holds no files")
    return pyarrow.dataset.dataset(path, _widest(found), partitioning=partitioning)


def _read(fragment: Any, schema: Any, rows: int) -> Iterator[Any]:
    """One file, on demand. pyarrow's scans run far ahead of a slow reader, whatever is asked."""
    import pyarrow
    from pyarrow.dataset import get_partition_keys
    from pyarrow.parquet import ParquetFile

    keys = get_partition_keys(fragment.partition_expression)

    def column(piece: Any, field: Any) -> Any:
        if field.name in piece.schema.names:
            return piece[field.name].cast(field.type)
        if not pyarrow.types.is_dictionary(field.type):
            return pyarrow.repeat(pyarrow.scalar(keys.get(field.name), field.type), len(piece))
        values = column(piece, field.with_type(field.type.value_type))
        return values.dictionary_encode().cast(field.type)

    with fragment.open() as stream:
        file = ParquetFile(stream, buffer_size=1 << 16, pre_buffer=False)
        stored = sorted({*schema.names} & {*file.schema_arrow.names} - {*keys})
        for group in fragment.row_groups:
            for piece in file.iter_batches(rows, [group.id], stored):
                yield pyarrow.record_batch([column(piece, each) for each in schema], schema=schema)


class Dataset:
    """A path is a file, or a folder of them whose `key=value` subfolders add columns."""

    def __init__(self, source: Any) -> None:
        try:
            import pyarrow.dataset
        except ImportError as error:
            raise ImportError("Parquet files need pyarrow. Fix: pip install pyarrow") from error
        if not isinstance(source, pyarrow.dataset.Dataset):
            with _reading():
                source = _open(os.path.abspath(os.path.expanduser(source)))
        self._dataset = source
        index = (source.schema.pandas_metadata or {}).get("index_columns", ())
        # pandas writes an index without a name as such a column.
        self.names = [
            name
            for name in source.schema.names
            if name not in index and not name.startswith("__index_level_")
        ]
        self._kinds = _pandas_kinds(source.schema)
        self._kinds |= {f.name: "categorical" for f in source.schema if _is_polars_categorical(f)}

    def _table(self, rows: Any, first: int) -> Table:
        """Of pandas's categoricals, Parquet gives only those of strings back as dictionaries."""
        from pyarrow import DictionaryArray, compute, types

        for k, field in enumerate(rows.schema):
            if self._kinds.get(field.name) == "categorical" and not types.is_dictionary(field.type):
                levels = compute.unique(rows[k]).drop_null().sort()
                codes = compute.index_in(rows[k].combine_chunks(), levels)
                rows = rows.set_column(k, field.name, DictionaryArray.from_arrays(codes, levels))
        return Table(rows, first)

    def _pieces(self, columns: list[Hashable], rows: int) -> Iterator[Any]:
        import pyarrow
        from pyarrow.dataset import ParquetFileFormat

        dataset = self._dataset
        with _reading():
            files = None
            if isinstance(getattr(dataset, "format", None), ParquetFileFormat):
                with contextlib.suppress(ValueError):  # it has a filter, which only a scan applies
                    files = dataset.get_fragments()
            if files is None:
                yield from dataset.to_batches(
                    columns=columns, batch_size=rows, batch_readahead=0, fragment_readahead=0
                )
            schema = pyarrow.schema(_as_meant(dataset.schema.field(name)) for name in columns)
            for file in files or ():
                yield from _read(file, schema, rows)

    def tables(self, columns: Sequence[Hashable], rows: int) -> Iterator[Table]:
        """Batches of at most `rows` rows. Small files and row groups are joined."""
        import pyarrow

        pending: list[Any] = []
        first = count = 0
        for piece in self._pieces(list(columns), rows):
            if count + len(piece) > rows:
                yield self._table(pyarrow.Table.from_batches(pending), first)
                pending, first, count = [], first + count, 0
            pending.append(piece)
            count += len(piece)
        empty = self._dataset.schema.empty_table().select(columns)
        yield self._table(pyarrow.Table.from_batches(pending) if count else empty, first)
