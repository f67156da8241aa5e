"""Refusing arithmetic that the algebra of terms would swallow, such as `x ** 2` or `a - b`."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

from formulaic.parser.types import ASTNode, Factor, Token

from pirls._errors import FormulaError, LimitError
from pirls._formulas.terms import MAX_COLUMNS

_SIGNS = ("+", "-")


def _is_literal(factor: Factor) -> bool:
    return factor.eval_method is Factor.EvalMethod.LITERAL


def _variables(terms: Any) -> list[Factor]:
    return [*dict.fromkeys(f for term in terms for f in term.factors if not _is_literal(f))]


def _text(node: Any, is_inner: bool = False) -> str:
    """As arithmetic."""
    if isinstance(node, Token):
        is_quoted = node.kind is Token.Kind.NAME and not node.token.isidentifier()
        is_braced = node.kind is Token.Kind.PYTHON and not re.match(r"[\w.]+[(\[]", node.token)
        return f"`{node.token}`" if is_quoted else f"({node.token})" if is_braced else node.token
    symbol = {"^": "**", ":": "*"}.get(node.operator.symbol, node.operator.symbol)
    parts = [
        _text(each, isinstance(each, ASTNode) and _needs_brackets(node, each, k))
        for k, each in enumerate(node.args)
    ]
    text = f" {symbol} ".join(parts) if len(parts) == 2 else symbol + "".join(parts)
    return f"({text})" if is_inner else text


def _needs_brackets(outer: ASTNode, inner: ASTNode, place: int) -> bool:
    return inner.operator.precedence - place < outer.operator.precedence


def _is(node: Any, *symbols: str) -> bool:
    return isinstance(node, ASTNode) and node.operator.symbol in symbols


def _chain(node: Any, *symbols: str) -> tuple[Any, list[Any]]:
    """The first operand of a run of such operators, and the nodes that each add one more."""
    steps = []
    while _is(node, *symbols) and len([*node.args]) == 2:
        steps.append(node)
        node = node.args[0]
    return node, steps[::-1]


def _refusal(cause: str, spelling: str, otherwise: str = "") -> FormulaError:
    return FormulaError(f"{cause}. Fix: write I({spelling}) for the arithmetic{otherwise}.")


def check_response(node: Any) -> None:
    """The left side is variables joined by +."""
    first, steps = _chain(node, "+")
    parts = [first, *(step.args[1] for step in steps)]
    texts = [_text(each) for each in parts]
    is_plain = [isinstance(each, Token) and each.kind is not Token.Kind.VALUE for each in parts]
    if all(is_plain) and len({*texts}) == len(texts):
        return
    is_sum = _is(first, "-") or len({*texts}) < len(texts)
    if is_sum or any(isinstance(each, Token) and each.kind is Token.Kind.VALUE for each in parts):
        spelling = f"I({_text(node)})"
    else:
        pairs = zip(texts, is_plain, strict=True)
        spelling = " + ".join(text if plain else f"I({text})" for text, plain in pairs)
    raise FormulaError(
        "the response has an operator that would make an interaction or remove a term, and compute "
        f"nothing. Fix: write `{spelling} ~`."
    )


class Algebra:
    """Checks the right side. What only numbers make wrong is left in `doubts`."""

    def __init__(self, context: Mapping[str, Any], responses: set[str]) -> None:
        self._context, self._responses = context, responses
        self.doubts: list[tuple[list[Factor], str]] = []  # a refusal, if all those are numbers

    def terms(self, node: Any, is_top: bool = True) -> Any:
        first, steps = _chain(node, *_SIGNS)
        if not steps:
            return node.to_terms() if isinstance(node, Token) else self._product(node)
        terms = dict.fromkeys(self.terms(first, False))
        for k, step in enumerate(steps):
            others = self.terms(step.args[1], False)
            if step.operator.symbol == "+":
                terms |= dict.fromkeys(others)
                continue
            before = _text(steps[k - 1].args[1] if k else first)
            for term in self._absent(others, terms, is_top):
                if str(term).startswith("offset("):
                    raise FormulaError(
                        f"a minus sign would remove `{term}`, and not subtract it. "
                        f"Fix: write + offset(-{str(term).removeprefix('offset')})."
                    )
                spelling = f"{before} - {_text(step.args[1], _is(step.args[1], *_SIGNS))}"
                spelling = re.sub("^1 - ", "-", spelling) if is_top else spelling
                raise _refusal(f"the formula removes `{term}`, which is no term there", spelling)
            terms = {term: None for term in terms if term not in others}
        return type(others)(terms)

    def _absent(self, removed: Any, terms: Any, is_top: bool) -> Iterator[Any]:
        """Removing the intercept twice, or the response from `.`, loses nothing."""
        for term in removed:
            is_harmless = str(term) in self._responses or (is_top and str(term) == "1")
            if term not in terms and not is_harmless:
                yield term

    def _product(self, node: ASTNode) -> Any:
        symbol, sides = node.operator.symbol, [self.terms(each, False) for each in node.args]
        variables = [_variables(each) for each in sides]
        if symbol == "-" and [*map(str, sides[0])] != ["1"]:
            raise _refusal("a minus sign would remove a term", _text(node))
        if symbol in ("**", "^"):
            self._check_power(node, sides[0])
        elif symbol in ("*", ":", "/", "in") and not any(_is(each, ".") for each in node.args):
            if not all(sides if symbol == ":" else variables):
                raise _refusal(f"`{symbol}` combines terms, and not numbers", _text(node))
            self._note_doubts(node, *variables)
        return node.operator.to_terms(*sides, context=self._context)

    def _check_power(self, node: ASTNode, terms: Any) -> None:
        base, exponent = node.args
        count = sum(term.degree > 0 for term in terms)
        degree = int(exponent.token) if str(exponent).isdigit() else 0
        if degree == 0 or (count < 2 and not _is(base, ".")):
            raise _refusal("a power of terms makes their interactions, and no power", _text(node))
        widths = (math.comb(count, k) for k in range(1, min(degree, count) + 1))
        if all(term.degree <= 1 for term in terms) and (width := sum(widths)) > MAX_COLUMNS:
            raise LimitError(
                f"a power makes {width} terms, past the limit of {MAX_COLUMNS} columns. "
                "Fix: give fewer interactions."
            )

    def _note_doubts(self, node: ASTNode, left: list[Factor], right: list[Factor]) -> None:
        for factor in (each for each in left if each in right):
            cause = f"the interaction of `{factor.expr}` with itself is no square"
            otherwise = ", or name it only once in the interaction"
            self.doubts.append(([factor], str(_refusal(cause, _text(node), otherwise))))
        if node.operator.symbol == "/":
            cause = "`/` nests terms within a factor, and does not divide numbers"
            otherwise = ", or a + a:b for the interaction"
            self.doubts.append(([*left, *right], str(_refusal(cause, _text(node), otherwise))))
