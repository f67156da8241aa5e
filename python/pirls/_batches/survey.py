"""Learning a model's levels, ranges and transforms from batches of rows, never all in memory.

Each step maps a picklable function over the batches and folds the small results in order, so the
batches may be read from files or lie on other machines.
"""

from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pirls._batches.states import MapBatches, teach
from pirls._data.checksum import checksum
from pirls._data.levels import Levels
from pirls._data.names import Names
from pirls._data.tables import Table, check_text
from pirls._errors import DataError
from pirls._expressions.column import adopt
from pirls._expressions.locality import notable_rows
from pirls._expressions.scope import reads_others
from pirls._expressions.types import Type, common_type
from pirls._expressions.values import Factor, Mask, Numbers, Smooth, Values
from pirls._expressions.variable import Variable
from pirls._formulas.levels import MISSING, place_of_missing
from pirls._formulas.recipe import check_rows
from pirls._formulas.smooths import spline_sums
from pirls._inputs.plan import Plan, Rows, nothing_complete


class Survey(NamedTuple):
    names: Names  # of the design's columns
    numeric: Mask
    rows: list[int]  # in each batch
    kept: list[int]  # those of them that are complete
    checksums: list[int]

    @property
    def dropped(self) -> int:
        return sum(self.rows) - sum(self.kept)


class _Seen(NamedTuple):
    rows: int
    kept: int
    checksum: int
    digests: list[Values]  # of the variables, and then the response
    constants: set[str]
    types: dict[Hashable, Type | None]
    sample: pd.DataFrame | None = None  # a few rows, copied


def _digest(values: Values) -> Values:
    """A few rows that teach what all of them would."""
    if isinstance(values, Factor):
        return replace(values, codes=np.flatnonzero(np.bincount(values.codes)))
    if isinstance(values, Smooth):
        parts: list[Any] = [*map(_digest, values.parts)]
        return replace(values, parts=parts)
    if len(values.columns) != 1:
        return values.take([0])
    (column,) = values.columns.values()  # enough to tell a constant or a flag
    is_other = (column != 0) & (column != 1)
    return values.take(np.array([column.argmin(), column.argmax(), is_other.argmax()]))


def _both_factors(a: Factor, b: Factor) -> Factor:
    """Levels that are sorted in each batch stay so, and others come in order of appearance."""
    has_missing = [bool(x.levels) and place_of_missing(x.levels[-1:]) == 0 for x in (a, b)]
    first, second = (
        x.levels[:-1] if has else x.levels for x, has in zip((a, b), has_missing, strict=True)
    )
    union = first.union(second)
    if all(each.as_index().is_monotonic_increasing for each in (first, second)):
        union = union.take(union.as_index().argsort())
    declared = a.declared
    if any(has_missing):  # which is the last level
        union = union.union(Levels([MISSING]))
        declared = (a if has_missing[0] else b).declared
    used = np.zeros(len(union), bool)
    for each in a, b:
        used[each.levels.among(union)[each.codes]] = True
    is_ordered = a.is_ordered and b.is_ordered and first == second
    codes, stray = np.flatnonzero(used), a.stray or b.stray
    return replace(
        a, codes=codes, levels=union, declared=declared, stray=stray, is_ordered=is_ordered
    )


def _both(a: Values, b: Values, variable: Variable) -> Values:
    if isinstance(a, Factor) and isinstance(b, Factor):
        return _both_factors(a, b)
    if isinstance(a, Smooth) and isinstance(b, Smooth):
        parts: list[Any] = [_both(*each, variable) for each in zip(a.parts, b.parts, strict=True)]
        return replace(a, parts=parts)
    if isinstance(a, Numbers) and isinstance(b, Numbers) and [*a.columns] == [*b.columns]:
        columns = {name: np.append(each, b.columns[name]) for name, each in a.columns.items()}
        return _digest(replace(a, columns=columns))
    raise DataError(
        "it is not of one kind in all the batches of rows. Fix: give it one type throughout.",
        column=variable.text,
    )


def _merge_last(digests: list[list[Values]], variables: list[Variable]) -> None:
    digests[-2:] = [list(map(_both, digests[-2], digests[-1], variables))]


def _sample(plan: Plan, table: Table) -> pd.DataFrame:
    """No one batch shows up a function that takes `year.min()`, if each holds one year."""
    read = {name for each in plan.memories() for name in each.mentions()}
    rows = notable_rows([adopt(table[name]) for name in plan.columns if name in read], table.rows)
    labels = table.index[rows]
    return pd.DataFrame({name: table[name].array.take(rows) for name in plan.columns}, labels)


def _look(plan: Plan, table: Table) -> _Seen:
    if table.rows == 0:
        return _Seen(0, 0, checksum(table), [], set(), {})
    rows = plan.evaluate(table, is_checked=True)
    digests = list(map(_digest, [*rows.variables, *rows.response])) if rows.total else []
    sample = _sample(plan, table) if rows.is_unproven else None
    read = {*rows.constants}, rows.types
    return _Seen(table.rows, rows.total, checksum(table), digests, *read, sample)


def _check_codes(plan: Plan, name: Hashable, before: Type | None, now: Type | None) -> None:
    """The codes of a categorical mean nothing if each batch has its own levels."""
    for variable in plan.memories() if before and now and before != now else ():
        if ".cat." in variable.text and name in variable.mentions():
            raise reads_others(variable)


def _spline_sums(plan: Plan, table: Table) -> dict[str, Any]:
    if table.rows == 0 or (rows := plan.evaluate(table)).total == 0:
        return {}
    pairs = zip(plan.recipe.variables, rows.variables, strict=True)
    splines = plan.recipe.splines
    return {
        text: spline_sums(splines[text], each)
        for (text, _), each in pairs
        if isinstance(each, Smooth)
    }


def _find_stray(name: Hashable, table: Table) -> None:
    try:
        check_text(table[name], name, table.index)
    except DataError as error:
        if error.row is not None:
            raise


def survey(plan: Plan, map_batches: MapBatches) -> Survey:
    """Teach a plan from `Plan.for_batches` all that it would learn from the whole table.

    Afterwards `plan.model(batch)` gives each batch the same columns.
    """
    try:
        return _survey(plan, map_batches)
    except DataError as error:
        if error.row is None and error.column in plan.columns:  # a later batch may hold the cause
            list(map_batches(partial(_find_stray, error.column)))
        raise


def _survey(plan: Plan, map_batches: MapBatches) -> Survey:
    teach(plan.memories(), plan.outer, map_batches)
    recipe, counts, kept, checksums = plan.recipe, [], [], []
    pending: list[list[Values]] = []  # merged in pairs, so that no level is handled often
    samples: list[pd.DataFrame] = []
    types: dict[Hashable, Type | None] = {}
    variables, constants = [*recipe.variables, *plan.response], set()
    for seen in map_batches(partial(_look, plan)):
        counts.append(seen.rows)
        kept.append(seen.kept)
        checksums.append(seen.checksum)
        constants |= seen.constants
        for name, own in seen.types.items():
            _check_codes(plan, name, types.get(name), own)
            types[name] = common_type(types.get(name), own, name)
        if seen.sample is not None:
            samples.append(seen.sample)
        if seen.kept:
            pending.append(seen.digests)
            while len(pending) > (len(kept) - kept.count(0)).bit_count():
                _merge_last(pending, variables)
    check_rows(sum(counts))
    if not any(kept):
        raise nothing_complete()
    if samples:
        plan.evaluate(Table(pd.concat(samples)), is_checked=True)
    while len(pending) > 1:
        _merge_last(pending, variables)
    (digests,) = pending
    terms, response = digests[: len(recipe.variables)], digests[len(recipe.variables) :]
    used = {name: plan.outer[name] for name in constants}
    plan.learn(Rows(terms, [], response, [], None, sum(kept), {*plan.columns}, used, types))
    if recipe.splines:
        sums = [each for each in map_batches(partial(_spline_sums, plan)) if each]
        for name, spline in recipe.splines.items():
            means = np.sum([each[name] for each in sums], axis=0) / sum(kept)
            recipe.splines[name] = replace(spline, means=means.tolist())
    plan.learn_more(map_batches)
    return Survey(*recipe.describe(terms), counts, kept, checksums)
