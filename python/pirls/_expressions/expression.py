"""Evaluating an expression's syntax tree, one operation at a time."""

import ast
import operator
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pirls._expressions import functions as known
from pirls._expressions.calls import Misspelt, Summary, columns_in, given, leaves
from pirls._expressions.column import Column, Reach, has_rows, in_order
from pirls._expressions.names import Names
from pirls._expressions.operations import Operations
from pirls._expressions.variable import Code

_UFUNCS: dict[type, np.ufunc] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.FloorDiv: np.floor_divide,
    ast.Mod: np.remainder,
    ast.Pow: np.power,
    ast.LShift: np.left_shift,
    ast.RShift: np.right_shift,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_LOGIC: dict[type, np.ufunc] = {
    **dict.fromkeys([ast.BitAnd, ast.And], np.logical_and),
    **dict.fromkeys([ast.BitOr, ast.Or], np.logical_or),
    **dict.fromkeys([ast.Invert, ast.Not], np.logical_not),
    ast.BitXor: np.logical_xor,
}
_OF_BITS: dict[type, np.ufunc] = {
    ast.BitAnd: np.bitwise_and,
    ast.BitOr: np.bitwise_or,
    ast.BitXor: np.bitwise_xor,
    ast.Invert: np.invert,
}
_LEARNERS = [known.TRANSFORMS[name] for name in known.LEARNERS]


def _key(node: ast.expr) -> str:
    return f"{node.col_offset}: {ast.unparse(node)}"


def _is_constant(value: Any) -> bool:
    return not any(isinstance(each, Column | Summary) for each in leaves(value))


def _check_grouping(node: ast.Compare) -> None:
    for side in node.left, *node.comparators:
        if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
            raise Misspelt(
                "& and | bind more tightly than a comparison",
                "write (x > 0) & (z > 0), or x > 0 and z > 0",
            )


class Expression:
    def __init__(self, code: Code, names: Names, operations: Operations) -> None:
        self._code, self._names, self._do = code, names, operations
        self._by_row = True  # false within the tables of a look-up and a transform's settings

    def result(self) -> Any:
        """A column in the order of the data, or a constant."""
        value = self._visit(self._code.tree)
        if isinstance(value, list | tuple | dict) and not _is_constant(value):
            value = self._do.unknown(lambda each: each, [value], {}, True)
        if not isinstance(value, Column):
            if not pd.api.types.is_list_like(given(value)):
                return given(self._do.keep(value))
            value = self._do.operand(value, True)
        return in_order(value, self._do.index)

    def _visit(self, node: ast.expr) -> Any:
        summaries = self._do.memory.summaries
        if summaries and not self._do.is_training and _key(node) in summaries:
            return summaries[_key(node)]
        value = self._evaluate(node)
        if isinstance(value, Summary):
            return replace(value, key=_key(node))
        is_computed = isinstance(node, ast.Attribute | ast.Call | ast.Subscript)
        may_be_rows = is_computed and self._by_row and self._do.is_training
        if may_be_rows and _is_constant(value) and has_rows(value, self._do.rows):
            column = self._names.callers_rows(value, ast.unparse(node))
            return replace(column, reach=Reach.OTHER_ROWS)
        return value

    def _name(self, name: str) -> Any:
        if name in self._code.quoted:
            value = self._names.column(self._code.quoted[name])
        else:
            value = self._names.look_up(name, self._by_row)
        is_widened = self._do.memory.in_own_types and isinstance(value, Column)
        return replace(value, narrow=None) if is_widened else value

    def _all(self, nodes: list[ast.expr]) -> list[Any]:
        values: list[Any] = []
        for node in nodes:
            if isinstance(node, ast.Starred):
                values.extend(given(self._do.keep(self._visit(node.value))))
            else:
                values.append(self._visit(node))
        return values

    def _evaluate(self, node: ast.expr) -> Any:
        do, visit = self._do, self._visit
        match node:
            case ast.Constant(value):
                return value
            case ast.Name(name):
                return self._name(name)
            case ast.List(items) | ast.Tuple(items):
                return self._all(items) if isinstance(node, ast.List) else tuple(self._all(items))
            case ast.Dict(keys, values) if None not in keys:
                labels = [given(do.keep(visit(each))) for each in keys if each]
                return dict(zip(labels, self._all(values), strict=True))
            case ast.Slice(lower, upper, step):
                return self._apply(slice, [each and visit(each) for each in (lower, upper, step)])
            case ast.UnaryOp(sign, operand):
                return self._operator(sign, [visit(operand)])
            case ast.BinOp(left, op, right):
                return self._operator(op, [visit(left), visit(right)])
            case ast.BoolOp(word, parts):
                return self._operator(word, self._all(parts))
            case ast.Compare(left, [comparison], [right]):
                _check_grouping(node)
                return self._comparison(comparison, visit(left), right)
            case ast.IfExp(test, yes, no):
                if isinstance(condition := do.keep(visit(test)), Column):
                    return do.choice(condition, visit(yes), visit(no))
                return visit(yes if given(condition) else no)
            case ast.Call():
                return self._call(node)
            case ast.Attribute(base, name):
                return self._part(base, operator.attrgetter(name), [], {}, do.attribute, name)
            case ast.Subscript(base, key):
                item = visit(key)
                return self._part(base, operator.getitem, [item], {}, do.item, item)
        return self._by_python(node)

    def _apply(self, function: Any, args: list[Any]) -> Any:
        return function(*args) if _is_constant(args) else self._do.function(function, args, {})

    def _operator(self, op: ast.AST, values: list[Any]) -> Any:
        if type(op) in _OF_BITS and self._do.is_in_own_types(values):
            return self._do.by_row(_OF_BITS[type(op)], values, {})
        if type(op) in _LOGIC:
            return self._do.logic(_LOGIC[type(op)], values)
        if type(op) in _UFUNCS:
            return self._do.ufunc(_UFUNCS[type(op)], values)
        return self._apply(operator.matmul, values)

    def _comparison(self, op: ast.cmpop, left: Any, right: ast.expr) -> Any:
        if type(op) in _UFUNCS:
            return self._operator(op, [left, self._visit(right)])
        (table,) = self._settings([right])
        if isinstance(op, ast.Is | ast.IsNot):
            if columns_in([left, table]):
                raise Misspelt("`is` does not compare rows", "write x.isna(), or ==")
            found = self._apply(operator.is_, [left, table])
        elif isinstance(left, Column):
            found = self._do.method(replace(left, is_array=False), "isin", [table], {})
        else:
            found = self._apply(operator.contains, [table, left])
        return found if isinstance(op, ast.In | ast.Is) else self._operator(ast.Not(), [found])

    def _part(
        self,
        node: ast.expr,
        use: Callable[..., Any],
        args: list[Any],
        options: dict[str, Any],
        operation: Callable[..., Any],
        *arguments: Any,
    ) -> Any:
        """An attribute, an item or a method's result: by `use` of a constant or an accessor."""
        match node:
            case ast.Attribute(inner, "str" | "dt" | "cat" as accessor):
                if isinstance(owner := self._visit(inner), Column):
                    return self._do.accessed(owner, accessor, use, args, options)
        base = self._visit(node)
        if _is_constant([base, args, options]):
            return use(base, *args, **options)
        return operation(base, *arguments)

    def _settings(self, nodes: list[ast.expr]) -> list[Any]:
        before, self._by_row = self._by_row, False
        values = self._all(nodes)
        self._by_row = before
        return values

    def _arguments(self, node: ast.Call, rows: int | None) -> tuple[list[Any], dict[str, Any]]:
        """Only the first `rows` of them can have an entry a row, if that is given."""
        rest = self._all if rows is None else self._settings
        args = self._all(node.args[: rows or 0]) + rest(node.args[rows or 0 :])
        options: dict[str, Any] = {}
        for keyword in node.keywords:
            (value,) = (rest if args or rows == 0 else self._all)([keyword.value])
            options |= {keyword.arg: value} if keyword.arg else value
        return args, options

    def _call(self, node: ast.Call) -> Any:
        match node.func:
            case ast.Name(name) if name not in self._code.quoted:
                function = self._names.function(name)
            case ast.Attribute(base, name) if not self._is_callers(base):
                is_look_up = name in known.LOOK_UP_METHODS
                args, options = self._arguments(node, 0 if is_look_up else None)
                use = known.method(name)
                return self._part(base, use, args, options, self._do.method, name, args, options)
            case other:
                function = self._visit(other)
        if isinstance(function, Summary):
            args, options = self._arguments(node, None)
            return self._do.function(operator.call, [function, *args], options)
        return self._function(function, node)

    def _is_callers(self, node: ast.expr) -> bool:
        """Whether it is a module, or another constant that is reached by names alone."""
        if isinstance(node, ast.Attribute):
            return self._is_callers(node.value) and _is_constant(self._visit(node))
        return isinstance(node, ast.Name) and _is_constant(self._visit(node))

    def _smooth(self, function: Any, node: ast.Call) -> Any:
        """Its variables and its `by` have an entry a row."""

        def operand(value: Any) -> Any:
            return value if value is None or np.isscalar(value) else self._do.operand(value, True)

        options: dict[str, Any] = {}
        for each in node.keywords:
            is_variable = each.arg in ("x", "by")
            (value,) = (self._all if is_variable else self._settings)([each.value])
            options |= {each.arg: operand(value) if is_variable else value} if each.arg else value
        args = self._all(node.args)
        count = 1 if function is known.SMOOTHS[0] else len(args)
        args[:count] = map(operand, args[:count])
        return self._do.by_row(function, args, options, True, "codes")

    def _function(self, function: Any, node: ast.Call) -> Any:
        do, is_learner = self._do, getattr(function, "__is_stateful_transform__", False)
        if known.is_among(function, known.SMOOTHS):
            return self._smooth(function, node)
        is_coding = function is known.TRANSFORMS["C"]
        has_settings = is_coding or known.is_among(function, (*_LEARNERS, *known.LOOK_UPS, pd.qcut))
        args, options = self._arguments(node, 1 if has_settings else None)
        if function is known.TRANSFORMS["Q"]:
            return self._names.column(*args, **options)
        if function is known.TRANSFORMS["I"] and len(args) == 1 and not options:
            return args[0]
        if not args and options and (has_settings or is_learner):
            args = [options.pop(next(iter(options)))]
        if is_coding:
            return do.by_row(
                function, [do.operand(args[0], True), *args[1:]], options, True, "codes"
            )
        if function is pd.qcut or (function is pd.cut and _counts_bins(args, options)):
            learner = known.qcut if function is pd.qcut else known.cut
            return do.learner(learner, ast.unparse(node), args, options, "own")
        if known.is_among(function, _LEARNERS):
            return do.learner(function, ast.unparse(node), args, options, "doubles")
        if is_learner:
            result = do.learner(function, ast.unparse(node), args, options, "doubles")
            return replace(result, reach=max(result.reach, Reach.UNKNOWN))
        if _is_constant([args, options]):
            return function(*args, **options)
        return do.function(function, args, options)

    def _by_python(self, node: ast.expr) -> Any:
        """A lambda or a comprehension, say, as a function of the names that it reads."""
        inside = [*ast.walk(node)]
        bound = {each.arg for each in inside if isinstance(each, ast.arg)}
        used = [each for each in inside if isinstance(each, ast.Name)]
        bound |= {each.id for each in used if isinstance(each.ctx, ast.Store)}
        names = sorted({each.id for each in used} - bound)
        code = compile(ast.fix_missing_locations(ast.Expression(node)), "<formula>", "eval")

        def run(*values: Any) -> Any:
            return eval(code, dict(zip(names, values, strict=True)))

        values = [self._name(name) for name in names]
        if _is_constant(values):
            return run(*values)
        return self._do.unknown(run, values, {}, known.code_sees_gaps(code))


def _counts_bins(args: list[Any], options: dict[str, Any]) -> bool:
    return isinstance(args[1] if args[1:] else options.get("bins"), int | np.integer)
