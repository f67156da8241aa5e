"""The functions of formulas: the transforms, and what is known of NumPy's and pandas's."""

import functools
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms as standard

from pirls._expressions.exposure import log_exposure
from pirls._expressions.smooths import s, te, ti
from pirls._expressions.values import C, Factor

STANDARD: dict[str, Any] = standard.TRANSFORMS


def _hashed(data: Any, levels: int, contrasts: Any = None, **options: Any) -> Factor:
    buckets = STANDARD["hashed"](data, levels, **options)
    spans = buckets.__formulaic_metadata__.spans_intercept
    return C(buckets, contrasts, levels=range(levels), spans_intercept=spans)


TRANSFORMS: dict[str, Any] = {
    **STANDARD,
    "C": C,
    "s": s,
    "te": te,
    "ti": ti,
    "exp10": functools.partial(np.power, 10.0),  # formulaic's is x to the tenth
    "hashed": _hashed,
    "log_exposure": log_exposure,
    "offset": STANDARD["I"],
}

SMOOTHS = s, te, ti

# The transforms that learn from the training rows, and then read only a row's own value.
LEARNERS = ("center", "scale", "standardize", "poly", "bs", "cr", "cs", "cc")


def cut(x: Any, bins: Any, *args: Any, _state: dict[str, Any], **options: Any) -> Any:
    """`pd.cut` into a number of bins, which keeps their edges."""
    if not _state:
        _state["edges"] = pd.cut(x, bins, *args, **options, retbins=True)[1]
    return pd.cut(x, _state["edges"], *args, **options)


def qcut(x: Any, q: Any, labels: Any = None, *, _state: dict[str, Any], **options: Any) -> Any:
    """`pd.qcut`, which keeps its edges."""
    if not _state:
        _state["edges"] = pd.qcut(x, q, labels, **options, retbins=True)[1]
    return pd.cut(x, _state["edges"], labels=labels, include_lowest=True, **options)


# Functions and methods whose result for a row comes from that row's entries alone. The later
# arguments of a look-up are tables, and not rows.
BY_ROW = (np.clip, np.round, np.around, round, log_exposure)
LOOK_UPS = (pd.cut, np.isin, np.digitize, np.interp, _hashed)
BY_ROW_METHODS = {"astype", "between", "clip", "copy", "round", "fillna", "where", "mask"}
LOOK_UP_METHODS = {"isin", "map", "replace"}

# Methods that may do anything. Any other method of a series reads other rows.
OPEN_METHODS = {"apply", "case_when", "combine", "pipe", "reshape", "to_frame", "tolist"}
OPEN_METHODS |= {"convert_dtypes", "flatten", "ravel", "rename", "to_list", "to_numpy"}

UFUNC_METHODS: dict[str, np.ufunc] = {
    "abs": np.absolute,
    "add": np.add,
    **dict.fromkeys(["sub", "subtract"], np.subtract),
    **dict.fromkeys(["mul", "multiply"], np.multiply),
    **dict.fromkeys(["div", "divide", "truediv"], np.divide),
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "pow": np.power,
    "eq": np.equal,
    "ne": np.not_equal,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
}

# Names of what asks whether a value is missing, or fills its place from other rows.
_SEE_GAPS = {"isna", "isnull", "notna", "notnull", "isnan", "isnat", "isfinite", "fmax", "fmin"}
_SEE_GAPS |= {"fillna", "ffill", "bfill", "interpolate", "nan_to_num", "combine_first"}
_SEE_GAPS |= {"shift", "lag", "roll", "rolling", "expanding", "ewm", "transform", "fit_transform"}
_SEE_GAPS |= {"na", "na_rep", "na_value", "fill_value"}  # keywords


def is_among(function: Any, functions: Sequence[Any]) -> bool:
    return any(function is each for each in functions)


def method(name: str) -> Callable[..., Any]:
    return lambda base, /, *args, **options: getattr(base, name)(*args, **options)


def _names_in(code: types.CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, types.CodeType):
            yield from _names_in(each)
        elif isinstance(each, tuple):  # the keywords of a call
            yield from (name for name in each if isinstance(name, str))


def code_sees_gaps(code: types.CodeType) -> bool:
    return not _SEE_GAPS.isdisjoint(_names_in(code))


def sees_gaps(function: Any, seen: tuple[Any, ...] = ()) -> bool:
    """Whether a function, or a name, deals with missing values. A caller's goes by its code."""
    for wrapper in "func", "pyfunc", "__wrapped__":
        function = getattr(function, wrapper, function)
    name = function if isinstance(function, str) else getattr(function, "__name__", "")
    library = str(getattr(function, "__module__", "")).partition(".")[0]
    if name in _SEE_GAPS or (library == "numpy" and name.startswith("nan")):
        return True
    code = getattr(function, "__code__", None)
    if code is None or code in seen or library in ("numpy", "pandas", "scipy", "formulaic"):
        return False
    inner = [function.__globals__.get(each) for each in _names_in(code)]
    inner += [cell.cell_contents for cell in function.__closure__ or ()]
    helpers = (each for each in inner if isinstance(each, types.FunctionType))
    return code_sees_gaps(code) or any(sees_gaps(each, (*seen, code)) for each in helpers)


def lists_gap(table: Any) -> bool:
    """Whether the table of a look-up has an entry for a missing value."""
    if callable(table):
        return sees_gaps(table)
    keys = table.keys() if isinstance(table, dict | pd.Series) else table
    return bool(np.any(pd.isna(list(keys) if pd.api.types.is_list_like(keys) else keys)))
