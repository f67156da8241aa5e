"""The plan of a model with several formulas, or with columns that its family reads."""

import re
from collections import ChainMap
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pirls._errors import ArgumentError, FormulaError
from pirls._expressions.values import Bounds, Numbers, Values
from pirls._expressions.variable import Variable, argument
from pirls._family import Family
from pirls._formulas.formula import Doubts
from pirls._formulas.joint import JointRecipe, given_as_array, pooled
from pirls._formulas.layout import Layout, by_name, check_columns, joint_form
from pirls._formulas.rank import Shape
from pirls._formulas.recipe import Recipe, one_column
from pirls._formulas.roles import check_roles, terms_of
from pirls._inputs.about import About
from pirls._inputs.classes import has_classes
from pirls._inputs.plan import Plan, Rows


def _right_side(name: str, formula: Any) -> str:
    if not isinstance(formula, str) or re.match(r"\s*([\w.]+|`[^`]*`)\s*~", formula):
        raise FormulaError(
            f"`formulas` has {formula!r:.60} for {name!r}. Fix: give only terms, as in '~ a + b'."
        )
    return formula.strip().removeprefix("~").strip()


def _as_code(variable: Variable) -> str:
    return f"({variable.text})" if variable.is_code else f"`{variable.text}`"


@dataclass
class JointPlan(Plan):
    recipe: JointRecipe
    named: Sequence[str] = ()  # the predictors of the parts after the first
    shapes: Sequence[tuple[Shape | None, Doubts]] = field(default_factory=list)  # of the parts

    @classmethod
    def of(
        cls,
        plan_for: Callable[..., Plan],
        family: Family,
        formulas: dict[str, Any],
        columns: dict[str, Any],
        names: Sequence[Hashable],
    ) -> "JointPlan":
        """`plan_for` plans the first formula, or a frame as it is, for the table's `names`."""
        columns = {name: name for name in family.columns if name in names} | columns
        reads = {k: argument(v, names) or given_as_array(k) for k, v in columns.items()}
        hidden = {name for each in reads.values() for name in each.mentions()}
        first = plan_for(names, hidden=hidden)
        if family.name == "beta_binomial" and len(first.response) == 2:
            reads["trials"] = Variable(" + ".join(map(_as_code, first.response)), True)
            hidden |= first.response[1].mentions()
            first.response = first.response[:1]
        check_columns(family, [*reads])
        hidden |= {name for each in first.response for name in each.mentions()}
        parts, shapes = (
            [replace(first.recipe, offsets=[], offset_argument=None)],
            [(first.shape, first.doubts)],
        )
        for name, formula in formulas.items():
            terms = _right_side(name, formula)
            own = Plan.of_formula(
                f"`[{name}]` ~ {terms}", names, first.outer, family, None, None, hidden
            )
            check_roles(first.response, own.recipe.variables, names, first.outer)
            parts.append(replace(own.recipe, formula=f"~ {terms}"))
            shapes.append((own.shape, own.doubts))
        recipe = JointRecipe(**vars(first.recipe), parts=dict(enumerate(parts)), reads=reads)
        recipe.variables = pooled(parts, [*reads.values()])
        arrays = {given_as_array(k).text: v for k, v in columns.items() if not isinstance(v, str)}
        outer: Any = first.outer
        changed: dict[str, Any] = {
            "recipe": recipe,
            "family": family,
            "outer": ChainMap(arrays, outer),
        }
        changed |= {"shape": None if first.shape is None else (), "doubts": ()}
        return cls(**vars(first) | changed, named=[*formulas], shapes=shapes)

    def for_batches(self) -> Plan:
        for name, variable in self.recipe.reads.items():
            if variable == given_as_array(name) and variable.text not in self.columns:
                raise ArgumentError(
                    f"`columns` has values for {name!r}, but the data comes in batches of rows. "
                    "Fix: give the name of a column."
                )
        return super().for_batches()

    def _before_dropping(self, variables: list[Values], response: list[Values]) -> None:
        """A bound that is absent is no missing value, and the response only repeats a bound."""
        super()._before_dropping(variables, response)
        recipe, bounds = self.recipe, {}
        others = {*pooled([*recipe.parts.values()], [])}
        for name, takes_gaps in self.family._handle.columns().items():
            if takes_gaps:
                k = recipe.variables.index(variable := recipe.reads[name])
                bounds[name] = one_column(variables[k], f"column `{name}`")
                own = variables[k]
                if variable not in others and isinstance(own, Numbers) and own.has_gaps:
                    variables[k] = Bounds(own.columns)
        if bounds and self.family.name != "custom" and response[0].has_gaps:
            y, lower = one_column(response[0], "response"), bounds["lower"]
            bound = np.where(np.isfinite(lower), lower, bounds["upper"])
            response[0] = response[0].having(iter([np.where(np.isnan(y), bound, y)]))

    def learn(self, rows: Rows) -> Rows:
        rows, recipe = super().learn(rows), self.recipe
        classes = (has_classes(self.family) and self.classes) or ()
        layout = recipe.layout = Layout.of(self.family, classes, self.named, "formulas")
        if recipe.offsets or self.offset is not None:
            layout.refuse_offset(not recipe.offsets)
        known = dict(zip(recipe.variables, rows.variables, strict=True))
        for part, (shape, doubts) in zip(recipe.parts.values(), self.shapes, strict=True):
            if shape is not None:
                _set_terms(
                    part, shape, doubts, [known[x] for x in part.variables], layout.is_ordinal
                )
        for k, name in enumerate(() if classes else self.named, 1):
            if recipe.parts[k].terms == [(1, ())] and not recipe.parts[k].offsets:
                layout.uses[name] = None  # as if it had been left out
        leading = recipe.parts[layout.uses[layout.by_row[0]] or 0]
        rows.offsets.extend(known[each] for each in leading.offsets)
        recipe.offsets, leading.offsets = recipe.offsets + leading.offsets, []
        return rows

    def about(self, names: Sequence[str] | None, dropped: int) -> About:
        return super().about(names, dropped)._replace(layout=self.recipe.layout)


def _set_terms(
    part: Recipe, shape: Shape, doubts: Doubts, values: list[Values], is_ordinal: bool
) -> None:
    """An ordinal model's thresholds stand in for the intercept."""
    if is_ordinal and ("1",) not in shape:
        shape = (("1",), *shape)
    terms = terms_of(shape, part.variables, values, doubts)
    part.terms = [each for each in terms if each[1] or not is_ordinal]


def with_predictors(
    plan_for: Callable[..., Plan], family: Family, formulas: Any, columns: Any
) -> Callable[[Sequence[Hashable]], Plan]:
    """Plans the further formulas and the columns too, if the family has any."""
    formulas = by_name(formulas, "formulas", "{'zero': '~ z'}")
    columns = by_name(columns, "columns", "{'event': 'status'}")
    if (joint := joint_form(family, formulas, columns)) is None:
        return plan_for
    return lambda names: JointPlan.of(plan_for, joint, formulas, columns, names)
