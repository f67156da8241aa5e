"""From the values of a model's variables to the core's blocks and the names of their columns."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from operator import methodcaller
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import scipy.sparse
from formulaic import ModelSpec, SimpleFormula
from formulaic.parser import types as syntax
from formulaic.transforms.contrasts import CustomContrasts, TreatmentContrasts
from numpy.typing import NDArray

from pirls._data.arrays import INTERCEPT, Block, column_blocks, packed, sparse_block
from pirls._errors import DataError, FormulaError, LimitError, listing
from pirls._expressions.values import Factor, Numbers, Smooth, Values

MAX_COLUMNS = 32768  # PIRLS_MAX_COLUMNS, checked here before so many names are built

# A scale, and the variables that it multiplies: each a position, and whether to drop a column.
Term: TypeAlias = tuple[float, tuple[tuple[int, bool], ...]]

# For each term of a formula: positions among the variables, and literals.
Shape: TypeAlias = tuple[tuple[int | str, ...], ...]


@functools.lru_cache(maxsize=128)
def reduce_rank(terms: Shape, spans_intercept: tuple[bool, ...]) -> tuple[Term, ...]:
    """Have formulaic lay out a model of the same shape on two rows of stand-in variables."""

    def stand_in(factor: int | str) -> syntax.Factor:
        if isinstance(factor, str):
            return syntax.Factor(factor, eval_method="literal")
        return syntax.Factor(f"v{factor}", eval_method="lookup")

    factor, number = pd.Categorical([0, 1]), np.zeros(2)
    rows = {f"v{k}": factor if spans else number for k, spans in enumerate(spans_intercept)}
    formula = SimpleFormula([syntax.Term(map(stand_in, term)) for term in terms], _ordering="none")
    spec = ModelSpec(formula=formula, output="numpy")
    structure = spec.get_model_matrix(pd.DataFrame(rows, index=[0, 1])).model_spec.structure
    return tuple(
        (float(part.scale), tuple((int(f.factor.expr[1:]), f.reduced) for f in part.factors))
        for term in structure or ()
        for part in term.scoped_terms
    )


class _Indicators(NamedTuple):
    names: list[str]
    codes: NDArray[Any]
    levels: int
    reference: int


class _Contrasted(NamedTuple):
    names: list[str]
    codes: NDArray[Any]
    coding: NDArray[np.float64]  # levels by columns

    @property
    def columns(self) -> list[NDArray[Any]]:
        return list(self.coding.T.take(self.codes, axis=1))


class _Columns(NamedTuple):
    names: list[str]
    columns: list[NDArray[Any]]


_Part: TypeAlias = _Indicators | _Contrasted | _Columns


def _encode_factor(name: str, factor: Factor, reduced: bool) -> _Part:
    contrasts, levels = factor.contrasts, factor.levels
    if reduced and len(levels) == 1:
        return _Columns([], [])
    pattern = contrasts.get_factor_format(levels, reduced)
    fields = contrasts.get_coding_column_names(levels, reduced)
    names = [pattern.format(name=name, field=field) for field in fields]
    if not reduced and not isinstance(contrasts, CustomContrasts):
        return _Indicators(names, factor.codes, len(levels), -1)
    if isinstance(contrasts, TreatmentContrasts):
        reference = levels.index(contrasts.get_drop_field(levels, False))
        return _Indicators(names, factor.codes, len(levels), reference)
    coding = np.asarray(contrasts.get_coding_matrix(levels, reduced), np.float64)
    return _Contrasted(names, factor.codes, coding)


def _encode(name: str, values: Numbers | Factor, reduced: bool) -> _Part:
    if isinstance(values, Numbers):
        names = [each for each in values.columns if not (reduced and each == values.redundant)]
        return _Columns(names, [values.columns[each] for each in names])
    try:
        return _encode_factor(name, values, reduced)
    except ValueError as error:
        raise FormulaError(
            f"the contrasts do not suit the levels {listing(values.levels)} ({error}). "
            "Fix: write them for those levels.",
            column=name,
        ) from error


def _combinations(choices: Sequence[Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    """One from each, the first varying fastest."""
    return (each[::-1] for each in itertools.product(*choices[::-1]))


def _product(columns: Sequence[NDArray[Any]], scale: float, rows: int) -> NDArray[Any] | None:
    if scale == 1 and len(columns) < 2:
        return columns[0] if columns else None
    return functools.reduce(np.multiply, columns, np.full(rows, scale, np.float64))


def _names(parts: list[_Part]) -> list[str]:
    """Indicators vary fastest, as they do in the core's blocks, wherever the term has them."""
    order = sorted(range(len(parts)), key=lambda k: not isinstance(parts[k], _Indicators))
    back = [order.index(k) for k in range(len(parts))]
    chosen = _combinations([parts[k].names for k in order])
    return [":".join(each[k] for k in back) if parts else "Intercept" for each in chosen]


def _pieces(parts: list[_Part], scale: float, rows: int) -> Iterator[Block | NDArray[Any]]:
    """The blocks of one term, with plain numeric columns left as arrays."""
    match parts:
        case [_Contrasted(_, codes, coding)] if np.count_nonzero(coding) * 4 < coding.size:
            yield sparse_block(scipy.sparse.csr_array(scale * coding)[codes])
            return
    factors = [
        (packed(p.codes), p.levels, p.reference) for p in parts if isinstance(p, _Indicators)
    ]
    for columns in _combinations([p.columns for p in parts if not isinstance(p, _Indicators)]):
        number = _product(columns, scale, rows)
        if factors:
            yield methodcaller("add_factors", factors, None if number is None else packed(number))
        else:
            yield INTERCEPT if number is None else number


def _smooth(name: str, values: Smooth, term: Term) -> tuple[Block, list[str]]:
    scale, ((_, reduced), *others) = term
    if others or scale != 1 or values.spline is None:
        raise FormulaError("a smooth cannot be multiplied. Fix: add it on its own.", column=name)
    if np.isinf(values.x).any():
        raise DataError("a value is infinite. Fix: drop such rows.", column=name)
    names = [f"{name}[{j}]" for j in values.spline.kept(reduced)]
    return sparse_block(values.spline.basis(values.x, reduced)), names


def build(
    terms: Sequence[Term], labels: Sequence[str], values: Sequence[Values], rows: int
) -> tuple[list[Block], list[str], list[bool]]:
    """The blocks of a design, the names of its columns, and which of them involve a number."""
    names: list[str] = []
    numeric: list[bool] = []
    pieces: list[Block | NDArray[Any]] = []
    for scale, variables in terms:
        chosen: list[tuple[str, Any, bool]] = [(labels[k], values[k], r) for k, r in variables]
        if smooths := [(label, each) for label, each, _ in chosen if isinstance(each, Smooth)]:
            block, own = _smooth(*smooths[0], (scale, variables))
            pieces.append(block)
            names += own
            numeric += [True] * len(own)
            continue
        parts = [_encode(*each) for each in chosen]
        width = math.prod(len(part.names) for part in parts)
        if len(names) + width > MAX_COLUMNS:
            raise LimitError(
                f"its {width} columns take the design past the limit of {MAX_COLUMNS}. "
                "Fix: pool rare levels, or convert it to numbers if that is what it holds.",
                column=":".join(labels[k] for k, _ in variables),
            )
        names += _names(parts)
        numeric += [not all(isinstance(each, Factor) for _, each, _ in chosen)] * width
        pieces += _pieces(parts, scale, rows)
    blocks: list[Any] = []
    for is_column, run in itertools.groupby(pieces, lambda piece: isinstance(piece, np.ndarray)):
        members: list[Any] = list(run)
        blocks += column_blocks(members) if is_column else members
    return blocks, names, numeric
