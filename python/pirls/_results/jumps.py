"""Finding out whether an expression jumps as one of its columns grows, and so has no slope."""

import ast
from collections.abc import Hashable

import numpy as np
import pandas as pd

from pirls._data.arrays import Floats
from pirls._data.tables import Table
from pirls._expressions.calls import Memory
from pirls._expressions.scope import Scope
from pirls._expressions.variable import Variable
from pirls._formulas.recipe import Recipe

_ROWS, _CELLS, _HALVINGS = 16, 64, 24
_LEAST_JUMP = 1e-3  # of all that the expression changes

_SMOOTH_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.Div, ast.Pow, ast.USub, ast.UAdd)
_SMOOTH_CALLS = {
    *("I", "Q", "C", "log", "log1p", "log2", "log10", "exp", "sqrt", "sin", "cos"),
    *("center", "scale", "standardize", "poly", "bs", "cr", "cc", "s", "te", "ti"),
}


def may_jump(variable: Variable) -> bool:
    """False for arithmetic and the common transforms."""
    for node in variable.nodes():
        match node:
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name not in _SMOOTH_CALLS:
                return True
            case ast.Compare() | ast.Subscript():
                return True
            case ast.operator() | ast.unaryop() if not isinstance(node, _SMOOTH_OPERATORS):
                return True
    return False


def jumps(
    recipe: Recipe, variable: Variable, frame: pd.DataFrame, name: Hashable, limits: Floats
) -> bool:
    """In a few rows, each cell of a grid is halved toward its greater change. A jump stays."""
    rows = np.linspace(0, len(frame) - 1, _ROWS).astype(int).repeat(_CELLS)
    frame = frame.iloc[rows].reset_index(drop=True)

    def values(x: Floats) -> Floats:
        frame[name] = x
        scope = Scope(Table(frame), recipe.constants, False, recipe.columns, recipe.types)
        found = scope.evaluate(variable, recipe.memories.get(variable.text, Memory()), False)
        return np.array(found.arrays, np.float64)

    def change(a: Floats, b: Floats) -> Floats:
        return np.asarray(np.nan_to_num(abs(b - a), posinf=0).max(axis=0))

    grid = np.linspace(limits[0], limits[1], _CELLS + 1)
    low, high = np.tile(grid[:-1], _ROWS), np.tile(grid[1:], _ROWS)
    with np.errstate(all="ignore"):
        below, above = values(low), values(high)
        whole = change(below, above).reshape(_ROWS, _CELLS).sum(axis=1).max()
        for _ in range(_HALVINGS):
            between = values(middle := (low + high) / 2)
            is_lower = change(below, between) > change(between, above)
            low, high = np.where(is_lower, low, middle), np.where(is_lower, middle, high)
            below, above = np.where(is_lower, below, between), np.where(is_lower, between, above)
        return bool(change(below, above).max() > _LEAST_JUMP * whole)
