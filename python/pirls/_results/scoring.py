"""Judging a fit on rows whose responses are known."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pirls import _core
from pirls._data.arrays import Floats
from pirls._data.design import Batch, Call, Design
from pirls._errors import ArgumentError
from pirls._inputs.arguments import count
from pirls._inputs.predictors import Further
from pirls._results import tails
from pirls._results.byrow import RESPONSE, ByRow
from pirls._results.calibration import bands_of
from pirls._results.factors import exposures
from pirls._results.heldout import batches_of, mean_deviance, on_host

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Scoring(ByRow):
    def _judged(
        self,
        new: Any,
        y: Any = None,
        *,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        unseen: str = "error",
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
    ) -> Iterable[Batch]:
        about = self._about.taking(unseen)
        further, offset = Further.of(designs, columns, about.offset_of(offset, exposure))
        if new is not None:
            return batches_of(about, new, y, weights, offset, further)
        if further.arrays or any(each is not None for each in (y, weights, offset)):
            raise ArgumentError("values by row were given without data. Fix: pass `new` too.")
        return self._training_batches()

    def score(
        self,
        new: Any,
        y: Any = None,
        *,
        weights: Any = None,
        offset: Any = None,
        exposure: Any = None,
        unseen: str = "error",
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
        backend: str = "auto",
    ) -> float:
        """The deviance of new rows per unit of their weight. Lower is better.

        Rows with a missing value are left out, and with unseen="nan" so are those that cannot be
        predicted.

        Args:
            y, weights: Values, or the names of columns. Those that the fit had by name are found
                in the new data, and otherwise the weights are equal.

        The other arguments are those of `predict`.
        """

        def deviances(design: Design, response: Any) -> Floats:
            with Call(design, backend, *response) as call:
                model = call.context, self, design.open(), self.family._handle, call.backend
                return _core.deviances(*model, response)

        given = {"weights": weights, "offset": offset, "exposure": exposure}
        batches = self._judged(new, y, unseen=unseen, designs=designs, columns=columns, **given)
        return float(mean_deviance(batches, deviances, unseen == "nan"))

    def calibration(
        self, new: Any = None, y: Any = None, *, bands: int = 10, level: float = 0.95, **given: Any
    ) -> pd.DataFrame:
        """The actual and the expected response, in bands of equal exposure by predicted rate.

        A row's exposure is its weight, under the log link times exp(offset). `lower` and `upper`
        are an interval for the actual rate. A response of classes has bands for each class.

        Args:
            new: By default, the training rows.
            y, **given: As for `score`.
        """
        if self.family.columns:
            raise ArgumentError(
                "the family reads further columns, so its response is not comparable with its "
                "mean. Fix: use score(), or plot() for quantile residuals."
            )
        parts = []
        for batch in self._judged(new, y, **given):
            design, (response, _, shift) = batch
            (means,), is_open = self._predict_design(design, shift, RESPONSE, False, "auto")
            means[..., is_open] = np.nan
            vectors = on_host(response, design.rows, 0), *exposures(self._about, batch)
            parts.append(np.vstack([*vectors, means]))
        actual, weights, exposure, *each = np.hstack(parts) if parts else np.empty((4, 0))
        rest = weights, exposure, count(bands, "bands"), tails.quantile(level, np.inf)
        if not self.classes:
            return bands_of(actual, each[0], *rest)
        tables = [bands_of(1.0 * (actual == k), means, *rest) for k, means in enumerate(each)]
        return pd.concat(tables, keys=self.classes, names=["class"])

    def plot_calibration(self, new: Any = None, y: Any = None, **given: Any) -> "Figure":
        """Actual against expected, by band of prediction. The arguments are `calibration`'s."""
        from pirls._results.plots import calibration_plot

        return calibration_plot(self.calibration(new, y, **given))
