"""Formulas. formulaic parses them and decides which factors lose a level; it sees no data."""

import functools
import keyword
import re
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from formulaic import Formula, ModelSpec, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import types as syntax

from pirls._errors import FormulaError
from pirls._scope import Variable
from pirls._terms import Term

# For each term: positions among the variables, and literals.
Shape: TypeAlias = tuple[tuple[int | str, ...], ...]

# The parser would merge a column named 1 with the intercept, and unquote one named like a keyword.
# It is told names with this mark on the end.
_MARK = "\N{WORD JOINER}"


def _marked(name: str, formula: str) -> str:
    is_keyword = keyword.iskeyword(name) and f"`{name}`" in formula
    return name + _MARK if name == "1" or is_keyword else name


class Parsed(NamedTuple):
    response: tuple[Variable, ...]
    variables: tuple[Variable, ...]
    offsets: tuple[Variable, ...]
    shape: Shape


def _variable(factor: syntax.Factor) -> Variable:
    is_code = factor.eval_method is syntax.Factor.EvalMethod.PYTHON
    return Variable(factor.expr.replace(_MARK, ""), is_code)


def _sides(formula: str, columns: tuple[str, ...]) -> tuple[SimpleFormula, SimpleFormula]:
    context = {"__formulaic_variables_available__": [_marked(each, formula) for each in columns]}
    text = re.sub("`([^`]*)`", lambda quoted: f"`{_marked(quoted[1], formula)}`", formula)
    try:
        parsed = Formula.from_spec(text, context=context)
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
def parse(formula: str, columns: tuple[str, ...]) -> Parsed:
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
    return Parsed(response, tuple(variables), tuple(offsets), tuple(terms))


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
