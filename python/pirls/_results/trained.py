"""What the parts of a `Fit` share: its model, and the way to its training rows."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._data.design import Batch, Call, Design, column_names
from pirls._errors import ArgumentError
from pirls._inputs.about import Described


class Trained(_core.Fit, Described):
    _training: tuple[Design, Any] | None
    _settings: dict[str, Any]  # of the core's options, while it has the training data

    @property
    def _names(self) -> Sequence[str]:
        return column_names(self._about.names, len(self.coef))

    @property
    def row_labels(self) -> NDArray[Any]:
        """The label, or else the position, of each row that the fit used."""
        design, _ = self._trained_on()
        if design.snapshot:
            design.snapshot.check_labels()
        return np.asarray(design.row_labels).copy()

    @contextlib.contextmanager
    def _rows(
        self, design: Design, arrays: "_core.Response", backend: str = "auto"
    ) -> Iterator[tuple[Call, _core.Data]]:
        """The only way to a batch of the training rows, which must be as they were fitted."""
        whole, _ = self._trained_on()
        with Call(design, whole.backend if backend == "auto" else backend, *arrays) as call:
            data = design.open()
            if whole.in_memory:  # other designs check each batch as they read it
                self._check_rows(call.context, data, self.family._handle, call.backend, arrays)
            yield call, data

    def _training_batches(self) -> Iterator[Batch]:
        whole, response = self._trained_on()
        for design, arrays in whole.batches(response):
            with self._rows(design, arrays):
                pass
            yield design, arrays

    @contextlib.contextmanager
    def _refit(self) -> Iterator[_core.Refit]:
        """A theta that was selected together with multipliers stays as it is, as they do."""
        (design, response), family = self._trained_on(), self.family
        if len(self.smoothing) and "theta" in family.params and not self._about.layout:
            family = family.with_params(theta=min(self.theta, 1e15))
        options = _core.Options(**self._settings)
        with contextlib.ExitStack() as stack:
            if design.in_memory:
                call, data = stack.enter_context(self._rows(design, response))
            else:
                call, data = (
                    stack.enter_context(Call(design, _core.BACKENDS[self._settings["backend"]])),
                    None,
                )
            solve = functools.partial(design.solve, call, family._handle, response)
            yield _core.Refit(call.context, self, family._handle, options, data, response, solve)

    def _trained_on(self) -> tuple[Design, Any]:
        if self._training is None:
            raise ArgumentError(
                "this fit no longer has its training data, which pickles and estimators leave "
                "out. Fix: pass new data where the call takes them, or else use a fit that "
                "pirls.glm or pirls.fit has just made."
            )
        return self._training
