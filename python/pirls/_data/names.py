"""The names of a design's columns, which are made only when they are asked for."""

import bisect
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from pirls._data.levels import FEW, Levels


class Labels(NamedTuple):
    """Of the columns of one variable: each is a field, with text on either side."""

    fields: Levels
    before: str = ""
    after: str = ""


class TermNames(NamedTuple):
    """One label of each variable, joined by colons. They vary in `order`, the first fastest."""

    term: str
    variables: Sequence[Labels]
    order: Sequence[int] = (0,)

    @property
    def width(self) -> int:
        return math.prod([len(each.fields) for each in self.variables])

    def name(self, column: int) -> str:
        parts = [""] * len(self.variables)
        for k in self.order:
            fields, before, after = self.variables[k]
            column, field = divmod(column, len(fields))
            parts[k] = f"{before}{fields[field]}{after}"
        return ":".join(parts)

    def names(self) -> Iterator[str]:
        labels = [[f"{a}{each}{b}" for each in fields] for fields, a, b in self.variables]
        if len(labels) == 1:
            return iter(labels[0])
        slowest_first = self.order[::-1]
        places = [slowest_first.index(k) for k in range(len(labels))]
        chosen = itertools.product(*(labels[k] for k in slowest_first))
        return (":".join([each[k] for k in places]) for each in chosen)


def _finder(fields: Levels) -> Callable[[str], list[int]]:
    """The positions of the fields that are written as a text."""
    index = fields.values
    kind = getattr(index, "inferred_type", None)
    if kind not in ("integer", "string") or not index.is_unique:
        places: dict[str, list[int]] = {}
        for j, each in enumerate(fields):
            places.setdefault(f"{each}", []).append(j)
        return lambda text: places.get(text, [])

    def find(text: str) -> list[int]:
        try:
            value = int(text) if kind == "integer" else text
            return [index.get_loc(value)] if str(value) == text else []
        except (KeyError, ValueError, OverflowError):
            return []

    return find


class _Reader:
    """Finds the columns of a wide term by taking a name apart, so that no others are made."""

    def __init__(self, term: TermNames) -> None:
        self._labels, self._finders = term.variables, [_finder(x.fields) for x in term.variables]
        widths = [len(term.variables[k].fields) for k in term.order]
        self._strides = {k: math.prod(widths[:at]) for at, k in enumerate(term.order)}

    def columns(self, text: str, k: int = 0) -> Iterator[int]:
        """From the labels of variable `k` on. A field may itself hold what ends a label."""
        _, before, after = self._labels[k]
        if not text.startswith(before):
            return
        text, is_last = text[len(before) :], k == len(self._labels) - 1
        ends = [len(text)] if is_last else [at for at, x in enumerate(text) if x == ":"]
        for end in ends:
            if text.endswith(after, 0, end):
                for field in self._finders[k](text[: end - len(after)]):
                    rest = [0] if is_last else self.columns(text[end + 1 :], k + 1)
                    yield from (field * self._strides[k] + each for each in rest)


def is_coding_of(term: str, column: str) -> bool:
    """Whether a term of one variable is C(column), with any contrasts."""
    return term.startswith(tuple(f"C({q}{column}{q}{end}" for q in ("", "`") for end in ",)"))


class Names(Sequence[str]):
    def __init__(self, terms: Sequence[TermNames]) -> None:
        self.terms = terms
        self._starts = [0, *itertools.accumulate(each.width for each in terms)]
        self._read: dict[str, tuple[dict[str, list[int]], dict[int, _Reader]]] = {}

    @classmethod
    def of(cls, names: Sequence[str]) -> "Names":
        return names if isinstance(names, Names) else cls([TermNames("", [Labels(Levels(names))])])

    @property
    def spans(self) -> list[tuple[str, range]]:
        """Each term, and its columns."""
        ends = itertools.pairwise(self._starts)
        return [(each.term, range(*end)) for each, end in zip(self.terms, ends, strict=True)]

    def coded(self, column: str) -> range:
        """The columns of the term C(column), unless there is none or several."""
        found = [
            span
            for each, (term, span) in zip(self.terms, self.spans, strict=True)
            if len(each.variables) == 1 and is_coding_of(term, column)
        ]
        return found[0] if len(found) == 1 else range(0)

    def __len__(self) -> int:
        return self._starts[-1]

    def __getitem__(self, at: Any) -> Any:
        if isinstance(chosen := range(len(self))[at], range):
            return [self[j] for j in chosen]
        k = bisect.bisect(self._starts, chosen) - 1
        return self.terms[k].name(chosen - self._starts[k])

    def __iter__(self) -> Iterator[str]:
        return itertools.chain.from_iterable(each.names() for each in self.terms)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Names) and self.terms == other.terms:
            return True
        return isinstance(other, Sequence) and len(self) == len(other) and [*self] == [*other]

    @functools.cached_property
    def _by_start(self) -> dict[str, list[int]]:
        """The terms, by the text with which all their names begin."""
        terms: dict[str, list[int]] = {}
        for k, each in enumerate(self.terms):
            terms.setdefault(each.variables[0].before, []).append(k)
        return terms

    def _columns(self, start: str, name: str) -> Iterator[int]:
        if start not in self._read:
            columns: dict[str, list[int]] = {}
            wide = {
                k: _Reader(x) for k in self._by_start[start] if (x := self.terms[k]).width > FEW
            }
            for k in self._by_start[start]:
                for j, each in enumerate(
                    () if k in wide else self.terms[k].names(), self._starts[k]
                ):
                    columns.setdefault(each, []).append(j)
            self._read[start] = columns, wide
        columns, wide = self._read[start]
        yield from columns.get(name, ())
        for k, reader in wide.items():
            yield from (self._starts[k] + j for j in reader.columns(name))

    def find(self, name: str) -> list[int]:
        """The columns of that name. Only the terms that it could belong to are looked at."""
        starts = [name[:k] for k in range(len(name) + 1) if name[:k] in self._by_start]
        return sorted(j for start in starts for j in self._columns(start, name))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and bool(self.find(name))

    def index(self, name: Any, *_: Any) -> int:
        if name not in self:
            raise ValueError(f"{name!r} is not the name of a column")
        return self.find(name)[0]


def _prefixed(prefix: str, names: TermNames) -> TermNames:
    first, *others = names.variables
    first = first._replace(before=prefix + first.before)
    return TermNames(names.term and prefix + names.term, [first, *others], names.order)


class JointNames(Names):
    """Those of each predictor in turn. If there are several, "x" of "zero" is called "zero:x"."""

    def __init__(self, parts: Mapping[str, Names]) -> None:
        self.parts = parts
        ends = itertools.accumulate(map(len, parts.values()), initial=0)
        self.ranges = dict(
            zip(parts, itertools.starmap(range, itertools.pairwise(ends)), strict=True)
        )
        super().__init__(
            [_prefixed(self.prefix(key), each) for key, own in parts.items() for each in own.terms]
        )

    def prefix(self, predictor: str) -> str:
        return f"{predictor}:" if len(self.parts) > 1 else ""

    @property
    def predictors(self) -> list[str]:
        """That of each column."""
        return [predictor for predictor, span in self.ranges.items() for _ in span]

    @property
    def own(self) -> list[str]:
        """The name of each column within its predictor."""
        return [name for each in self.parts.values() for name in each]

    def covered(self, label: str) -> list[int]:
        """A predictor's columns, or else those of a column or term in each that has it."""
        if label in self.ranges:
            return [*self.ranges[label]]
        return [
            self.ranges[predictor][j]
            for predictor, own in self.parts.items()
            for j in own.find(label) or [*(dict(own.spans).get(label) or own.coded(label))]
        ]
