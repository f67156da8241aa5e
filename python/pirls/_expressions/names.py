"""Looking up the names in a formula, and noting which of them were read."""

import builtins
import copy
from collections.abc import Hashable, Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pirls._data.labels import check_order
from pirls._data.tables import Table
from pirls._errors import FormulaError, listing, quote
from pirls._expressions.column import Column, adopt, has_rows
from pirls._expressions.functions import STANDARD, TRANSFORMS
from pirls._expressions.types import Type, held_to, type_of


def snapshot(value: Any) -> Any:
    """A constant of the caller's, safe from later changes."""
    is_mutable = isinstance(value, list | dict | set | np.ndarray | pd.Series | pd.DataFrame)
    return copy.deepcopy(value) if is_mutable else value


# The columns, constants and types of `Names`.
Reading: TypeAlias = tuple[set[Hashable], dict[str, Any], dict[Hashable, Type | None]]


def no_column(name: Hashable, names: list[Any]) -> FormulaError:
    return FormulaError(
        f"the data has no column {quote(name)}; it has {listing(names)}. "
        "Fix: add the column, or correct its name."
    )


class Names:
    """The table's come first, then the caller's, then the transforms.

    What has been read collects in `columns`, for all that has a value a row, and in `constants`.
    Those that an expression has read are also in `read` and `types`.
    """

    def __init__(
        self,
        table: Table,
        outer: Mapping[str, Any],
        is_training: bool,
        visible: Any,
        held: Mapping[Hashable, Type | None],
    ) -> None:
        self.table, self.outer, self.is_training = table, outer, is_training
        self.visible, self.held = visible, held
        self.read: dict[Hashable, Column] = {}
        self.columns: set[Hashable] = set()
        self.types: dict[Hashable, Type | None] = {}
        self.constants: dict[str, Any] = {}

    @property
    def reading(self) -> Reading:
        return self.columns, self.constants, self.types

    def note(self, reading: Reading) -> None:
        """As if that had been read here."""
        self.columns |= reading[0]
        self.constants |= reading[1]
        self.types |= reading[2]

    def series(self, name: Hashable) -> pd.Series:
        if name not in self.table:
            raise no_column(name, self.table.names)
        self.columns.add(name)
        return self.table[name]

    def column(self, name: Hashable) -> Column:
        if name not in self.read:
            series, index = self.series(name), self.table.index
            series = series if series.index.is_(index) else series.set_axis(index)
            trained = self.held.get(name)
            self.read[name] = held_to(trained, series, name) if trained else adopt(series)
            self.types[name] = type_of(self.read[name])
        return self.read[name]

    def callers_rows(self, value: Any, name: str) -> Column:
        check_order(value, self.table.index, name)
        is_labelled = isinstance(value, pd.Series | pd.DataFrame)
        return adopt(value.set_axis(self.table.index) if is_labelled else value)

    def look_up(self, name: str, by_row: bool) -> Any:
        """The caller's values can belong to the training rows only, and only `by_row`."""
        if name in self.visible:
            return self.column(name)
        if name not in self.outer:
            if name in TRANSFORMS or hasattr(builtins, name):
                return TRANSFORMS[name] if name in TRANSFORMS else getattr(builtins, name)
            raise NameError(f"name {name!r} is not defined", name=name)
        value = self.outer[name]
        if by_row and self.is_training and has_rows(value, self.table.rows):
            self.columns.add(name)
            self.read[name] = self.callers_rows(value, name)
            self.types[name] = type_of(self.read[name])
            return self.read[name]
        if name not in self.constants:
            self.constants[name] = snapshot(value) if self.is_training else value
        return value

    def function(self, name: str) -> Any:
        """Only a function of the caller's own hides a transform: a column named `C` does not."""
        own = self.outer.get(name)
        if callable(own) and own is not STANDARD.get(name):
            self.constants[name] = own
            return own
        return TRANSFORMS.get(name) or getattr(builtins, name, None) or self.look_up(name, False)
