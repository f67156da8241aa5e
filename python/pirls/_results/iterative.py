"""Standard errors of a fit that holds no covariance. Each takes a solve on the training rows."""

import math
from collections.abc import Mapping, Sequence

from pirls import _core
from pirls._errors import ArgumentError

# So many are worked out without being named.
FEW = 16

_LARGE = 256


def check_named(fit: _core.Fit, count: int) -> None:
    """For a covariance of all the columns."""
    if fit.solver == "iterative" and count > FEW:
        raise ArgumentError(
            f"the fit was made by the iterative solver, so each of its {count:,} columns would "
            'take a solve. Fix: name those that you need in `columns`, or fit with solver="direct".'
        )


def long_run(names: Sequence[str], large: Mapping[str, range]) -> dict[str, range]:
    """All the columns as one term, if they are many and no term of theirs is large."""
    if large or len(names) < _LARGE:
        return dict(large)
    return {f"{names[0]} to {names[-1]}": range(len(names))}


def notes(fit: _core.Fit) -> tuple[str, ...]:
    if fit.solver != "iterative":
        return ()
    lines = (
        "Fitted by conjugate gradients. Standard errors for every column would cost more than the",
        "fit, so they are computed on request: name columns in summary(), coef_table() or cov().",
    )
    if math.isnan(fit.edf):
        return *lines, "The degrees of freedom were not asked for while it had its training data."
    if math.isnan(fit.df_loglik):
        return *lines, "The effective degrees of freedom are an estimate, too rough for an AIC."
    return lines
