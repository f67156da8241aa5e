"""An exposure, which is an offset on the log scale."""

from typing import Any

import numpy as np
import pandas as pd

from pirls._errors import DataError


class Exposure(str):
    """The name of a column, or an expression, whose log is the offset."""

    __slots__ = ()


def log_exposure(values: Any, labels: Any = None) -> Any:
    """The log of a negative one would pass for a missing value. `labels` are those of the rows."""
    if np.any(negative := np.asarray(values, np.float64) < 0):
        labels = values.index if isinstance(values, pd.Series) else labels
        rows = np.nonzero(np.atleast_1d(negative))[0][:1]
        raise DataError(
            f"an exposure is {np.asarray(values, np.float64)[negative].flat[0]:g}. Fix: correct or "
            "drop the rows in which it is negative.",
            row=None if labels is None else labels[rows].tolist()[0],
        )
    with np.errstate(divide="ignore"):
        return np.log(values)
