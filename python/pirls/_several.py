"""What paths and many fits share: several rows of coefficients, which predict and pickle."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pirls import _core
from pirls._about import PICKLE_FORMAT, About, check_format, column_names, joined, with_gaps
from pirls._arrays import Floats, packed
from pirls._design import Call, Design
from pirls._errors import ArgumentError, choose
from pirls._family import Family


@dataclass(eq=False, repr=False)
class Several:
    _about: About
    coef: Floats  # a row for each lambda or model

    @property
    def family(self) -> Family:
        return self._about.family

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
        coef = self.coef if index is None else self.coef[[index]]
        parts = [
            with_gaps(predict_with(coef, self.family, design, shift, scale, backend), design)
            for design, shift in self._about.designs_for(new, offset)
        ]
        return joined(parts) if index is None else joined(parts)[0]

    def __getstate__(self) -> tuple[Any, ...]:
        return PICKLE_FORMAT, vars(self) | {"_about": self._about.save()}

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        check_format(state[0])
        vars(self).update(state[1], _about=About.load(state[1]["_about"]))


def predict_with(
    coef: Floats, family: Family, design: Design, offset: Any, scale: str, backend: str
) -> Floats:
    """A row of predictions for each row of coefficients."""
    which, values = choose("scale", scale, _core.SCALES), np.empty((len(coef), design.rows))
    if design.rows:
        with Call(design, backend, offset) as call:
            model = call.context, design.open(), family._handle, call.backend
            for each, out in zip(coef, values, strict=True):
                _core.predict(*model, packed(each), offset, which, out)
    return values
