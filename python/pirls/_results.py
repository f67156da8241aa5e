"""A finished fit. Its statistics come from the core, and their tail probabilities from SciPy."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, overload

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from pirls import _core
from pirls._arrays import packed, vector
from pirls._data import Data, as_design
from pirls._design import Call, Design
from pirls._errors import ArgumentError, choose, listing
from pirls._family import Family
from pirls._recipe import Recipe
from pirls._summary import Summary
from pirls._tables import Table, is_frame

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Floats: TypeAlias = NDArray[np.float64]

PICKLE_FORMAT = 1
_RESIDUALS = _core.DIAGNOSTICS[:4]


class About(NamedTuple):
    """What a fit knows besides the core's results and the training data."""

    family: Family
    names: Sequence[str] | None
    recipe: Recipe | None
    needs_offset: bool  # it had an offset that cannot be worked out from new data
    dropped: int = 0
    event: str | None = None


class Prediction(NamedTuple):
    """Predictions with their standard errors."""

    values: Floats
    se: Floats


class Comparison(NamedTuple):
    """A likelihood-ratio test: "chi2" on `df`, or "F" on `df` and `df_residual`."""

    test: str
    statistic: float
    df: float
    df_residual: float
    p_value: float


class Fit(_core.Fit):
    """The result of `pirls.fit` or `pirls.glm`.

    It refers to the training data, without a copy, for fitted values and residuals. A pickle of it
    holds everything else.
    """

    def __init__(
        self,
        solution: _core.Solution,
        about: About,
        training: "tuple[Design, _core.Response] | None" = None,
    ) -> None:
        self._about = about
        self._training = training

    @property
    def family(self) -> Family:
        return self._about.family

    @property
    def formula(self) -> str | None:
        return self._about.recipe.formula if self._about.recipe else None

    @property
    def names(self) -> list[str]:
        """The names of the coefficients: x0, x1 and so on for an array."""
        return list(self._about.names or (f"x{j}" for j in range(len(self.coef))))

    @property
    def dropped(self) -> int:
        """How many rows were left out for missing values."""
        return self._about.dropped

    @property
    def row_labels(self) -> NDArray[Any]:
        """The label, or else the position, of each row that the fit used."""
        return np.asarray(self._trained_on()[0].row_labels)

    @property
    def statistic(self) -> Floats:
        """coef / se: t on `df_test` degrees of freedom, which is z where those are infinite."""
        with np.errstate(divide="ignore", invalid="ignore"):
            return self.coef / self.se

    @property
    def p_values(self) -> Floats:
        """Two-sided, for each coefficient being zero."""
        below, df = -np.abs(self.statistic), self.df_test
        return 2 * (special.ndtr(below) if math.isinf(df) else special.stdtr(df, below))

    def cov(self) -> Floats:
        """The model's covariance of the coefficients: dispersion (X'WX + S)^-1."""
        return self._covariance()

    def conf_int(self, level: float = 0.95) -> Floats:
        """Wald intervals, a row for each coefficient."""
        if not 0 < level < 1:
            raise ArgumentError(f"`level` is {level}. Fix: give a probability such as 0.95.")
        tail, df = (1 - level) / 2, self.df_test
        quantile = special.ndtri(tail) if math.isinf(df) else special.stdtrit(df, tail)
        return self.coef[:, None] + np.outer(self.se, [quantile, -quantile])

    def coef_table(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients by name, with their tests and intervals."""
        lower, upper = self.conf_int(level).T
        columns = {"coef": self.coef, "se": self.se, "statistic": self.statistic}
        columns |= {"p_value": self.p_values, "lower": lower, "upper": upper}
        return pd.DataFrame(columns, index=self.names)

    def summary(self) -> Summary:
        """The coefficient table and the measures of fit, as text or, in a notebook, as HTML."""
        return Summary(self)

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
        """
        which = choose("scale", scale, _core.SCALES)
        if new is None:
            design, (_, _, shift) = self._trained_on()
            if offset is not None:
                raise ArgumentError("`offset` was given without data. Fix: pass the data too.")
        else:
            design, shift = self._design_for(new, offset)
        values = self._predict_design(design, shift, which, se, backend)
        if new is not None and design.kept is not None:
            complete, values = values, np.full((len(values), len(design.kept)), np.nan)
            values[:, design.kept] = complete
        return Prediction(*values) if se else values[0]

    def _predict_design(
        self, design: Design, offset: _core.Tensor | None, scale: int, se: bool, backend: str
    ) -> Floats:
        if design.rows == 0:
            return np.empty((1 + se, 0))
        with Call(design, backend, offset) as call:
            data, family = design.open(), self.family._handle
            return self._predict(call.context, data, family, call.backend, offset, scale, se)

    def _design_for(self, new: Any, offset: Any) -> tuple[Design, _core.Tensor | None]:
        recipe, names = self._about.recipe, self._about.names
        if offset is None and self._about.needs_offset:
            raise ArgumentError(
                "the model was fitted with an offset. Fix: pass `offset` for the new rows, "
                "or offset=0 for none."
            )
        if recipe is not None and (recipe.formula is not None or is_frame(new)):
            design, total = recipe.rebuild(Table(new), offset)
            shift = None if total is None else packed(total)
        else:
            design, _ = as_design(new)
            shift = None if offset is None else vector(offset, "offset", design.rows)
        if names and design.names and list(design.names) != list(names):
            source = "the pirls.Data" if isinstance(new, Data) else "the new data"
            raise ArgumentError(
                f"{source} gives the columns {listing(design.names)}, where the fit has "
                f"{listing(names)}. Fix: pass a frame with the same columns and types."
            )
        return design, shift

    def residuals(self, kind: str = "deviance") -> Floats:
        """The "deviance", "pearson", "working" or "response" residuals of the rows used."""
        return self._by_row(choose("kind", kind, _RESIDUALS))

    def leverage(self) -> Floats:
        """The diagonal of the hat matrix."""
        return self._by_row(_core.DIAGNOSTICS.index("leverage"))

    def working_weights(self) -> Floats:
        """The W of the covariance."""
        return self._by_row(_core.DIAGNOSTICS.index("weight"))

    def _by_row(self, what: int) -> Floats:
        design, response = self._trained_on()
        with Call(design, "auto", *response) as call:
            data, family = design.open(), self.family._handle
            return self._diagnose(call.context, data, family, call.backend, response, what)

    def _trained_on(self) -> "tuple[Design, _core.Response]":
        if self._training is None:
            raise ArgumentError(
                "this fit no longer has its training data, which pickles and estimators leave "
                "out. Fix: pass data to predict(), and take residuals from the original fit."
            )
        return self._training

    def plot(self, max_points: int = 5000) -> "Figure":
        """Four diagnostic plots, of at most about `max_points` rows that include the extremes."""
        from pirls._plots import diagnostics

        return diagnostics(self, max_points)

    def __repr__(self) -> str:
        return (
            f"<pirls.Fit: {self.family.name}, {self.observations} rows, {len(self.coef)} "
            f"coefficients, deviance {self.deviance:.6g}, {self.outcome}>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        about = self._about._asdict()
        about["recipe"] = self._about.recipe and self._about.recipe.save()
        return restore, (PICKLE_FORMAT, self._save(), about)


def restore(version: int, *contents: Any) -> Fit:
    """Unpickle a fit. Old pickles name this function, so it must stay where it is."""
    if version != PICKLE_FORMAT:
        raise ArgumentError(
            f"the pickled fit has format {version}, and pirls {_core.VERSION} reads format "
            f"{PICKLE_FORMAT}. Fix: upgrade pirls."
        )
    saved, about = contents
    recipe = about["recipe"] and Recipe.load(about["recipe"])
    return Fit(_core.load(saved), About(**about | {"recipe": recipe}))


def compare(smaller: Fit, larger: Fit) -> Comparison:
    """The likelihood-ratio test of two fits to the same rows, `smaller` nested in `larger`.

    It is an F test where the dispersion is estimated, and a chi-squared test where it is fixed.
    """
    statistic, df = _core.compare(smaller, larger)
    if math.isinf(larger.df_test):
        p_value = special.chdtrc(df, max(statistic, 0))
        return Comparison("chi2", statistic, df, larger.df_residual, float(p_value))
    ratio = statistic / df if df else math.nan
    p_value = special.fdtrc(df, larger.df_test, max(ratio, 0))
    return Comparison("F", ratio, df, larger.df_residual, float(p_value))
