"""The folds of a cross-validation, however they are given."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.design import Design
from pirls._errors import ArgumentError


def _are_splits(folds: Any) -> bool:
    if isinstance(folds, list | tuple):
        first = folds[0] if len(folds) else None
        return isinstance(first, list | tuple) and len(first) == 2 and np.ndim(first[0]) == 1
    return isinstance(folds, Iterator)


def _from_splits(splits: Any, design: Design) -> NDArray[np.intp]:
    """Their positions count the rows that were given, or those that were not dropped."""
    pairs = [[np.asarray(each) for each in pair] for pair in splits]
    pairs = [[np.flatnonzero(x) if x.dtype == bool else x for x in pair] for pair in pairs]
    rows = sum(map(len, pairs[0])) if pairs else 0
    everything, labels = np.arange(rows), np.zeros(rows, np.intp)
    parts = [[test for _, test in pairs], *pairs]
    if not pairs or not all(np.array_equal(np.sort(np.concatenate(x)), everything) for x in parts):
        raise ArgumentError(
            "`folds` does not hold out each row once and train on all the others. Fix: use a "
            "splitter such as KFold, StratifiedKFold or GroupKFold. For other splits, fit a path "
            "to each training set and call its score()."
        )
    for k, (_, test) in enumerate(pairs):
        labels[test.astype(np.intp)] = k
    return design.groups(labels, "folds")[0]


def fold_numbers(folds: Any, groups: Any, design: Design, y: Any) -> NDArray[np.intp] | None:
    """For each row, or None if the core is to deal them. `y` gives the responses on the host."""
    is_splitter = hasattr(folds, "split") and not isinstance(folds, str)
    if groups is not None and not is_splitter:
        raise ArgumentError(
            "`groups` is for a splitter. Fix: give one as `folds`, such as GroupKFold(5), or give "
            "the groups as `folds` to hold out each in turn."
        )
    if folds is None or isinstance(folds, int | np.integer):
        return None
    if is_splitter:
        labels = None if groups is None else design.groups(groups, "groups")[0]
        try:
            folds = iter([*folds.split(np.empty((design.rows, 0)), y(), labels)])
        except ValueError as error:
            raise ArgumentError(
                f"the splitter refuses the rows: {str(error).rstrip('.')}. Fix: give it `groups` "
                "if it needs them, or use another."
            ) from error
    codes = _from_splits(folds, design) if _are_splits(folds) else design.groups(folds, "folds")[0]
    return pd.factorize(codes)[0]  # type: ignore[no-any-return]
