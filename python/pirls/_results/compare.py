"""The likelihood-ratio test of two fits."""

from pirls import _core
from pirls._errors import ArgumentError
from pirls._results.fit import Fit
from pirls._results.nesting import check_nested, check_same_columns
from pirls._results.tails import Comparison, comparison


def _by_rows(smaller: Fit, larger: Fit) -> tuple[float, float]:
    (small, small_response), (large, large_response) = smaller._trained_on(), larger._trained_on()
    masks = [each.kept for each in (small, large) if each.kept is not None]
    if len(masks) == 2 and small.index.equals(large.index) and (masks[0] != masks[1]).any():
        raise ArgumentError(
            "the fits dropped different rows for missing values. Fix: drop those of both first."
        )
    with (
        smaller._rows(small, small_response) as (_, small_data),
        larger._rows(large, large_response) as (call, large_data),
    ):
        pair = (smaller, small_data, small_response), (larger, large_data, large_response)
        return _core.compare_nested(call.context, *pair, larger.family._handle, call.backend)


def compare(smaller: Fit, larger: Fit) -> Comparison:
    """The likelihood-ratio test of two fits to the same rows, `smaller` nested in `larger`.

    It is an F test where the dispersion is estimated, and a chi-squared test where it is fixed.
    Fits with Firth's penalty get the penalized ratio. Fits that are not nested are refused.
    """
    if not (isinstance(smaller, Fit) and isinstance(larger, Fit)):
        raise ArgumentError("only two fits can be compared. Fix: pass results of `fit` or `glm`.")
    fits = smaller, larger
    for fit in fits:
        fit._find_edf()
    if all(fit._training and fit._training[0].in_memory and not fit._absorption() for fit in fits):
        statistic, df = _by_rows(smaller, larger)
    else:
        statistic, df = _core.compare(smaller, larger)
        check_nested(smaller._about, larger._about)
        check_same_columns(smaller, larger)
    return comparison(statistic, df, larger.df_test, larger.df_residual)
