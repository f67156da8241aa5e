"""Learning a model's levels, ranges and transforms from batches of rows, never all in memory.

Each step maps a picklable function over the batches and folds the small results in order, so the
batches may be read from files or lie on other machines.
"""

import copy
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pirls._checksum import checksum
from pirls._errors import DataError, FormulaError, LimitError
from pirls._plan import Plan, Rows, nothing_complete
from pirls._recipe import check_rows
from pirls._scope import Scope, Variable
from pirls._states import MapBatches, teach
from pirls._tables import Table
from pirls._terms import MAX_COLUMNS
from pirls._values import Factor, Numbers, Smooth, Values

_SAMPLE = 8


class Survey(NamedTuple):
    names: list[str]  # of the design's columns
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
    sample: pd.DataFrame | None = None  # a few rows, copied


def _digest(values: Values) -> Values:
    """A few rows that teach what all of them would."""
    if isinstance(values, Factor):
        return replace(values, codes=np.flatnonzero(np.bincount(values.codes)))
    if isinstance(values, Smooth):
        return replace(values, x=np.array([values.x.min(), values.x.max()], np.float64))
    return values.take([0])


def _is_sorted(levels: list[Any]) -> bool:
    return pd.Index(levels).is_monotonic_increasing


def _both_factors(a: Factor, b: Factor, name: str) -> Factor:
    """Levels that are sorted in each batch stay so, and others come in order of appearance."""
    union = pd.Index(a.levels).append(pd.Index(b.levels)).unique()
    if _is_sorted(a.levels) and _is_sorted(b.levels):
        union = union.sort_values()
    used = [union.get_indexer(each.levels)[each.codes] for each in (a, b)]
    both = replace(a, codes=np.union1d(*used), levels=union.tolist())
    if len(both.codes) > MAX_COLUMNS + 1:
        raise LimitError(
            f"it has more levels than the limit of {MAX_COLUMNS} columns. Fix: pool rare levels.",
            column=name,
        )
    return both


def _both(a: Values, b: Values, variable: Variable) -> Values:
    if isinstance(a, Factor) and isinstance(b, Factor):
        return _both_factors(a, b, variable.text)
    if isinstance(a, Smooth) and isinstance(b, Smooth):
        return _digest(replace(a, x=np.concatenate([a.x, b.x])))
    if isinstance(a, Numbers) and isinstance(b, Numbers) and [*a.columns] == [*b.columns]:
        return a
    raise DataError(
        "it is not of one kind in all the batches of rows. Fix: give it one type throughout.",
        column=variable.text,
    )


def _arrays(values: Values) -> list[Any]:
    if isinstance(values, Factor):
        return [[None if code < 0 else values.levels[code] for code in values.codes]]
    return [values.x] if isinstance(values, Smooth) else list(values.columns.values())


def _alike(a: Values, b: Values) -> bool:
    if isinstance(a, Factor) or isinstance(b, Factor):  # missing values alone are of no kind
        return type(a) is not type(b) or _arrays(a) == _arrays(b)
    left, right = np.array(_arrays(a), np.float64), np.array(_arrays(b), np.float64)
    return left.shape == right.shape and np.allclose(left, right, 1e-9, 1e-12, equal_nan=True)


def _check_by_row(plan: Plan, table: Table, few: slice) -> None:
    """A few rows must get the same values alone as in their batch, which `x - x.mean()` fails."""
    scopes = [Scope(each, plan.outer) for each in (table, table.part(few))]
    for variable, taught in plan.states().items():
        states = [copy.deepcopy(taught) for _ in scopes]
        whole, part = map(Scope.evaluate, scopes, [variable] * 2, states)
        learned = any(state and key not in taught for key, state in states[0].items())
        if learned or not _alike(whole.take(few), part):
            raise FormulaError(
                f"`{variable.text}` depends on other rows than its own, so batches of rows would "
                "disagree. Fix: compute it beforehand, or use center(), scale(), poly() or s()."
            )


def _look(plan: Plan, table: Table) -> _Seen:
    if table.rows == 0:
        return _Seen(0, 0, checksum(table), [], set())
    middle = table.rows // 2
    few = slice(middle, min(middle + _SAMPLE, table.rows))
    _check_by_row(plan, table, few)
    part = table.part(few)
    sample = pd.DataFrame(
        {name: part[name].array.take(np.arange(part.rows)) for name in plan.columns}
    )
    rows = plan.evaluate(table)
    digests = list(map(_digest, [*rows.variables, *rows.response])) if rows.total else []
    return _Seen(table.rows, rows.total, checksum(table), digests, {*rows.constants}, sample)


def _check_across(plan: Plan, samples: list[pd.DataFrame]) -> None:
    """No one batch shows up `year - year.min()` if each holds one year. Rows of each do."""
    table = Table(pd.concat(samples, ignore_index=True))
    for row in np.linspace(0, table.rows - 1, min(table.rows, _SAMPLE), dtype=int).tolist():
        _check_by_row(plan, table, slice(row, row + 1))


def _spline_sums(plan: Plan, table: Table) -> dict[str, Any]:
    if table.rows == 0 or (rows := plan.evaluate(table)).total == 0:
        return {}
    pairs = zip(plan.recipe.variables, rows.variables, strict=True)
    splines = plan.recipe.splines
    return {
        text: splines[text].sums(each.x) for (text, _), each in pairs if isinstance(each, Smooth)
    }


def survey(plan: Plan, map_batches: MapBatches) -> Survey:
    """Teach a plan from `Plan.for_batches` all that it would learn from the whole table.

    Afterwards `plan.model(batch)` gives each batch the same columns.
    """
    teach(plan.states(), plan.outer, map_batches)
    recipe, counts, kept, checksums = plan.recipe, [], [], []
    digests: list[Values] = []
    samples = []
    variables, constants = [*recipe.variables, *plan.response], set()
    for seen in map_batches(partial(_look, plan)):
        counts.append(seen.rows)
        kept.append(seen.kept)
        checksums.append(seen.checksum)
        constants |= seen.constants
        if seen.sample is not None:
            samples.append(seen.sample)
        if seen.kept:
            digests = list(map(_both, digests, seen.digests, variables)) or seen.digests
    check_rows(sum(counts))
    if not any(kept):
        raise nothing_complete()
    _check_across(plan, samples)
    terms, response = digests[: len(recipe.variables)], digests[len(recipe.variables) :]
    used = {name: plan.outer[name] for name in constants}
    plan.learn(Rows(terms, [], response, [], None, sum(kept), {*plan.columns}, used))
    if recipe.splines:
        sums = [each for each in map_batches(partial(_spline_sums, plan)) if each]
        for name, spline in recipe.splines.items():
            means = np.sum([each[name] for each in sums], axis=0) / sum(kept)
            recipe.splines[name] = spline._replace(means=means.tolist())
    return Survey(recipe.names(terms), counts, kept, checksums)
