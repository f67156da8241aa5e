"""A finished fit. Its statistics come from the core, and their tail probabilities from SciPy."""

import contextlib
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
import pandas as pd
import scipy.sparse
from numpy.typing import ArrayLike, NDArray

from pirls import _core
from pirls._batches.streams import Stream
from pirls._data.arrays import Floats, host_array, packed, sparse_block
from pirls._data.design import Call, Design, column_names
from pirls._errors import ArgumentError, choose
from pirls._format import FORMAT, check_format
from pirls._inputs.about import About, Described, Undetermined, joined, with_gaps
from pirls._inputs.arguments import count
from pirls._results import tails
from pirls._results.columns import (
    Columns,
    chosen_columns,
    large_terms,
    names_at,
    room_for,
    variances,
)
from pirls._results.nesting import sampled
from pirls._results.saved import about_from, plain_about
from pirls._results.summary import Summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# In place of the model's: a matrix, or a kind of `Fit.cov` that needs no groups.
Covariance: TypeAlias = ArrayLike | str | None

# Predictions at which aliased columns count as zero, and those of them that depend on that.
_Marked: TypeAlias = tuple[Floats, NDArray[np.bool_]]

_RESIDUALS = _core.DIAGNOSTICS[:4]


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
        return list(self._names)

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

    def _errors(self, cov: Covariance, columns: Columns) -> Floats:
        if cov is None:
            return self.se[columns]
        if isinstance(cov, str):
            return np.sqrt(self.cov(cov, columns=columns).diagonal())
        return np.sqrt(variances(cov, self._about.names, len(self.coef), columns))

    def cov(self, kind: str = "model", *, groups: Any = None, columns: Any = None) -> Floats:
        """The covariance of the coefficients, which is formed on each call.

        Args:
            kind: "model" for dispersion (X'WX + S)^-1, or a sandwich: "HC0" to "HC3", or "cluster".
            groups: For "cluster": a column's name, or labels of any kind, one a row.
            columns: Only these, in their order: names of columns or terms, positions, or a mask.
        """
        sandwich = choose("kind", kind, ("model", *_core.SANDWICHES)) - 1
        if (kind == "cluster") != (groups is not None):
            raise ArgumentError('"cluster" and `groups` go together. Fix: give both, or neither.')
        chosen = chosen_columns(columns, self._names)
        self._check_covariance(chosen)
        with room_for(chosen):
            if kind == "model" or not len(chosen):
                return self._covariance(chosen)
            asked = _core.Sandwich(self, self.family._handle, sandwich, chosen)
        design, response = self._trained_on()
        if isinstance(design, Stream):
            design.sandwich(asked, groups)
            return asked.matrix
        clusters = None if groups is None else packed(design.groups(groups, "groups")[0])
        with self._rows(design, response) as (call, data):
            asked.from_data(call.context, data, call.backend, response, clusters)
        return asked.matrix

    def conf_int(
        self, level: float = 0.95, *, cov: Covariance = None, columns: Any = None
    ) -> Floats:
        """Wald intervals, a row for each coefficient. The arguments are those of `coef_table`."""
        chosen = chosen_columns(columns, self._names)
        table = tails.table(self.coef[chosen], self._errors(cov, chosen), self.df_test, level, None)
        return table[["lower", "upper"]].to_numpy(copy=True)

    def coef_table(
        self, level: float = 0.95, *, cov: Covariance = None, columns: Any = None
    ) -> pd.DataFrame:
        """The coefficients by name, with their tests and intervals.

        Args:
            cov: In place of the model's covariance: a kind of `cov`, or a matrix of all the
                columns or of those chosen.
            columns: As for `cov`.
        """
        chosen = chosen_columns(columns, names := self._names)
        values = self.coef[chosen], self._errors(cov, chosen)
        return tails.table(*values, self.df_test, level, names_at(names, chosen))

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
        design = Design(*shape, [sparse_block(scipy.sparse.csr_array(arrays, shape))])
        (effect, se), _ = self._predict_design(
            design, None, _core.SCALES.index("link"), True, "cpu"
        )
        margin = tails.quantile(level, self.df_test) * se
        band = {"lower": effect - margin, "upper": effect + margin}
        return pd.DataFrame({"x": at, "effect": effect, "se": se} | band)

    def summary(self, *, cov: Covariance = None, columns: Any = None) -> Summary:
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
        table = self.coef_table(cov=cov, columns=chosen)
        return Summary(self, self._about, self.tied, table, chosen, large, self.smooth_table(), cov)

    @overload
    def predict(
        self,
        new: Any = None,
        *,
        scale: str = "response",
        se: Literal[False] = False,
        offset: Any = None,
        backend: str = "auto",
    ) -> Floats: ...

    @overload
    def predict(
        self,
        new: Any = None,
        *,
        scale: str = "response",
        se: Literal[True],
        offset: Any = None,
        backend: str = "auto",
    ) -> Prediction: ...

    def predict(
        self,
        new: Any = None,
        *,
        scale: str = "response",
        se: bool = False,
        offset: Any = None,
        backend: str = "auto",
    ) -> Floats | Prediction:
        """Predict for new data, or without any give the fitted values.

        Args:
            new: Data of the kind that was fitted. A frame's row with a missing value gets NaN.
            scale: "response" for the mean, or "link" for the linear predictor.
            se: Whether to return standard errors too.
            offset: In place of the fit's `offset` argument; needed if that was an array.
            backend: As for `pirls.fit`.

        Warns:
            AliasWarning: If the training data do not determine a row's mean, which is then NaN.
        """
        which = choose("scale", scale, _core.SCALES)
        if new is None and offset is not None:
            raise ArgumentError("`offset` was given without data. Fix: pass the data too.")
        parts, undetermined = [], Undetermined()
        for design, (part, marks) in self._predictions(new, offset, which, se, backend):
            if marks.any():
                part[:, marks] = np.nan
                undetermined.add(design, marks)
            parts.append(part if new is None else with_gaps(part, design))
        undetermined.warn()
        values = joined(parts)
        return Prediction(*values) if se else values[0]

    def _predictions(
        self, new: Any, offset: Any, scale: int, se: bool, backend: str
    ) -> Iterator[tuple[Design, _Marked]]:
        if new is not None:
            for design, shift in self._about.designs_for(new, offset):
                yield design, self._predict_design(design, shift, scale, se, backend)
            return
        whole, response = self._trained_on()
        for design, arrays in whole.batches(response):
            with self._rows(design, arrays, backend) as (call, data):
                model = call.context, data, self.family._handle, call.backend
                marked = self._predict(*model, arrays[2], scale, se)
            yield design, marked

    def _predict_design(
        self, design: Design, offset: _core.Tensor | None, scale: int, se: bool, backend: str
    ) -> _Marked:
        if design.rows == 0:
            return np.empty((1 + se, 0)), np.empty(0, bool)
        with Call(design, backend, offset) as call:
            data, family = design.open(), self.family._handle
            return self._predict(call.context, data, family, call.backend, offset, scale, se)

    def residuals(self, kind: str = "deviance") -> Floats:
        """The "deviance", "pearson", "working" or "response" residuals of the rows used."""
        values = self._by_row(choose("kind", kind, _RESIDUALS))
        # Only a row of no weight can have a mean that is not determined.
        may_lack_mean = self.rank < len(self.coef) and self.observations < len(values)
        if may_lack_mean and kind in ("working", "response"):
            values[np.isnan(self.predict(scale="link"))] = np.nan
        return values

    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        return self._by_row(_core.DIAGNOSTICS.index("leverage"))

    def working_weights(self) -> Floats:
        """The W of the covariance."""
        return self._by_row(_core.DIAGNOSTICS.index("weight"))

    def _by_row(self, what: int) -> Floats:
        whole, response = self._trained_on()
        parts = []
        for design, arrays in whole.batches(response):
            with self._rows(design, arrays) as (call, data):
                model = call.context, data, self.family._handle, call.backend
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
        """Four diagnostic plots, of at most about `max_points` rows that include the extremes."""
        from pirls._results.plots import diagnostics

        residuals = self.residuals(), self.residuals("pearson")
        fitted = self._predictions(None, None, _core.SCALES.index("link"), False, "auto")
        eta = joined([values[0] for _, (values, _) in fitted])
        rows = eta, *residuals, self.leverage(), self.row_labels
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
