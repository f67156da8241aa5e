"""Joining the designs of a family's predictors, and its columns, into one for the core."""

import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csc_array

from pirls import _core
from pirls._data.arrays import sparse_block
from pirls._data.design import Design, column_names
from pirls._data.names import JointNames, Names
from pirls._errors import ArgumentError, listing, quote
from pirls._family import Family, as_family
from pirls._runtime import Handle

_CONSTANT = Names.of(["Intercept"])


def class_names(classes: Sequence[Any]) -> list[str]:
    """Whole numbers keep their names if a missing value has made floats of them."""
    are_whole = all(isinstance(each, float) and each.is_integer() for each in classes)
    return [str(int(each) if are_whole else each) for each in classes]


def sparse_design(matrix: Any) -> Design:
    return Design(
        matrix.shape[0], matrix.shape[1], [sparse_block(matrix)] if matrix.shape[1] else []
    )


class Layout(NamedTuple):
    """Which design serves which predictor. Design 0 is that of the formula, or `X`."""

    family: Family
    classes: list[Any]  # of the response, if it has any
    uses: dict[str, int | None]  # None for an estimated constant, and for thresholds
    shifted: tuple[str, ...] = ()  # the further predictors whose offsets were arrays

    @classmethod
    def of(
        cls, family: Family, classes: Sequence[Any], named: Sequence[str], argument: str
    ) -> "Layout":
        """The designs from 1 on are those of the `named` predictors."""
        is_shared = family.name == "multinomial"
        predictors = class_names(classes)[1:] if is_shared else [*family.predictors]
        free = predictors if is_shared else [] if classes else predictors[1:]
        if unknown := [name for name in named if name not in free]:
            raise ArgumentError(
                f"`{argument}` names {listing(unknown)}, which is no further predictor of "
                f"{family!r}. Fix: {f'choose from {listing(free)}' if free else 'leave it out'}."
            )
        uses = {name: 0 if is_shared or k == 0 else None for k, name in enumerate(predictors)}
        return cls(family, [*classes], uses | {name: k for k, name in enumerate(named, 1)})

    @property
    def is_ordinal(self) -> bool:
        return self.family.name == "ordinal"

    @property
    def by_row(self) -> tuple[str, ...]:
        """The predictors that have a value in each row, as thresholds have not."""
        return tuple(self.uses)[: 1 if self.is_ordinal else None]

    @property
    def read_by_mean(self) -> list[str]:
        """Of the family's columns. No built-in mean reads any."""
        mean = (self.family._state["custom"] or {}).get("mean") or ""
        return [name for name in self.family.columns if name in re.findall(r"\w+", mean)]

    def refuse_offset(self, is_argument: bool) -> None:
        """For an offset that comes with the first design, or as an argument."""
        uses = [*self.uses.values()]
        if self.family.name == "multinomial" and (len(uses) > 1 or not (is_argument or 0 in uses)):
            raise ArgumentError(
                "the offset does not say which class it is for. Fix: put offset() terms in the "
                "`formulas` of the classes concerned, or give pirls.fit a dict of offsets by class."
            )

    def _names(self, design: Design | None) -> Names:
        if design is not None:
            return Names.of(column_names(design.names, design.columns))
        pairs = itertools.pairwise(class_names(self.classes))
        return Names.of([f"{a}|{b}" for a, b in pairs]) if self.is_ordinal else _CONSTANT

    def join(
        self,
        like: Design,
        designs: Mapping[int, Design],
        offsets: Mapping[str, _core.Tensor] = {},
        columns: Mapping[str, _core.Tensor] = {},
    ) -> Design:
        """The joint design, whose rows are labelled `like` another."""
        chosen = {name: None if k is None else designs[k] for name, k in self.uses.items()}
        names = JointNames({name: self._names(each) for name, each in chosen.items()})
        numeric = [
            np.full(len(names.parts[name]), each is not None)
            if each is None or each.numeric is None
            else each.numeric
            for name, each in chosen.items()
        ]
        shifts = [None, *map(offsets.get, [*self.uses][1:])]
        arrays = [columns.get(name) for name in self.family.columns]
        placed: list[Any] = [like, *designs.values(), *offsets.values(), *columns.values()]
        devices = {each.device for each in placed} - {None}
        if len(devices) > 1:
            raise ArgumentError("the arrays are on several devices. Fix: move them to one.")

        def add(data: _core.Data) -> None:
            opened = {id(each): each for each in chosen.values() if each}
            handles = {key: each.open() for key, each in opened.items()}
            each = [handles.get(id(design)) for design in chosen.values()]
            data.join(self.family._handle, [*zip(each, shifts, strict=True)], arrays)

        return replace(
            like,
            columns=len(names),
            blocks=[add],
            device=next(iter(devices), None),
            names=names,
            handle=Handle(),
            numeric=np.concatenate(numeric),
        )

    def filled(
        self, designs: Mapping[int, Design], rows: int, names: JointNames
    ) -> dict[int, Design]:
        """The designs of new rows, with zeros for those that a prediction does not read."""
        fitted = {k: names.parts[name] for name, k in self.uses.items() if k is not None}
        return {
            k: designs.get(k) or replace(sparse_design(csc_array((rows, len(own)))), names=own)
            for k, own in fitted.items()
        }

    def needs(self, predictor: str | None) -> set[int]:
        """The designs that a prediction of a predictor reads, or for None of the mean."""
        uses = self.uses.values() if predictor is None else [self.uses[predictor]]
        return {k for k in uses if k is not None}


def joint_form(family: Family, named: Iterable[str], columns: Iterable[str]) -> Family | None:
    """The family for these further predictors and columns, or None for an ordinary fit."""
    named, columns = [*named], [*columns]
    if family._is_ordinary and not (named or columns):
        return None
    joint = family._for_fit(named, columns)
    return joint if named or columns or _core.needs_join(joint._handle) else None


def one_predictor(family: str | Family, link: str | None, what: str) -> Family:
    """The family, for `what` that cannot have several predictors."""
    if _core.needs_join((chosen := as_family(family, link))._handle):
        raise ArgumentError(
            f"{chosen!r} has several predictors or reads columns, which is not available for "
            f"{what}. Fix: use pirls.glm or pirls.fit."
        )
    return chosen


def by_name(given: Any, argument: str, example: str) -> dict[str, Any]:
    """An argument with an entry for some predictors or columns."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ArgumentError(
            f"`{argument}` is of type {type(given).__name__}. Fix: give a dict, such as {example}."
        )
    return {class_names([key])[0]: value for key, value in given.items()}


def check_columns(family: Family, given: Sequence[str]) -> None:
    if unknown := [name for name in given if name not in family.columns]:
        raise ArgumentError(
            f"`columns` names {listing(unknown)}, but the family reads "
            f"{listing(family.columns) or 'no column'}. Fix: leave it out, or correct its name."
        )
    if lacking := [name for name in family.columns if name not in given]:
        raise ArgumentError(
            f"the family reads the column {quote(lacking[0])}. Fix: say where that is, as in "
            f"columns={{{lacking[0]!r}: ...}}."
        )
