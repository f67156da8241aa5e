"""Evaluating the variables of a formula, and noting which names they read."""

import copy
import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import wraps
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic.transforms import TRANSFORMS
from formulaic.utils.layered_mapping import LayeredMapping
from formulaic.utils.stateful_transforms import stateful_eval

from pirls._errors import Error, FormulaError, listing, quote
from pirls._tables import Table
from pirls._values import C, Factor, Values, classify

_STRING_OR_BACKTICKS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")


class Variable(NamedTuple):
    """The name of a column, which is never evaluated, or else a Python expression."""

    text: Any
    is_code: bool = False


def _hashed(data: Any, levels: int, contrasts: Any = None, **options: Any) -> Factor:
    buckets = TRANSFORMS["hashed"](data, levels, **options)  # type: ignore[operator]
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


_TRANSFORMS = {
    **TRANSFORMS,
    **{name: _skipping_missing(TRANSFORMS[name]) for name in ("center", "scale", "standardize")},
    "C": C,
    "hashed": _hashed,
    "offset": TRANSFORMS["I"],
}


def _for_arithmetic(column: pd.Series) -> pd.Series:
    """Narrow numbers are widened, lest they overflow, and comparisons keep values missing."""
    dtype = column.dtype
    if dtype.kind in "fiu" and dtype not in (np.float64, np.int64):
        wide = "float64" if dtype.kind == "f" else "int64"
        column = column.astype(wide.capitalize() if column.hasnans else wide)
    if not isinstance(dtype, pd.CategoricalDtype) and dtype.kind in "fO" and column.hasnans:
        column = column.convert_dtypes(convert_integer=False)
    return column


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

    def __init__(self, table: Table, outer: Mapping[str, Any], visible: Any = None) -> None:
        self.table = table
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
        if name in TRANSFORMS and value is TRANSFORMS[name]:
            return _TRANSFORMS[name]
        shape = (len(value),) if isinstance(value, list) else getattr(value, "shape", None)
        if isinstance(shape, tuple) and shape[:1] == (self.table.rows,):
            self.columns.add(name)
        else:
            mutable = isinstance(value, list | dict | np.ndarray)
            self.constants[name] = copy.copy(value) if mutable else value
        return value

    def _run(self, code: str, state: dict[str, Any]) -> Any:
        # formulaic's own names for quoted columns can be random, and `state` is keyed by them.
        quoted: dict[str, str] = {}

        def rename(match: re.Match[str]) -> str:
            if match[1]:
                return match[1]
            quoted[f"_quoted_{len(quoted)}"] = match[2]
            return f" _quoted_{len(quoted) - 1} "

        def column(name: Hashable) -> pd.Series:
            return _for_arithmetic(self._column(name))

        names = LayeredMapping(
            _Lookup(quoted, lambda alias: column(quoted[alias])),
            LayeredMapping(_Lookup(self._visible, column), name="data"),
            _Lookup(self._outer, self._outside),
            _TRANSFORMS,
        )
        try:
            return stateful_eval(_STRING_OR_BACKTICKS.sub(rename, code), names, None, state, None)
        except (Error, MemoryError):
            raise
        except Exception as error:
            raise FormulaError(
                f"`{code}` cannot be evaluated ({type(error).__name__}: {error}). Fix: correct "
                "the expression; a column name that is not a Python name goes in backticks."
            ) from error

    def evaluate(
        self, variable: Variable, state: dict[str, Any], as_factor: bool | None = None
    ) -> Values:
        """Stateful transforms learn into an empty `state`, and follow one that is filled."""
        text, is_code = variable
        if is_code:
            value = self._run(text, state)
        elif text not in self._visible and text in self._outer:
            value = self._outside(text)
        else:
            value = self._column(text)
        return classify(value, str(text), self.table.rows, as_factor)
