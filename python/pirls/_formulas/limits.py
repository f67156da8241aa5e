"""Refusing a design that is too wide, before any of it is built."""

from collections.abc import Sequence
from typing import NamedTuple

from formulaic.transforms.contrasts import TreatmentContrasts

from pirls import _core
from pirls._errors import LimitError
from pirls._expressions.values import Factor, Values
from pirls._expressions.variable import Variable
from pirls._formulas.rank import Shape


class Size(NamedTuple):
    term: str
    columns: int
    cells: int  # of them, those that are one factor or interaction to the core


def too_many_terms(text: str, count: int, is_exact: bool) -> LimitError:
    text = text if len(text) <= 60 else f"{text[:28]} ... {text[-28:]}"
    return LimitError(
        f"`{text}` makes {'' if is_exact else 'up to '}{count:,} terms, past the limit of "
        f"{_core.MAX_COLUMNS:,} columns. Fix: give it fewer variables, or write out the "
        "interactions that are wanted."
    )


def _is_treated(factor: Factor) -> bool:
    return isinstance(factor.contrasts, TreatmentContrasts) and len(factor.levels) > 1


def check_factors(shape: Shape, variables: Sequence[Variable], values: Sequence[Values]) -> None:
    """Contrasts other than treatment can be written out, and so do not count."""
    coded = {k for k, each in enumerate(values) if isinstance(each, Factor) and _is_treated(each)}
    for term in shape if len(coded) > _core.MAX_FACTORS else ():
        if (count := len(coded.intersection(term))) > _core.MAX_FACTORS:
            raise LimitError(
                f"it has {count} factors, past the limit of {_core.MAX_FACTORS} in an interaction. "
                "Fix: combine some into one column, as data.groupby(columns).ngroup() does.",
                column=":".join(str(variables[k].text) for k in term if isinstance(k, int)),
            )


def check_sizes(sizes: Sequence[Size]) -> None:
    """Factors and interactions have a limit each. Other columns are written out, and share one."""
    total = sum(each.columns for each in sizes)
    if total <= _core.MAX_COLUMNS:
        return
    widest = max(sizes, key=lambda each: each.cells)
    if widest.cells > _core.MAX_LEVELS:
        raise LimitError(
            f"it has {widest.cells:,} columns, past the limit of {_core.MAX_LEVELS:,} for one "
            "factor or interaction. Fix: pool rare levels. If few of an interaction's cells occur, "
            "make a factor of those, as data.groupby(columns).ngroup() does.",
            column=widest.term,
        )
    if total > _core.MAX_WIDTH:
        raise LimitError(
            f"the design has {total:,} columns, and the limit is {_core.MAX_WIDTH:,}. Fix: pool "
            "rare levels, or absorb the large factors, as in y ~ x | a + b."
        )
    written = total - sum(each.cells for each in sizes)
    if written <= _core.MAX_COLUMNS:
        return
    most = max(sizes, key=lambda each: each.columns - each.cells)
    columns = most.columns - most.cells
    size = (
        f"the design has {written:,} columns that are not the levels of factors, and the limit is "
        f"{_core.MAX_COLUMNS:,}"
    )
    if columns < max(written - _core.MAX_COLUMNS, _core.MAX_COLUMNS // 8):
        raise LimitError(
            f"{size}. They come from {len(sizes):,} terms, such as `{most.term}` with "
            f"{columns:,}. Fix: give fewer variables or interactions."
        )
    raise LimitError(
        f"it has {columns:,} columns, so {size}. Fix: leave the term out, pool its rare levels, or "
        "convert it to numbers if that is what it holds. A large factor needs treatment contrasts.",
        column=most.term,
    )
