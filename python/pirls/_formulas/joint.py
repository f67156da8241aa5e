"""The recipe of a model with several formulas, or with columns that its family reads."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace

from pirls._data.arrays import Block, packed
from pirls._data.design import Design
from pirls._data.names import JointNames, Names
from pirls._expressions.values import Bounds, Mask, Numbers, Values
from pirls._expressions.variable import Variable
from pirls._formulas.layout import Layout
from pirls._formulas.recipe import Recipe, one_column, total_offset


@dataclass
class JointRecipe(Recipe):
    """Its variables are those of all the parts, their offsets and the family's columns.

    So each is evaluated once, and a row that lacks one is dropped from all. Only the offsets of the
    first predictor are the recipe's own, since the core takes them with the response.
    """

    parts: dict[int, Recipe] = field(default_factory=dict)  # by the layout's numbers
    reads: dict[str, Variable] = field(default_factory=dict)  # the family's columns
    layout: Layout | None = None  # once the classes are known
    fitted: JointNames | None = None  # if some parts are left out

    @property
    def form(self) -> Hashable:
        assert self.layout
        parts = [(*each.variables, *each.offsets, *each.terms) for each in self.parts.values()]
        return (
            self.layout.family.name,
            *self.layout.uses.items(),
            *self.reads.items(),
            *parts,
            len(self.layout.classes),
        )

    def learn(self, values: Sequence[Values]) -> list[Values]:
        learned = super().learn(values)
        levels = dict(zip(self.variables, self.levels, strict=True))
        for part in self.parts.values():
            part.levels, part.splines = [levels[each] for each in part.variables], self.splines
        return learned

    def _build(
        self, values: Sequence[Values], rows: int, label_row: Callable[[int], Hashable]
    ) -> tuple[list[Block], Names, Mask]:
        assert self.layout
        known = dict(zip(self.variables, values, strict=True))
        built: dict[Hashable, Design] = {}
        designs = {}
        for k, part in self.parts.items():
            if (key := (*part.variables, *part.terms)) not in built:
                own = [known[each] for each in part.variables]
                blocks, names, numeric = part._build(own, rows, label_row)
                built[key] = Design(rows, len(names), blocks, names=names, numeric=numeric)
            designs[k] = built[key]
        if self.fitted is not None:
            designs = self.layout.filled(designs, rows, self.fitted)
        shifts = {
            k: total_offset([known[x] for x in each.offsets]) for k, each in self.parts.items()
        }
        offsets = {
            name: packed(each)
            for name, k in self.layout.uses.items()
            if k is not None and (each := shifts.get(k)) is not None
        }
        columns = {
            name: packed(one_column(known[each], f"column `{name}`"))
            for name, each in self.reads.items()
        }
        joint = self.layout.join(Design(rows, 0, []), designs, offsets, columns)
        assert isinstance(joint.names, Names)
        assert joint.numeric is not None
        return joint.blocks, joint.names, joint.numeric

    def _of_new(self, position: int, values: Values) -> Values:
        """A bound that is absent is no missing value."""
        assert self.layout
        variable, takes_gaps = self.variables[position], self.layout.family._handle.columns()
        is_bound = any(takes_gaps[name] and x == variable for name, x in self.reads.items())
        if (
            is_bound
            and isinstance(values, Numbers)
            and variable not in pooled([*self.parts.values()], [])
        ):
            return Bounds(values.columns)
        return super()._of_new(position, values)

    def reads_of_new(self) -> dict[str, Variable]:
        """A column that was an array comes from new data under the family's name for it."""
        return {k: Variable(k) if v == given_as_array(k) else v for k, v in self.reads.items()}

    def narrowed(
        self, predictor: str | None, names: JointNames, reads_all: bool = False
    ) -> "JointRecipe":
        """With only what the prediction of a predictor reads, or for None that of the mean.

        The likelihood `reads_all` of the family's columns.
        """
        assert self.layout
        parts = {k: self.parts[k] for k in sorted(self.layout.needs(predictor))}
        read = self.layout.read_by_mean if predictor is None else ()
        reads = {k: v for k, v in self.reads_of_new().items() if reads_all or k in read}
        variables = pooled([*parts.values()], [*reads.values()])
        levels = dict(zip(self.variables, self.levels, strict=True))
        own = replace(self, variables=variables, parts=parts, reads=reads, fitted=names)
        own.levels = [levels.get(each) for each in variables]
        own.columns = self.columns | {each.text for each in reads.values() if not each.is_code}
        if predictor not in (None, self.layout.by_row[0]):
            own.offsets, own.offset_argument = [], None
        return own


def given_as_array(column: str) -> Variable:
    return Variable(f"({column})")


def pooled(parts: Sequence[Recipe], reads: Sequence[Variable]) -> list[Variable]:
    variables = [each for part in parts for each in (*part.variables, *part.offsets)]
    return [*dict.fromkeys([*variables, *reads])]
