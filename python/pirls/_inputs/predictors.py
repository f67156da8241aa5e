"""The designs and offsets of further predictors, and the family's columns, given as arrays."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pirls import _core
from pirls._data.arrays import vector
from pirls._data.design import Design
from pirls._data.groups import as_labels
from pirls._data.labels import check_labels_agree, check_order
from pirls._data.names import JointNames
from pirls._errors import ArgumentError, listing, quote
from pirls._family import Family
from pirls._formulas.layout import Layout, by_name, check_columns, joint_form
from pirls._inputs.classes import coded_classes, has_classes
from pirls._inputs.data import as_design


class Further(NamedTuple):
    """What comes beside `X`: matrices and offsets by predictor, and the family's columns."""

    designs: dict[str, Any]
    columns: dict[str, Any]
    offsets: dict[str, Any]

    @classmethod
    def of(cls, designs: Any, columns: Any, offset: Any) -> tuple["Further", Any]:
        """And the `offset`, unless it is a dict by predictor."""
        if designs is None and columns is None and (offset is None or type(offset) is np.ndarray):
            return _NONE, offset
        offsets, offset = (offset, None) if isinstance(offset, Mapping) else (None, offset)
        further = cls(
            by_name(designs, "designs", "{'zero': Z}"),
            by_name(columns, "columns", "{'event': status}"),
            {k: v for k, v in by_name(offsets, "offset", "").items() if v is not None},
        )
        return further, offset

    def layout(
        self, family: Family, X: Any, y: Any, offset: Any, design: Design | None = None
    ) -> tuple[Layout | None, Any]:
        """None for an ordinary fit; and `y`, as codes if it holds classes.

        A predictor whose design is `X` itself shares it, also in predictions.
        """
        if (joint := joint_form(family, self.designs, self.columns)) is None:
            return None, y
        check_columns(joint, [*self.columns])
        classes: Sequence[Any] = ()
        if has_classes(joint):
            y, classes = coded_classes(y, joint, design or Design(len(as_labels(y, "y")), 0, []))
        layout = Layout.of(
            joint._for_fit(classes=len(classes)), classes, [*self.designs], "designs"
        )
        if offset is not None:
            layout.refuse_offset(True)
        layout.uses.update({name: 0 for name, each in self.designs.items() if each is X})
        further = layout.by_row[1:]
        if constant := [k for k in further if k in self.offsets and layout.uses[k] is None]:
            raise ArgumentError(
                f"`offset` names {listing(constant)}, which has no design. Fix: give it one in "
                "`designs`, such as a column of ones."
            )
        return layout._replace(shifted=tuple(k for k in further if k in self.offsets)), y

    def apart(self, layout: Layout | None, X: Any, offset: Any) -> tuple["Further", Any]:
        """Without what is the first predictor's; and its offset, which goes with the response."""
        names = layout.by_row if layout else ()
        if unknown := [name for name in self.offsets if name not in names]:
            raise ArgumentError(
                f"`offset` names {listing(unknown)}, which is none of several predictors. Fix: "
                f"{f'choose from {listing(names)}' if names else 'give one value a row'}."
            )
        designs = {k: v for k, v in self.designs.items() if v is not X}
        offsets = dict(self.offsets)
        first = offsets.pop(names[0], offset) if names else offset
        return Further(designs, self.columns, offsets), first

    @property
    def vectors(self) -> dict[str, Any]:
        """By their names in messages."""
        named = {f"columns[{name!r}]": each for name, each in self.columns.items()}
        return named | {f"offset[{name!r}]": each for name, each in self.offsets.items()}

    def _designs(self, layout: Layout, first: Design) -> dict[int, Design]:
        designs = {0: first}
        for name, matrix in self.designs.items():
            if not (k := layout.uses.get(name)):
                raise ArgumentError(
                    f"`designs` names {quote(name)}, which has no design of its own in the fit. "
                    "Fix: leave it out."
                )
            own = designs[k] = as_design(matrix)[0]
            check_labels_agree(own.index, first.index, f"designs[{name!r}]")
            if own.rows != first.rows:
                raise ArgumentError(
                    f"the design of {quote(name)} has {own.rows} rows, and the first has "
                    f"{first.rows} complete ones. Fix: give them the same rows."
                )
        return designs

    def _tensors(self, first: Design) -> tuple[dict[str, _core.Tensor], dict[str, _core.Tensor]]:
        """The offsets and the columns."""
        for name, values in self.vectors.items():
            check_order(values, first.index, name)
        tensors = [vector(values, name, first.rows) for name, values in self.vectors.items()]
        converted = self.having([*self.designs.values(), *tensors])
        return converted.offsets, converted.columns

    def join(self, layout: Layout, first: Design) -> Design:
        return layout.join(first, self._designs(layout, first), *self._tensors(first))

    def outline(self, layout: Layout | None, rows: int, columns: int) -> Design:
        """The joint design's columns, for matrices that are read in batches."""
        if layout is None:
            return Design(rows, columns, [])
        for name, matrix in self.designs.items():
            is_dense = hasattr(matrix, "__array_function__") and len(matrix.shape) == 2
            if not is_dense or matrix.shape[0] != rows:
                raise ArgumentError(
                    f"`X` is read in batches, and the design of {quote(name)} is not a dense "
                    f"matrix of its {rows} rows. Fix: give a NumPy or Dask array."
                )
        widths = {layout.uses[name] or 0: each.shape[1] for name, each in self.designs.items()}
        designs = {k: Design(rows, width, []) for k, width in ({0: columns} | widths).items()}
        return layout.join(designs[0], designs)

    def join_new(
        self, layout: Layout, first: Design, names: JointNames, predictor: str | None
    ) -> Design:
        """For a prediction, which may go without the designs and columns that it does not read."""
        designs, needed = self._designs(layout, first), layout.needs(predictor)
        for name, k in layout.uses.items():
            if k in needed:
                _check_new(name, designs.get(k), names.parts[name])
        for name in layout.shifted:
            if predictor in (None, name) and name not in self.offsets:
                raise ArgumentError(
                    f"{quote(name)} was fitted with an offset. Fix: pass that of the new rows, or "
                    f"0 for none, as in offset={{{name!r}: 0}}."
                )
        designs = layout.filled({k: designs[k] for k in needed}, first.rows, names)
        joint = layout.join(first, designs, *self._tensors(first))
        joint.names = names
        return joint

    @property
    def arrays(self) -> list[Any]:
        return [*self.designs.values(), *self.vectors.values()]

    def having(self, arrays: Iterable[Any]) -> "Further":
        """With these in place of its arrays."""
        rest = iter(arrays)
        return Further(*({name: next(rest) for name in each} for each in self))


def _check_new(name: str, design: Design | None, fitted: Sequence[str]) -> None:
    if design is None:
        raise ArgumentError(
            f"{quote(name)} was fitted with a design of its own. Fix: pass that of the new rows, "
            f"as in designs={{{name!r}: Z}}."
        )
    is_named = design.names and len(fitted) and fitted[0] != "x0"
    if design.columns != len(fitted) or (is_named and design.names != fitted):
        raise ArgumentError(
            f"the new design of {quote(name)} has {design.columns} columns, where the fit has "
            f"{listing(fitted)}. Fix: pass one with the same columns and types."
        )


_NONE = Further({}, {}, {})
