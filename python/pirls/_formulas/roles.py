"""The roles of a formula's variables: which are responses, and how the others make terms."""

from collections.abc import Container, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from pirls._data.tables import Table, is_frame
from pirls._errors import FormulaError, listing
from pirls._expressions.values import Numbers, Smooth, Values
from pirls._expressions.variable import Variable, parts_read
from pirls._formulas.formula import Doubts
from pirls._formulas.limits import check_factors
from pirls._formulas.overlap import refuse_overlap
from pirls._formulas.rank import Shape, Term, reduce_rank

_OTHER_ROWS = ("lag", "shift")


def _frame_columns(
    variable: Variable, columns: Container[str], outer: Mapping[str, Any]
) -> set[str]:
    frame = None if variable.is_code or variable.text in columns else outer.get(variable.text)
    return (
        {name for name in Table(frame).names if isinstance(name, str)} if is_frame(frame) else set()
    )


def _through_frames(
    variable: Variable, columns: Container[Hashable], outer: Mapping[str, Any]
) -> set[str]:
    """The columns that it reads from a frame of the caller's, as in `data["y"]`."""
    pairs = parts_read(variable, _OTHER_ROWS)
    return {name for base, name in pairs if base not in columns and is_frame(outer.get(base))}


def hidden_responses(
    response: Sequence[Variable], columns: Container[str], outer: Mapping[str, Any]
) -> set[str]:
    """The data's columns that a frame of responses from the caller's names has too."""
    names = {name for each in response for name in _frame_columns(each, columns, outer)}
    names |= {name for each in response for name in _through_frames(each, columns, outer)}
    return {name for name in names if name in columns}


def check_roles(
    response: Sequence[Variable],
    predictors: Sequence[Variable],
    columns: Container[Hashable],
    outer: Mapping[str, Any],
) -> None:
    """The predictors may read some of a response's columns, or its other rows, but not all."""
    read = {name for each in predictors for name in each.mentions(_OTHER_ROWS)}
    read |= {name for each in predictors for name in _through_frames(each, columns, outer)}
    for variable in response:
        names = {str(name) for name in variable.mentions(_OTHER_ROWS)}
        names |= _through_frames(variable, columns, outer)
        own = {name for name in names if name in columns}
        own = own or {name for name in names if getattr(outer.get(name), "ndim", 0) == 1}
        if own and own <= read:
            raise FormulaError(
                f"the response `{variable.text}` would be its own predictor, since the terms read "
                f"{listing(sorted(own))} too. Fix: leave that out of the terms, or if it is meant, "
                "compute the term beforehand as a column."
            )


def _is_constant(values: Values) -> bool:
    if not isinstance(values, Numbers) or len(values.columns) != 1:
        return False
    (column,) = values.columns.values()
    return bool(column[0] != 0 and np.all(column == column[0]))


def terms_of(
    shape: Shape, variables: Sequence[Variable], values: Sequence[Values], doubts: Doubts
) -> Sequence[Term]:
    """The terms of a formula, now that its variables are known to be numbers or factors."""
    for doubted, refusal in doubts:
        chosen = [each for name, each in zip(variables, values, strict=True) if name in doubted]
        if all(isinstance(each, Numbers) for each in chosen) and not any(map(_is_flag, chosen)):
            raise FormulaError(refusal)
    check_factors(shape, variables, values)
    terms = reduce_rank(shape, tuple(each.spans_intercept for each in values))
    used = sorted({k for _, members in terms for k, _ in members})
    refuse_overlap([variables[k] for k in used], [values[k] for k in used])
    if any(not members for _, members in terms):
        if any([variables[k].text for k, _ in members] == ["Intercept"] for _, members in terms):
            raise FormulaError(
                "the data's column 'Intercept' would have the name of the model's constant. Fix: "
                "rename it, write Q('Intercept'), or leave out the constant with `0 +`."
            )
        return terms
    if any(isinstance(each, Smooth) for each in values) and any(
        all(_is_constant(values[k]) for k, _ in members) for _, members in terms
    ):  # a column of the data is the intercept
        return [
            (scale, tuple((k, less or isinstance(values[k], Smooth)) for k, less in members))
            for scale, members in terms
        ]
    return terms


def _is_flag(values: Values) -> bool:
    """Its square is itself, and nothing is divided by it."""
    columns = values.columns.values() if isinstance(values, Numbers) else ()
    return all(((each == 0) | (each == 1)).all() for each in columns)
