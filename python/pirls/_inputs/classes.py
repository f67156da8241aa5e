"""Responses that are classes."""

from collections.abc import Hashable
from typing import Any

import pandas as pd
from numpy.typing import NDArray

from pirls._data.arrays import check_rows_of, downloaded, on_device
from pirls._data.design import Design
from pirls._data.groups import as_labels
from pirls._data.levels import Levels
from pirls._errors import DataError, listing
from pirls._expressions.values import C, Factor, Numbers, Values, classify, gaps
from pirls._family import Family
from pirls._formulas.layout import class_names


def has_classes(family: Family) -> bool:
    return family._handle.classes() >= 0


def as_classes(values: Values) -> Values:
    """Each different number is a class."""
    return C(*values.arrays) if isinstance(values, Numbers) and len(values.columns) == 1 else values


def events_of(factor: Factor, name: str, family: Family) -> Levels:
    """As in R, the second of two levels is the event."""
    levels = factor.declared or factor.levels
    if len(levels) != 2:
        levels = factor.pruned().levels
    if len(levels) != 2 or not (family._handle.takes_trials() or family.name == "custom"):
        raise DataError(
            f"the response is a factor with the levels {listing(levels)}. Fix: give numbers, two "
            "levels and the binomial family, or the multinomial or ordinal family.",
            column=name,
        )
    return levels


def _has_order(factor: Factor) -> bool:
    """That of the alphabet is an accident, and so is that of batches whose levels differ."""
    is_rising = (
        not isinstance(factor.levels[0], str) and factor.levels.as_index().is_monotonic_increasing
    )
    return bool(factor.declared or factor.is_ordered or is_rising)


def classes_of(values: Values, name: Hashable, family: Family) -> Levels:
    """Those that occur or that a formula declares, in their own order or else sorted."""
    if not isinstance(values, Factor):
        raise DataError(
            "the response is not one column of classes. Fix: give a row for each class that was "
            "seen, with its count in `weights`.",
            column=name,
        )
    levels = values.declared or values.pruned().levels
    if family.name == "ordinal" and not _has_order(values):
        raise DataError(
            f"the response has the classes {listing(levels)}, which have no order. Fix: make it an "
            "ordered categorical, or in a formula write C(y, levels=[...]).",
            column=name,
        )
    if len(levels) < 2 or len({*class_names(levels)}) < len(levels):
        raise DataError(
            f"the response has the classes {listing(levels)}. Fix: give two or more, whose names "
            "differ.",
            column=name,
        )
    return levels


def coded_classes(
    y: Any, family: Family, design: Design, levels: Levels | None = None
) -> tuple[NDArray[Any], Levels]:
    """The codes and the classes of an array, unless those are known."""
    rows, index = design.rows, design.index
    y = downloaded(y, "y") if on_device(y) else y
    if len(shape := getattr(y, "shape", ())) == 2:
        check_rows_of(shape, "y", rows)
        y = y.iloc[:, 0] if isinstance(y, pd.DataFrame) else y[:, 0]
    labels = pd.RangeIndex(rows) if index is None else index
    if hasattr(y, "__len__"):
        check_rows_of((len(y),), "y", rows)
    values = y if isinstance(y, Factor) else as_classes(classify(as_labels(y, "y"), "y", labels))
    if (missing := gaps(values)) is not None:
        raise DataError(
            "the response is missing. Fix: drop such rows, or use pirls.glm, which drops them.",
            row=labels[missing][:1].tolist()[0],
        )
    levels = levels or classes_of(values, "y", family)
    assert isinstance(values, Factor)
    return values.recode(levels, "y", labels.__getitem__).codes, levels
