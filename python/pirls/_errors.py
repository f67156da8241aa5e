"""Exceptions and warnings."""

import contextlib
import sys
import warnings
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextvars import ContextVar

_WORDING: ContextVar[tuple[tuple[str, str], ...]] = ContextVar("wording", default=())


@contextlib.contextmanager
def worded(phrases: Mapping[str, str]) -> Iterator[None]:
    """Replace those phrases in messages, for a caller whose arguments have other names."""
    token = _WORDING.set(tuple(phrases.items()))
    try:
        yield
    finally:
        _WORDING.reset(token)


def _reworded(message: str) -> str:
    for phrase, own in _WORDING.get():
        message = message.replace(phrase, own)
    return message


class Error(Exception):
    """The base of pirls's errors. `row` and `column` are the caller's own labels, or None.

    In `fit_many`, `model` is the label of the response concerned.
    """

    model: Hashable = None
    has_positions = False  # the core raised it, and its row and column are not labels yet

    def __init__(self, cause: str, *, row: Hashable = None, column: Hashable = None) -> None:
        self.cause = _reworded(cause)
        super().__init__(self.cause)
        self.row = row
        self.column = column

    def __str__(self) -> str:
        places = {"model": self.model, "row": self.row, "column": self.column}
        where = ", ".join(f"{kind} {quote(at)}" for kind, at in places.items() if at is not None)
        return f"{where}: {self.cause}" if where else self.cause


class ArgumentError(Error, ValueError):
    """The call is wrong: an unknown name, an unusable type, sizes that do not match."""


class DataError(Error, ValueError):
    """A value in the design, response or penalty is wrong."""


class LimitError(Error, ValueError):
    """A size is past one of the library's limits."""


class OutOfMemoryError(Error, MemoryError):
    """Host or device memory ran out."""


class NoGPUError(Error, RuntimeError):
    """There is no usable driver, device or NVRTC."""


class GPUError(Error, RuntimeError):
    """The device failed."""


class CompileError(Error, ValueError):
    """A custom family does not parse or compile."""


class StartError(Error, RuntimeError):
    """No coefficients were found at which the deviance is finite."""


class SourceError(Error, RuntimeError):
    """Data that comes in batches or parts could not be read, or changed between passes."""


class FormulaError(ArgumentError):
    """A formula does not parse, or one of its terms cannot be evaluated."""


# By pirls_status. Cancellation has no class: it raises whatever interrupted the fit.
STATUSES: dict[int, type[Error]] = {
    1: ArgumentError,
    2: DataError,
    3: LimitError,
    4: OutOfMemoryError,
    5: NoGPUError,
    6: GPUError,
    7: CompileError,
    8: StartError,
    10: SourceError,
}


class FitWarning(UserWarning):
    """The base of the warnings for a fit whose outcome is not `converged`."""


class BoundaryWarning(FitWarning):
    """The optimum has rows on the edge of the mean's range, or an infinite theta."""


class SeparationWarning(FitWarning):
    """The optimum is at infinity, and the fit holds the limits."""


class IterationLimitWarning(FitWarning):
    """The fit ran out of iterations."""


class StalledWarning(FitWarning):
    """No step lowers the objective, yet the optimality conditions do not hold."""


class AliasWarning(UserWarning):
    """The data do not determine a mean that was asked for, or a numeric column's coefficient."""


OUTCOMES: dict[str, type[FitWarning]] = {
    "boundary": BoundaryWarning,
    "separation": SeparationWarning,
    "iteration_limit": IterationLimitWarning,
    "stalled": StalledWarning,
}


def warn(message: str, category: type[Warning]) -> None:
    """Warn the first caller outside pirls."""
    frame, level = sys._getframe(), 1
    while frame.f_back and str(frame.f_globals.get("__package__")).partition(".")[0] == "pirls":
        frame, level = frame.f_back, level + 1
    warnings.warn(_reworded(message), category, stacklevel=level)


def quote(label: object) -> str:
    """A label as it reads in a message."""
    return repr(str(label)) if isinstance(label, str) else str(label)


LISTED = 8


def listing(labels: Sequence[object], total: int | None = None) -> str:
    """The first few labels, and a count of the rest, or of the rest of `total`."""
    shown, rest = ", ".join(map(quote, labels[:LISTED])), (total or len(labels)) - LISTED
    return f"{shown} and {rest} more" if rest > 0 else shown


def require(is_right: object, argument: str, value: object, fix: str) -> None:
    """Refuse an argument that is not of the kind that `fix` asks for."""
    if not is_right:
        raise ArgumentError(f"`{argument}` is {value!r:.60}. Fix: give {fix}.")


def truth(value: object, argument: str) -> bool:
    """Whether a switch is on. An array is neither on nor off."""
    try:
        return bool(value)
    except ValueError:
        raise ArgumentError(f"`{argument}` is an array. Fix: give True or False.") from None


def as_given(argument: str) -> str:
    """An argument as it reads in a message. An exposure is checked as the offset that it gives."""
    return "`offset` or `exposure`" if argument == "offset" else f"`{argument}`"


def choose(argument: str, value: str, options: tuple[str, ...]) -> int:
    """The position of `value` among the options of an argument."""
    try:
        return options.index(value)
    except ValueError:
        raise ArgumentError(
            f"`{argument}` is {value!r}. Fix: use one of {listing(options)}."
        ) from None
