"""Matching what carries labels.

Rows and models are never reordered, since labels that were reset would then pair the wrong values:
theirs must agree. A design's columns have names, and what is labelled by those goes by name.
"""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pirls._data.names import JointNames, Names
from pirls._errors import ArgumentError, listing, quote


def index_of(values: Any) -> pd.Index | None:
    """The row labels of a pandas or Dask series or frame."""
    index: Any = getattr(values, "index", None)
    index = index.compute() if hasattr(index, "compute") else index
    return index if isinstance(index, pd.Index) else None


def is_default(labels: pd.Index) -> bool:
    """Whether they are 0, 1, 2 and so on, which is what pandas calls no labels."""
    return labels.dtype.kind in "iu" and labels.equals(pd.RangeIndex(len(labels)))


def _are_numbers(labels: pd.Index) -> bool:
    values = labels.categories if isinstance(labels, pd.CategoricalIndex) else labels
    return "integer" in values.inferred_type or values.inferred_type == "floating"


def _agree(a: pd.Index, b: pd.Index) -> bool:
    """Default labels say nothing about labels that are not numbers, such as strings or dates."""
    return a.equals(b) or any(
        is_default(one) and not _are_numbers(other) for one, other in ((a, b), (b, a))
    )


def is_shuffled(own: pd.Index, labels: pd.Index) -> bool:
    same_shape = len(own) == len(labels) and own.nlevels == labels.nlevels
    return same_shape and not own.equals(labels) and bool(own.isin(labels).all())


def check_labels_agree(own: Any, labels: Any, name: str, whose: str = "the data's row") -> None:
    """Either may be None. Another length is for the caller to refuse."""
    if not (isinstance(own, pd.Index) and isinstance(labels, pd.Index)):
        return
    if len(own) != len(labels) or _agree(own, labels):
        return
    if is_shuffled(own, labels):
        cause = f"has {whose} labels in another order"
    else:
        pairs = ((quote(a), quote(b)) for a, b in zip(own, labels, strict=True))
        first = next((f": {a} in place of {b}" for a, b in pairs if a != b), "")
        cause = f"does not have {whose} labels{first}"
    raise ArgumentError(
        f"`{name}` {cause}. Fix: reindex it by those, or pass its .to_numpy() to match by position."
    )


def check_order(values: Any, index: Any, name: str) -> None:
    if index is not None:
        check_labels_agree(index_of(values), index, name)


def check_together(given: Mapping[Any, Any], index: Any = None) -> list[pd.Index]:
    """Check the row labels of some arguments against the data's and each other, and list them."""
    found = {name: own for name, values in given.items() if (own := index_of(values)) is not None}
    for name, own in found.items():
        check_labels_agree(own, index, name)
    for (first, labels), (name, own) in itertools.combinations(found.items(), 2):
        check_labels_agree(own, labels, name, f"`{first}`'s row")
    return list(found.values())


_HINTS = {"hypothesis": ' A term\'s name will do too, and a = b is written {"a": 1, "b": -1}.'}


def places(labels: Sequence[Any], names: Sequence[str], name: str) -> list[int]:
    """Where each of an argument's labels is among the design's columns."""
    is_joint = isinstance(names, JointNames)  # whose tables are labelled by predictor and name
    wanted = [":".join(map(str, x)) if is_joint and type(x) is tuple else str(x) for x in labels]
    if len(wanted) == len(names) and wanted == list(names):
        return list(range(len(names)))
    known = Names.of(names)
    found = {each: known.find(each) for each in wanted}
    if unknown := [label for label, x in zip(labels, wanted, strict=True) if not found[x]]:
        raise ArgumentError(
            f"`{name}` names {listing(unknown)}, which the design lacks. Fix: use the columns' "
            f"names: {listing(names)}.{_HINTS.get(name, '')}"
        )
    if repeated := [each for each, n in Counter(wanted).items() if n * len(found[each]) > 1]:
        raise ArgumentError(
            f"{quote(repeated[0])} is several labels of `{name}`, or the name of several columns. "
            "Fix: make the names differ, or give an array in the order of the columns."
        )
    return [found[each][0] for each in wanted]


def named_columns(
    labels: Sequence[Any], names: Sequence[str], name: str
) -> list[NDArray[np.int64]]:
    """The same where a label may also be a term's, which stands for all its columns."""
    known = Names.of(names)
    terms: dict[str, Sequence[int]] = {}
    if isinstance(known, JointNames):
        terms |= {x: span for x in labels if isinstance(x, str) and (span := known.covered(x))}
    terms |= {term: span for term, span in known.spans if term and term in labels}
    terms = {term: span for term, span in terms.items() if term not in known}
    others = (x for x in labels if isinstance(x, str) and x not in terms and x not in known)
    terms |= {x: coded for x in others if (coded := known.coded(x))}
    single = iter(places([label for label in labels if label not in terms], known, name))
    spans = [terms[x] if x in terms else range(j := next(single), j + 1) for x in labels]
    return [np.arange(x.start, x.stop) if isinstance(x, range) else np.array(x) for x in spans]
