"""From the values of a model's variables to the core's blocks and the names of their columns."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from operator import methodcaller
from typing import Any, NamedTuple

import numpy as np
from formulaic.transforms.contrasts import CustomContrasts, TreatmentContrasts
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import INTERCEPT, Block, column_blocks, packed
from pirls._data.levels import Levels
from pirls._data.names import Labels, Names, TermNames
from pirls._errors import FormulaError, listing
from pirls._expressions.values import Factor, Mask, Numbers, Smooth, Values
from pirls._formulas.limits import Size, check_sizes
from pirls._formulas.rank import Term
from pirls._formulas.smooths import smooth_block

_MOST_CELLS = 8192  # of a block with contrasts, which the core holds as a matrix
_ONE = Levels([""])
_INTERCEPT = TermNames("Intercept", [Labels(_ONE, "Intercept")])


class _Part(NamedTuple):
    """The columns of one variable in a term."""

    name: str
    labels: Labels
    values: Any
    reduced: bool
    reference: int | None = None  # only for indicators: the level without one, or -1

    def coding(self) -> NDArray[np.float64]:
        """Of a factor with contrasts: levels by columns."""
        try:
            matrix = self.values.contrasts.get_coding_matrix([*self.values.levels], self.reduced)
        except ValueError as error:
            raise _unsuited(self.name, self.values, error) from error
        return np.asarray(matrix, np.float64)

    def columns(self) -> list[NDArray[Any]]:
        if isinstance(self.values, Factor):
            return list(self.coding().T.take(self.values.codes, axis=1))
        columns = self.values.columns.items()
        return [x for name, x in columns if not (self.reduced and name == self.values.redundant)]


def _unsuited(name: str, factor: Factor, error: ValueError) -> FormulaError:
    return FormulaError(
        f"the contrasts do not suit the levels {listing(factor.levels)} ({error}). "
        "Fix: write them for those levels.",
        column=name,
    )


def _factor_part(name: str, factor: Factor, reduced: bool) -> _Part:
    contrasts, levels = factor.contrasts, factor.levels
    if reduced and len(levels) == 1:
        fields, reference = Levels([]), 0
    elif not reduced and not isinstance(contrasts, CustomContrasts):
        fields, reference = levels, -1
    elif isinstance(contrasts, TreatmentContrasts):
        reference = contrasts._find_base_index(levels)
        fields = levels.without(reference)
    else:
        fields, reference = Levels(contrasts.get_coding_column_names(levels, reduced)), None
    before, _, after = contrasts.get_factor_format(levels, reduced).partition("{field}")
    return _Part(name, Labels(fields, before.format(name=name), after), factor, reduced, reference)


def _part(name: str, values: Values, reduced: bool) -> _Part:
    if isinstance(values, Smooth):
        assert values.spline
        return _Part(name, Labels(values.spline.fields(reduced), f"{name}[", "]"), values, reduced)
    if isinstance(values, Numbers):
        names = [each for each in values.columns if not (reduced and each == values.redundant)]
        labels = Labels(_ONE, names[0]) if len(names) == 1 else Labels(Levels(names))
        return _Part(name, labels, values, reduced)
    try:
        return _factor_part(name, values, reduced)
    except ValueError as error:
        raise _unsuited(name, values, error) from error


def _size(parts: list[_Part]) -> Size:
    columns, cells, is_cells = 1, 1, False
    for part in parts:
        columns *= (width := len(part.labels.fields))
        if part.reference is not None:
            cells, is_cells = cells * width, True
    return Size(":".join([part.name for part in parts]), columns, cells if is_cells else 0)


def _names(term: str, parts: list[_Part]) -> TermNames:
    """Indicators vary fastest, as they do in the core's blocks, wherever the term has them."""
    if len(parts) < 2:
        return TermNames(term, [parts[0].labels]) if parts else _INTERCEPT
    order = sorted(range(len(parts)), key=lambda k: parts[k].reference is None)
    return TermNames(term, [part.labels for part in parts], order)


def _product(columns: Sequence[NDArray[Any]], scale: float, rows: int) -> NDArray[Any] | None:
    if scale == 1 and len(columns) < 2:
        return columns[0] if columns else None
    return functools.reduce(np.multiply, columns, np.full(rows, scale, np.float64))


def _smooth(smooth: _Part, is_alone: bool) -> Block:
    if not is_alone:
        raise FormulaError(
            "a smooth cannot be multiplied. Fix: write s(x, by=z), or te(x, z).", column=smooth.name
        )
    return smooth_block(smooth.values, smooth.reduced, smooth.name)


def _coded(parts: list[_Part]) -> list[_Part]:
    """The factors that stay as codes, in the order in which their columns vary.

    Contrasts are written out if they have few columns for their levels, and so are any after those
    or after several columns of numbers.
    """
    coded = [part for part in parts if part.reference is not None]
    cells = math.prod([len(part.labels.fields) for part in coded])
    for part in parts:
        width = len(part.labels.fields)
        if part.reference is not None or (isinstance(part.values, Numbers) and width == 1):
            continue
        if not isinstance(part.values, Factor) or len(coded) == _core.MAX_FACTORS:
            break
        cells *= (levels := len(part.values.levels))
        if levels > 4 * width or cells > _MOST_CELLS:
            break
        coded.append(part)
    return coded


def _factor(part: _Part) -> tuple[_core.Tensor, int, int, _core.Tensor | None]:
    codes, levels = packed(part.values.codes), len(part.values.levels)
    if part.reference is None:
        return codes, levels, -1, packed(part.coding().T)
    if part.reference < 0 and part.values.has_blank:
        return codes, levels + 1, levels, None
    return codes, levels, part.reference, None


def coding_of(name: str, factor: Factor, reduced: bool) -> NDArray[Any]:
    """Levels by columns, or for indicators the column of each level, which is -1 for none."""
    if (part := _part(name, factor, reduced)).reference is None:
        return part.coding()
    columns = np.arange(len(factor.levels))
    if part.reference >= 0:
        columns[part.reference :] -= 1
        columns[part.reference] = -1
    return columns


def _pieces(parts: list[_Part], scale: float, rows: int) -> Iterator[Block | NDArray[Any]]:
    """The blocks of one term, with plain numeric columns left as arrays."""
    if smooths := [part for part in parts if isinstance(part.values, Smooth)]:
        yield _smooth(smooths[0], len(parts) == 1 and scale == 1)
        return
    coded = _coded(parts)
    factors = [*map(_factor, coded)]
    others = [part.columns() for part in parts if not any(part is each for each in coded)]
    for columns in itertools.product(*others[::-1]):
        number = _product(columns[::-1], scale, rows)
        if factors:
            yield methodcaller("add_factors", factors, None if number is None else packed(number))
        else:
            yield INTERCEPT if number is None else number


def build(
    terms: Sequence[Term], labels: Sequence[str], values: Sequence[Values], rows: int
) -> tuple[list[Block], Names, Mask]:
    """The blocks of a design, the names of its columns, and which of them involve a number."""
    members = dict.fromkeys(member for _, each in terms for member in each)
    known = {(k, reduced): _part(labels[k], values[k], reduced) for k, reduced in members}
    by_term = [[known[member] for member in each] for _, each in terms]
    check_sizes(sizes := [_size(parts) for parts in by_term])
    names, numeric = [], []
    pieces: list[Block | NDArray[Any]] = []
    for (scale, _), parts, size in zip(terms, by_term, sizes, strict=True):
        names.append(_names(size.term, parts))
        numeric.append(not all(isinstance(part.values, Factor) for part in parts))
        pieces += _pieces(parts, scale, rows) if size.columns else ()
    blocks: list[Any] = []
    for is_column, run in itertools.groupby(pieces, lambda piece: isinstance(piece, np.ndarray)):
        run_pieces: list[Any] = list(run)
        blocks += column_blocks(run_pieces) if is_column else run_pieces
    return blocks, Names(names), np.array(numeric, bool).repeat([each.columns for each in sizes])
