"""Evaluating the variables of a formula on a table."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pirls._data.labels import check_order
from pirls._data.tables import Table, check_text
from pirls._errors import Error, FormulaError
from pirls._expressions.calls import Memory, Misspelt, Unlearned
from pirls._expressions.column import Column, Reach, has_rows
from pirls._expressions.expression import Expression
from pirls._expressions.names import Names, Reading, no_column
from pirls._expressions.operations import Operations
from pirls._expressions.types import TEXT, Type
from pirls._expressions.values import Values, as_stored, classify
from pirls._expressions.variable import Variable, argument, parse_code

_CONSTANT = (bool, int, float, str, np.float64, np.int64, np.ufunc)
_FROM_R = {
    "factor": "write C(x) for a factor",
    "cbind": "join the responses with +",
    "ns": "write cr(x, df=4) for a natural spline",
}


class OtherRowsError(FormulaError):
    """Its cause is an `Unlearned` if a transform still has to be taught."""


def reads_others(variable: Variable) -> OtherRowsError:
    return OtherRowsError(
        f"`{variable.text}` depends on other rows than its own, or on values that belong to the "
        "training rows, so it has no meaning for new rows or for batches of rows. Fix: compute it "
        "beforehand as a column, or use center(), scale(), poly(), bs() or s()."
    )


class Scope:
    """`unproven` collects the expressions that call what might read other rows."""

    def __init__(
        self,
        table: Table,
        outer: Mapping[str, Any],
        is_training: bool = True,
        visible: Any = None,
        held: Mapping[Hashable, Type | None] | None = None,
    ) -> None:
        """`visible` narrows the table's names, and its columns are `held` to those types."""
        self.table, self.outer, self.is_training = table, outer, is_training
        self.names = Names(
            table, outer, is_training, table if visible is None else visible, held or {}
        )
        self.unproven: set[Variable] = set()

    def _failure(self, variable: Variable, error: Exception) -> Error:
        if isinstance(error, Unlearned):
            return reads_others(variable)
        if isinstance(error, Misspelt):
            return FormulaError("in `{}`, {}. Fix: {}.".format(variable.text, *error.args))
        for name in variable.mentions():
            if name in self.table and name in self.names.read:
                check_text(self.table[name], name, self.table.index)
        fix = "make the expression suit the data"
        lacking = error.name if isinstance(error, NameError) else None
        if variable.text in (lacking, f"log_exposure({lacking})") and lacking not in self.table:
            return no_column(lacking, self.table.names)
        if isinstance(error, NameError | SyntaxError):
            fix = "correct it; a column name that is not a Python name goes in backticks"
            fix = _FROM_R.get(getattr(error, "name", ""), fix)
        return FormulaError(
            f"`{variable.text}` cannot be evaluated ({type(error).__name__}: {error}). Fix: {fix}."
        )

    def _run(self, variable: Variable, memory: Memory) -> Any:
        if memory.reads_others and not self.is_training:
            raise reads_others(variable)
        operations = Operations(self.table.index, memory, self.is_training)
        try:
            with np.errstate(divide="ignore"):  # the log of an exposure of zero is in order
                result = Expression(parse_code(variable.text), self.names, operations).result()
        except (Error, MemoryError):
            raise
        except Exception as error:
            raise self._failure(variable, error) from error
        if not isinstance(result, Column):
            return result
        if result.reach == Reach.OTHER_ROWS:
            if not self.is_training:
                raise reads_others(variable)
            memory.reads_others = True
        elif result.reach == Reach.UNKNOWN:
            self.unproven.add(variable)
        return result.final()

    def value(self, variable: Variable, memory: Memory | None = None) -> Any:
        """An expression learns into `memory` from the training rows, and follows it on others."""
        text, is_code = variable
        if is_code:
            return self._run(variable, memory or Memory())
        if text in self.names.visible or text not in self.outer:
            return self.names.series(text)
        value = self.outer[text]
        if self.is_training and has_rows(value, self.table.rows):
            check_order(value, self.table.index, text)
            self.names.columns.add(text)
        elif self.is_training or np.isscalar(value):
            self.names.constants[text] = value
        else:
            raise reads_others(variable)
        return value

    def _constants(self, variable: Variable) -> Hashable | None:
        """The caller's names that it reads, unless some could change and still look the same."""
        names = {*variable.calls(), *(n for n in variable.mentions() if n not in self.table)}
        found = {name: self.outer[str(name)] for name in names if name in self.outer}
        if not all(type(each) in _CONSTANT or each is np or each is pd for each in found.values()):
            return None
        return frozenset((name, type(each), each) for name, each in found.items())

    def recall(self, variable: Variable, memory: Memory | None, as_factor: bool | None) -> Values:
        """`evaluate` for the training rows, or what it gave an earlier fit of the table."""
        store = self.table.store
        if store is None or (constants := self._constants(variable)) is None:
            return self.evaluate(variable, memory, as_factor)

        def make() -> tuple[Values, Memory, Reading]:
            scope, learned = Scope(self.table, self.outer), Memory()
            values = scope.evaluate(variable, learned, as_factor)
            if scope.unproven:
                self.unproven |= scope.unproven
                self.names.read |= scope.names.read
            packed = values.having(map(np.ascontiguousarray, values.arrays))
            return packed, learned, scope.names.reading

        key = variable, as_factor, constants
        values, learned, reading = store.get(key, make, not variable.is_code)
        if memory is not None:
            vars(memory).update(vars(learned))
        self.names.note(reading)
        if variable in self.unproven or learned.reads_others:
            store.discard(key)
            return values
        return store.keep(values)

    def evaluate(
        self, variable: Variable, memory: Memory | None = None, as_factor: bool | None = None
    ) -> Values:
        text, is_code = variable
        is_column = not is_code and text in self.names.visible
        if is_column and (plain := as_stored(self.table.stored(text), str(text), as_factor)):
            self.names.columns.add(text)
            return plain
        value = self.value(variable, memory)
        # Text that an expression made of numbers is meant as labels.
        is_read = not variable.is_code or any(
            self.names.types.get(n) == TEXT for n in variable.mentions()
        )
        return classify(value, str(variable.text), self.table.index, as_factor, is_read)

    def numbers(self, value: Any, name: str) -> Values:
        """The values of an argument that is a column's name, an expression or an array."""
        if (variable := argument(value, self.table)) is not None:
            return self.evaluate(variable, None, False)
        check_order(value, self.table.index, name)
        return classify(value, name, self.table.index, False)

    def rows_read(self, variable: Variable) -> dict[Hashable, Column]:
        """Of an expression that has been evaluated."""
        return {
            name: self.names.read[name] for name in variable.mentions() if name in self.names.read
        }
