"""Rows with their responses, on which a model is judged."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Floats, downloaded, on_device, packed
from pirls._data.design import Batch, Design
from pirls._data.labels import check_order
from pirls._data.levels import Levels
from pirls._data.parquet import Dataset, batch_size, is_dataset
from pirls._data.tables import Table
from pirls._errors import ArgumentError, DataError, FormulaError, warn
from pirls._expressions.calls import Memory
from pirls._expressions.scope import Scope
from pirls._expressions.values import Factor, Numbers, Values, classify
from pirls._expressions.variable import Variable, argument
from pirls._formulas.joint import JointRecipe
from pirls._formulas.recipe import one_column
from pirls._inputs.about import About, SomeRows, Undetermined
from pirls._inputs.classes import as_classes
from pirls._inputs.data import in_memory, is_table
from pirls._inputs.predictors import Further


def on_host(tensor: _core.Tensor | None, rows: int, usual: float) -> Floats:
    if tensor is None:
        return np.full(rows, usual)
    return (tensor.every(1) if tensor.device is None else tensor.download()).astype(float).ravel()


def tables_of(about: About, new: Any, *given: Any) -> Iterator[Any]:
    """The new data whole, or the batches of a data set. `given` are the arguments by row."""
    if not is_dataset(new):
        yield in_memory(new) if about.recipe and is_table(new) else new
        return
    if about.recipe is None or not all(each is None or np.isscalar(each) for each in given):
        raise ArgumentError(
            "a data set has named columns and comes in batches. Fix: use a fit to a formula or a "
            "frame, and give the names of columns in place of arrays."
        )
    dataset, observed = Dataset(new), about.observed
    named = [*observed.response, observed.weights, *(argument(x, dataset.names) for x in given)]
    read = about.recipe.columns | {name for each in named if each for name in each.mentions()}
    columns = [name for name in dataset.names if name in read | {*about.family.columns}]
    yield from dataset.tables(columns, batch_size(None, len(columns)))


class Reader:
    """Gives values for the rows of a design, from arguments that have all the caller's rows."""

    def __init__(self, about: About, new: Any, design: Design) -> None:
        self._about, self._design = about, design
        self._table = new if isinstance(new, Table) else design.source
        rows = design.rows if design.kept is None else len(design.kept)
        self._index = np.arange(rows) if design.index is None else design.index

    def values(self, given: Any, name: str, as_factor: bool | None = False) -> Values:
        variable = given if isinstance(given, Variable) else argument(given, self._table or ())
        recipe = self._about.recipe
        if variable is None:
            check_order(given, self._design.index, name)
            given = downloaded(given, name) if on_device(given) else given
            found = classify(given, name, self._index, as_factor)  # type: ignore[arg-type]
        elif self._table is None or recipe is None:
            raise ArgumentError(
                f"the new data has no named columns. Fix: give `{name}` its values."
            )
        else:
            constants = recipe.constants | {**self._about.observed.constants}
            scope = Scope(self._table, constants, False, None, recipe.types)
            try:
                found = scope.evaluate(
                    variable, recipe.memories.get(variable.text, Memory()), as_factor
                )
            except FormulaError as error:
                cause = error.cause.rpartition(" Fix: ")[0]
                fix = f"give the new data that, or pass `{name}`"
                raise FormulaError(f"for `{name}`, {cause} Fix: {fix}.") from error
        return found if self._design.kept is None else found.take(self._design.kept)

    def numbers(self, given: Any, name: str) -> Floats:
        return one_column(self.values(given, name), name).astype(np.float64)

    def _coded(self, given: Any) -> Floats:
        """A class, or the event, becomes its number."""
        layout, events = self._about.layout, self._about.observed.events
        levels = Levels(layout.classes) if layout and layout.classes else events
        if levels is None:
            return self.numbers(given, "y")
        values = self.values(given, "y", None)
        if events and isinstance(values, Numbers) and isinstance(events[0], str):
            return one_column(values, "response").astype(np.float64)
        if not isinstance(values := as_classes(values), Factor):
            raise DataError("the response is not one column. Fix: give each row's class.")
        is_known = values.codes >= 0
        rows, codes = np.flatnonzero(is_known), np.full(len(is_known), np.nan)
        known = values.take(is_known).recode(levels, "y", lambda i: self._design.label(rows[i]))
        codes[is_known] = known.codes
        return codes

    def _with_bounds(self, y: Floats) -> Floats:
        """A censored response only repeats a bound, so it may be missing."""
        recipe = self._about.recipe
        if not isinstance(recipe, JointRecipe) or self._about.family.name == "custom":
            return y
        reads = recipe.reads_of_new()
        for name in "lower", "upper":
            if name in reads and np.isnan(y).any():
                bound = self.numbers(reads[name], name)
                y = np.where(np.isnan(y) & np.isfinite(bound), bound, y)
        return y

    def response(self, y: Any, weights: Any) -> tuple[Floats, Floats]:
        """A row that lacks either gets no weight."""
        observed = self._about.observed
        if not (sides := observed.response if y is None else [y]):
            raise ArgumentError(
                "the model does not know where its response is in new data. Fix: pass `y`."
            )
        weights = observed.weights if weights is None else weights
        prior = self.numbers(1.0 if weights is None else weights, "weights")
        if len(sides) == 2:
            counts: list[NDArray[Any]] = [self.numbers(each, "y") for each in sides]
        else:
            counts = [self._with_bounds(self._coded(sides[0]))]
        lacking = np.isnan([*counts, prior]).any(axis=0)
        *counts, prior = (np.where(lacking, 0.0, each) for each in (*counts, prior))
        if len(counts) == 1:
            return counts[0], prior
        try:
            return _core.from_counts(counts[0], counts[1], prior)[:2]
        except DataError as error:
            self._design.relabel(error)
            raise


def batches_of(
    about: About, new: Any, y: Any, weights: Any, offset: Any, further: Further
) -> Iterator[Batch]:
    """The rows whose predictors are complete, with all that the likelihood reads."""
    for each in tables_of(about, new, y, weights, offset):
        for design, shift in about.new_designs(each, offset, None, further, reads_all=True):
            if design.rows:
                values, prior = Reader(about, each, design).response(y, weights)
                yield design, (packed(values), packed(prior), shift)


def mean_deviance(batches: Iterable[Batch], deviances: Callable[..., Floats], skips: bool) -> Any:
    """Per unit of weight. Rows are the last axis of `deviances`. It `skips` undetermined ones."""
    total: Any = 0.0
    weight: Any = 0.0
    undetermined, impossible = Undetermined(), SomeRows()
    for design, response in batches:
        values = deviances(design, response)
        is_open = np.isnan(values)
        if not skips:
            undetermined.add(design, np.asarray(is_open.reshape(-1, design.rows).any(axis=0)))
        impossible.add(design, np.asarray(np.isinf(values).reshape(-1, design.rows).any(axis=0)))
        counts = ~(is_open & skips)
        total += values.sum(axis=-1, where=counts)
        weight += counts @ on_host(response[1], design.rows, 1)
    if not np.all(weight > 0):
        raise DataError(
            "no row of the new data is complete and has a weight. Fix: give rows that the model "
            "can predict, with their responses."
        )
    undetermined.warn('So the score is NaN, unless unseen="nan" leaves them out.')
    if impossible.count:
        warn(
            f"The score is infinite, since the model rules out these rows: {impossible}. That "
            "happens in a separated level, or where a mean leaves the family's range. Fix: fit "
            "with a penalty or another link, or merge rare levels.",
            UserWarning,
        )
    return total / weight
