"""Formulas, which formulaic parses. It sees no data."""

import functools
import keyword
import re
from typing import Any, NamedTuple

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser
from formulaic.parser.types import ASTNode, Token

from pirls._errors import FormulaError
from pirls._expressions.variable import Variable
from pirls._formulas.algebra import Algebra, responses
from pirls._formulas.rank import Shape

# Variables, and the refusal that is due if they all turn out to be numbers.
Doubts = tuple[tuple[frozenset[Variable], str], ...]

# The parser would merge a column named 1 with the intercept, and unquote one named like a keyword.
# It is told names with this mark on the end.
_MARK = "\N{WORD JOINER}"

_PARSER = DefaultFormulaParser()


def _marked(name: str, formula: str) -> str:
    is_keyword = keyword.iskeyword(name) and f"`{name}`" in formula
    return name + _MARK if name == "1" or is_keyword else name


class Parsed(NamedTuple):
    response: tuple[Variable, ...]
    variables: tuple[Variable, ...]
    offsets: tuple[Variable, ...]
    shape: Shape
    doubts: Doubts


def _variable(text: str, kind: Any) -> Variable:
    return Variable(text.replace(_MARK, ""), kind is Token.Kind.PYTHON)


def _is_structure(node: Any) -> bool:
    return isinstance(node, ASTNode) and node.operator.structural


def _parse(formula: str, columns: tuple[str, ...]) -> Parsed:
    text = re.sub("`([^`]*)`", lambda quoted: f"`{_marked(quoted[1], formula)}`", formula)
    tree: Any = _PARSER.get_ast(text)
    is_sided = _is_structure(tree) and tree.operator.symbol == "~" and len(tree.args) == 2
    if is_sided and _is_structure(tree.args[1]) and tree.args[1].operator.symbol == "|":
        raise FormulaError(
            f"the formula {formula!r} has absorbed effects, which only the first formula of "
            "pirls.glm takes. Fix: write the factors as ordinary terms."
        )
    if not is_sided or any(map(_is_structure, tree.args)):
        raise FormulaError(
            f"the formula {formula!r} is not one response and one set of terms. "
            "Fix: write it as `y ~ a + b`."
        )
    response = [_variable(each.token, each.kind) for each in responses(tree.args[0])]
    read = {
        f"{name}{mark}" for each in response for name in each.mentions() for mark in ("", _MARK)
    }
    algebra = Algebra([_marked(each, formula) for each in columns], read)
    expanded = algebra.expand(tree.args[1])
    known = {text: _variable(text, kind) for text, kind in algebra.kinds.items()}
    shifts = {text for text, each in known.items() if each.is_code and text.startswith("offset(")}
    literals = {text for text, kind in algebra.kinds.items() if kind is Token.Kind.VALUE}
    places: dict[str, int] = {}
    offsets, terms = [], []
    for term in expanded:
        if shifts.isdisjoint(term):
            terms.append(
                tuple([f if f in literals else places.setdefault(f, len(places)) for f in term])
            )
        elif len(term) > 1:
            raise FormulaError(f"`{':'.join(term)}` multiplies an offset. Fix: add it on its own.")
        else:
            offsets.append(known[term[0]])
    doubts = tuple((frozenset(known[f] for f in each), why) for each, why in algebra.doubts)
    variables = tuple(known[each] for each in places)
    return Parsed(tuple(response), variables, tuple(offsets), tuple(terms), doubts)


@functools.lru_cache(maxsize=128)
def parse(formula: str, columns: tuple[str, ...]) -> Parsed:
    """`columns` are those that `.` stands for, but for any that the response reads."""
    try:
        return _parse(formula, columns)
    except (FormulaicError, SyntaxError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        if reason.startswith("Operator `|") and re.search(r"[~+]\s*\([^|]*\|.*\)", formula):
            raise FormulaError(
                f"the formula {formula!r} has random effects, which only the first formula of "
                "pirls.glm takes. Fix: write the factors as ordinary terms."
            ) from error
        raise FormulaError(
            f"the formula {formula!r} does not parse: {reason}. Fix: correct it; arithmetic goes "
            "inside I(), and a column name with spaces or operators in backticks."
        ) from error
