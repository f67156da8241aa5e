"""What a result knows of its model besides the numbers: enough to take new data."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Floats, packed, vector
from pirls._data.design import Design, column_names
from pirls._data.labels import check_order
from pirls._data.names import JointNames
from pirls._data.parquet import Dataset, batch_size, is_dataset
from pirls._data.tables import is_frame
from pirls._errors import LISTED, AliasWarning, ArgumentError, choose, listing, warn
from pirls._expressions.splines import Spline
from pirls._expressions.variable import argument
from pirls._family import Family
from pirls._formulas.joint import JointRecipe
from pirls._formulas.layout import Layout
from pirls._formulas.levels import UNSEEN
from pirls._formulas.recipe import Recipe
from pirls._inputs.data import Data, as_design, in_memory
from pirls._inputs.keywords import with_exposure
from pirls._inputs.observed import Observed
from pirls._inputs.predictors import Further


class About(NamedTuple):
    family: Family
    names: Sequence[str] | None
    recipe: Recipe | None
    needs_offset: bool  # it had an offset that cannot be worked out from new data
    dropped: int = 0
    event: str | None = None
    layout: Layout | None = None  # if there are several predictors, or columns of the family's
    observed: Observed = Observed()

    @classmethod
    def of_arrays(
        cls,
        family: Family,
        design: Design,
        has_offset: bool,
        layout: Layout | None,
        recipe: Recipe | None = None,
    ) -> "About":
        family = layout.family if layout else family
        return cls(family, design.names, recipe, has_offset, layout=layout)

    @property
    def formula(self) -> str | None:
        return self.recipe.formula if self.recipe else None

    @property
    def splines(self) -> dict[str, Spline]:
        """By the names of their terms."""
        splines, names = self.recipe.splines if self.recipe else {}, self.names
        if not isinstance(names, JointNames):
            return splines
        terms = [(key, term) for key, own in names.parts.items() for term, _ in own.spans]
        return {names.prefix(key) + term: splines[term] for key, term in terms if term in splines}

    def predictors(self, columns: int) -> list[str]:
        """That of each coefficient."""
        if isinstance(self.names, JointNames):
            return self.names.predictors
        return [*self.family.predictors] * columns

    def own_names(self, columns: int) -> list[str]:
        """The name of each coefficient within its predictor."""
        names = column_names(self.names, columns)
        return names.own if isinstance(names, JointNames) else [*names]

    def taking(self, unseen: str) -> "About":
        """With this rule for the levels of new data that the model lacks."""
        if not choose("unseen", unseen, UNSEEN) or self.recipe is None:
            return self
        return self._replace(recipe=replace(self.recipe, unseen=unseen))

    def offset_of(self, offset: Any, exposure: Any) -> Any:
        """The `offset` of new data."""
        recipe = self.recipe or Recipe([])
        if (
            exposure is not None
            and recipe.offsets
            and not (recipe.offset_argument or self.needs_offset)
        ):
            raise ArgumentError(
                "the formula has its own offset, which `exposure` would be added to. Fix: change "
                "that column of the new data, or fit with `exposure`."
            )
        return with_exposure(offset, exposure, self.family)

    def new_designs(
        self,
        new: Any,
        offset: Any,
        predictor: str | None,
        further: Further,
        reads_all: bool = False,
    ) -> Iterator[tuple[Design, _core.Tensor | None]]:
        """As `designs_for`, joined. They have what a predictor reads, or for None the mean."""
        layout, names, recipe = self.layout, self.names, self.recipe
        if further.arrays and (layout is None or isinstance(recipe, JointRecipe)):
            raise ArgumentError(
                "`designs`, `columns` and a dict of offsets are for a fit that was given such "
                "arrays. Fix: leave them out, and give new data the columns that the model reads."
            )
        if layout is None or not isinstance(names, JointNames):
            yield from self.designs_for(new, offset)
            return
        is_first = predictor in (None, layout.by_row[0])
        own = self._replace(names=None, needs_offset=self.needs_offset and is_first)
        if isinstance(recipe, JointRecipe):
            yield from own._replace(
                names=names, recipe=recipe.narrowed(predictor, names, reads_all)
            ).designs_for(new, offset)
            return
        further, offset = further.apart(layout, None, offset)
        for design, shift in own.designs_for(new, offset):
            yield (
                further.join_new(layout, design, names, predictor) if design.rows else design,
                shift,
            )

    def designs_for(self, new: Any, offset: Any) -> Iterator[tuple[Design, _core.Tensor | None]]:
        """The design and offset of new data, less a frame's incomplete rows, in batches."""
        if not is_dataset(new):
            yield self._design_for(new, offset)
            return
        if self.recipe is None or not (offset is None or np.isscalar(offset)):
            raise ArgumentError(
                "a data set has named columns and comes in batches. Fix: predict it from a fit to "
                "a formula or a frame, with a column's name or a number as any `offset`."
            )
        dataset, read = Dataset(new), {*self.recipe.columns}
        if (variable := argument(offset, dataset.names)) is not None:
            read |= variable.mentions()
        columns = [name for name in dataset.names if name in read] or dataset.names[:1]
        for table in dataset.tables(columns, batch_size(None, len(columns))):
            yield self._design_for(table, offset)

    def _design_for(self, new: Any, offset: Any) -> tuple[Design, _core.Tensor | None]:
        if offset is None and self.needs_offset:
            raise ArgumentError(
                "the model was fitted with an offset. Fix: pass `offset` or `exposure` for the new "
                "rows, or offset=0 for none."
            )
        if self.recipe is not None and (
            self.formula or isinstance(self.recipe, JointRecipe) or is_frame(new)
        ):
            design, total = self.recipe.rebuild(in_memory(new), offset)
            shift = None if total is None else packed(total)
        else:
            design, _ = as_design(new)
            check_order(offset, design.index, "offset")
            shift = None if offset is None else vector(offset, "offset", design.rows)
        if self.names and design.names and design.names != self.names:
            source = "the pirls.Data" if isinstance(new, Data) else "the new data"
            raise ArgumentError(
                f"{source} gives the columns {listing(design.names)}, where the fit has "
                f"{listing(self.names)}. Fix: pass a frame with the same columns and types."
            )
        return design, shift


class Described:
    """What all results say of their model."""

    _about: About

    @property
    def family(self) -> Family:
        return self._about.family

    @property
    def formula(self) -> str | None:
        return self._about.formula

    @property
    def classes(self) -> list[Any] | None:
        """Those of a multinomial or ordinal response, in the order of the predictions' columns."""
        layout = self._about.layout
        return [*layout.classes] if layout and layout.classes else None

    @property
    def dropped(self) -> int:
        """How many rows were left out for missing values."""
        return self._about.dropped


def with_gaps(values: Floats, design: Design) -> Floats:
    """Spread the last axis over all the caller's rows, with NaN for those that were left out."""
    if design.kept is None:
        return values
    spread = np.full((*values.shape[:-1], len(design.kept)), np.nan)
    spread[..., design.kept] = values
    return spread


class SomeRows:
    """Collects rows of any batches, to list them in one warning."""

    def __init__(self) -> None:
        self._labels: list[Hashable] = []
        self.count = 0

    def add(self, design: Design, marks: NDArray[np.bool_]) -> None:
        if len(rows := np.flatnonzero(marks)) and len(self._labels) < LISTED:
            self._labels += design.labels(rows[:LISTED].tolist())
        self.count += len(rows)

    def __str__(self) -> str:
        return listing(self._labels, self.count)


class Undetermined(SomeRows):
    """The rows whose means the training data leave open."""

    def warn(self, result: str = "They are NaN.") -> None:
        if self.count:
            warn(
                "The training data do not determine the means of these rows, as for an empty cell, "
                "a level of no weight or a new level of an absorbed factor: "
                f"{self}. {result} Fix: train on such rows too, or "
                "leave out or penalize any aliased columns.",
                AliasWarning,
            )


def warn_of_range(means: Floats, family: Family) -> None:
    """A mean on the boundary may be past it by rounding."""
    lowest, highest = family._handle.mean_range()
    if lowest == -np.inf or family.link == ("logit" if highest == 1 else "log"):
        return
    if outside := np.count_nonzero((means < lowest - 1e-8) | (means > highest + 1e-8)):
        warn(
            f"The {family.link} link takes {outside} of the {means.size} predicted means outside "
            f"the range of the {family.name} family. Fix: use "
            f"link={'logit' if highest == 1 else 'log'!r}.",
            UserWarning,
        )


def warn_of_tied(names: Sequence[str]) -> None:
    if names:
        warn(
            f"The data do not determine the coefficients of {listing(names)}: each is tied to an "
            "aliased column, and has its value only because that one counts as zero. Fix: leave "
            "out the columns that the others add up to, or do not interpret these.",
            AliasWarning,
        )


def joined(batches: Sequence[NDArray[Any]]) -> NDArray[Any]:
    """Along the last axis."""
    return batches[0] if len(batches) == 1 else np.concatenate(batches, axis=-1)
