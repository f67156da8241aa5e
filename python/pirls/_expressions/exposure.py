"""An exposure, which is an offset on the log scale."""

from typing import Any

import numpy as np

from pirls._errors import DataError


class Exposure(str):
    """The name of a column, or an expression, whose log is the offset."""

    __slots__ = ()


def log_exposure(values: Any) -> Any:
    """The log of a negative one would pass for a missing value."""
    if np.any(negative := np.asarray(values, np.float64) < 0):
        raise DataError(
            f"an exposure is {np.asarray(values, np.float64)[negative].flat[0]:g}. Fix: correct or "
            "drop the rows in which it is negative."
        )
    with np.errstate(divide="ignore"):
        return np.log(values)
