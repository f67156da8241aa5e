"""Estimators for scikit-learn."""

import itertools
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_array, check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "the estimators need scikit-learn 1.6 or later. Fix: pip install -U scikit-learn"
    ) from error

from pirls import _core
from pirls._data.arrays import INTERCEPT, Floats, host_vector
from pirls._data.design import Design
from pirls._data.labels import check_order, index_of, is_shuffled
from pirls._errors import ArgumentError, DataError, warn
from pirls._family import Family
from pirls._fitting import solve
from pirls._formulas.layout import one_predictor
from pirls._inputs.about import About, Undetermined
from pirls._inputs.arguments import number, response_of
from pirls._inputs.data import as_design
from pirls._inputs.inspection import intercepts_of
from pirls._path import Path, fit_path
from pirls._results.fit import Fit

_INPUT = {"accept_sparse": ("csr", "csc"), "dtype": (np.float64, np.float32)}
_SEPARATED = "The optimum is at infinity. Set `alpha` above zero to keep it finite."


class _GLM(BaseEstimator):
    def __init__(
        self,
        family: str | Family = "gaussian",
        link: str | None = None,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 200,
        backend: str = "auto",
    ) -> None:
        self.family = family
        self.link = link
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.backend = backend

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _design(self, X: Any, intercept: bool) -> Design:
        design, _ = as_design(X)
        names = getattr(self, "feature_names_in_", (f"x{j}" for j in range(design.columns)))
        design.names = ["Intercept"] * intercept + list(names)
        design.blocks = [INTERCEPT] * intercept + design.blocks
        design.columns += intercept
        return design

    def _fit(self, X: Any, y: NDArray[Any], weights: NDArray[Any] | None) -> Self:
        if not 0 <= number(self.alpha, "alpha") < np.inf:
            raise ArgumentError(f"`alpha` is {self.alpha}. Fix: give zero or a positive number.")
        if not 0 <= number(self.l1_ratio, "l1_ratio") <= 1:
            raise ArgumentError(f"`l1_ratio` is {self.l1_ratio}. Fix: give one from 0 to 1.")
        intercept = bool(self.fit_intercept)
        design, family = (
            self._design(X, intercept),
            one_predictor(self.family, self.link, "the estimators"),
        )
        factors = ~np.isin(np.arange(design.columns), intercepts_of(design))
        options: dict[str, Any] = {"max_iterations": self.max_iter, "backend": self.backend}
        self.result_: Fit | Path
        if self.alpha > 0 and self.l1_ratio > 0:
            options |= {"lambdas": [self.alpha], "l1_ratio": self.l1_ratio, "weights": weights}
            self.result_ = fit_path(design, y, family, penalty_factor=factors, **options)
            coef, self.n_iter_ = self.result_.coef[0].copy(), self.result_.passes
        else:
            total = len(y) if weights is None else weights.sum(dtype=np.float64)
            penalty = self.alpha * total * factors if self.alpha > 0 else None
            about = About(family, design.names, None, False)
            response = response_of(design, y, weights, None)
            self.result_ = solve(design, about, response, _SEPARATED, penalty=penalty, **options)
            self.result_._training = None
            coef = np.where(np.isnan(self.result_.coef), 0.0, self.result_.coef)
            self.n_iter_ = max(self.result_.iterations, 1)  # least squares ends at its start
        self.coef_ = coef[intercept:]
        self.intercept_ = float(coef[0]) if intercept else 0.0
        return self

    def _predict(self, X: Any, outcome: str = "They are NaN.") -> Floats:
        """Means that are not determined are NaN. The warning tells their `outcome`."""
        check_is_fitted(self)
        X, result = validate_data(self, X, reset=False, **_INPUT), self.result_
        design = self._design(X, result.coef.shape[-1] > X.shape[1])
        # A model that was fitted on a GPU may have been unpickled where there is none.
        backend = "auto" if self.backend == "gpu" else self.backend
        if isinstance(result, Path):
            return result._predict_design([0], design, None, "response", backend)[0][0]
        scale = _core.SCALES.index("response")
        (means,), marks = result._predict_design(design, None, scale, False, backend)
        undetermined = Undetermined()
        undetermined.add(design, marks)
        undetermined.warn(outcome)
        means[marks] = np.nan
        return means


def _check_order(X: Any, **given: Any) -> None:
    """Pipelines may reset row labels, so only the same ones in another order are refused."""
    found = {k: v for k, v in ({"X": X} | given).items() if index_of(v) is not None}
    for (_, first), (name, second) in itertools.combinations(found.items(), 2):
        if is_shuffled(second.index, first.index):
            check_order(second, first.index, name)


def _check_range(means: Floats, family: Family) -> None:
    lowest, highest = family._handle.mean_range()
    if outside := np.count_nonzero((means < lowest) | (means > highest)):
        warn(
            f"The {family.link} link takes {outside} of the {len(means)} predicted means outside "
            f"the range of the {family.name} family. Fix: use "
            f"link={'logit' if highest == 1 else 'log'!r}.",
            UserWarning,
        )


def _weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[Any] | None:
    if sample_weight is None:
        return None
    if not np.isscalar(sample_weight):
        sample_weight = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    weights = host_vector(sample_weight, "sample_weight", rows)
    if not weights.any():
        raise DataError("every sample weight is zero. Fix: give some rows a positive weight.")
    return weights


class GLMRegressor(RegressorMixin, _GLM):
    """A generalized linear model that predicts the mean.

    It minimizes deviance / (2 sum(weights)) plus alpha times the elastic-net penalty,
    l1_ratio sum(|coef|) + (1 - l1_ratio) sum(coef^2) / 2.

    Args:
        family: A name, or a `pirls.Family`.
        link: For a named family; None means its usual link.
        alpha: The strength of the penalty, which spares the intercept, also if that is a
            constant column of `X`.
        l1_ratio: From 0, for ridge, to 1, for the lasso.
        fit_intercept: Whether to add an intercept.
        max_iter: The limit on iterations.
        backend: "auto", "cpu", "gpu" or "reference".

    Attributes:
        coef_: The coefficients of the features, with zero for an aliased one.
        intercept_: The intercept, or zero.
        n_iter_: The iterations taken, or with an L1 penalty the passes over the data.
        result_: The `pirls.Fit`, with standard errors and a summary but no training data.
            With an L1 penalty it is a `pirls.Path` of one lambda.
    """

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        _check_order(X, y=y, sample_weight=sample_weight)
        X, response = validate_data(self, X, y, y_numeric=True, **_INPUT)
        return self._fit(X, response, _weights(sample_weight, len(response)))

    def predict(self, X: Any) -> Floats:
        means = self._predict(X)
        _check_range(means, self.result_.family)
        return means


class GLMClassifier(ClassifierMixin, _GLM):
    """A generalized linear model of the probability of the second of two classes.

    The arguments and attributes are those of `GLMRegressor`, with `classes_` besides. For more
    classes, wrap it in `OneVsRestClassifier`.
    """

    _commoner: int | None = None  # which format 1 lacks

    def __init__(
        self,
        family: str | Family = "binomial",
        link: str | None = None,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        max_iter: int = 200,
        backend: str = "auto",
    ) -> None:
        super().__init__(
            family,
            link,
            alpha=alpha,
            l1_ratio=l1_ratio,
            fit_intercept=fit_intercept,
            max_iter=max_iter,
            backend=backend,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        _check_order(X, y=y, sample_weight=sample_weight)
        X, labels = validate_data(self, X, y, **_INPUT)
        check_classification_targets(labels)
        weights = _weights(sample_weight, len(labels))
        classes, events = np.unique(labels, return_inverse=True)
        if len(classes) > 2:
            raise DataError(
                f"Only binary classification is supported. `y` has {len(classes)} classes. "
                "Fix: wrap the estimator in OneVsRestClassifier."
            )
        if np.ptp(events if weights is None else events[weights != 0]) == 0:
            raise DataError("`y` has only one class. Fix: give rows of both classes some weight.")
        self.classes_, self._commoner = classes, int(np.bincount(events, weights).argmax())
        return self._fit(X, events, weights)

    def predict_proba(self, X: Any) -> Floats:
        probability = self._predict(X)
        _check_range(probability, self.result_.family)
        # Under separation a class's limit is 0, and a wrapper may divide by the sum of such.
        both = np.column_stack([1 - probability, probability])
        return np.where(both == 0, np.finfo(np.float64).tiny, both)

    def predict(self, X: Any) -> NDArray[Any]:
        """The likelier class, or where the data leave that open, the commoner in training."""
        probability = self._predict(X, "They get the class that was commoner in training.")
        is_open = np.isnan(probability)
        if is_open.any() and self._commoner is None:
            raise DataError(
                "the training data do not determine its class, and the saved estimator does not "
                "know the commoner one. Fix: fit it again.",
                row=int(is_open.argmax()),
            )
        return self.classes_[np.where(is_open, self._commoner or 0, probability > 0.5)]


# Pickles then use the public names.
GLMRegressor.__module__ = GLMClassifier.__module__ = "pirls"
