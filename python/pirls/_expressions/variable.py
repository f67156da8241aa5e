"""A variable of a model as text: a column's name or an expression, and the names that it reads."""

import ast
import contextlib
import functools
import itertools
import re
from collections.abc import Container, Hashable, Iterator
from typing import Any, NamedTuple

from pirls._expressions.exposure import Exposure

_QUOTED = re.compile(
    r""" "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*'  # strings, which are left alone
       | `(?P<name>[^`]*)` """,
    re.VERBOSE,
)


class Code(NamedTuple):
    tree: ast.expr
    quoted: dict[str, str]  # the names in backticks, by the identifiers that stand for them


class _InPairs(ast.NodeTransformer):
    """Leaves each comparison, `and` and `or` with two operands."""

    def _join(self, op: ast.boolop, parts: list[ast.expr]) -> ast.expr:
        return functools.reduce(lambda a, b: ast.copy_location(ast.BoolOp(op, [a, b]), a), parts)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._join(node.op, [self.visit(each) for each in node.values])

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        sides = itertools.pairwise(self.visit(each) for each in (node.left, *node.comparators))
        pairs = zip(node.ops, sides, strict=True)
        return self._join(
            ast.And(), [ast.copy_location(ast.Compare(a, [op], [b]), a) for op, (a, b) in pairs]
        )


@functools.lru_cache(maxsize=1024)
def parse_code(text: str) -> Code:
    """Pickles hold what was learned under the text of parts of this tree, so it must stay."""
    quoted: dict[str, str] = {}

    def rename(token: re.Match[str]) -> str:
        if token["name"] is None:
            return token[0]
        quoted[f"_quoted_{len(quoted)}"] = token["name"]
        return f" _quoted_{len(quoted) - 1} "

    tree = ast.parse(_QUOTED.sub(rename, text).strip(), mode="eval").body
    return Code(_InPairs().visit(tree), quoted)


def called_name(node: ast.AST) -> str | None:
    """Of the function or the method, if it is a call."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)):
            return name
    return None


def _nodes(node: ast.AST, skipped: Container[str | None]) -> Iterator[ast.AST]:
    if called_name(node) not in skipped:
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _nodes(child, skipped)


class Variable(NamedTuple):
    """The name of a column, which is never evaluated, or else a Python expression."""

    text: Any
    is_code: bool = False

    def nodes(self, skipped: Container[str | None] = ()) -> Iterator[ast.AST]:
        """Of its syntax tree, less the calls of the `skipped` names."""
        if self.is_code:
            with contextlib.suppress(SyntaxError):  # evaluating it says what is wrong
                yield from _nodes(parse_code(self.text).tree, skipped)

    def calls(self) -> list[str]:
        """The names that it calls as functions or methods."""
        return [name for node in self.nodes() if (name := called_name(node))]

    def mentions(self, skipped: Container[str | None] = ()) -> set[Hashable]:
        """All that could be the name of a column or a constant that it reads."""
        names: set[Hashable] = set() if self.is_code else {self.text}
        for node in self.nodes(skipped):
            match node:
                case ast.Name(name):
                    names.add(parse_code(self.text).quoted.get(name, name))
                case ast.Call(ast.Name("Q"), [ast.Constant(name)]):
                    names.add(name)
        return names


def parts_read(variable: Variable, skipped: Container[str | None] = ()) -> set[tuple[str, str]]:
    """The pairs of names in each `frame.column` and `frame["column"]`."""
    pairs = set()
    for node in variable.nodes(skipped):
        match node:
            case ast.Attribute(ast.Name(base), name):
                pairs.add((base, name))
            case ast.Subscript(ast.Name(base), ast.Constant(str(name))):
                pairs.add((base, name))
    return pairs


def argument(value: Any, columns: Container[Hashable]) -> Variable | None:
    """A string is a column if there is one of that name, and an expression if not."""
    if isinstance(value, Exposure):
        return Variable(f"log_exposure({f'Q({value!r})' if value in columns else value})", True)
    return Variable(value, value not in columns) if isinstance(value, str) else None


def source_of(variable: Variable) -> Hashable:
    """The column whose values are the factor's levels, or None if an expression makes those."""
    if not variable.is_code:
        return variable.text  # type: ignore[no-any-return]
    code = parse_code(variable.text)
    match code.tree:
        case ast.Call(args=[ast.Name(name), *_]) if called_name(code.tree) == "C":
            return code.quoted.get(name, name)
        case ast.Call(ast.Name("C"), [ast.Call(ast.Name("Q"), [ast.Constant(name)]), *_]):
            return name
    return None


def unparsed(node: ast.expr, quoted: dict[str, str]) -> str:
    """The text of a part of what `parse_code` gave."""
    return re.sub(r"\w+", lambda name: quoted.get(name[0], name[0]), ast.unparse(node))
