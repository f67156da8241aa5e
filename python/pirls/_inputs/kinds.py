"""Which kind of plan a formula needs."""

from collections.abc import Callable
from functools import partial
from typing import Any

from pirls._family import Family
from pirls._inputs.absorbed import absorbing, absorbs
from pirls._inputs.joint import with_predictors
from pirls._inputs.plan import Plan
from pirls._inputs.random import has_random, with_random


def of_its_kind(
    plain: partial[Plan], formula: str, family: Family, formulas: Any = None, columns: Any = None
) -> Callable[..., Plan]:
    """In place of what `planner` gave."""
    kind = with_random if has_random(formula) else absorbing if absorbs(formula) else None
    return (kind or with_predictors)(plain, family, formulas, columns)
