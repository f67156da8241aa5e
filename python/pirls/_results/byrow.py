"""A fit's results by row: predictions, residuals and leverages."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from pirls import _core
from pirls._data.arrays import Floats
from pirls._data.design import Call, Design
from pirls._data.names import JointNames
from pirls._errors import ArgumentError, choose, truth
from pirls._formulas.layout import class_names, sparse_design
from pirls._inputs.about import Undetermined, joined, warn_of_range, with_gaps
from pirls._inputs.arguments import flag, whole_seed
from pirls._inputs.predictors import Further
from pirls._results.coefficients import Coefficients, Covariance
from pirls._results.matrices import written
from pirls._results.random import population_design, population_model

# Predictions at which aliased columns count as zero, and those of them that depend on that.
_Marked: TypeAlias = tuple[Floats, NDArray[np.bool_]]

_RESIDUALS = (*_core.DIAGNOSTICS[:4], "quantile")
RESPONSE, LINK = map(_core.SCALES.index, ["response", "link"])


class Prediction(NamedTuple):
    """Predictions with their standard errors."""

    values: Floats
    se: Floats


class ByRow(Coefficients):
    @overload
    def predict(
        self,
        new: Any = None,
        *,
        predictor: str | None = None,
        scale: str = "response",
        se: Literal[False] = False,
        offset: Any = None,
        exposure: Any = None,
        unseen: str = "error",
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
        random_effects: bool = True,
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
        exposure: Any = None,
        unseen: str = "error",
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
        random_effects: bool = True,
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
        exposure: Any = None,
        unseen: str = "error",
        cov: Covariance = None,
        groups: Any = None,
        small_sample: str = "auto",
        designs: Mapping[str, Any] | None = None,
        columns: Mapping[str, Any] | None = None,
        random_effects: bool = True,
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
            exposure: The same as its log; 1 gives rates.
            unseen: What a level that the fit lacks gives: an "error", "nan", or the prediction for
                the "reference" level.
            cov, groups, small_sample: For the standard errors, as in `coef_table`.
            designs, columns: Those of the new rows, if `pirls.fit` was given such arrays.
            random_effects: Whether to add those of each row's levels. A new level has none.
                Without them the predictions are the population's.
            backend: As for `pirls.fit`.

        Returns:
            A value for each row, or for a response of classes the probabilities, rows by `classes`.

        Warns:
            AliasWarning: If the training data do not determine a row's mean, which is then NaN.
        """
        which, about = choose("scale", scale, _core.SCALES), self._about.taking(unseen)
        further, plain = Further.of(designs, columns, about.offset_of(offset, exposure))
        if new is None and (plain is not None or further.arrays):
            raise ArgumentError(
                "`offset`, `exposure`, `designs` or `columns` was given without data. Fix: pass "
                "the data too."
            )
        if not truth(se, "se") and not (cov is None and groups is None):
            raise ArgumentError("`cov` and `groups` are for standard errors. Fix: pass se=True.")
        is_whole = flag(random_effects, "random_effects") or not self._mixture()
        if not random_effects and any(each.groups for each in about.splines.values()):
            raise ArgumentError(
                "`random_effects=False` cannot leave out s(g, bs='re'). Fix: write (1 | g), or "
                "predict for a new level, which gets the population's value."
            )
        counts_effects = se and is_whole and bool(self._mixture())
        if counts_effects and (self._training is None or cov is not None or groups is not None):
            raise ArgumentError(
                "standard errors that count the random effects need the training data, which "
                "pickles leave out, and take no `cov`. Fix: use the original fit and its own "
                "covariance, or pass random_effects=False for the population's."
            )
        about = about if is_whole else population_model(about)
        fitted = self._fitted if is_whole else self._fitted_population
        matrix = (
            self._given(cov, groups, small_sample, np.arange(len(self.coef)))[0] if se else None
        )

        def predicted(predictor: str | None) -> list[Floats]:
            name, k = self._predictor_of(predictor, which)
            batches = fitted(which, se, backend, k, matrix)
            if counts_effects:
                designs = None if new is None else about.new_designs(new, plain, name, further)
                batches = self._with_random_errors(designs, which)
            elif new is not None:
                batches = (
                    (x, self._predict_design(x, shift, which, se, backend, k, matrix))
                    for x, shift in about.new_designs(new, plain, name, further)
                )
            parts, undetermined = [], Undetermined()
            for design, (part, marks) in batches:
                if marks.any():
                    part[..., marks] = np.nan
                    undetermined.add(design, marks)
                parts.append(part if new is None else with_gaps(part, design))
            if not (unseen == "nan" and self._absorption()):  # whose new levels are undetermined
                undetermined.warn()
            return [each.T for each in joined(parts)]

        if predictor is None and which == LINK and self.family.name == "multinomial":
            values = [*np.stack([*map(predicted, self._by_row_names)], axis=-1)]
        else:
            values = predicted(predictor)
        if new is not None and predictor is None and which == RESPONSE:
            warn_of_range(values[0], self.family)
        return Prediction(*values) if se else values[0]

    def _predictor_of(self, predictor: str | None, scale: int) -> tuple[str | None, int]:
        """Its name and number, or None and -1 for the mean."""
        names = self._by_row_names
        predictor = names[0] if predictor is None and scale == LINK else predictor
        k = -1 if predictor is None else choose("predictor", class_names([predictor])[0], names)
        return None if k < 0 else names[k], k

    def design(
        self,
        new: Any = None,
        *,
        predictor: str | None = None,
        sparse: bool = False,
        unseen: str = "error",
    ) -> Any:
        """The design matrix of new data, or of the rows used, as a frame with the fit's names.

        A new row with a missing value holds NaN. Absorbed and random effects have no columns.

        Args:
            predictor: Whose columns to give, if there are several; by default, the first's.
            sparse: Whether to give a SciPy CSR array instead.
            unseen: As for `predict`.
        """
        sparse = truth(sparse, "sparse")
        about, names = population_model(self._about).taking(unseen), self._names
        name, _ = self._predictor_of(predictor, LINK)
        span = names.ranges[name] if isinstance(names, JointNames) and name else range(len(names))
        if new is None:
            designs = (design for design, _ in self._training_batches())
        else:
            about = about._replace(needs_offset=False)
            if about.recipe:
                about = about._replace(
                    recipe=replace(about.recipe, offsets=[], offset_argument=None)
                )
            designs = (x for x, _ in about.new_designs(new, None, name, Further({}, {}, {})))
        own = about.own_names(len(names))[span.start : span.stop] if not sparse else ()
        return written(designs, span, own, flag(sparse, "sparse"), new is not None)

    def _fitted(
        self,
        scale: int,
        se: bool,
        backend: str,
        predictor: int,
        covariance: _core.Tensor | None = None,
    ) -> Iterator[tuple[Design, _Marked]]:
        whole, response = self._trained_on()
        for design, arrays in whole.batches(response):
            with self._rows(design, arrays, backend) as (call, data):
                model = call.context, data, self.family._handle, call.backend
                marked = self._predict(*model, arrays[2], scale, se, predictor, covariance)
            yield design, marked

    def _fitted_population(
        self, scale: int, se: bool, backend: str, predictor: int, covariance: _core.Tensor | None
    ) -> Iterator[tuple[Design, _Marked]]:
        design, response = self._trained_on()
        with self._rows(design, response, backend):
            design = population_design(design, self._about)
        yield (
            design,
            self._predict_design(design, response[2], scale, se, backend, predictor, covariance),
        )

    def _with_random_errors(
        self, designs: Iterable[tuple[Design, _core.Tensor | None]] | None, scale: int
    ) -> Iterator[tuple[Design, _Marked]]:
        ((trained, response),) = self._training_batches()
        for design, offset in [(trained, response[2])] if designs is None else designs:
            if design.rows == 0:
                yield design, (np.empty((2, 0)), np.empty(0, bool))
                continue
            with Call(design, "cpu", offset) as call:
                rows = trained.open(), response, design.open(), self.family._handle
                marked = self._predict_random(call.context, *rows, offset, scale)
            yield design, marked

    def _predict_design(
        self,
        design: Design,
        offset: _core.Tensor | None,
        scale: int,
        se: bool,
        backend: str,
        predictor: int = -1,
        covariance: _core.Tensor | None = None,
    ) -> _Marked:
        if design.rows == 0:
            classes = [len(self.classes)] if self.classes and predictor < 0 else []
            return np.empty((1 + se, *classes, 0)), np.empty(0, bool)
        with Call(design, backend, offset) as call:
            model = call.context, design.open(), self.family._handle, call.backend
            return self._predict(*model, offset, scale, se, predictor, covariance)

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
