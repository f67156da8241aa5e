"""A finished fit. Its statistics come from the core, and their tail probabilities from SciPy."""

import contextlib
import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from pirls import _core
from pirls._batches.streams import Stream
from pirls._data.arrays import Floats, host_array, packed
from pirls._data.design import Call, Design, column_names
from pirls._data.names import JointNames
from pirls._errors import ArgumentError, choose
from pirls._format import FORMAT, check_format
from pirls._formulas.layout import class_names, sparse_design
from pirls._inputs.about import About, Described, Undetermined, joined, with_gaps
from pirls._inputs.arguments import count, whole_seed
from pirls._inputs.predictors import Further
from pirls._results import tails
from pirls._results.absorbed import Absorption, absorption, fixed_effects
from pirls._results.columns import (
    Columns,
    chosen_columns,
    large_terms,
    room_for,
    table_index,
    variances,
)
from pirls._results.covariance import ADJUSTMENTS, Errors, described, model_errors, ways_of
from pirls._results.nesting import sampled
from pirls._results.saved import about_from, plain_about
from pirls._results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In place of the model's: a matrix, or a kind of `Fit.cov` that needs no groups.
Covariance: TypeAlias = ArrayLike | str | None

# Predictions at which aliased columns count as zero, and those of them that depend on that.
_Marked: TypeAlias = tuple[Floats, NDArray[np.bool_]]

_RESIDUALS = (*_core.DIAGNOSTICS[:4], "quantile")
_RESPONSE, _LINK = map(_core.SCALES.index, ["response", "link"])


class Prediction(NamedTuple):
    """Predictions with their standard errors."""

    values: Floats
    se: Floats


class Notes(NamedTuple):
    """What a fit holds besides the core's results. Pickles hold the fields by name."""

    tied: Sequence[str] = ()
    sampled: Mapping[Hashable, int] = {}  # in a pickle, checksums of a sample of its columns


class Fit(_core.Fit, Described):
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
                values, marks = self._predict_design(design, None, _RESPONSE, True, "cpu", k)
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
    def row_labels(self) -> NDArray[Any]:
        """The label, or else the position, of each row that the fit used."""
        design, _ = self._trained_on()
        if design.snapshot:
            design.snapshot.check_labels()
        return np.asarray(design.row_labels).copy()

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
    def _names(self) -> Sequence[str]:
        return column_names(self._about.names, len(self.coef))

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

    def _errors(self, cov: Covariance, groups: Any, small_sample: str, columns: Columns) -> Errors:
        if cov is None and groups is None and small_sample == "auto":
            return Errors(self.se[columns], self.df_test)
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
        return self._cov(kind, groups, small_sample, chosen_columns(columns, self._names)).values

    def _cov(self, kind: str, groups: Any, small_sample: str, chosen: Columns) -> Errors:
        sandwich = choose("kind", kind, ("model", *_core.SANDWICHES)) - 1
        adjustment = choose("small_sample", small_sample, ADJUSTMENTS)
        if (kind == "cluster") != (groups is not None):
            raise ArgumentError('"cluster" and `groups` go together. Fix: give both, or neither.')
        self._check_covariance(chosen)
        with room_for(chosen):
            if kind == "model" or not len(chosen):
                return model_errors(self, self._covariance(chosen), small_sample)
            asked = _core.Sandwich(self, self.family._handle, sandwich, chosen)
        design, response = self._trained_on()
        ways = ways_of(groups, design)
        if isinstance(design, Stream):
            if len(ways) > 1 or small_sample not in ("auto", "plain"):
                raise ArgumentError(
                    "rows in batches are clustered in one way, with the plain small-sample factor. "
                    "Fix: fit to data in memory."
                )
            design.sandwich(asked, *ways or [None])
            return Errors(asked.matrix, self.df_test)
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
        errors, df, _ = self._errors(cov, groups, small_sample, chosen)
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
        return self._table(chosen, self._errors(cov, groups, small_sample, chosen), level)

    def _table(self, chosen: Columns, errors: Errors, level: float) -> pd.DataFrame:
        index = table_index(self._names, chosen)
        return tails.table(self.coef[chosen], errors.values, errors.df, level, index)

    def smooth_table(self) -> pd.DataFrame:
        """The effective degrees of freedom and the multiplier of each smooth of the formula."""
        splines, names = self._about.splines, self._about.names or ()
        edf = [self.column_edf[each.place(name, names)[0]].sum() for name, each in splines.items()]
        return pd.DataFrame({"edf": edf, "smoothing": self.smoothing[: len(edf)]}, list(splines))

    def _need_smooths(self) -> None:
        if not self._about.splines:
            raise ArgumentError(
                "the fit has no smooths. Fix: put s(x) in a formula, or see coef_table() for the "
                "effects of other terms."
            )

    def term(self, name: str, x: ArrayLike | None = None, level: float = 0.95) -> pd.DataFrame:
        """A smooth on the link scale, centred on the training rows, with its pointwise band.

        Args:
            name: As in `smooth_table`, such as "s(age)".
            x: Where to evaluate it; by default, 200 points across the training range.
        """
        self._need_smooths()
        choose("name", name, tuple(self._about.splines))
        spline = self._about.splines[name]
        at = np.linspace(spline.low, spline.high, 200) if x is None else host_array(x, "x").ravel()
        if not np.isfinite(at).all():
            raise ArgumentError("`x` holds NaN or an infinity. Fix: give finite values.")
        columns, kept = spline.place(name, self._names)
        # The core predicts from a design of the centred basis, with zeros in the other columns.
        basis = scipy.sparse.csr_array((spline.basis(at, False).toarray() - spline.means)[:, kept])
        arrays, shape = (
            (basis.data, basis.indices + columns.start, basis.indptr),
            (len(at), len(self.coef)),
        )
        design = self._design_of(scipy.sparse.csr_array(arrays, shape))
        k = self._by_row_names.index(self.predictor[columns.start])
        (effect, se), _ = self._predict_design(design, None, _LINK, True, "cpu", k)
        margin = tails.quantile(level, self.df_test) * se
        band = {"lower": effect - margin, "upper": effect + margin}
        return pd.DataFrame({"x": at, "effect": effect, "se": se} | band)

    def _design_of(self, matrix: scipy.sparse.csr_array) -> Design:
        """From a column for each coefficient. Those of estimated constants are ones instead."""
        layout, names = self._about.layout, self._names
        if not (layout and isinstance(names, JointNames)):
            return sparse_design(matrix)
        spans = {name: names.ranges[name] for name, k in layout.uses.items() if k is not None}
        designs = {
            k: sparse_design(matrix[:, x.start : x.stop]) for k, x in enumerate(spans.values())
        }
        apart = layout._replace(uses=layout.uses | {name: k for k, name in enumerate(spans)})
        return apart.join(designs[0], designs)

    @property
    def _by_row_names(self) -> tuple[str, ...]:
        return self._about.layout.by_row if self._about.layout else tuple(self.family.predictors)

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
        large = large_terms(self._names, self.eliminated) if columns is None else {}
        if large:
            columns = np.ones(len(self.coef), bool)
            for span in large.values():
                columns[span.start : span.stop] = False
        chosen = chosen_columns(columns, self._names)
        errors = self._errors(cov, groups, small_sample, chosen)
        return Summary(
            self,
            self._about,
            self.tied,
            self._table(chosen, errors, 0.95),
            chosen,
            large,
            self.smooth_table(),
            "cluster" if groups is not None else cov,
            errors.notes,
            self.constants,
        )

    @overload
    def predict(
        self,
        new: Any = None,
        *,
        predictor: str | None = None,
        scale: str = "response",
        se: Literal[False] = False,
        offset: Any = None,
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
        backend: str = "auto",
    ) -> Floats: ...

    @overload
    def predict(
        self,
        new: Any = None,
        *,
        predictor: str | None = None,
        scale: str = "response",
        se: Literal[True],
        offset: Any = None,
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
        backend: str = "auto",
    ) -> Prediction: ...

    def predict(
        self,
        new: Any = None,
        *,
        predictor: str | None = None,
        scale: str = "response",
        se: bool = False,
        offset: Any = None,
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
        backend: str = "auto",
    ) -> Floats | Prediction:
        """Predict for new data, or without any give the fitted values.

        Args:
            new: Data of the kind that was fitted. A frame's row with a missing value gets NaN.
            predictor: One of the family's, whose parameter is then given in place of the mean.
            scale: "response" for the mean, or "link" for the linear predictor: by default the
                first, or for a multinomial those of all the classes after the first.
            se: Whether to return standard errors too.
            offset: In place of the fit's `offset` argument; needed if that was an array, or a
                dict of them.
            designs, columns: Those of the new rows, if `pirls.fit` was given such arrays.
            backend: As for `pirls.fit`.

        Returns:
            A value for each row, or for a response of classes the probabilities, rows by `classes`.

        Warns:
            AliasWarning: If the training data do not determine a row's mean, which is then NaN.
        """
        which = choose("scale", scale, _core.SCALES)
        further, plain = Further.of(designs, columns, offset)
        if new is None and (plain is not None or further.arrays):
            raise ArgumentError(
                "`offset`, `designs` or `columns` was given without data. Fix: pass the data too."
            )
        names = self._by_row_names
        if predictor is None and which == _LINK and self.family.name == "multinomial":
            given: dict[str, Any] = {
                "se": se,
                "offset": offset,
                "designs": designs,
                "backend": backend,
            }
            each = [self.predict(new, predictor=k, scale=scale, **given) for k in names]
            return Prediction(*np.stack(each, axis=-1)) if se else np.stack(each, axis=-1)
        predictor = names[0] if predictor is None and which == _LINK else predictor
        k = -1 if predictor is None else choose("predictor", class_names([predictor])[0], names)
        batches = self._fitted(which, se, backend, k)
        if new is not None:
            rows = self._about.new_designs(new, plain, None if k < 0 else names[k], further)
            batches = (
                (x, self._predict_design(x, shift, which, se, backend, k)) for x, shift in rows
            )
        parts, undetermined = [], Undetermined()
        for design, (part, marks) in batches:
            if marks.any():
                part[..., marks] = np.nan
                undetermined.add(design, marks)
            parts.append(part if new is None else with_gaps(part, design))
        undetermined.warn()
        values = [each.T for each in joined(parts)]
        return Prediction(*values) if se else values[0]

    def _fitted(
        self, scale: int, se: bool, backend: str, predictor: int
    ) -> Iterator[tuple[Design, _Marked]]:
        whole, response = self._trained_on()
        for design, arrays in whole.batches(response):
            with self._rows(design, arrays, backend) as (call, data):
                model = call.context, data, self.family._handle, call.backend
                marked = self._predict(*model, arrays[2], scale, se, predictor)
            yield design, marked

    def _predict_design(
        self,
        design: Design,
        offset: _core.Tensor | None,
        scale: int,
        se: bool,
        backend: str,
        predictor: int = -1,
    ) -> _Marked:
        if design.rows == 0:
            classes = [len(self.classes)] if self.classes and predictor < 0 else []
            return np.empty((1 + se, *classes, 0)), np.empty(0, bool)
        with Call(design, backend, offset) as call:
            model = call.context, design.open(), self.family._handle, call.backend
            return self._predict(*model, offset, scale, se, predictor)

    def residuals(self, kind: str | None = None, *, seed: int = 0) -> Floats:
        """The residuals of the rows used.

        Args:
            kind: "deviance", "pearson", "working" or "response". With several predictors it is
                "quantile", "response" or "pearson". The default is the first that the family has.
            seed: For the quantile residuals of discrete or censored rows, which are drawn.
        """
        kind = self._usual_residuals if kind is None else kind
        what = choose("kind", kind, _RESIDUALS)
        values = self._by_row(None if kind == "quantile" else what, whole_seed(seed))
        # Only a row of no weight can have a mean that is not determined.
        may_lack_mean = self.rank < len(self.coef) and self.observations < len(values)
        if may_lack_mean and kind in ("working", "response"):
            values[np.isnan(self.predict(scale="link"))] = np.nan
        return values

    @property
    def _usual_residuals(self) -> str:
        if not self._about.layout:
            return "deviance"
        return "response" if self.family.name == "custom" else "quantile"

    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        return self._by_row(_core.DIAGNOSTICS.index("leverage"))

    def working_weights(self) -> Floats:
        """The W of the covariance."""
        return self._by_row(_core.DIAGNOSTICS.index("weight"))

    def _by_row(self, what: int | None, seed: int = 0) -> Floats:
        """A diagnostic, or for None the quantile residuals. Each batch has draws of its own."""
        whole, response = self._trained_on()
        parts: list[Floats] = []
        for design, arrays in whole.batches(response):
            with self._rows(design, arrays) as (call, data):
                model = call.context, data, self.family._handle, call.backend
                if what is None:
                    own = (seed + (len(parts) << 32)) % 2**64
                    parts.append(self._quantile_residuals(*model, arrays, own))
                else:
                    parts.append(self._diagnose(*model, arrays, what))
        return joined(parts)

    @contextlib.contextmanager
    def _rows(
        self, design: Design, arrays: "_core.Response", backend: str = "auto"
    ) -> Iterator[tuple[Call, _core.Data]]:
        """The only way to a batch of the training rows, which must be as they were fitted."""
        whole, _ = self._trained_on()
        with Call(design, whole.backend if backend == "auto" else backend, *arrays) as call:
            data = design.open()
            if whole.in_memory:  # other designs check each batch as they read it
                self._check_rows(call.context, data, self.family._handle, call.backend, arrays)
            yield call, data

    def _sampled(self) -> Mapping[Hashable, int]:
        if self._training is None:
            return self._notes.sampled
        design, response = self._training
        return sampled(design, self._about, response)

    def _trained_on(self) -> tuple[Design, Any]:
        if self._training is None:
            raise ArgumentError(
                "this fit no longer has its training data, which pickles and estimators leave "
                "out. Fix: pass data to predict(), and take residuals from the original fit."
            )
        return self._training

    def plot(self, max_points: int = 5000) -> "Figure":
        """Diagnostic plots, of at most about `max_points` rows that include the extremes."""
        from pirls._results.plots import diagnostics, joint_plots

        residuals = self.residuals(kind := self._usual_residuals)
        eta = joined([values[0] for _, (values, _) in self._fitted(_LINK, False, "auto", -1)])
        if self._about.layout:
            return joint_plots(
                eta, residuals, self.row_labels, kind, count(max_points, "max_points")
            )
        rows = eta, residuals, self.residuals("pearson"), self.leverage(), self.row_labels
        return diagnostics(*rows, self.dispersion, count(max_points, "max_points"))

    def plot_terms(self, level: float = 0.95) -> "Figure":
        """Each smooth of the formula, with its pointwise band."""
        from pirls._results.plots import term_plots

        self._need_smooths()
        edf = dict(self.smooth_table().edf)
        return term_plots([(name, edf[name], self.term(name, level=level)) for name in edf])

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
