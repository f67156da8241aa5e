"""The likelihood-ratio test of two fits."""

import math
from typing import NamedTuple

from scipy import special

from pirls import _core
from pirls._errors import ArgumentError
from pirls._results import Fit


class Comparison(NamedTuple):
    """A likelihood-ratio test: "chi2" on `df`, or "F" on `df` and `df_residual`."""

    test: str
    statistic: float
    df: float
    df_residual: float
    p_value: float


def compare(smaller: Fit, larger: Fit) -> Comparison:
    """The likelihood-ratio test of two fits to the same rows, `smaller` nested in `larger`.

    It is an F test where the dispersion is estimated, and a chi-squared test where it is fixed.
    """
    if not (isinstance(smaller, Fit) and isinstance(larger, Fit)):
        raise ArgumentError("only two fits can be compared. Fix: pass results of `fit` or `glm`.")
    statistic, df = _core.compare(smaller, larger)
    # The core sees only sums of the responses, which other rows of zeros and ones may share.
    kept = [fit._training[0].kept for fit in (smaller, larger) if fit._training]
    masks = [each for each in kept if each is not None]
    if len(masks) == 2 and len(masks[0]) == len(masks[1]) and (masks[0] != masks[1]).any():
        raise ArgumentError(
            "the fits dropped different rows for missing values. Fix: drop those of both first."
        )
    if math.isinf(larger.df_test):
        p_value = special.chdtrc(df, max(statistic, 0))
        return Comparison("chi2", statistic, df, larger.df_residual, float(p_value))
    p_value = special.fdtrc(df, larger.df_test, max(statistic / df, 0))
    return Comparison("F", statistic / df, df, larger.df_residual, float(p_value))
