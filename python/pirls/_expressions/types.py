"""The types that a fit's expressions saw in their columns, to which new data is held."""

from collections.abc import Hashable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pirls._data.levels import Levels
from pirls._data.tables import is_text, numbers
from pirls._errors import DataError, listing, quote
from pirls._expressions.column import Column, adopt


class Type(NamedTuple):
    name: str  # as it reads in a message
    levels: Levels | None = None  # of a categorical
    zone: str | None = None
    unit: str | None = None


FLAGS, WHOLE, IDS, REAL = map(Type, ["flags", "whole numbers", "large whole numbers", "numbers"])
TEXT, DATES = Type("text"), Type("dates")
_NUMBERS = [FLAGS, WHOLE, IDS, REAL]
_ORDERED, _UNORDERED = "ordered levels", "levels"


def type_of(column: Column) -> Type | None:
    """None if it has no value that tells."""
    values = column.values
    if column.kind != "other":
        return IDS if column.is_large() else {"flag": FLAGS, "whole": WHOLE}.get(column.kind, REAL)
    if not isinstance(values, pd.Series):
        return None
    if is_text(values):
        return TEXT
    if isinstance(values.dtype, pd.CategoricalDtype):
        return Type(_ORDERED if values.cat.ordered else _UNORDERED, Levels(values.cat.categories))
    if values.dtype.kind == "M":
        return DATES._replace(zone=values.dt.tz and str(values.dt.tz), unit=values.dt.unit)
    name = pd.api.types.infer_dtype(values)
    if name.startswith("timedelta"):
        return Type("durations")
    return DATES if name in ("date", "datetime") else None


def common_type(a: Type | None, b: Type | None, name: Hashable) -> Type | None:
    """Of a column in two batches of rows."""
    if a is None or b is None or a == b:
        return a or b
    if a in _NUMBERS and b in _NUMBERS:
        return max(a, b, key=_NUMBERS.index)
    if {a.name, b.name} <= {_UNORDERED, TEXT.name}:
        return Type(_UNORDERED, a.levels.union(b.levels)) if a.levels and b.levels else TEXT
    if a.levels is not None and b.levels is not None and a.name == b.name:
        few, many = sorted([a.levels, b.levels], key=len)
        if (np.diff(few.among(many), prepend=-1) > 0).all():
            return Type(a.name, many)
    raise DataError(
        f"it holds {a.name} in one batch of rows and other {b.name} in another. "
        "Fix: give it one type throughout.",
        column=name,
    )


def _refuse_strays(series: pd.Series, trained: Type, name: Hashable) -> None:
    """Strings among other objects, as where one record has quoted its number."""
    if series.dtype == object and not is_text(series):
        for row, value in series.items():
            if isinstance(value, str):
                raise DataError(
                    f"it holds the string {quote(value)}, where the training data held "
                    f"{trained.name}. Fix: convert the column with pd.to_numeric.",
                    row=row,
                    column=name,
                )


def _as_numbers(column: Column, trained: Type, name: Hashable) -> Column | None:
    if column.kind == "other":
        _refuse_strays(column.values, trained, name)
        column = adopt(pd.Series(numbers(column.values, name), column.index))
    values, kind = column.doubles(), column.kind
    known = values[~np.isnan(values)]
    if trained == FLAGS:
        return replace(column, kind="flag") if np.isin(known, (0, 1)).all() else None
    if trained == REAL:
        return replace(column, values=values.astype(np.float64), kind="real")
    if trained == IDS and kind == "real" and replace(column, kind="whole").is_large():
        return None  # they may have been rounded
    is_whole = (known == np.floor(known)).all()
    return replace(column, values=values, kind="whole") if is_whole else column


def _as_levels(column: Column, series: pd.Series, trained: Type, name: Hashable) -> Column:
    levels = trained.levels or Levels([])
    codes = (categories := pd.Index(levels.values)).get_indexer(series)
    if not (unseen := (codes < 0) & series.notna().to_numpy()).any():
        values = pd.Categorical.from_codes(codes, categories, trained.name == _ORDERED)
        return adopt(pd.Series(values, column.index))
    if trained.name == _UNORDERED:
        return column
    raise DataError(
        f"the level {quote(series[unseen].iloc[0])} is not one of the model's ({listing(levels)}). "
        "Fix: drop such rows, or recode them to a known level.",
        row=series.index[unseen].tolist()[0],
        column=name,
    )


def _as_dates(series: pd.Series, trained: Type) -> Column | None:
    if trained.unit is None:
        return adopt(series)
    series = pd.to_datetime(series)
    if (series.dt.tz is None) != (trained.zone is None):
        return None
    series = series.dt.tz_convert(trained.zone) if trained.zone else series
    same_unit = series.dt.as_unit(trained.unit)
    return adopt(same_unit if ((same_unit == series) | series.isna()).all() else series)


def held_to(trained: Type, series: pd.Series, name: Hashable) -> Column:
    """New values in the type of the training data, or an error."""
    column = adopt(series)
    if (own := type_of(column)) == trained:
        return column
    if own and own.levels is not None:
        column = adopt(series := column.values.astype(object))
        own = type_of(column)
    held: Column | None = None
    if trained in _NUMBERS:
        held = _as_numbers(column, trained, name)
    elif trained.levels is not None:
        held = _as_levels(column, column.given(), trained, name)
    elif own == trained or series.isna().all():
        held = column if own == trained else adopt(series.astype(object))
    elif own and own.name == trained.name == DATES.name:
        held = _as_dates(column.values, trained)
    if held is None:
        zone = f" in the zone {trained.zone}" if trained.zone else ""
        raise DataError(
            f"it holds {series.dtype} values ({listing(series.head(3).tolist())}), where the "
            f"training data held {trained.name}{zone}. Fix: give it that type.",
            column=name,
        )
    return held
