"""Formulas, which formulaic parses. It sees no data."""

import functools
import keyword
import re
from collections.abc import Hashable
from typing import Any, NamedTuple

from formulaic import Formula, SimpleFormula
from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser import types as syntax

from pirls._errors import FormulaError
from pirls._expressions.variable import Variable
from pirls._formulas.algebra import Algebra, check_response
from pirls._formulas.terms import Shape

# Variables, and the refusal that is due if they all turn out to be numbers.
Doubts = tuple[tuple[frozenset[Variable], str], ...]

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
    doubts: Doubts


def _variable(factor: syntax.Factor) -> Variable:
    is_code = factor.eval_method is syntax.Factor.EvalMethod.PYTHON
    return Variable(factor.expr.replace(_MARK, ""), is_code)


class _Parser(DefaultFormulaParser):
    """Checks the syntax tree before its terms are expanded."""

    doubts: Doubts = ()

    def get_terms_from_ast(self, ast: Any, *, context: Any) -> Any:
        if isinstance(ast, syntax.ASTNode) and ast.operator.symbol == "~" and len(ast.args) == 2:
            left, right = ast.args
            check_response(left)
            variables = [_variable(term.factors[0]) for term in left.to_terms()]
            read: set[Hashable] = {name for each in variables for name in each.mentions()}
            names = {form for name in read for form in (str(name), f"{name}{_MARK}")}
            context["__formulaic_variables_used_lhs__"] = names
            if not (isinstance(right, syntax.ASTNode) and right.operator.structural):
                algebra = Algebra(context, names)
                algebra.terms(right)
                found = algebra.doubts
                self.doubts = tuple((frozenset(map(_variable, each)), why) for each, why in found)
        return super().get_terms_from_ast(ast, context=context)


def _sides(
    formula: str, columns: tuple[str, ...], parser: _Parser
) -> tuple[SimpleFormula, SimpleFormula]:
    context = {"__formulaic_variables_available__": [_marked(each, formula) for each in columns]}
    text = re.sub("`([^`]*)`", lambda quoted: f"`{_marked(quoted[1], formula)}`", formula)
    try:
        parsed = Formula.from_spec(text, parser=parser, context=context)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise FormulaError(
            f"the formula {formula!r} does not parse: {reason}. Fix: correct it; arithmetic goes "
            "inside I(), and a column name with spaces or operators in backticks."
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
    """`columns` are those that `.` stands for, but for any that the response reads."""
    left, right = _sides(formula, columns, parser := _Parser())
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
    return Parsed(response, tuple(variables), tuple(offsets), tuple(terms), parser.doubts)
