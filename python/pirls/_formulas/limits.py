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
    factors: tuple[str, ...]  # if it has nothing but indicators, their variables, widest first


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
    """The widest factor or interaction has a limit of its own, and the rest share one."""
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
    if (excess := total - widest.cells - _core.MAX_COLUMNS) <= 0:
        return
    rest = [(each.columns - each.cells * (each is widest), each.term) for each in sizes]
    columns, term = max(rest, key=lambda each: each[0])
    size = f"the design has {total:,} columns, and the limit is {_core.MAX_COLUMNS:,}"
    size += f" beside those of its widest factor, `{widest.term}`" if widest.cells else ""
    if columns < max(excess, _core.MAX_COLUMNS // 8):
        raise LimitError(
            f"{size}. They come from {len(sizes):,} terms, such as `{term}` with {columns:,}. "
            "Fix: give fewer variables or interactions."
        )
    fix = (
        "leave the term out, pool its rare levels, or convert it to numbers if that is what it "
        "holds. Only one factor may be large, and only with treatment contrasts, unless they are "
        "absorbed, as in y ~ x | a + b"
    )
    second = next(each for each in sizes if each.term == term)
    part, whole = sorted([second, widest], key=lambda each: len(each.factors))
    if part.factors and {*part.factors} < {*whole.factors}:
        fix = (
            f"write `{':'.join(whole.factors)}` in that order and without `{part.term}`, which "
            "gives the same fitted values"
        )
    raise LimitError(f"it has {columns:,} columns, so {size}. Fix: {fix}.", column=term)
