"""Actual against expected responses, by band of prediction."""

import numpy as np
import pandas as pd

from pirls._data.arrays import Floats
from pirls._errors import DataError

_FEWEST_ROWS = 30  # of equal size, whose residuals give a standard error


def bands_of(
    y: Floats, means: Floats, weights: Floats, exposures: Floats, count: int, reach: float
) -> pd.DataFrame:
    """Bands of about equal exposure, in which equal predictions stay together.

    The interval is `reach` robust standard errors of the band's actual rate on either side.
    """
    used = np.isfinite(means) & (weights * exposures > 0)
    if not used.any():
        raise DataError("no row has a prediction and a weight. Fix: give complete rows.")
    y, means, weights, exposures = (each[used] for each in (y, means, weights, exposures))
    rates = (means / exposures).astype(np.float32)  # whose rounding would split equal ones
    order = np.argsort(rates)
    shares = np.cumsum((weights * exposures)[order])
    ends = np.searchsorted(shares, shares[-1] * np.arange(1, count) / count * (1 - 1e-12))
    bands = np.unique(np.searchsorted(rates[order[ends]], rates), return_inverse=True)[1]
    exposure, expected, actual, squares = (
        np.bincount(bands, weights * each).astype(np.float64)
        for each in (exposures, means, y, weights * (y - means) ** 2)
    )
    expected, actual, margin = (
        each / exposure for each in (expected, actual, reach * squares**0.5)
    )
    margin[exposure**2 < _FEWEST_ROWS * np.bincount(bands, (weights * exposures) ** 2)] = np.nan
    with np.errstate(divide="ignore", invalid="ignore"):
        table = {
            "exposure": exposure,
            "expected": expected,
            "actual": actual,
            "ratio": actual / expected,
        }
    table |= {"lower": actual - margin, "upper": actual + margin}
    return pd.DataFrame(table, pd.RangeIndex(1, len(exposure) + 1, name="band"))
