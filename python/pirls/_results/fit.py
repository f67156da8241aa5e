"""A finished fit. Its statistics come from the core, and their tail probabilities from SciPy."""

import re
from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse

from pirls import _core
from pirls._data.arrays import Floats
from pirls._data.design import Design
from pirls._errors import ArgumentError, truth
from pirls._format import FORMAT, check_format
from pirls._formulas.layout import class_names
from pirls._inputs.about import About, joined
from pirls._inputs.arguments import count
from pirls._results import iterative, tails
from pirls._results.absorbed import Absorption, absorption, fixed_effects
from pirls._results.byrow import LINK, RESPONSE
from pirls._results.coefficients import Covariance
from pirls._results.columns import (
    chosen_columns,
    large_terms,
)
from pirls._results.factors import factor_terms, factors_called
from pirls._results.inference import Inference
from pirls._results.nesting import sampled
from pirls._results.random import random_effects, random_sd, random_table
from pirls._results.relativities import factor_table, no_term, plotted_factors
from pirls._results.saved import about_from, plain_about
from pirls._results.scoring import Scoring
from pirls._results.smooths import smooth_names, smooth_table, smooth_term, smooth_tests
from pirls._results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Notes(NamedTuple):
    """What a fit holds besides the core's results. Pickles hold the fields by name."""

    tied: Sequence[str] = ()
    sampled: Mapping[Hashable, int] = {}  # in a pickle, checksums of a sample of its columns


class Fit(Inference, Scoring):
    """The result of `pirls.fit` or `pirls.glm`.

    It refers to the training data, without a copy, for fitted values and residuals, and refuses
    those if the data have changed. A pickle of it holds everything else.
    """

    def __init__(
        self,
        solution: _core.Solution,
        about: About,
        notes: Notes,
        training: tuple[Design, Any] | None = None,
    ) -> None:
        self._about = about
        self._notes = notes
        self._training = training

    @property
    def names(self) -> list[str]:
        """The names of the coefficients: x0, x1 and so on for an array."""
        return self._about.own_names(len(self.coef))

    @property
    def predictor(self) -> list[str]:
        """The predictor that each coefficient belongs to: "mu" in an ordinary model."""
        return self._about.predictors(len(self.coef))

    @property
    def advice(self) -> str:
        """What the outcome means for this fit, and what to do about it."""
        classes = class_names(self.classes or ())
        return re.sub(r"class `(\d+)`", lambda k: f"class `{classes[int(k[1])]}`", super().advice)

    @property
    def constants(self) -> dict[str, tuple[float, float]]:
        """The value and the standard error of each parameter that was estimated as a constant."""
        if not (layout := self._about.layout):
            return {}
        design = self._design_of(scipy.sparse.csr_array((1, len(self.coef))))
        found = {}
        for k, name in enumerate(layout.by_row):
            if layout.uses[name] is None:
                values, marks = self._predict_design(design, None, RESPONSE, True, "cpu", k)
                value, se = np.where(marks, np.nan, values).ravel().tolist()
                found[name] = value, se
        return found

    @property
    def theta(self) -> float:
        """As given or estimated; NaN for a family without one, or if it has a formula."""
        if not self._about.layout:
            return super().theta
        return self.constants.get("theta", [self.family.params.get("theta", np.nan)])[0]

    @property
    def theta_se(self) -> float:
        """NaN unless theta was estimated."""
        return self.constants.get("theta", [super().theta_se])[-1]

    @property
    def tied(self) -> list[str]:
        """The numeric columns whose coefficients depend on an aliased one counting as zero."""
        return list(self._notes.tied)

    @property
    def statistic(self) -> Floats:
        """coef / se: t on `df_test` degrees of freedom, which is z where those are infinite."""
        return tails.tests(self.coef, self.se, self.df_test)[0]

    @property
    def p_value(self) -> Floats:
        """Two-sided, for each coefficient being zero."""
        return tails.tests(self.coef, self.se, self.df_test)[1]

    @property
    def absorbed(self) -> Absorption | None:
        """The counts of the absorbed effects, or None without any."""
        return absorption(self, self._about)

    def fixed_effects(self) -> dict[str, pd.Series]:
        """The absorbed effects on the link scale, by term and level.

        In each connected component, the first level of every term but the first has the effect 0.
        A separated level has an infinite one, and a level that no rows determine has NaN.
        """
        return fixed_effects(self, self._about)

    @property
    def random_sd(self) -> dict[str, float]:
        """The standard deviation of each random term, under keys such as "school:room"."""
        return random_sd(self, self._about)

    def random_table(self, level: float = 0.95) -> pd.DataFrame:
        """The standard deviation of each random term, and of a Gaussian model's residuals.

        The interval can reach zero. A standard deviation of zero has no upper end.
        """
        return random_table(self, self._about, level)

    def random_effects(self) -> dict[str, pd.DataFrame]:
        """The conditional `mode` of each level's effect on the link scale, and its `se`."""
        return random_effects(self, self._about)

    def smooth_table(self) -> pd.DataFrame:
        """The edf and the multiplier of each smooth of the formula; a tensor's are a tuple."""
        return smooth_table(self)

    def smooth_tests(self) -> pd.DataFrame:
        """The test that each smooth is zero: F with an estimated dispersion, else chi-squared."""
        return smooth_tests(self)

    def term(
        self,
        name: str,
        x: Any = None,
        level: float = 0.95,
        *,
        exponentiate: bool = False,
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
    ) -> pd.DataFrame:
        """A factor or a smooth on the link scale, with its intervals.

        A factor has a row for each level, the base included, with its training rows' exposure:
        their weights, under the log link times exp(offset). A smooth is centred on those rows.

        Args:
            name: As in the formula, such as "region" or "s(age)"; "g" also stands for C(g). A
                factor of several predictors gets rows for each, unless named as in "zero:region".
            x: Where to evaluate a smooth; by default, a grid across the training range. For a
                tensor, a frame or a dict of its variables, or an array with a column for each.
            exponentiate: Whether to give exp(effect), such as relativities.
            cov, groups, small_sample: For a factor, as in `coef_table`.
        """
        factors = factors_called(self._about, name) if isinstance(name, str) else []
        smooths = smooth_names(self._about)
        if not (factors or (isinstance(name, str) and name in smooths)):
            known = [*factor_terms(self._about), *smooths]
            raise no_term(f"{name!r:.60} is no factor or smooth of the fit.", known)
        if (x is not None) if factors else not (cov is None and groups is None):
            raise ArgumentError("`x` is for a smooth, and `cov` for a factor. Fix: leave it out.")
        if factors:
            table = factor_table(self, factors, level, (cov, groups, small_sample))
        else:
            table = smooth_term(self, name, x, level)
        return (
            tails.exponentiated(table, "effect") if truth(exponentiate, "exponentiate") else table
        )

    def summary(
        self,
        *,
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        columns: Any = None,
    ) -> Summary:
        """The coefficient table and the measures of fit, as text or, in a notebook, as HTML.

        A term of very many columns gets one line, unless `columns` chooses the rows of the table.
        The arguments are those of `coef_table`.
        """
        named = columns is not None
        large = {} if named else large_terms(self._names, self.eliminated)
        if self.solver == "iterative" and not named:
            large = iterative.long_run(self._names, large)
        if large:
            columns = np.ones(len(self.coef), bool)
            for span in large.values():
                columns[span.start : span.stop] = False
        chosen = chosen_columns(columns, self._names)
        errors = self._errors(cov, groups, small_sample, chosen, named)
        return Summary(
            self,
            self._about,
            self.tied,
            self._table(chosen, errors, 0.95),
            chosen,
            large,
            self.smooth_tests(),
            "cluster" if groups is not None else cov,
            (*errors.notes, *iterative.notes(self)),
            self.constants,
        )

    def _sampled(self) -> Mapping[Hashable, int]:
        if self._training is None:
            return self._notes.sampled
        design, response = self._training
        return sampled(design, self._about, response)

    def plot(self, max_points: int = 5000) -> "Figure":
        """Diagnostic plots, of at most about `max_points` rows that include the extremes."""
        from pirls._results.plots import diagnostics, joint_plots

        residuals = self.residuals(kind := self._usual_residuals)
        eta = joined([values[0] for _, (values, _) in self._fitted(LINK, False, "auto", -1)])
        if self._about.layout or self._mixture():
            return joint_plots(
                eta, residuals, self.row_labels, kind, count(max_points, "max_points")
            )
        rows = eta, residuals, self.residuals("pearson"), self.leverage(), self.row_labels
        return diagnostics(*rows, self.dispersion, count(max_points, "max_points"))

    def plot_terms(
        self, level: float = 0.95, *, terms: Any = None, exponentiate: bool = False, **given: Any
    ) -> "Figure":
        """A panel for each factor and smooth, with its intervals. The arguments are `term`'s.

        Args:
            terms: Their names; by default, all but factors that are in interactions.
        """
        from pirls._results.plots import draw_factor, term_plots
        from pirls._results.smooth_plots import Drawing, smooth_panels

        names = [terms] if isinstance(terms, str) else terms
        names = [*plotted_factors(self), *self._about.splines] if names is None else [*names]
        if not names:
            raise no_term(
                "the fit has no smooth, and no factor outside an interaction.",
                [*factor_terms(self._about)],
                "name in `terms` some of",
            )
        panels: list[Any] = []
        for name in names:
            table = self.term(name, level=level, exponentiate=exponentiate, **given)
            if name in smooth_names(self._about):
                panels += smooth_panels(Drawing(self, level, exponentiate), name)
                continue
            for each in factors_called(self._about, name):
                own = table.loc[each.predictor] if table.index.nlevels > 1 else table
                panels.append(partial(draw_factor, each.name, own, exponentiate))
        return term_plots(panels)

    def __repr__(self) -> str:
        return (
            f"<pirls.Fit: {self.family.name}, {self.observations} rows, {len(self.coef)} "
            f"coefficients, deviance {self.deviance:.6g}, {self.outcome}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        notes = self._notes._replace(sampled=self._sampled())._asdict()
        return Fit._restore, (FORMAT, self._save(), plain_about(self._about), notes)

    @classmethod
    def _restore(cls, version: int, *contents: Any) -> "Fit":
        """Pickles name this method, so it must keep its name."""
        check_format(version)
        saved, about, *notes = contents  # format 1 has none
        return cls(_core.load(saved), about_from(about), Notes(**dict(*notes)))
