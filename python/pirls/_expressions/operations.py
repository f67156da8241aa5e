"""What each operator, function and method does with the values of an expression."""

import functools
import operator
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pirls._data.tables import as_series, is_text
from pirls._expressions import arithmetic as paper
from pirls._expressions import functions as known
from pirls._expressions.calls import (
    Caller,
    Misspelt,
    Summary,
    as_dates,
    columns_in,
    given,
    reach_of,
)
from pirls._expressions.column import Column, Reach, adopt

_LOGIC: dict[Any, Callable[..., Column]] = {
    np.logical_and: paper.both,
    np.logical_or: paper.either,
    np.logical_xor: paper.only_one,
    np.logical_not: paper.negation,
}
_BITS = {
    np.bitwise_and: np.logical_and,
    np.bitwise_or: np.logical_or,
    np.bitwise_xor: np.logical_xor,
    np.invert: np.logical_not,
}
_PYTHONS: dict[Any, Callable[..., Any]] = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.power: operator.pow,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
}
_ASKING = {"isna": True, "isnull": True, "isnan": True, "isnat": True}
_ASKING |= {"notna": False, "notnull": False}


def _is_number(value: Any) -> bool:
    if isinstance(value, Column):
        return value.kind != "other"
    value = value.value if isinstance(value, Summary) else value
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "fiub"
    return isinstance(value, int | float)


def _is_array(value: Any) -> bool:
    """Other than a column."""
    return not isinstance(value, Column) and pd.api.types.is_list_like(given(value))


def _holds_strings(value: Any) -> bool:
    if not isinstance(value, Column):
        return isinstance(given(value), str)
    if value.kind != "other" or not isinstance(value.values, pd.Series | np.ndarray):
        return False
    series = as_series(value.values)
    is_coded = isinstance(series.dtype, pd.CategoricalDtype)
    return is_text(series.cat.categories.to_series() if is_coded else series)


def _finite(column: Column) -> Column:
    return replace(column, values=np.nan_to_num(column.doubles()))


class Operations(Caller):
    """Each method takes at least one column or summary, but for the operators."""

    def _on_numbers(self, function: Callable[..., Column], values: Sequence[Any]) -> Any:
        if columns_in(values):
            return self.by_entry(function, values, False)
        result = function(*map(adopt, given(values))).given()
        is_summary = any(isinstance(each, Summary) for each in values)
        return Summary(result, reach_of(values)) if is_summary else result

    def logic(self, ufunc: np.ufunc, values: Sequence[Any]) -> Any:
        """`&`, `|`, `^` and `~`, and the words for them, which take only flags."""

        def checked(*operands: Column) -> Column:
            if ufunc is np.logical_xor and any(each.kind != "flag" for each in operands):
                raise Misspelt("^ is not a power", "write ** for one")
            if not all(each.kind != "other" and paper.is_flag(each) for each in operands):
                raise Misspelt(
                    "&, |, ~, and, or and not take conditions",
                    "write (x > 0) & (z != 0), or np.bitwise_and for bits",
                )
            return _LOGIC[ufunc](*operands)

        def numbers(each: Column) -> Column:
            is_empty = each.kind == "other" and each.missing().all()
            return Column(np.full(self.rows, np.nan), "flag") if is_empty else each

        return self._on_numbers(lambda *operands: checked(*map(numbers, operands)), values)

    def is_in_own_types(self, values: Sequence[Any]) -> bool:
        """Whether these are whole numbers or flags of a model that was fitted in those types."""
        columns = columns_in(values) if self.memory.in_own_types else []
        return bool(columns) and all(each.kind in ("whole", "flag") for each in columns)

    def ufunc(self, ufunc: np.ufunc, values: Sequence[Any]) -> Any:
        if self.is_in_own_types(values):
            return self.by_row(ufunc, values, {})
        if ufunc in _BITS and all(getattr(each, "kind", "") == "flag" for each in values):
            ufunc = _BITS[ufunc]
        if ufunc is np.left_shift:  # which would wrap
            return self.ufunc(np.multiply, [values[0], self.ufunc(np.power, [2, values[1]])])
        if columns := columns_in(values):
            is_vector = any(each.is_vector for each in columns)
            values = [self.operand(each, is_vector) if _is_array(each) else each for each in values]
        if all(map(_is_number, values)) and paper.takes_doubles(ufunc):
            return self._on_numbers(
                _LOGIC.get(ufunc, functools.partial(paper.apply, ufunc)), values
            )
        function = _PYTHONS.get(ufunc, ufunc)
        if not columns:
            result = function(*given(values))
            is_summary = any(isinstance(each, Summary) for each in values)
            return Summary(result, reach_of(values)) if is_summary else result
        is_mixed = any(map(_is_number, values)) and any(map(_holds_strings, values))
        if is_mixed and not any(each.missing().all() for each in columns):
            raise TypeError("it takes text for numbers")
        is_equality = ufunc in (np.equal, np.not_equal)
        values = [as_dates(each) for each in values]
        if is_equality and len(columns) == 2:  # categoricals of other levels would refuse
            return self.by_row(
                lambda a, b: function(a.astype(object), b.astype(object)), values, {}
            )
        return self.by_row(function, values, {}, form="codes" if is_equality else "own")

    def _asked(self, name: str, column: Column) -> Column:
        answer = self.by_entry(paper.is_missing, [column], False)
        return answer if _ASKING[name] else self.by_entry(paper.negation, [answer], False)

    def choice(self, condition: Any, yes: Any, no: Any) -> Column:
        return self.by_entry(paper.choice, [condition, yes, no], True)

    def _selection(self, condlist: Any, choicelist: Any, default: Any = 0) -> Column:
        def select(*operands: Column) -> Column:
            return paper.selection(operands[:count], operands[count:-1], operands[-1])

        count = len(condlist)
        return self.by_entry(select, [*condlist, *choicelist, default], True)

    def _look_up(
        self, function: Any, args: Sequence[Any], options: dict[str, Any], table: Any = ()
    ) -> Any:
        if not isinstance(args[0], Column) or columns_in([args[1:], options]):
            return self.unknown(function, args, options, False, Reach.OTHER_ROWS)
        sees_gaps = known.lists_gap(given(table))
        return self.by_row(function, args, options, sees_gaps)

    def function(self, function: Any, args: list[Any], options: dict[str, Any]) -> Any:
        name = getattr(function, "__name__", "")
        if isinstance(function, functools.partial) and isinstance(function.func, np.ufunc):
            function, args = function.func, [*function.args, *args]
        function = np.absolute if function is abs else np.power if function is pow else function
        first = args[0] if len(args) == 1 and not options and type(args[0]) is Column else None
        if first and known.is_among(function, (pd.isna, pd.notna, np.isnan, np.isnat)):
            return self._asked(name, first)
        if first and function is np.nan_to_num and first.kind != "other":
            return self.by_entry(_finite, [first], True)
        if first and known.is_among(function, (np.asarray, np.array)):
            return self.attribute(first, "values")
        is_ufunc = isinstance(function, np.ufunc) and not function.signature and function.nout == 1
        if is_ufunc and not options and len(columns_in(args)) <= len(args) == function.nin:
            return self.ufunc(function, args)
        if columns_in([args, options]):
            if function is np.where and len(args) == 3:
                return self.choice(*args)
            if function is np.select:
                return self._selection(*args, **options)
            if known.is_among(function, known.BY_ROW):
                return self.by_row(function, args, options)
            if args and known.is_among(function, known.LOOK_UPS):
                return self._look_up(function, args, options)
        reach = Reach.OTHER_ROWS if function is known.TRANSFORMS["lag"] else Reach.UNKNOWN
        sees_gaps = any(map(known.sees_gaps, [function, *options, *filter(callable, args)]))
        return self.unknown(function, args, options, sees_gaps, reach)

    def _replacing(self, base: Column, name: str, args: list[Any]) -> Any:
        """`fillna`, `where` and `mask`, as choices."""
        is_filling = name in ("fillna", "combine_first")
        condition = self._asked("isna", base) if is_filling else args[0]
        other = args[0] if is_filling else args[1] if args[1:] else np.nan
        if base.kind != "other":
            sides = (base, other) if name == "where" else (other, base)
            return self.by_entry(paper.choice, [condition, *sides], False)

        def replaced(series: pd.Series, chosen: Any, value: Any) -> pd.Series:
            if isinstance(series.dtype, pd.CategoricalDtype):
                new = pd.Index(np.ravel(np.asarray(value, object))).dropna().unique()
                series = series.cat.add_categories(new[~new.isin(series.cat.categories)].tolist())
                value = value.astype(object) if isinstance(value, pd.Series) else value
            true = np.asarray(chosen) == 1
            result = series.where(true if name == "where" else ~true, value)
            return result.mask(np.isnan(np.asarray(chosen)))

        condition = replace(self.operand(condition, True), kind="real")
        other = self.operand(other, True) if _is_array(other) else other
        return self.by_row(replaced, [base, condition, other], {}, sees_gaps=True)

    def method(self, base: Any, name: str, args: list[Any], options: dict[str, Any]) -> Any:
        """Of a column or a summary."""
        function, values = known.method(name), [base, *args]
        callables = [
            each
            for each in (*args, *options.values())
            if callable(each) and not isinstance(each, type)
        ]
        sees_gaps = any(map(known.sees_gaps, [name, *options, *callables]))
        if not (isinstance(base, Column) and base.is_vector):
            return self.unknown(function, values, options, sees_gaps)
        if name in _ASKING:
            return self._asked(name, base)
        if name == "to_numpy" and not (args or options):
            return self.attribute(base, "values")
        if name in known.UFUNC_METHODS and not options:
            return self.ufunc(known.UFUNC_METHODS[name], values)
        is_choice = name in ("fillna", "combine_first", "where", "mask")
        if is_choice and not callables and {*options} <= {"value", "other"}:
            return self._replacing(base, name, [*args, *options.values()])
        if name in known.LOOK_UP_METHODS:
            return self._look_up(function, values, options, next(iter([*args, *options.values()])))
        is_by_row = name in known.BY_ROW_METHODS or name in known.UFUNC_METHODS
        if is_by_row and not callables and not any(map(_is_array, [*args, *options.values()])):
            return self.by_row(function, values, options, sees_gaps)
        is_open = name in known.OPEN_METHODS or (callables and name in known.BY_ROW_METHODS)
        reach = Reach.UNKNOWN if is_open else Reach.OTHER_ROWS
        return self.unknown(function, values, options, sees_gaps, reach)

    def accessed(
        self, base: Column, accessor: str, use: Callable[..., Any], args: Any, options: Any
    ) -> Any:
        """`use` gets the `.str`, `.dt` or `.cat` of a column."""

        def function(series: Any, /, *args: Any, **options: Any) -> Any:
            return use(getattr(as_series(series), accessor), *args, **options)

        values, sees_gaps = [as_dates(base), *args], any(map(known.sees_gaps, options))
        result = self.by_row(function, values, options, sees_gaps)
        # Which codes or columns there are may depend on the values that are present.
        if isinstance(result, Column) and (accessor == "cat" or not result.is_vector):
            return replace(result, reach=max(result.reach, Reach.UNKNOWN))
        return result

    def _is_void(self, base: Any) -> bool:
        """New rows that are all missing do not show what parts a value would have."""
        return not self.is_training and isinstance(base, Column) and bool(base.missing().all())

    def attribute(self, base: Any, name: str) -> Any:
        if isinstance(base, Column) and base.is_vector and name == "values":
            values = base.values.to_numpy() if isinstance(base.values, pd.Series) else base.values
            return replace(base, values=values, index=None, is_array=True)
        if self._is_void(base):
            return base
        return self.unknown(operator.attrgetter(name), [base], {}, True)

    def item(self, base: Any, key: Any) -> Any:
        if not isinstance(base, Column) and isinstance(key, Column) and key.kind != "flag":
            return self.by_row(operator.getitem, [base, key], {})
        if self._is_void(base):
            return base
        return self.unknown(operator.getitem, [base, key], {}, True)
