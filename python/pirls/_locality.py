"""Finding out whether a function that pirls cannot look into reads other rows than its own.

Every row is evaluated again among other rows, in another order, and must get the same values. So
must single rows, alone and beside rows that the data does not have: all of a small table, and of a
large one those that a statistic would single out.
"""

import contextlib
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._calls import Memory
from pirls._column import Column, adopt
from pirls._errors import Error
from pirls._scope import Scope
from pirls._tables import Table
from pirls._values import Factor, Numbers, Smooth, Values
from pirls._variable import Variable

_SPREAD = 16


def _arrays(values: Values) -> list[NDArray[Any]]:
    if isinstance(values, Factor):
        return [values.codes]
    return [values.x] if isinstance(values, Smooth) else list(values.columns.values())


def notable_rows(columns: Iterable[Column], rows: int) -> NDArray[np.intp]:
    """Some throughout, and each column's first gap, least and greatest."""
    found = np.linspace(0, rows - 1, min(rows, _SPREAD)).round().tolist()
    for column in columns:
        found.append((gaps := column.missing()).argmax())
        if column.kind != "other" and column.is_vector and not gaps.all():
            found += [np.nanargmin(column.values), np.nanargmax(column.values)]
    return np.unique(np.array(found, np.intp))


def _agree(whole: Values, rows: NDArray[np.intp], part: Values, slack: list[float]) -> bool:
    whole, part = whole.take(rows), part.take(slice(len(rows)))
    if isinstance(whole, Factor) and isinstance(part, Factor):
        places = {level: code for code, level in enumerate(whole.levels)}
        codes = np.array([*(places.get(level, -2) for level in part.levels), -1])
        return np.array_equal(whole.codes, codes[part.codes])
    is_named_alike = not isinstance(whole, Numbers) or [*whole.columns] == [
        *getattr(part, "columns", ())
    ]
    if type(whole) is not type(part) or not is_named_alike:  # missing values alone are of no kind
        return all(np.any(each.missing(), axis=0).all() for each in (whole, part))
    triples = zip(_arrays(whole), _arrays(part), slack, strict=True)
    return all(np.allclose(a, b, 1e-12, room, equal_nan=True) for a, b, room in triples)


def _slack(array: NDArray[Any]) -> float:
    """Room for sums in single precision whose order follows the number of rows."""
    few = array[:: max(len(array) // 999, 1)].astype(np.float64)
    few = few[np.isfinite(few)]
    return 1e-6 * float(np.ptp(np.quantile(few, [0.1, 0.9]))) if len(few) else 0


def _labels(index: pd.Index, rows: NDArray[np.intp]) -> pd.Index:
    """Positions are not a row's own, and are counted anew."""
    return pd.RangeIndex(len(rows)) if isinstance(index, pd.RangeIndex) else index[rows]


def _table(columns: dict[Hashable, Column], rows: NDArray[np.intp], index: pd.Index) -> Table:
    labels = _labels(index, rows)
    taken = {
        name: replace(each.take(rows, labels), is_array=False) for name, each in columns.items()
    }
    return Table(pd.DataFrame({name: _stored(each) for name, each in taken.items()}, labels))


def _stored(column: Column) -> Any:
    values = column.values if column.narrow else column.given("codes")
    return values.array if isinstance(values, pd.Series) else values


def _with_strangers(column: Column, rows: NDArray[np.intp]) -> Column:
    """Those rows, and then each again with a greater number."""
    twice = column.take(np.tile(rows, 2), None)
    if column.kind in ("whole", "real") and not column.is_large():
        values = twice.doubles().copy()
        values[len(rows) :] += np.abs(values[len(rows) :]) + 1
        return replace(twice, values=values.astype(column.narrow or np.float64))
    return twice


def _companies(rows: int, notable: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
    if rows > 1:
        yield from notable[:, None]
        yield from (np.arange(rows)[::-1][first::2] for first in (0, 1))


def is_local(scope: Scope, variable: Variable, memory: Memory, values: Values) -> bool:
    """Whether the `values` that the scope has given a variable come each from its own row."""
    if variable not in scope.unproven:
        return True
    columns, index = scope.rows_read(variable), scope.table.index
    if not all(each.is_vector for each in columns.values()):
        return False
    notable = notable_rows([*columns.values(), *map(adopt, _arrays(values))], len(index))
    slack = [_slack(each) for each in _arrays(values)]

    def agrees(table: Table, rows: NDArray[np.intp]) -> bool:
        with np.errstate(all="ignore"):
            other = Scope(table, scope.outer, False)
            part = other.evaluate(variable, memory, isinstance(values, Factor))
        return _agree(values, rows, part, slack)

    with contextlib.suppress(Error):  # the strangers may be outside the function's domain
        strangers = {name: _with_strangers(each, notable) for name, each in columns.items()}
        labels = _labels(index, np.tile(notable, 2))
        if not agrees(_table(strangers, np.arange(len(labels)), labels), notable):
            return False
    try:
        return all(
            agrees(_table(columns, rows, index), rows) for rows in _companies(len(index), notable)
        )
    except Error:
        return False
