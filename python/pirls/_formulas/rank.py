"""Which variables of each term lose a column, so that no term repeats what earlier ones span.

The rule, and so the columns and their order, are formulaic's and patsy's.
"""

import functools
import itertools
import math
from collections.abc import Iterable
from typing import TypeAlias

# Variables that are multiplied: each a position, and whether it loses a column.
Members: TypeAlias = tuple[tuple[int, bool], ...]

# A scale, and what it multiplies.
Term: TypeAlias = tuple[float, Members]

# For each term of a formula: positions among the variables, and literals.
Shape: TypeAlias = tuple[tuple[int | str, ...], ...]


def _absorbed(part: Members, shorter: Members) -> Members | None:
    """The two as one, if they differ only by a variable that has lost a column."""
    extra = [each for each in part if each not in shorter]
    if len(part) != len(shorter) + 1 or len(extra) != 1 or not extra[0][1]:
        return None
    return tuple((k, less and k != extra[0][0]) for k, less in part)


def _merged(parts: Iterable[Members]) -> list[Members]:
    done: list[Members] = []
    for part in sorted(parts, key=len):
        for shorter in done:
            if (both := _absorbed(part, shorter)) is not None:
                done = _merged([*(each for each in done if each != shorter), both])
                break
        else:
            done.append(part)
    return done


@functools.lru_cache(maxsize=128)
def reduce_rank(shape: Shape, spans_intercept: tuple[bool, ...]) -> tuple[Term, ...]:
    """A variable that spans the intercept is the sum of that and of itself less a column."""
    choices = [
        [(k, True), None] if spans else [(k, False)] for k, spans in enumerate(spans_intercept)
    ]
    spanned: set[frozenset[tuple[int, bool] | None]] = set()
    terms: list[Term] = []
    for term in shape:
        scale = math.prod([float(each) for each in term if isinstance(each, str)], start=1.0)
        parts = []
        for part in itertools.product(*[choices[k] for k in term if isinstance(k, int)]):
            if (key := frozenset((None, *part))) not in spanned:
                spanned.add(key)
                parts.append(tuple(filter(None, part)))
        terms += [(scale, part) for part in (_merged(parts) if len(parts) > 1 else parts)]
    return tuple(terms)
