"""Telling numbers that were read as text, because of a stray entry, from the levels of a factor."""

import re
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pirls._data.coding import looked_up
from pirls._data.levels import FEW, Levels
from pirls._errors import DataError, quote

_DIGIT = re.compile(r"\d")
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


def _are_numbers(levels: Levels) -> NDArray[np.bool_]:
    if getattr(levels.values, "inferred_type", None) == "string":
        return np.asarray(levels.values.str.fullmatch(_NUMBER.pattern), bool)
    return np.array([_is_number(level) for level in levels], bool)


def first_stray(codes: NDArray[Any], levels: Levels, index: Any) -> Stray | None:
    """The first row that is not a number."""
    row = 0
    if not len(codes) or codes[0] < 0 or _is_number(levels[codes[0]]):
        if not (is_word := np.append(~_are_numbers(levels), False)).any():
            return None
        row = int(looked_up(is_word, codes).argmax())
    label = index[row]
    return Stray(label.item() if isinstance(label, np.generic) else label, levels[codes[row]])


def check_strays(levels: Levels, stray: Stray | None, name: Hashable) -> None:
    """Digits alone may be codes, and so may numbers among as many words."""
    sample = [*levels[:: len(levels) // FEW + 1]]  # which speaks for the rest
    if not any(map(_DIGIT.search, map(str, sample))):
        return
    numbers = [str(level) for level in sample if _is_number(level)]
    words = [str(level) for level in sample if not _is_number(level)]
    if stray and len(sample) < len(levels):
        words.append(str(stray.value))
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
