"""Applying a function to the values of an expression, and noting which rows its result reads.

A value is a constant, a `Column`, a `Summary` of columns, or a list, tuple or dict of those.
"""

import copy
import datetime
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.transforms.contrasts import Contrasts
from numpy.typing import NDArray

from pirls._expressions.arithmetic import as_written, on_paper
from pirls._expressions.column import Column, Form, Reach, adopt, has_rows, in_order, is_in_order
from pirls._expressions.values import Mask

_PLAIN = (np.ndarray, pd.Index, pd.api.extensions.ExtensionArray, slice, Contrasts)


@dataclass
class Memory:
    """What an expression learned from the training rows."""

    transforms: dict[str, dict[str, Any]] = field(default_factory=dict)  # by the text of the call
    summaries: dict[str, Any] = field(default_factory=dict)  # such as x.mean(), by place and text
    reads_others: bool = False  # than a row's own entries, in a way that could not be kept
    in_own_types: bool = False  # as format 1 was fitted: whole numbers wrap, and + of flags is "or"


@dataclass(frozen=True, eq=False)
class Summary:
    """Computed from the rows, without an entry for each."""

    value: Any
    reach: Reach
    key: str = ""


class Unlearned(Exception):
    """A value that only the training rows could give is needed of other rows.

    For a transform, the arguments are its key, the function, its values, and its other arguments.
    """


class Misspelt(Exception):
    """Python would read an operator otherwise than it is meant. It has a cause and a fix."""


def leaves(value: Any) -> Iterator[Any]:
    if type(value) in (list, tuple, dict):
        for each in value.values() if isinstance(value, dict) else value:
            yield from leaves(each)
    else:
        yield value


def each_leaf(function: Callable[[Any], Any], value: Any) -> Any:
    """Applied to the columns and summaries in a value."""
    if isinstance(value, Column | Summary):
        return function(value)
    if not any(isinstance(each, Column | Summary) for each in leaves(value)):
        return value
    if isinstance(value, dict):
        return {key: each_leaf(function, each) for key, each in value.items()}
    return type(value)(each_leaf(function, each) for each in value)


def columns_in(value: Any) -> list[Column]:
    return [each for each in leaves(value) if isinstance(each, Column)]


def reach_of(value: Any, least: Reach = Reach.OWN_ROW) -> Reach:
    return max(
        [least, *(each.reach for each in leaves(value) if isinstance(each, Column | Summary))]
    )


def given(value: Any, form: Form = "own") -> Any:
    return each_leaf(lambda each: each.given(form) if type(each) is Column else each.value, value)


def as_dates(value: Any) -> Any:
    """Python's dates as pandas's, which compare with strings and have `.dt`."""
    if isinstance(value, datetime.date):
        return pd.Timestamp(value)
    values = value.values if isinstance(value, Column) else None
    is_objects = isinstance(values, pd.Series) and values.dtype == object
    if is_objects and pd.api.types.infer_dtype(values) in ("date", "datetime"):
        return replace(value, values=pd.to_datetime(values))
    return value


def _as_written(arguments: Any) -> Any:
    """Narrow floats count as any number among the arguments that they were rounded from."""
    if not any(each.narrow for each in columns_in(arguments)):
        return arguments
    found = [*leaves(arguments), *(k for each in arguments[0] if type(each) is dict for k in each)]
    arrays = [np.ravel(each) for each in found if isinstance(each, float | np.ndarray | pd.Index)]
    fractions = [number for each in arrays if each.dtype == np.float64 for number in each]

    def rounded(each: Any) -> Any:
        return functools.reduce(as_written, fractions, each) if type(each) is Column else each

    return each_leaf(rounded, arguments)


def _gaps(columns: Sequence[Column], rows: int) -> Mask:
    return functools.reduce(np.logical_or, map(Column.missing, columns), np.zeros(rows, bool))


def _is_spoilt(summary: Any) -> bool:
    is_plain = pd.api.types.is_scalar(summary) or isinstance(summary, np.ndarray)
    return is_plain and bool(np.all(pd.isna(summary)))


def _among(rows: NDArray[np.intp], value: Any) -> Any:
    if type(value) is not Column:
        return value
    return value.take(rows, None if value.index is None else value.index[rows])


class Caller:
    """Calls functions on the rows that `index` labels. Only the training rows teach the memory."""

    def __init__(self, index: pd.Index, memory: Memory, is_training: bool) -> None:
        self.index, self.rows = index, len(index)
        self.memory, self.is_training = memory, is_training

    def keep(self, value: Any, series: bool = True) -> Any:
        """A summary as a constant, unless it could hold the rows themselves."""
        if not isinstance(value, Summary):
            return value
        for each in leaves(value.value):
            is_plain = isinstance(each, _PLAIN) or (series and isinstance(each, pd.Series))
            if not (pd.api.types.is_scalar(each) or is_plain) or self.rows in np.shape(each):
                return replace(value, reach=Reach.OTHER_ROWS)
        if not self.is_training:
            raise Unlearned
        self.memory.summaries[value.key] = copy.deepcopy(value.value)
        return value.value

    def _aligned(self, arguments: Any) -> tuple[Any, pd.Index | None]:
        """With their columns in one order, and its labels. A lone column keeps its own."""
        columns = columns_in(arguments)
        labels = [each.index for each in columns if each.index is not None]
        if not labels or sum(getattr(each.values, "ndim", 1) > 0 for each in columns) == 1:
            return arguments, labels[0] if labels else None
        ordered = each_leaf(
            lambda each: in_order(each, self.index) if type(each) is Column else each, arguments
        )
        return ordered, self.index

    def operand(self, value: Any, beside_vector: bool) -> Column:
        """Of an operation entry by entry, where an array beside a vector must be one too."""
        if isinstance(value, Column):
            return value
        raw = given(value)
        if beside_vector and pd.api.types.is_list_like(raw) and np.ndim(raw):
            if not has_rows(raw, self.rows):
                if not self.is_training:
                    raise Unlearned
                raise ValueError(f"a part has {len(raw)} values, but the data has {self.rows} rows")
            return replace(adopt(raw), reach=Reach.OTHER_ROWS)
        raw = given(self.keep(value))
        if pd.api.types.is_scalar(raw) and pd.isna(raw):
            return adopt(np.nan)
        return adopt(raw if isinstance(raw, int) else np.asarray(raw))

    def by_entry(self, function: Callable[..., Column], values: Any, is_array: bool) -> Column:
        """A function of `arithmetic`. `is_array` if NumPy's would give no labels."""
        columns = columns_in(values)
        is_vector = any(each.is_vector for each in columns)
        operands = [self.operand(each, is_vector) for each in values]
        operands, index = self._aligned(operands)
        result = function(*operands)
        is_array = is_array or all(each.is_array for each in columns)
        if isinstance(result.values, pd.Series):
            result = replace(
                result, values=result.values.set_axis(self.index if index is None else index)
            )
        return replace(result, index=index, is_array=is_array, reach=reach_of(operands))

    def _missing_throughout(self, arguments: Any, index: pd.Index | None) -> Column:
        values = np.full(self.rows, np.nan)
        return Column(values, "real", index, index is None, reach_of(arguments))

    def by_row(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        options: dict[str, Any],
        sees_gaps: bool = False,
        form: Form = "own",
    ) -> Any:
        """A function that reads one row at a time. It is spared the rows with a missing value."""
        arguments, index = self._aligned(each_leaf(self.keep, (list(args), options)))
        arguments = _as_written(arguments)
        gaps = _gaps([] if sees_gaps else columns_in(arguments), self.rows)
        if gaps.any():
            if gaps.all():
                return self._missing_throughout(arguments, index)
            rows = np.where(gaps, gaps.argmin(), np.arange(self.rows))
            arguments = each_leaf(
                lambda each: each.take(rows, each.index) if type(each) is Column else each,
                arguments,
            )
        args, options = given(arguments, form)
        value, reach = function(*args, **options), reach_of(arguments)
        if not has_rows(value, self.rows):
            return Summary(value, Reach.OTHER_ROWS)
        if isinstance(value, pd.Series | pd.DataFrame):
            value = value.set_axis(index := self.index if index is None else index)
        return replace(adopt(value), index=index, reach=reach).blank(gaps)

    def learner(
        self, function: Any, key: str, args: Sequence[Any], options: dict[str, Any], form: Form
    ) -> Any:
        """A transform with a state, which it learns from the values that are there."""
        column = self.operand(args[0], True)
        form = "own" if self.memory.in_own_types and options.get("raw") else form
        others, options = each_leaf(self.keep, (list(args[1:]), options))
        rest = given(others), given(options)
        if self.is_training:
            state = self.memory.transforms[key] = {}
            if (gaps := column.missing()).any() and not gaps.all():
                known = _among(np.flatnonzero(~gaps), column)
                function(known.given(form), *rest[0], _state=state, **rest[1])
        elif key in self.memory.transforms:
            state = copy.deepcopy(self.memory.transforms[key])
        else:
            raise Unlearned(key, function, column, *rest)
        return self.by_row(function, [column, *others], options | {"_state": state}, form=form)

    def unknown(
        self,
        function: Callable[..., Any],
        args: Sequence[Any],
        options: dict[str, Any],
        sees_gaps: bool,
        reach: Reach = Reach.UNKNOWN,
    ) -> Any:
        """Any function. Unless it deals with missing values, their rows stay missing."""
        arguments: Any = list(args), options
        if columns_in(arguments):
            arguments = each_leaf(functools.partial(self.keep, series=False), arguments)
        arguments, index = self._aligned(arguments)
        arguments, columns = _as_written(arguments), columns_in(arguments)

        def call(form: Form) -> Any:
            args, options = given(arguments, form)
            return function(*args, **options)

        gaps = _gaps([each for each in columns if each.is_vector and not sees_gaps], self.rows)
        if gaps.any() and gaps.all() and reach == Reach.UNKNOWN:
            return self._missing_throughout(arguments, index)
        is_whole = any(each.kind in ("flag", "whole") for each in columns)
        is_whole &= not self.memory.in_own_types
        value = on_paper(call) if is_whole else call("own")
        if not has_rows(value, self.rows):
            if gaps.any() and not gaps.all() and _is_spoilt(value):  # as np.median is by a gap
                arguments = each_leaf(functools.partial(_among, np.flatnonzero(~gaps)), arguments)
                value = on_paper(call) if is_whole else call("own")
            return Summary(value, reach_of(arguments, reach))
        result = replace(adopt(value), reach=reach_of(arguments, reach))
        if result.index is None:
            return replace(result, index=index).blank(gaps)
        if is_in_order(result.index, order := self.index if index is None else index):
            return result.blank(gaps)
        if gaps.any() and order.is_unique and result.index.nlevels == order.nlevels:
            places = order.get_indexer(result.index)
            return result.blank(gaps[places] if (places >= 0).all() else gaps)
        return result
