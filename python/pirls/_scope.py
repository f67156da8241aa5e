"""Evaluating the variables of a formula, and noting which names they read."""

import ast
import contextlib
import copy
import re
from collections.abc import Callable, Container, Hashable, Iterator, Mapping
from functools import partial, wraps
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import transforms as standard
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from pirls._errors import Error, FormulaError, listing, quote
from pirls._tables import Table, check_order, is_categorical, numbers
from pirls._values import C, Factor, Values, classify, s

_STANDARD: dict[str, Any] = standard.TRANSFORMS

_FROM_R = {
    "factor": "write C(x) for a factor",
    "cbind": "join the responses with +",
    "ns": "write cr(x, df=4) for a natural spline",
}

_TOKEN = re.compile(
    r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'  # strings, which are left alone
       | `(?P<quoted>[^`]*)`
       | (?<![\w.]) (?P<called>\w+) (?=\s*\() """,
    re.VERBOSE,
)


class Variable(NamedTuple):
    """The name of a column, which is never evaluated, or else a Python expression."""

    text: Any
    is_code: bool = False

    def calls(self) -> list[str]:
        """The names that it calls as functions."""
        tokens = _TOKEN.finditer(self.text) if self.is_code else ()
        return [token["called"] for token in tokens if token["called"]]

    def mentions(self) -> set[Hashable]:
        """All that could be the name of a column or a constant that it reads."""
        if not self.is_code:
            return {self.text}
        names: set[Hashable] = {token["quoted"] for token in _TOKEN.finditer(self.text)} - {None}
        for node in _nodes(self.text):
            match node:
                case ast.Name(name) | ast.Call(ast.Name("Q"), [ast.Constant(name)]):
                    names.add(name)
        return names


def _nodes(code: str) -> Iterator[ast.AST]:
    code = _TOKEN.sub(lambda token: " _ " if token["quoted"] else token[0], code)
    with contextlib.suppress(SyntaxError):  # evaluating it says what is wrong
        yield from ast.walk(ast.parse(code.strip()))


def _check_powers(code: str) -> None:
    """On whole numbers, R's `k^2` would be an exclusive or, without a word."""
    for node in _nodes(code) if "^" in code else ():
        match node:
            case ast.BinOp(op=ast.BitXor(), right=right) if re.match(r"-?\d", ast.unparse(right)):
                raise FormulaError(f"in `{code}`, ^ is not a power. Fix: write ** for one.")


def argument(value: Any, columns: Container[Hashable]) -> Variable | None:
    """A string is a column if there is one of that name, and an expression if not."""
    return Variable(value, value not in columns) if isinstance(value, str) else None


def _hashed(data: Any, levels: int, contrasts: Any = None, **options: Any) -> Factor:
    buckets = _STANDARD["hashed"](data, levels, **options)
    spans = buckets.__formulaic_metadata__.spans_intercept
    return C(buckets, contrasts, levels=range(levels), spans_intercept=spans)


def _skipping_missing(transform: Any) -> Callable[..., Any]:
    """Learn a mean or a scale from the values that are there, where formulaic would learn NaN."""

    @wraps(transform)
    def skipping(data: Any, *args: Any, _state: dict[str, Any], **options: Any) -> Any:
        values = np.asarray(data, np.float64)
        if not _state and values.ndim == 1:
            transform(values[~np.isnan(values)], *args, _state=_state, **options)
        return transform(values, *args, _state=_state, **options)

    return skipping


TRANSFORMS: dict[str, Any] = {
    **_STANDARD,
    **{name: _skipping_missing(_STANDARD[name]) for name in ("center", "scale", "standardize")},
    "C": C,
    "s": s,
    "exp10": partial(np.power, 10.0),  # formulaic's is x to the tenth
    "hashed": _hashed,
    "offset": _STANDARD["I"],
}


def _as_calls(transforms: Mapping[str, Any]) -> dict[str, Any]:
    return {f"_call_{name}": transform for name, transform in transforms.items()}


_CALLS = _as_calls(TRANSFORMS)


def _for_arithmetic(column: pd.Series) -> pd.Series:
    """Narrow numbers are widened, lest they overflow, and comparisons keep values missing."""
    if is_categorical(column):
        has_gaps = pd.api.types.infer_dtype(column) == "string" and column.hasnans
        return column.astype("string") if has_gaps else column
    if column.dtype.kind == "O":  # Python's numbers, or decimals
        kinds = {"boolean": "boolean", "integer": "Int64"}
        column = column.astype(object)
        kind = kinds.get(pd.api.types.infer_dtype(column))
        column = (
            column.astype(kind) if kind else pd.Series(numbers(column, column.name), column.index)
        )
    if column.dtype.kind not in "fiu":
        return column
    wide = "float64" if column.dtype.kind == "f" else "int64"
    return column.astype(wide.capitalize() if column.hasnans else wide)


class _Lookup(Mapping[Any, Any]):
    """A mapping whose values are fetched only when they are read."""

    def __init__(self, names: Any, fetch: Callable[[Any], Any]) -> None:
        self._names, self._fetch = names, fetch

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[Any]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: Any) -> Any:
        if name not in self._names:
            raise KeyError(name)
        return self._fetch(name)


class Scope:
    """Names are looked up in the table, then among the caller's, then among the transforms.

    What has been read collects in `columns`, for all that has a value a row, and in `constants`.
    """

    def __init__(
        self,
        table: Table,
        outer: Mapping[str, Any],
        visible: Any = None,
        transforms: Mapping[str, Any] | None = None,
    ) -> None:
        """`visible` narrows the table's names, and `transforms` stand in for the usual ones."""
        self.table = table
        self._calls = _CALLS | _as_calls(transforms) if transforms else _CALLS
        self._outer = outer
        self._visible = table if visible is None else visible
        self.columns: set[Hashable] = set()
        self.constants: dict[str, Any] = {}

    def _column(self, name: Hashable) -> pd.Series:
        if name not in self.table:
            raise FormulaError(
                f"the data has no column {quote(name)}; it has {listing(self.table.names)}. "
                "Fix: add the column, or correct its name."
            )
        self.columns.add(name)
        return self.table[name]

    def _outside(self, name: str) -> Any:
        value = self._outer[name]
        check_order(value, self.table.index, name)
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", None)
        if isinstance(shape, tuple) and shape[:1] == (self.table.rows,):
            self.columns.add(name)
        else:
            mutable = isinstance(value, list | dict | np.ndarray)
            self.constants[name] = copy.copy(value) if mutable else value
        return value

    def _is_transform(self, called: str) -> bool:
        """Only a function of the caller's own hides a transform: a column named `C` does not."""
        own: Any = self._outer.get(called)
        return called in TRANSFORMS and (not callable(own) or own is _STANDARD.get(called))

    def _run(self, code: str, state: dict[str, Any]) -> Any:
        # formulaic's own names for quoted columns can be random, and `state` is keyed by them.
        # Pickles hold those keys, so `_quoted_` and `_call_` must stay.
        quoted: dict[str, str] = {}
        _check_powers(code)

        def rename(token: re.Match[str]) -> str:
            if token["quoted"] is not None:
                quoted[f"_quoted_{len(quoted)}"] = token["quoted"]
                return f" _quoted_{len(quoted) - 1} "
            return f"_call_{token[0]}" if self._is_transform(token["called"]) else token[0]

        def column(name: Hashable) -> pd.Series:
            values = self._column(name)
            if isinstance(values.dtype, pd.CategoricalDtype) and re.search("[=!]=", code):
                # A categorical would call a missing value unequal, and so keep its row.
                values = values.astype(object) if values.hasnans else values
            return _for_arithmetic(values)

        names = LayeredMapping(
            _Lookup(quoted, lambda alias: column(quoted[alias])),
            LayeredMapping(_Lookup(self._visible, column), name="data"),
            _Lookup(self._outer, self._outside),
            TRANSFORMS,
            self._calls,
        )
        try:
            return stateful_eval(_TOKEN.sub(rename, code), names, None, state, None)
        except (Error, MemoryError):
            raise
        except Exception as error:
            fix = "make the expression suit the data"
            if isinstance(error, NameError | SyntaxError):
                fix = "correct it; a column name that is not a Python name goes in backticks"
                fix = _FROM_R.get(getattr(error, "name", ""), fix)
            raise FormulaError(
                f"`{code}` cannot be evaluated ({type(error).__name__}: {error}). Fix: {fix}."
            ) from error

    def value(self, variable: Variable, state: dict[str, Any]) -> Any:
        """Stateful transforms learn into an empty `state`, and follow one that is filled."""
        text, is_code = variable
        if is_code:
            return self._run(text, state)
        if text not in self._visible and text in self._outer:
            return self._outside(text)
        return self._column(text)

    def evaluate(
        self, variable: Variable, state: dict[str, Any], as_factor: bool | None = None
    ) -> Values:
        value = self.value(variable, state)
        return classify(value, str(variable.text), self.table.rows, as_factor)

    def numbers(self, value: Any, name: str) -> Values:
        """The values of an argument that is a column's name, an expression or an array."""
        if (variable := argument(value, self.table)) is not None:
            return self.evaluate(variable, {}, False)
        check_order(value, self.table.index, name)
        return classify(value, name, self.table.rows, False)
