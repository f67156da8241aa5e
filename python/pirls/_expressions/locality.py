"""Finding out whether a function that pirls cannot look into reads other rows than its own.

Every row is evaluated again among other rows, in another order, and must get the same values. So
must single rows, alone and beside rows that the data does not have: all of a small table, and of a
large one those that a statistic would single out.
"""

import contextlib
import itertools
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.tables import Table
from pirls._errors import Error
from pirls._expressions.calls import Memory
from pirls._expressions.column import Column, adopt
from pirls._expressions.scope import Scope
from pirls._expressions.types import IDS, WHOLE
from pirls._expressions.values import Factor, Numbers, Smooth, Values, gaps
from pirls._expressions.variable import Variable

_SPREAD = 16


def notable_rows(columns: Iterable[Column], rows: int) -> NDArray[np.intp]:
    """Some throughout, and each column's first gap, least and greatest."""
    found = np.linspace(0, rows - 1, min(rows, _SPREAD)).round().tolist()
    for column in columns:
        found.append((missing := column.missing()).argmax())
        if column.kind != "other" and column.is_vector and not missing.all():
            found += [np.nanargmin(column.values), np.nanargmax(column.values)]
    return np.unique(np.array(found, np.intp))


def _agree(whole: Values, rows: NDArray[np.intp], part: Values, slack: list[float]) -> bool:
    if isinstance(whole, Smooth) and isinstance(part, Smooth):
        triples = zip(whole.parts, part.parts, slack, strict=True)
        return all(_agree(a, rows, b, [room]) for a, b, room in triples)
    whole, part = whole.take(rows), part.take(slice(len(rows)))
    if isinstance(whole, Factor) and isinstance(part, Factor):
        places = part.levels.among(whole.levels)
        codes = np.append(np.where(places < 0, -2, places), -1)
        return np.array_equal(whole.codes, codes[part.codes])
    is_named_alike = not isinstance(whole, Numbers) or [*whole.columns] == [
        *getattr(part, "columns", ())
    ]
    if type(whole) is not type(part) or not is_named_alike:  # missing values alone are of no kind
        return all(np.all(gaps(each)) for each in (whole, part))
    arrays = zip(whole.arrays, part.arrays, slack, strict=True)
    return all(np.allclose(a, b, 1e-12, room, equal_nan=True) for a, b, room in arrays)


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
    notable = notable_rows([*columns.values(), *map(adopt, values.arrays)], len(index))
    slack = [_slack(each) for each in values.arrays]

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


def _put(whole: Values, rows: NDArray[np.intp], part: Values) -> Values:
    """With the values of those rows replaced."""

    def merged(array: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        array = array.astype(np.result_type(array, new))
        array[rows] = new
        return array

    if isinstance(whole, Smooth) and isinstance(part, Smooth):
        parts: list[Any] = [_put(a, rows, b) for a, b in zip(whole.parts, part.parts, strict=True)]
        return replace(whole, parts=parts)
    if isinstance(whole, Factor) and isinstance(part, Factor):
        codes = np.where(part.codes < 0, -1, part.codes.astype(np.int32) + len(whole.levels))
        return replace(whole, codes=merged(whole.codes, codes), levels=whole.levels + part.levels)
    # A part that is missing throughout has one column, however many the whole has.
    arrays = map(merged, whole.arrays, itertools.cycle(part.arrays))
    return whole if isinstance(whole, Factor) else whole.having(arrays)


def kept_whole(scope: Scope, variable: Variable, memory: Memory, values: Values) -> Values:
    """A column that was whole in training stays so in each new row that has no fraction.

    Otherwise one row's 2.5 would make a function see 7.0 in another, which prints unlike 7.
    """
    columns, held = scope.rows_read(variable), scope.names.held
    were_whole = [each for name, each in columns.items() if held.get(name) in (WHOLE, IDS)]
    fractions = [each.values > np.floor(each.values) for each in were_whole if each.kind == "real"]
    if all(each.all() for each in fractions) or not variable.calls():
        return values
    kinds = np.zeros(scope.table.rows, np.intp)
    for each in fractions:
        kinds = pd.factorize(2 * kinds + each)[0]
    for kind in range(kinds.max() + 1):
        rows = np.flatnonzero(kinds == kind)
        part = Scope(_table(columns, rows, scope.table.index), scope.outer, False, held=held)
        values = _put(values, rows, part.evaluate(variable, memory, isinstance(values, Factor)))
    return values
