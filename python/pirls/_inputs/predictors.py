"""The designs of further predictors and the family's columns, where those are given as arrays."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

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
    """What comes beside `X`: matrices by predictor, and vectors by the family's names for them."""

    designs: dict[str, Any]
    columns: dict[str, Any]

    @classmethod
    def of(cls, designs: Any, columns: Any) -> "Further":
        return cls(
            by_name(designs, "designs", "{'zero': Z}"),
            by_name(columns, "columns", "{'event': status}"),
        )

    def layout(
        self, family: Family, X: Any, y: Any, offset: Any, design: Design | None = None
    ) -> tuple[Layout | None, Any]:
        """None for an ordinary fit; and `y`, as codes if it holds classes.

        A predictor whose design is `X` itself shares it, also in predictions.
        """
        if (joint := joint_form(family, *self)) is None:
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
        return layout, y

    def unshared(self, X: Any) -> "Further":
        return self._replace(designs={k: v for k, v in self.designs.items() if v is not X})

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

    def _tensors(self, first: Design) -> dict[str, _core.Tensor]:
        for name, values in self.columns.items():
            check_order(values, first.index, name)
        return {name: vector(values, name, first.rows) for name, values in self.columns.items()}

    def join(self, layout: Layout, first: Design) -> Design:
        return layout.join(first, self._designs(layout, first), {}, self._tensors(first))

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
        designs = layout.filled({k: designs[k] for k in needed}, first.rows, names)
        joint = layout.join(first, designs, {}, self._tensors(first))
        joint.names = names
        return joint

    @property
    def arrays(self) -> list[Any]:
        return [*self.designs.values(), *self.columns.values()]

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
