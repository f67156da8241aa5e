"""Tests of several coefficients at once, and marginal effects."""

import itertools
import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pirls import _core
from pirls._data.arrays import Floats, host_array, packed
from pirls._data.design import Batch, Call, Design
from pirls._data.labels import places
from pirls._errors import AliasWarning, ArgumentError, Error, choose, listing, quote, require, warn
from pirls._inputs.about import About
from pirls._inputs.inspection import intercepts_of
from pirls._inputs.predictors import Further
from pirls._results import margins, tails
from pirls._results.byrow import ByRow
from pirls._results.coefficients import Covariance
from pirls._results.columns import Columns, chosen_columns
from pirls._results.factors import is_outermost, terms_of
from pirls._results.heldout import Reader, on_host, tables_of
from pirls._results.matrices import matrix_of
from pirls._results.random import population_model
from pirls._results.tails import Comparison


class Inference(ByRow):
    def wald_test(
        self,
        hypothesis: Any,
        value: Any = 0.0,
        *,
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
    ) -> Comparison:
        """The Wald test that some coefficients, or combinations of them, equal `value`.

        It is an F test where the coefficients have t tests, and otherwise chi-squared.

        Args:
            hypothesis: The name of a term, a column or a predictor, or a list of those. Or
                combinations: a dict of multiples by name, such as {"a": 1, "b": -1}, a list of
                such dicts, a frame with names for columns, or a matrix with all the columns.
            value: One for all, or one for each column or combination.
            cov, groups, small_sample: As for `coef_table`.
        """
        columns, matrix = self._hypothesis(hypothesis)
        if matrix is None and self._about.splines:
            smooths = [
                each.place(name, self._names)[0] for name, each in self._about.splines.items()
            ]
            if any(((columns >= x.start) & (columns < x.stop)).any() for x in smooths):
                raise ArgumentError(
                    "a smooth has fewer degrees of freedom than columns, so this test does not "
                    "hold for it. Fix: use smooth_tests() or drop1()."
                )
        rows, values = len(columns if matrix is None else matrix), host_array(value, "value")
        if values.shape not in ((), (rows,)):
            raise ArgumentError(
                f"`value` has the shape {values.shape}, for {rows} hypotheses. Fix: give one "
                "number, or one for each."
            )
        covariance, df_test = self._given(cov, groups, small_sample, columns, named=True)
        tensors = None if matrix is None else packed(matrix), covariance
        try:
            statistic, df = _core.wald(
                self, columns, *tensors, packed(np.full(rows, values, float))
            )
        except Error as error:
            Design(0, 0, [], names=self._names).relabel(error)
            raise
        return tails.comparison(
            statistic, df, df_test, df_test if df_test < math.inf else self.df_residual
        )

    def _hypothesis(self, given: Any) -> tuple[Columns, Floats | None]:
        """The columns that it involves, and any matrix on those."""
        given = [given] if isinstance(given, str | Mapping) else given
        given = given.to_frame().T if isinstance(given, pd.Series) else given
        if isinstance(given, list | tuple | pd.Index) and len(given):
            if all(isinstance(each, str) for each in given):
                return pd.unique(chosen_columns([*given], self._names, "hypothesis")), None
            if all(isinstance(each, Mapping) for each in given):
                keys = [*{key: None for each in given for key in each}]
                given = pd.DataFrame(
                    [[each.get(key, 0) for key in keys] for each in given], columns=keys
                )
        matrix = np.atleast_2d(host_array(given, "hypothesis")).astype(np.float64)
        columns = np.arange(len(self.coef))
        if isinstance(given, pd.DataFrame) and not isinstance(given.columns, pd.RangeIndex):
            columns = np.array(places([*given.columns], self._names, "hypothesis"), np.int64)
        if matrix.ndim != 2 or matrix.shape[1] != len(columns) or not matrix.any():
            raise ArgumentError(
                f"`hypothesis` has the shape {matrix.shape}, or only zeros. Fix: give names, or a "
                f"row of {len(columns)} multiples for each combination."
            )
        used = matrix.any(axis=0)
        return columns[used], matrix[:, used]

    def _droppable(self) -> dict[str, Columns]:
        """A multinomial's term is one for all its classes."""
        if not (terms := terms_of(self._about)):
            constant = intercepts_of(self._trained_on()[0])
            return {x: np.array([j]) for j, x in enumerate(self._names) if j not in constant}
        found: dict[str, list[int]] = {}
        is_one = len({each.predictor for each in terms if each.variables}) == 1
        for term in terms:
            if term.variables and is_outermost(term, terms):
                name = term.own_name if is_one or self.family.name == "multinomial" else term.name
                found.setdefault(name, []).extend(term.columns)
        return {name: np.array(columns) for name, columns in found.items()}

    def drop1(self, terms: Any = None) -> pd.DataFrame:
        """The likelihood-ratio test of each term, from a fit to the same rows without it.

        The tests are those of `pirls.compare`. Smooths keep their multipliers.

        Args:
            terms: Names of terms or columns, or a dict of sets of them by label. By default, all
                the terms that no interaction contains.
        """
        if terms is None:
            sets = self._droppable()
        else:
            terms = [terms] if isinstance(terms, str) else terms
            require(np.iterable(terms), "terms", terms, "the names of terms or columns")
            named = terms.items() if isinstance(terms, Mapping) else ((x, x) for x in terms)
            sets = {
                name: pd.unique(chosen_columns(each, self._names, "terms")) for name, each in named
            }
        if not sets or not all(map(len, sets.values())):
            raise ArgumentError("there is no term to drop. Fix: name some, or fit a larger model.")
        starts = np.cumsum([0, *map(len, sets.values())])
        with self._refit() as refit:
            df, deviance, aic, statistic, df_test = refit.drop(
                starts, np.concatenate([*sets.values()])
            ).T
        if failed := [name for name, x in zip(sets, statistic, strict=True) if math.isnan(x)]:
            warn(
                f"The fits without {listing(failed)} did not reach their optimum, so those tests "
                "are NaN. Fix: raise `max_iterations`, or use wald_test().",
                UserWarning,
            )
        tests = [
            tails.comparison(x, n or math.nan, self.df_test, self.df_residual)
            for x, n in zip(statistic, df_test, strict=True)
        ]
        table = {"df": df, "deviance": deviance, "aic": aic}
        table[tests[0].test] = np.where(df > 0, [each.statistic for each in tests], np.nan)
        table["p_value"] = [each.p_value for each in tests]
        return pd.DataFrame(table, pd.Index([*sets], name="term", tupleize_cols=False))

    def _averaged(
        self, new: Any, weights: Any, offset: Any, predictor: str | None
    ) -> Iterator[margins.Rows]:
        about = population_model(self._about)
        if new is None:
            batches = self._training_batches()
        else:
            batches = _new_rows(about, new, weights, offset, predictor)
            about = about._replace(needs_offset=about.needs_offset or offset is not None)
        for design, (_, prior, shift) in batches:
            vectors = on_host(shift, design.rows, 0), on_host(prior, design.rows, 1)
            if about.recipe:
                if design.source is None:
                    raise ArgumentError("the model reads columns by name. Fix: pass a data frame.")
                yield margins.TableRows(about, predictor, design, *vectors)
            else:
                yield margins.MatrixRows(matrix_of(design, True).tocsc(), self._names, *vectors)

    def margins(
        self,
        variables: Any = None,
        new: Any = None,
        *,
        at: Mapping[Any, Any] | None = None,
        predictor: str | None = None,
        scale: str = "response",
        level: float = 0.95,
        weights: Any = None,
        offset: Any = None,
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
    ) -> pd.DataFrame:
        """Average marginal effects, with their errors by the delta method.

        A number gets the slope of the prediction, through every term that reads it. A factor or a
        flag gets the contrast of each level with its base. Both are averaged over the training
        rows, under their weights. Random effects are at zero.

        Args:
            variables: Names of the data's columns, or a dict of values to contrast with the first,
                as in {"age": [30, 50]}. By default, all but factors of very many levels.
            new: Rows to average over instead. They have equal weights, unless `weights` is given.
            at: Values that some columns take in every row, as in {"region": "west"}.
            predictor, scale, offset: As for `predict`.
            level, cov, groups, small_sample: As for `coef_table`.
        """
        is_mapping = at is None or hasattr(at, "keys")
        require(is_mapping, "at", at, 'a dict of values by column, such as {"age": 40}')
        about, at = population_model(self._about), {} if at is None else {**at}
        which = choose("scale", scale, _core.SCALES)
        predictor, k = self._predictor_of(predictor, which)
        if new is None and not (weights is None and offset is None):
            raise ArgumentError(
                "`weights` or `offset` was given without data. Fix: pass `new` too."
            )
        if about.layout and not hasattr(about.recipe, "parts"):
            raise ArgumentError(
                "nothing tells which columns the designs of several predictors share. Fix: fit "
                "formulas with pirls.glm."
            )
        batches = partial(self._averaged, new, weights, offset, predictor)
        if new is None and self._trained_on()[0].in_memory:
            batches = partial(iter, [*batches()])
        recipe = about.recipe
        if recipe and about.layout:
            recipe = recipe.narrowed(predictor, about.names)  # type: ignore[attr-defined]
        known: dict[Any, list[int]] = (
            margins.variables_of(recipe) if recipe else {name: [] for name in self._names}
        )
        if not recipe and variables is None:
            constant = intercepts_of(next(batches()).design({})[0])
            variables = [name for j, name in enumerate(self._names) if j not in constant]
        read = {*known, *(recipe.columns if recipe else ())}
        if unknown := [name for name in at if name not in read]:
            raise ArgumentError(
                f"`at` has {quote(unknown[0])}, which the model does not read. Fix: give one value "
                f"each to some of {listing([*known])}."
            )
        for name, value in at.items():
            require(
                not np.ndim(value), f"at[{name!r}]", value, "one value, and call again for more"
            )
        effects = margins.effects_of(variables, known, recipe, batches)

        def total(design: Design, shift: Floats, prior: Floats) -> Floats:
            with Call(design, "cpu") as call:
                model = call.context, self, design.open(), self.family._handle
                return _core.total(*model, (None, packed(prior), packed(shift)), k, which)

        found = margins.average(effects, at, batches, total)
        labels: list[tuple[Any, ...]] = [(x.name, label) for x in effects for label in x.labels]
        if self.classes and k < 0:
            labels = [(*label, each) for label, each in itertools.product(labels, self.classes)]
        index = pd.MultiIndex.from_tuples(
            labels, names=["variable", "contrast", "class"][: len(labels[0])]
        )
        found = found.reshape(len(labels), -1)
        used = np.flatnonzero(found[:, 1:].any(axis=0) | (np.arange(len(self.coef)) == 0))
        covariance, df = self._given(cov, groups, small_sample, used)
        linear, se = _core.combine(self, used, packed(found[:, 1:][:, used]), covariance)
        is_open = np.isnan(linear + found[:, 0])
        if is_open.any():
            warn(
                f"The training data do not determine the effects of "
                f"{listing([*dict.fromkeys(x[0] for x in index[is_open])])}, as where a cell is "
                "empty. They are NaN. Fix: average over other rows, or fit fewer interactions.",
                AliasWarning,
            )
        effect, se = (np.where(is_open, np.nan, each) for each in (found[:, 0], se))
        return tails.table(effect, se, df, level, index).rename(columns={"coef": "effect"})


def _new_rows(
    about: About, new: Any, weights: Any, offset: Any, predictor: str | None
) -> Iterator[Batch]:
    """With their weights, and no response."""
    is_empty = True
    for each in tables_of(about, new, weights, offset):
        for design, shift in about.new_designs(each, offset, predictor, Further({}, {}, {})):
            if design.rows:
                prior = Reader(about, each, design).numbers(
                    1.0 if weights is None else weights, "weights"
                )
                is_empty = False
                yield design, (packed(prior), packed(prior), shift)
    if is_empty:
        raise ArgumentError("the new data has no complete row. Fix: give at least one.")
