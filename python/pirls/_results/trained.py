"""What the parts of a `Fit` share: its model, and the way to its training rows."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._data.design import Batch, Call, Design, column_names
from pirls._errors import ArgumentError, choose
from pirls._inputs.about import Described


def _counted(name: str) -> Any:
    """A number of the core's that may rest on the edf."""
    own = getattr(_core.Fit, name)

    def get(fit: "Trained") -> float:
        if math.isnan(own.__get__(fit)):
            fit._find_edf()
        return float(own.__get__(fit))

    return property(get, doc=own.__doc__)


class Trained(_core.Fit, Described):
    _training: tuple[Design, Any] | None
    _settings: dict[str, Any]  # of the core's options, while it has the training data

    edf = _counted("edf")
    df_residual = _counted("df_residual")
    df_loglik = _counted("df_loglik")
    df_test = _counted("df_test")
    dispersion = _counted("dispersion")
    pearson_dispersion = _counted("pearson_dispersion")
    aic = _counted("aic")
    bic = _counted("bic")

    def _find_edf(self) -> None:
        """Under a penalty, the iterative solver leaves that until it is needed."""
        if self.solver == "iterative" and math.isnan(super().edf) and self._training:
            with self._rows(*self._training) as (call, data):
                model = call.context, data, self.family._handle, call.backend
                self._solve_edf(*model, self._training[1])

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
        choose("backend", backend, _core.BACKENDS)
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
