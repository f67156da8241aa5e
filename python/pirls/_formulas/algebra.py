"""Expanding the operators of a formula into terms, as formulaic does but many times faster.

Arithmetic that this algebra would swallow, such as `x ** 2` or `a - b`, is refused.
"""

import itertools
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from formulaic.errors import FormulaSyntaxError
from formulaic.parser.types import ASTNode, Token

from pirls import _core
from pirls._errors import FormulaError
from pirls._formulas.limits import too_many_terms

# Each term's factors in their order, by the set of them. A factor is the text of its token.
Terms: TypeAlias = dict[frozenset[str], tuple[str, ...]]

_SIGNS = ("+", "-")
_LONG_SUM = 20  # a message gives only the ends of a longer one


def _lone(factors: Iterable[str]) -> Terms:
    return {frozenset([each]): (each,) for each in factors}


def _union(left: Terms, right: Terms) -> Terms:
    return left | {key: term for key, term in right.items() if key not in left}


def _crossed(left: Terms, right: Terms) -> Terms:
    """It stops once there are too many."""
    terms: Terms = {}
    for first, a in left.items():
        for second, b in right.items():
            if (key := first | second) not in terms:
                terms[key] = a + b if len(key) == len(a) + len(b) else (*dict.fromkeys(a + b),)
        if len(terms) > _core.MAX_COLUMNS:
            break
    return terms


def _text(node: Any, is_inner: bool = False) -> str:
    """As arithmetic."""
    if isinstance(node, Token):
        is_quoted = node.kind is Token.Kind.NAME and not node.token.isidentifier()
        is_braced = node.kind is Token.Kind.PYTHON and not re.match(r"[\w.]+[(\[]", node.token)
        return f"`{node.token}`" if is_quoted else f"({node.token})" if is_braced else node.token
    if not node.args:
        return str(node.operator.symbol)
    symbol = {"^": "**", ":": "*"}.get(node.operator.symbol, node.operator.symbol)
    if len(steps := _chain(node, *_SIGNS)[1]) > _LONG_SUM:
        ends = _text(steps[0].args[0]), steps[-1].operator.symbol, _text(steps[-1].args[1])
        return ("({} + ... {} {})" if is_inner else "{} + ... {} {}").format(*ends)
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


def responses(node: Any) -> list[Token]:
    """The left side is variables joined by +."""
    first, steps = _chain(node, "+")
    parts = [first, *(step.args[1] for step in steps)]
    texts = [_text(each) for each in parts]
    is_plain = [isinstance(each, Token) and each.kind is not Token.Kind.VALUE for each in parts]
    if all(is_plain) and len({*texts}) == len(texts):
        return parts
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
    """Expands the right side. What only numbers make wrong is left in `doubts`."""

    def __init__(self, columns: Sequence[str], responses: set[str]) -> None:
        self._columns, self._responses = columns, responses
        self.kinds: dict[str, Any] = {}  # of each factor's token
        self.doubts: list[tuple[list[str], str]] = []  # a refusal, if all those are numbers

    def expand(self, node: Any) -> list[tuple[str, ...]]:
        """The terms, in order of their degree."""
        terms = [*self._terms(node, True).values()]
        literals = {each for each, kind in self.kinds.items() if kind is Token.Kind.VALUE}
        scaled = {key: term for term in terms if not literals.isdisjoint(key := frozenset(term))}
        seen = {*map(frozenset, terms)} - {*scaled}
        for key, term in scaled.items():
            if not all(each.replace(".", "", 1).isnumeric() for each in key & literals):
                raise FormulaSyntaxError("a string is no term")
            if key <= literals and term != ("1",):
                raise FormulaSyntaxError("a number other than 1 can only scale a term, with `:`")
            if key - literals in seen:
                raise FormulaSyntaxError("a term comes twice, with different scales")
            seen.add(key - literals)
        return sorted(terms, key=lambda term: len(term) - len(literals.intersection(term)))

    def _variables(self, terms: Terms) -> list[str]:
        factors = dict.fromkeys(itertools.chain.from_iterable(terms.values()))
        return [each for each in factors if self.kinds[each] is not Token.Kind.VALUE]

    def _terms(self, node: Any, is_top: bool = False) -> Terms:
        if isinstance(node, Token):
            self.kinds.setdefault(node.token, node.kind)
            return _lone([node.token])
        first, steps = _chain(node, *_SIGNS)
        if not steps:
            return self._product(node)
        terms = self._terms(first)
        for k, step in enumerate(steps):
            for key, term in self._terms(step.args[1]).items():
                if step.operator.symbol == "+":
                    terms.setdefault(key, term)
                elif terms.pop(key, None) is None:
                    before = steps[k - 1].args[1] if k else first
                    self._check_absent(":".join(term), before, step.args[1], is_top)
        if len(terms) > _core.MAX_COLUMNS + 1:
            raise too_many_terms(_text(node), len(terms), True)
        return terms

    def _check_absent(self, term: str, before: Any, removed: Any, is_top: bool) -> None:
        """Removing the intercept twice, or the response from `.`, loses nothing."""
        if term in self._responses or (is_top and term == "1"):
            return
        if term.startswith("offset("):
            raise FormulaError(
                f"a minus sign would remove `{term}`, and not subtract it. "
                f"Fix: write + offset(-{term.removeprefix('offset')})."
            )
        spelling = f"{_text(before)} - {_text(removed, _is(removed, *_SIGNS))}"
        spelling = re.sub("^1 - ", "-", spelling) if is_top else spelling
        raise _refusal(f"the formula removes `{term}`, which is no term there", spelling)

    def _product(self, node: ASTNode) -> Terms:
        symbol, sides = node.operator.symbol, [self._terms(each) for each in node.args]
        if symbol == ".":
            self.kinds = dict.fromkeys(self._columns, Token.Kind.NAME) | self.kinds
            return _lone(each for each in self._columns if each not in self._responses)
        if symbol == "-" and [*sides[0].values()] != [("1",)]:
            raise _refusal("a minus sign would remove a term", _text(node))
        if symbol in _SIGNS:
            return sides[0] if symbol == "+" else {}
        if symbol in ("**", "^"):
            return self._power(node, sides[0])
        variables = [self._variables(each) for each in sides]
        if not any(_is(each, ".") for each in node.args):
            if not all(sides if symbol == ":" else variables):
                raise _refusal(f"`{symbol}` combines terms, and not numbers", _text(node))
            self._note_doubts(node, *variables)
        left, right = sides[::-1] if symbol == "in" else sides
        if symbol in ("/", "in"):
            common = tuple(dict.fromkeys(each for term in left.values() for each in term))
            return _union(left, _crossed({frozenset(common): common}, right))
        most = len(left) * len(right) + (symbol == "*") * (len(left) + len(right))
        is_exact = {*variables[0]}.isdisjoint(variables[1])
        terms = {} if is_exact and most > _core.MAX_COLUMNS else _crossed(left, right)
        if (most if is_exact else len(terms)) > _core.MAX_COLUMNS:
            text = f" {symbol} ".join(_text(each, _is(each, *_SIGNS)) for each in node.args)
            raise too_many_terms(text, most, is_exact)
        return terms if symbol == ":" else _union(_union(left, right), terms)

    def _power(self, node: ASTNode, terms: Terms) -> Terms:
        base, exponent = node.args
        count = sum(bool(self._variables({key: term})) for key, term in terms.items())
        degree = int(exponent.token) if str(exponent).isdigit() else 0
        if degree == 0 or (count < 2 and not _is(base, ".")):
            raise _refusal("a power of terms makes their interactions, and no power", _text(node))
        most = sum(math.comb(count, k) for k in range(1, min(degree, count) + 1))
        is_exact, powers = all(len(each) == 1 for each in terms), terms
        for _ in range(1, min(degree, len(terms))):
            if not (is_exact and most > _core.MAX_COLUMNS):
                powers = _crossed(powers, terms)
            if (most if is_exact else len(powers)) > _core.MAX_COLUMNS:
                raise too_many_terms(_text(node), most, is_exact)
        return powers

    def _note_doubts(self, node: ASTNode, left: list[str], right: list[str]) -> None:
        for factor in (each for each in left if each in right):
            cause = f"the interaction of `{factor}` with itself is no square"
            otherwise = ", or name it only once in the interaction"
            self.doubts.append(([factor], str(_refusal(cause, _text(node), otherwise))))
        if node.operator.symbol == "/":
            cause = "`/` nests terms within a factor, and does not divide numbers"
            otherwise = ", or a + a:b for the interaction"
            self.doubts.append(([*left, *right], str(_refusal(cause, _text(node), otherwise))))
