"""The covariances, intervals and table of a fit's coefficients."""

import math
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pirls import _core
from pirls._batches.streams import Stream
from pirls._data.arrays import Floats, packed
from pirls._errors import ArgumentError, LimitError, choose, listing, warn
from pirls._inputs.arguments import flag
from pirls._results import iterative, tails
from pirls._results.columns import (
    Columns,
    chosen_columns,
    covariances,
    names_at,
    room_for,
    table_index,
)
from pirls._results.covariance import (
    ADJUSTMENTS,
    Clustered,
    Errors,
    described,
    model_errors,
    tests_of,
    ways_of,
)
from pirls._results.trained import Trained

# In place of the model's: a matrix, or a kind of `Fit.cov` that needs no groups.
Covariance: TypeAlias = ArrayLike | str | None

_MOST_PROFILES = 1000


def _is_own(cov: Covariance, groups: Any, small_sample: str) -> bool:
    choose("small_sample", small_sample, ADJUSTMENTS)
    is_model = cov is None or (isinstance(cov, str) and cov == "model")
    return is_model and groups is None and small_sample == "auto"


def _write_term(design: Stream, asked: _core.Sandwich, ways: list[Any], bits: int) -> None:
    design.sandwich(asked, [each for k, each in enumerate(ways) if bits >> k & 1])


class Coefficients(Trained):
    def _asked(
        self,
        cov: Covariance,
        groups: Any,
        small_sample: str,
        columns: Columns,
        finite: bool = False,
    ) -> Errors:
        """The covariance that these arguments of a method stand for."""
        if cov is None or isinstance(cov, str):
            kind = cov or ("model" if groups is None else "cluster")
            return self._cov(kind, groups, small_sample, columns, finite)
        if groups is not None or small_sample != "auto":
            raise ArgumentError(
                "`cov` is a matrix, which `groups` and `small_sample` cannot change. Fix: leave "
                "out either."
            )
        matrix = covariances(cov, self._about.names, len(self.coef), columns)
        return Errors(matrix, *(tests_of(cov) or (self.df_test, ())))

    def _errors(
        self, cov: Covariance, groups: Any, small_sample: str, columns: Columns, named: bool
    ) -> Errors:
        few = len(columns) <= iterative.FEW and self._training is not None
        solves = self.solver == "iterative" and (named or few)
        if cov is None and _is_own(cov, groups, small_sample) and not solves:
            return Errors(self.se[columns], self.df_test)
        if not solves and (cov is None or isinstance(cov, str)):
            iterative.check_named(self, len(columns))
        found = self._asked(cov, groups, small_sample, columns)
        with np.errstate(invalid="ignore"):  # an indefinite covariance has had its warning
            return found._replace(values=np.sqrt(found.values.diagonal()))

    def _given(
        self, cov: Covariance, groups: Any, small_sample: str, columns: Columns, named: bool = False
    ) -> tuple[_core.Tensor | None, float]:
        """The same for the core, which has the model's own, with the df of its tests."""
        if _is_own(cov, groups, small_sample) and self.solver == "direct":
            return None, self.df_test
        if (
            self.solver == "iterative"
            and not named
            and len(columns) > iterative.FEW
            and (cov is None or isinstance(cov, str))
        ):
            raise ArgumentError(
                "the fit was made by the iterative solver, so these errors would take a solve for "
                f"each of {len(columns):,} columns. "
                'Fix: fit with solver="direct", or do without them.'
            )
        matrix, df, _ = self._asked(cov, groups, small_sample, columns, finite=True)
        return packed(matrix), df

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
        found = self._cov(kind, groups, small_sample, chosen)
        return (
            Clustered.of(found) if kind == "cluster" and found.df != self.df_test else found.values
        )

    def _model_covariance(self, chosen: Columns) -> Floats:
        if self.solver == "direct" or not len(chosen):
            return self._covariance(chosen)
        design, response = self._trained_on()
        with self._rows(design, response) as (call, data):
            model = call.context, data, self.family._handle, call.backend
            return self._solve_covariance(*model, response, chosen)

    def _cov(
        self, kind: str, groups: Any, small_sample: str, chosen: Columns, finite: bool = False
    ) -> Errors:
        sandwich = choose("kind", kind, ("model", *_core.SANDWICHES)) - 1
        adjustment = choose("small_sample", small_sample, ADJUSTMENTS)
        if (kind == "cluster") != (groups is not None):
            raise ArgumentError('"cluster" and `groups` go together. Fix: give both, or neither.')
        self._check_covariance(chosen)
        if kind == "HC1" or small_sample == "fixest" or not math.isinf(self.df_test):
            self._find_edf()
        with room_for(chosen):
            if kind == "model" or not len(chosen):
                return model_errors(self, self._model_covariance(chosen), small_sample)
            asked = _core.Sandwich(self, self.family._handle, sandwich, chosen, finite)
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

    def _profile(self, chosen: Columns, level: float) -> Floats:
        z = np.tile(np.array([-1.0, 1.0]) * tails.quantile(level, self.df_test), len(chosen))
        with self._refit() as refit:
            limits = refit.profile(chosen.repeat(2), z).reshape(-1, 2)
        is_threshold = np.array(self._about.predictors(len(self.coef)))[chosen] == "threshold"
        failed = np.isnan(limits).any(axis=1) & ~np.isnan(self.coef[chosen]) & ~is_threshold
        if failed.any():
            warn(
                f"Some fits in the profiles of {listing(names_at(self._names, chosen[failed]))} "
                "did not reach their optimum, so those limits are NaN. Fix: raise "
                "`max_iterations`.",
                UserWarning,
            )
        return limits

    def conf_int(
        self,
        level: float = 0.95,
        *,
        method: str = "wald",
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        columns: Any = None,
    ) -> Floats:
        """Intervals, a row for each coefficient. The arguments are those of `coef_table`."""
        chosen = chosen_columns(columns, self._names)
        table = self._intervals(
            chosen, level, method, (cov, groups, small_sample), columns is not None
        )
        return table[["lower", "upper"]].to_numpy(copy=True)

    def coef_table(
        self,
        level: float = 0.95,
        *,
        method: str = "wald",
        exponentiate: bool = False,
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        columns: Any = None,
    ) -> pd.DataFrame:
        """The coefficients by name, with their tests and intervals.

        Args:
            method: "wald", or "profile" for intervals from the likelihood, which take about ten
                fits for each coefficient.
            exponentiate: Whether to give exp(coef), such as odds ratios, and its interval.
            cov: In place of the model's covariance: a kind of `cov`, or a matrix of all the
                columns or of those chosen. With `groups` it is "cluster".
            groups, small_sample, columns: As for `cov`.
        """
        chosen = chosen_columns(columns, self._names)
        table = self._intervals(
            chosen, level, method, (cov, groups, small_sample), columns is not None
        )
        table.index = table_index(self._names, chosen)
        return tails.exponentiated(table, "coef") if flag(exponentiate, "exponentiate") else table

    def _intervals(
        self,
        chosen: Columns,
        level: float,
        method: str,
        asked: tuple[Covariance, Any, str],
        named: bool,
    ) -> pd.DataFrame:
        is_profile = choose("method", method, ("wald", "profile"))
        if is_profile and not _is_own(*asked):
            raise ArgumentError(
                "a profile comes from the likelihood, and takes no covariance. Fix: leave out "
                "`cov`, `groups` and `small_sample`, or use Wald intervals."
            )
        if is_profile and len(chosen) > _MOST_PROFILES:
            raise LimitError(
                f"the profiles of {len(chosen):,} coefficients would take about ten fits each. "
                f"Fix: choose {_MOST_PROFILES:,} at most by `columns`."
            )
        errors, df, _ = self._errors(*asked, chosen, named)
        table = tails.table(self.coef[chosen], errors, df, level, None)
        if is_profile and len(chosen):
            table[["lower", "upper"]] = self._profile(chosen, level)
        return table

    def _table(self, chosen: Columns, errors: Errors, level: float) -> pd.DataFrame:
        index = table_index(self._names, chosen)
        return tails.table(self.coef[chosen], errors.values, errors.df, level, index)
