"""Formulas. formulaic parses them and decides which factors lose a level; it sees no data."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import types as syntax
from numpy.typing import NDArray

from pirls._design import Design
from pirls._errors import DataError, FormulaError, listing, quote
from pirls._recipe import Recipe, check_rows, drop_missing, one_column, total_offset
from pirls._scope import Scope, Variable, argument
from pirls._tables import Table
from pirls._terms import Term
from pirls._values import Factor, Values

_BINOMIAL = ("binomial", "quasibinomial")

# What the parser is told that a column named 1 is called, lest it merge that with the intercept.
_ONE = "1\N{WORD JOINER}"


class _Parsed(NamedTuple):
    response: tuple[Variable, ...]
    variables: tuple[Variable, ...]
    offsets: tuple[Variable, ...]
    terms: tuple[tuple[int | str, ...], ...]  # positions among the variables, and literals


class Model(NamedTuple):
    """All that a formula and its data give to a fit."""

    design: Design
    recipe: Recipe
    y: NDArray[Any]
    weights: NDArray[Any] | None
    offset: NDArray[Any] | None
    event: str | None  # the level that counts as 1, if the response is a factor


def _variable(factor: syntax.Factor) -> Variable:
    is_code = factor.eval_method is syntax.Factor.EvalMethod.PYTHON
    return Variable(factor.expr.replace(_ONE, "1"), is_code)


def _sides(formula: str, columns: tuple[str, ...]) -> tuple[SimpleFormula, SimpleFormula]:
    context = {"__formulaic_variables_available__": [_ONE if c == "1" else c for c in columns]}
    try:
        parsed = Formula.from_spec(formula.replace("`1`", f"`{_ONE}`"), context=context)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise FormulaError(
            f"the formula {formula!r} does not parse: {reason}. Fix: correct it; a column name "
            "with spaces or operators goes in backticks."
        ) from error
    left, right = getattr(parsed, "lhs", None), getattr(parsed, "rhs", None)
    if not (isinstance(left, SimpleFormula) and isinstance(right, SimpleFormula) and len(left)):
        raise FormulaError(
            f"the formula {formula!r} is not one response and one set of terms. "
            "Fix: write it as `y ~ a + b`."
        )
    return left, right


@functools.lru_cache(maxsize=128)
def _parse(formula: str, columns: tuple[str, ...]) -> _Parsed:
    left, right = _sides(formula, columns)
    if any(len(term.factors) > 1 for term in left):
        raise FormulaError("the response is an interaction. Fix: put arithmetic inside I().")
    variables: dict[Variable, int] = {}
    offsets, terms = [], []
    for term in right:
        found = [_variable(factor) for factor in term.factors]
        if any(each.is_code and each.text.startswith("offset(") for each in found):
            if len(found) > 1:
                raise FormulaError(f"`{term}` multiplies an offset. Fix: add it on its own.")
            offsets += found
            continue
        terms.append(
            tuple(
                factor.expr
                if factor.eval_method is syntax.Factor.EvalMethod.LITERAL
                else variables.setdefault(each, len(variables))
                for factor, each in zip(term.factors, found, strict=True)
            )
        )
    response = tuple(_variable(term.factors[0]) for term in left)
    return _Parsed(response, tuple(variables), tuple(offsets), tuple(terms))


@functools.lru_cache(maxsize=128)
def _reduce_rank(
    terms: tuple[tuple[int | str, ...], ...], spans_intercept: tuple[bool, ...]
) -> tuple[Term, ...]:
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


def _binary(factor: Factor, name: str, family: str, design: Design) -> tuple[NDArray[Any], str]:
    """As in R, the second of two levels is the event."""
    levels = factor.declared or factor.levels
    if len(levels) != 2:
        levels = factor.used_levels()
    if len(levels) != 2 or family not in (*_BINOMIAL, "custom"):
        raise DataError(
            f"the response is a factor with the levels {listing(levels)}. Fix: give numbers, or "
            "two levels and the binomial family.",
            column=name,
        )
    codes = factor.recode(levels, name, design.label).codes
    return codes, f"{name} = {quote(levels[1])}"


def _proportions(counts: Sequence[Values], design: Design) -> tuple[NDArray[Any], NDArray[Any]]:
    successes, failures = (one_column(each, "response").astype(np.float64) for each in counts)
    wrong = (successes < 0) | (failures < 0)
    if wrong.any():
        raise DataError(
            "a count of successes or failures is negative. Fix: correct it or drop the row.",
            row=design.label(int(wrong.argmax())),
        )
    trials = successes + failures
    return np.divide(successes, trials, out=np.zeros(design.rows), where=trials > 0), trials


def _response(
    values: list[Values], name: str, weights: NDArray[Any] | None, family: str, design: Design
) -> tuple[NDArray[Any], NDArray[Any] | None, str | None]:
    """y, the weights with any trials multiplied in, and the event."""
    if len(values) == 2 and family in _BINOMIAL:
        y, trials = _proportions(values, design)
        return y, trials if weights is None else trials * weights, None
    if len(values) != 1:
        raise FormulaError(
            f"the formula has {len(values)} responses. Fix: give one, with any arithmetic inside "
            "I(), or `successes + failures` for the binomial family."
        )
    if isinstance(values[0], Factor):
        y, event = _binary(values[0], name, family, design)
        return y, weights, event
    return one_column(values[0], "response"), weights, None


def model_from(
    formula: str, table: Table, outer: Mapping[str, Any], family: str, weights: Any, offset: Any
) -> Model:
    """Evaluate a formula, drop the incomplete rows, and build the design from the rest."""
    check_rows(table)
    labels = {str(name): name for name in table}  # `.` covers labels that are not strings too
    parsed = _parse(formula, tuple(labels))
    found = [
        Variable(text if code else labels.get(text, text), code) for text, code in parsed.variables
    ]
    recipe = Recipe(found, [*parsed.offsets], argument(offset, table), formula)

    scope = Scope(table, outer)
    variables = [recipe.evaluate(scope, each) for each in recipe.variables]
    offsets = [recipe.evaluate(scope, each) for each in recipe.offsets]
    if recipe.offset_argument is not None:
        offsets.append(recipe.evaluate(scope, recipe.offset_argument))
    elif offset is not None:
        offsets.append(scope.numbers(offset, "offset"))
    recipe.columns, recipe.constants = scope.columns, scope.constants

    scope = Scope(table, outer)  # predictions need none of what follows
    response = [scope.evaluate(each, {}) for each in parsed.response]
    priors = [] if weights is None else [scope.numbers(weights, "weights")]

    (variables, offsets, response, priors), kept = drop_missing(
        variables, offsets, response, priors
    )
    if kept is not None and not kept.any():
        raise DataError("every row has a missing value. Fix: leave out the columns that cause it.")
    recipe.learn(variables)
    recipe.terms = _reduce_rank(parsed.terms, tuple(each.spans_intercept for each in variables))
    design = recipe.design(table, variables, kept)
    prior = one_column(priors[0], "weights") if priors else None
    y, prior, event = _response(response, parsed.response[0].text, prior, family, design)
    return Model(design, recipe, y, prior, total_offset(offsets), event)
