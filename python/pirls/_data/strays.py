"""Telling numbers that were read as text, because of a stray entry, from the levels of a factor."""

import re
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pirls._errors import DataError, quote

_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
_MISSPELT = re.compile(r"[^\w(\[]*\d+([,.' ]\d{3})*([.,]\d+)?[^\w+]*")  # 1,5 or $1,200 or 12%
_PLACEHOLDER = re.compile(r"\W*(n/?a|n\.a|nan|nat|null|none|missing|unknown|inf)?\W*", re.I)
_BAND = re.compile(r"[<>]=? ?[\d.]+|[\d.]+ ?(\+|(or )?more|- ?[\d.]+)")
_FEW = 10  # so many numbers may be grades, beside a band such as "3+"


class Stray(NamedTuple):
    row: Hashable
    value: Any


def _is_number(level: Any) -> bool:
    if isinstance(level, str):
        return _NUMBER.fullmatch(level) is not None
    return isinstance(level, int | float | np.number)


def first_stray(codes: NDArray[Any], levels: Sequence[Any], index: Any) -> Stray | None:
    """The first row that is not a number."""
    words = [k for k, level in enumerate(levels) if not _is_number(level)]
    if not words:
        return None
    is_word = np.zeros(len(levels) + 1, bool)
    is_word[words] = True
    row = 0 if len(codes) and is_word[codes[0]] else int(is_word[codes].argmax())
    return Stray(index[row : row + 1].tolist()[0], levels[codes[row]])


def check_strays(levels: Sequence[Any], stray: Stray | None, name: Hashable) -> None:
    """Digits alone may be codes, and so may numbers among as many words."""
    numbers = [str(level) for level in levels if _is_number(level)]
    words = [str(level) for level in levels if not _is_number(level)]
    factor = "If the values are labels, write C() round it in the formula, or make it categorical."
    if stray is None:
        if len(numbers) > _FEW and any("." in each for each in numbers):
            raise DataError(
                f"it holds numbers as text, such as {quote(numbers[0])}. Fix: convert it with "
                f"pd.to_numeric. {factor}",
                column=name,
            )
        return
    is_few = len(numbers) <= _FEW if numbers else len(words) <= _FEW
    if is_few and (not numbers or all(map(_BAND.fullmatch, words))):
        return
    misspelt = sum(_MISSPELT.fullmatch(each) is not None for each in words)
    gaps = sum(_PLACEHOLDER.fullmatch(each) is not None for each in words)
    if len(numbers) + misspelt > len(words) - misspelt - gaps:
        raise mixed(stray, name, factor)


def mixed(stray: Stray, name: Hashable, otherwise: str = "") -> DataError:
    return DataError(
        f"it mixes numbers with strings such as {quote(stray.value)}. Fix: correct them, or make "
        f"them missing with pd.to_numeric(errors='coerce'). {otherwise}".rstrip(),
        row=stray.row,
        column=name,
    )
