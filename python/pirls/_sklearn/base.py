"""What all the estimators share: their features, their one fit or path, and its predictions."""

import itertools
from dataclasses import replace
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, is_classifier
from sklearn.model_selection import check_cv
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from pirls._data.arrays import Floats, host_vector
from pirls._data.design import Design
from pirls._data.labels import check_order, index_of, is_shuffled
from pirls._data.tables import is_frame
from pirls._errors import ArgumentError, DataError, choose, truth, worded
from pirls._family import Family
from pirls._fitting import solve
from pirls._inputs.about import About
from pirls._inputs.arguments import number, response_of
from pirls._inputs.inspection import intercepts_of
from pirls._inputs.predictors import Further
from pirls._path import fit_path
from pirls._results.fit import Fit
from pirls._results.path import Path
from pirls._sklearn.features import (
    Features,
    has_factors,
    matrix_design,
    refuse_gaps,
    table_features,
)
from pirls._sklearn.wording import CLASS_WORDING, WORDING

_INPUT = {"accept_sparse": ("csr", "csc"), "dtype": (np.float64, np.float32)}
_MANY_COLUMNS = 1000  # of a sparse ridge, whose covariance would take most of the time
_SEPARATED = "The optimum is at infinity. Set `alpha` above zero to keep it finite."


def check_row_order(**given: Any) -> None:
    """Pipelines may reset row labels, so only the same ones in another order are refused."""
    found = {name: each for name, each in given.items() if index_of(each) is not None}
    for (_, first), (name, second) in itertools.combinations(found.items(), 2):
        if is_shuffled(second.index, first.index):
            check_order(second, first.index, name)


def by_position(values: Any, name: str) -> Any:
    if values is None or np.isscalar(values):
        return values
    return check_array(values, ensure_2d=False, input_name=name, ensure_all_finite=name != "offset")


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[Any] | None:
    if sample_weight is None:
        return None
    weights = host_vector(by_position(sample_weight, "sample_weight"), "sample_weight", rows)
    if not weights.any():
        raise DataError("every sample weight is zero. Fix: give some rows a positive weight.")
    return weights


class Estimator(BaseEstimator):
    family: str | Family
    link: str | None
    l1_ratio: Any
    fit_intercept: bool
    max_iter: int
    backend: str
    result_: Fit | Path
    coef_: Floats

    # Pickles of format 1 lack these.
    formula: str | None = None
    offset: str | None = None
    missing: str = "error"
    unseen: str = "error"
    _index = 0  # of the lambda, if the result is a path

    def _keep(self, arguments: dict[str, Any]) -> None:
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _is_penalized(self) -> bool:
        raise NotImplementedError

    def _train(self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any) -> None:
        raise NotImplementedError

    def _estimate(self, features: Features, y: Any, family: Family, weights: Any) -> None:
        """Sets `result_`."""
        raise NotImplementedError

    def _read(self, X: Any, y: Any, offset: Any, family: Family, **checks: Any) -> tuple[Any, Any]:
        """The features, and the checked response."""
        if not (self.offset is None or (isinstance(self.offset, str) and offset is None)):
            raise ArgumentError(
                "the estimator's own `offset` is not a string, or fit() got another. Fix: give the "
                "estimator a column's name or an expression, or give fit() the values."
            )
        offset = by_position(offset, "offset")
        intercept = truth(self.fit_intercept, "fit_intercept")
        if self.formula is None and self.offset is None and not has_factors(X):
            X, y = validate_data(self, X, y, **_INPUT, **checks)
            design = matrix_design(X, [*getattr(self, "feature_names_in_", ())] or None, intercept)
            about = About(family, design.names, None, offset is not None)
            return Features(design, about, offset, intercept, scipy.sparse.issparse(X)), y
        y = validate_data(self, y=y, **checks)
        offset = self.offset or offset
        features = table_features(
            X, self.formula, family, offset, intercept, self._is_penalized, self.missing
        )
        validate_data(self, X, skip_check_array=True)
        if len(y) != features.design.rows:
            raise ArgumentError(
                f"`X` has {features.design.rows} rows, and `y` has {len(y)}. Fix: give one "
                "response a row."
            )
        return features, y

    def _path(self, features: Features, y: Any, family: Family, **options: Any) -> Path:
        design, about, offset, *_ = features
        if about.splines:
            raise ArgumentError(
                "smooth terms are not defined for a path. Fix: use an estimator without "
                "cross-validation and with l1_ratio=0, or a fixed basis such as bs(x, df=5)."
            )
        options |= {"max_iterations": self.max_iter, "backend": self.backend}
        path = fit_path(design, y, family, offset=offset, **options)
        about = about._replace(family=path.family, layout=path._about.layout)
        return replace(path, _about=about, alternatives=None)

    def _single(
        self, features: Features, y: Any, family: Family, weights: Any, alpha: float
    ) -> Fit:
        design, about, offset, *_ = features
        penalty = None
        if alpha > 0:
            total = design.rows if weights is None else weights.sum(dtype=np.float64)
            penalty = alpha * total * ~np.isin(np.arange(design.columns), intercepts_of(design))
        further = Further({}, {}, {})
        layout, y = further.layout(family, design, y, offset, design)
        if layout:
            design = further.join(layout, design)
            about = about._replace(family=layout.family, names=design.names, layout=layout)
        response = response_of(design, y, weights, offset)
        options: dict[str, Any] = {"max_iterations": self.max_iter, "backend": self.backend}
        if alpha > 0 and features.is_sparse and design.columns > _MANY_COLUMNS:
            options["solver"] = "iterative"
        result = solve(design, about, response, _SEPARATED, penalty=penalty, **options)
        result._training = None
        return result

    def _fit(
        self, features: Features, y: Any, family: Family, weights: Any
    ) -> tuple[Floats, Floats]:
        """The coefficients and the intercepts, with a row and an entry for each predictor."""
        with worded(CLASS_WORDING if family.name == "multinomial" else WORDING):
            self._estimate(features, y, family, weights)
        result, columns = self.result_, features.design.columns
        if isinstance(result, Path):
            coef, self.n_iter_ = result.coef[self._index].copy(), result.passes
        else:
            coef = np.where(np.isnan(result.coef), 0.0, result.coef)
            self.n_iter_ = max(result.iterations, 1)  # least squares ends at its start
        coef, first = coef.reshape(-1, columns), int(features.has_intercept)
        if len(coef) < len(result.classes or ()):  # the first class is the reference
            coef = np.vstack([np.zeros(columns), coef])
        self._has_intercept = features.has_intercept
        return coef[:, first:], coef[:, 0] if first else np.zeros(len(coef))

    @property
    def coef_names_(self) -> NDArray[Any]:
        names = self.result_.names
        return np.array(names[len(names) - self.coef_.shape[-1] :], object)

    def _new(self, X: Any, offset: Any) -> tuple[Any, dict[str, Any]]:
        """New data as the result takes them, and the keywords that go with them."""
        check_is_fitted(self)
        result = self.result_
        if result._about.recipe is None:
            X = validate_data(self, X, reset=False, **_INPUT)
            intercept = getattr(self, "_has_intercept", result.coef.shape[-1] > X.shape[1])
            X = replace(matrix_design(X, None, intercept), names=None)
        elif not is_frame(X):
            raise ArgumentError(
                f"`X` is of type {type(X).__name__}, but the estimator reads columns by name. "
                "Fix: give a data frame, as fit() got."
            )
        if self.offset is not None and offset is not None:
            raise ArgumentError(
                f"the estimator has its own `offset`, {self.offset!r}. Fix: leave out the other, "
                "and change that column of `X`."
            )
        # A model that was fitted on a GPU may have been unpickled where there is none.
        options: dict[str, Any] = {"backend": "auto" if self.backend == "gpu" else self.backend}
        options |= {"offset": by_position(offset, "offset"), "unseen": self.unseen}
        return X, options | ({"index": self._index} if isinstance(result, Path) else {})

    def _predict(self, X: Any, offset: Any, scale: str = "response") -> Floats:
        check_row_order(X=X, offset=offset)
        new, options = self._new(X, offset)
        with worded(WORDING):
            values = self.result_.predict(new, scale=scale, **options)
        if np.isnan(values).any():
            self._rows(new, options)
        return values

    def _rows(self, new: Any, options: dict[str, Any]) -> tuple[Design, Any]:
        """The design and the offset of the rows that can be predicted. Gaps are an error."""
        about = self.result_._about._replace(names=None).taking(self.unseen)
        with worded(WORDING):
            ((design, shift),) = about.designs_for(new, options["offset"])
        if self.unseen != "nan":
            refuse_gaps(design, about.recipe, new)
        return design, shift


def _within(value: Any, name: str, top: float, advice: str) -> float:
    if not (0 <= (found := number(value, name)) <= top and np.isfinite(found)):
        raise ArgumentError(f"`{name}` is {value}. Fix: give {advice}.")
    return found


class OneAlpha(Estimator):
    alpha: float

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> Self:
        check_row_order(X=X, y=y, sample_weight=sample_weight, offset=offset)
        self._train(X, y, sample_weight, offset, None)
        return self

    @property
    def _is_penalized(self) -> bool:
        return _within(self.alpha, "alpha", np.inf, "zero or a positive number") > 0

    def _estimate(self, features: Features, y: Any, family: Family, weights: Any) -> None:
        ratio = _within(self.l1_ratio, "l1_ratio", 1, "one from 0 to 1")
        # Only a path penalizes all the classes alike.
        if self._is_penalized and (ratio > 0 or family.name == "multinomial"):
            options = {"lambdas": [self.alpha], "l1_ratio": ratio, "weights": weights}
            self.result_ = self._path(features, y, family, **options)
        else:
            self.result_ = self._single(features, y, family, weights, self.alpha)


class CrossValidated(Estimator):
    alphas: Any
    cv: Any
    choice: str

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """`groups` are for a splitter such as GroupKFold."""
        check_row_order(X=X, y=y, sample_weight=sample_weight, offset=offset, groups=groups)
        self._train(X, y, sample_weight, offset, groups)
        return self

    @property
    def _is_penalized(self) -> bool:
        return True

    def _estimate(self, features: Features, y: Any, family: Family, weights: Any) -> None:
        is_careful = choose("choice", self.choice, ("min", "1se"))
        grid = "lambda_count" if isinstance(self.alphas, int | np.integer) else "lambdas"
        folds = check_cv(self.cv, np.asarray(y), classifier=is_classifier(self))
        labels = None if features.groups is None else np.asarray(features.groups)
        options = {grid: self.alphas, "l1_ratio": self.l1_ratio, "weights": weights}
        path = self.result_ = self._path(features, y, family, folds=folds, groups=labels, **options)
        self._index = int((path.index_1se if is_careful else path.index_min) or 0)
        self.alphas_, self.alpha_ = path.lambdas, float(path.lambdas[self._index])
        self.l1_ratio_ = path.l1_ratio
