"""What paths and many fits share: several rows of coefficients, which predict and pickle."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from pirls import _core
from pirls._about import About, Described, joined, with_gaps
from pirls._arrays import Floats, packed
from pirls._design import Call, Design, column_names
from pirls._errors import ArgumentError, choose
from pirls._family import Family
from pirls._format import FORMAT, check_format
from pirls._saved import about_from, plain_about


@dataclass(eq=False, repr=False)
class Several(Described):
    _about: About
    coef: Floats  # a row for each lambda or model

    @property
    def names(self) -> list[str]:
        return column_names(self._about.names, self.coef.shape[1])

    def predict(
        self,
        new: Any,
        index: int | None = None,
        *,
        scale: str = "response",
        offset: Any = None,
        backend: str = "auto",
    ) -> Floats:
        """Predict from that row of `coef`, or without an index from each: a row for each."""
        count = len(self.coef)
        if not (index is None or (isinstance(index, int | np.integer) and -count <= index < count)):
            raise ArgumentError(f"`index` is {index!r}. Fix: give one from 0 to {count - 1}.")
        chosen = range(count) if index is None else [index]
        models = [(self.coef[k], self._family_of(k)) for k in chosen]
        parts = [
            with_gaps(predict_with(models, design, shift, scale, backend), design)
            for design, shift in self._about.designs_for(new, offset)
        ]
        return joined(parts) if index is None else joined(parts)[0]

    def _family_of(self, index: int) -> Family:
        return self.family

    def __getstate__(self) -> tuple[Any, ...]:
        """The fields after the first are public, so their names stay."""
        results = {field.name: getattr(self, field.name) for field in fields(self)[1:]}
        return FORMAT, plain_about(self._about), results

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        check_format(saved[0])
        vars(self).update(saved[2], _about=about_from(saved[1]))


def predict_with(
    models: Sequence[tuple[Floats, Family]], design: Design, offset: Any, scale: str, backend: str
) -> Floats:
    """A row of predictions for each model's coefficients."""
    which, values = choose("scale", scale, _core.SCALES), np.empty((len(models), design.rows))
    if design.rows:
        with Call(design, backend, offset) as call:
            data = design.open()
            for (coef, family), out in zip(models, values, strict=True):
                model = call.context, data, family._handle, call.backend
                _core.predict(*model, packed(coef), offset, which, out)
    return values
