"""What paths and many fits share: several rows of coefficients, which predict and pickle."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Floats, packed
from pirls._data.design import Call, Design, column_names
from pirls._errors import ArgumentError, choose
from pirls._family import Family
from pirls._format import FORMAT, check_format
from pirls._formulas.layout import class_names
from pirls._inputs.about import About, Described, Undetermined, joined, warn_of_range, with_gaps
from pirls._results.saved import about_from, plain_about


@dataclass(eq=False, repr=False)
class Several(Described):
    _about: About
    coef: Floats  # a row for each lambda or model
    _limits: dict[int, Floats]  # what a row with an aliased or infinite coefficient predicts from

    def __post_init__(self) -> None:
        """The arrays are read-only, since predictions and tests are worked out from them."""
        for value in vars(self).values():
            for each in value.values() if isinstance(value, dict) else [value]:
                if isinstance(each, np.ndarray):
                    each.flags.writeable = False

    @property
    def names(self) -> list[str]:
        copies = len(self.classes or [None])  # each class of a path has coefficients of its own
        return list(column_names(self._about.names, self.coef.shape[1] // copies)) * copies

    @property
    def predictor(self) -> list[str]:
        """That of each coefficient: its class, or else the family's only one."""
        names = class_names(self.classes) if self.classes else [*self.family.predictors]
        return [name for name in names for _ in range(self.coef.shape[1] // len(names))]

    def predict(
        self,
        new: Any,
        index: int | str | None = None,
        *,
        scale: str = "response",
        offset: Any = None,
        exposure: Any = None,
        unseen: str = "error",
        backend: str = "auto",
    ) -> Floats:
        """Predict from that row of `coef`, or without an index from each: a row for each.

        A multinomial gives rows by classes in place of each row. The keywords are as for a `Fit`.
        """
        chosen, about = self._chosen(index), self._about.taking(unseen)
        parts, undetermined = [], Undetermined()
        for design, shift in about.designs_for(new, about.offset_of(offset, exposure)):
            values, marks = self._predict_design(chosen, design, shift, scale, backend)
            undetermined.add(design, marks)
            parts.append(with_gaps(values, design))
        undetermined.warn("They are NaN in the models concerned.")
        values = np.moveaxis(joined(parts), -1, 1)
        if scale == "response":
            warn_of_range(values, self.family)
        return values if index is None else values[0]

    def _chosen(self, index: int | str | None) -> Sequence[int]:
        count = len(self.coef)
        if not (index is None or (isinstance(index, int | np.integer) and -count <= index < count)):
            raise ArgumentError(f"`index` is {index!r}. Fix: give one from 0 to {count - 1}.")
        return range(count) if index is None else [int(index) % count]

    def _predict_design(
        self, chosen: Sequence[int], design: Design, offset: Any, scale: str, backend: str
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """A row of predictions for each chosen model, and the rows that any leaves undetermined."""
        which, classes = (
            choose("scale", scale, _core.SCALES),
            [len(self.classes)] if self.classes else [],
        )
        values = np.empty((len(chosen), *classes, design.rows))
        undetermined = np.zeros(design.rows, bool)
        if design.rows == 0:
            return values, undetermined
        with Call(design, backend, offset) as call:
            data = design.open()
            for k, out in zip(chosen, values, strict=True):
                model = call.context, data, self._family_of(k)._handle, call.backend
                if (limits := self._limits.get(k)) is None:
                    _core.predict(*model, packed(self.coef[k]), offset, which, out.ravel())
                else:
                    marks = _core.predict_limits(*model, packed(limits), offset, which, out.ravel())
                    out[..., marks] = np.nan
                    undetermined |= marks
        return values, undetermined

    def _family_of(self, index: int) -> Family:
        return self.family

    def __getstate__(self) -> tuple[Any, ...]:
        """The names of the fields after the first are part of the format."""
        results = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return FORMAT, plain_about(self._about), results

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        check_format(saved[0])
        self._limits = {}  # which format 1 lacks
        vars(self).update(saved[2], _about=about_from(saved[1]))
        self.__post_init__()
