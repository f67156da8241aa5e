"""The covariances, intervals and table of a fit's coefficients."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pirls import _core
from pirls._batches.streams import Stream
from pirls._data.arrays import Floats, packed
from pirls._errors import ArgumentError, choose
from pirls._results import iterative, tails
from pirls._results.columns import (
    Columns,
    chosen_columns,
    room_for,
    table_index,
    variances,
)
from pirls._results.covariance import ADJUSTMENTS, Errors, described, model_errors, ways_of
from pirls._results.trained import Trained

# In place of the model's: a matrix, or a kind of `Fit.cov` that needs no groups.
Covariance: TypeAlias = ArrayLike | str | None


def _write_term(design: Stream, asked: _core.Sandwich, ways: list[Any], bits: int) -> None:
    design.sandwich(asked, [each for k, each in enumerate(ways) if bits >> k & 1])


class Coefficients(Trained):
    def _errors(
        self, cov: Covariance, groups: Any, small_sample: str, columns: Columns, named: bool
    ) -> Errors:
        few = len(columns) <= iterative.FEW and self._training is not None
        solves = self.solver == "iterative" and (named or few)
        if cov is None and groups is None and small_sample == "auto" and not solves:
            return Errors(self.se[columns], self.df_test)
        if not solves and (cov is None or isinstance(cov, str)):
            iterative.check_named(self, len(columns))
        if cov is None or isinstance(cov, str):
            kind = cov or ("model" if groups is None else "cluster")
            found = self._cov(kind, groups, small_sample, columns)
            with np.errstate(invalid="ignore"):  # an indefinite covariance has had its warning
                return found._replace(values=np.sqrt(found.values.diagonal()))
        if groups is not None or small_sample != "auto":
            raise ArgumentError(
                "`cov` is a matrix, which `groups` and `small_sample` cannot change. Fix: leave "
                "out either."
            )
        errors = np.sqrt(variances(cov, self._about.names, len(self.coef), columns))
        return Errors(errors, self.df_test)

    def cov(
        self,
        kind: str = "model",
        *,
        groups: Any = None,
        small_sample: str = "auto",
        columns: Any = None,
    ) -> Floats:
        """The covariance of the coefficients, which is formed on each call.

        Args:
            kind: "model" for dispersion (X'WX + S)^-1, or a sandwich: "HC0" to "HC3", or "cluster".
            groups: For "cluster": a column's name, or labels of any kind, one a row. A list of
                those clusters in several ways.
            small_sample: The factor of a sandwich: "plain", "fixest" or "none". "auto" is
                "fixest" with absorbed effects, and otherwise "plain".
            columns: Only these, in their order: names of columns or terms, positions, or a mask.

        Warns:
            UserWarning: If clustering in several ways gives an indefinite matrix.
        """
        chosen = chosen_columns(columns, self._names)
        if columns is None:
            iterative.check_named(self, len(chosen))
        return self._cov(kind, groups, small_sample, chosen).values

    def _model_covariance(self, chosen: Columns) -> Floats:
        if self.solver == "direct" or not len(chosen):
            return self._covariance(chosen)
        design, response = self._trained_on()
        with self._rows(design, response) as (call, data):
            model = call.context, data, self.family._handle, call.backend
            return self._solve_covariance(*model, response, chosen)

    def _cov(self, kind: str, groups: Any, small_sample: str, chosen: Columns) -> Errors:
        sandwich = choose("kind", kind, ("model", *_core.SANDWICHES)) - 1
        adjustment = choose("small_sample", small_sample, ADJUSTMENTS)
        if (kind == "cluster") != (groups is not None):
            raise ArgumentError('"cluster" and `groups` go together. Fix: give both, or neither.')
        self._check_covariance(chosen)
        with room_for(chosen):
            if kind == "model" or not len(chosen):
                return model_errors(self, self._model_covariance(chosen), small_sample)
            asked = _core.Sandwich(self, self.family._handle, sandwich, chosen)
        design, response = self._trained_on()
        ways = ways_of(groups, design)
        if isinstance(design, Stream):
            asked.by_terms(len(ways), adjustment, partial(_write_term, design, asked, ways))
            return described(asked, kind, ways)
        coded = [design.groups(each, "groups")[0] for each in ways]
        with self._rows(design, response) as (call, data):
            labels = [*map(packed, coded)]
            asked.from_data(call.context, data, call.backend, response, labels, adjustment)
        return described(asked, kind, ways)

    def conf_int(
        self,
        level: float = 0.95,
        *,
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        columns: Any = None,
    ) -> Floats:
        """Wald intervals, a row for each coefficient. The arguments are those of `coef_table`."""
        chosen = chosen_columns(columns, self._names)
        errors, df, _ = self._errors(cov, groups, small_sample, chosen, columns is not None)
        table = tails.table(self.coef[chosen], errors, df, level, None)
        return table[["lower", "upper"]].to_numpy(copy=True)

    def coef_table(
        self,
        level: float = 0.95,
        *,
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        columns: Any = None,
    ) -> pd.DataFrame:
        """The coefficients by name, with their tests and intervals.

        Args:
            cov: In place of the model's covariance: a kind of `cov`, or a matrix of all the
                columns or of those chosen. With `groups` it is "cluster".
            groups, small_sample, columns: As for `cov`.
        """
        chosen = chosen_columns(columns, self._names)
        errors = self._errors(cov, groups, small_sample, chosen, columns is not None)
        return self._table(chosen, errors, level)

    def _table(self, chosen: Columns, errors: Errors, level: float) -> pd.DataFrame:
        index = table_index(self._names, chosen)
        return tails.table(self.coef[chosen], errors.values, errors.df, level, index)
