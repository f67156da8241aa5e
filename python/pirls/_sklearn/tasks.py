"""Regression and classification: what each makes of a response, and gives back."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from pirls._data.arrays import Floats
from pirls._errors import AliasWarning, ArgumentError, DataError, FitWarning, listing, warn
from pirls._family import Family, as_family
from pirls._fitting import fit
from pirls._formulas.layout import one_predictor
from pirls._inputs.about import with_gaps
from pirls._inputs.predictors import Further
from pirls._results.byrow import RESPONSE
from pirls._results.fit import Fit
from pirls._results.heldout import on_host
from pirls._results.path import Path
from pirls._results.several import Several
from pirls._sklearn.base import Estimator, by_position, check_row_order, checked_weights

# Under separation a class's limit is 0, but callers take logarithms of it and divide by sums of it.
_LEAST = np.finfo(np.float64).tiny


class Regressor(RegressorMixin, Estimator):
    # Pickles of format 1 lack these.
    power: float | None = None
    theta: float | None = None

    def _family(self) -> Family:
        chosen = one_predictor(self.family, self.link, "the estimators")
        is_open = isinstance(self.family, str) and self.link is None
        is_positive = chosen._handle.mean_range() == (0, np.inf)
        chosen = as_family(self.family, "log") if is_open and is_positive else chosen
        given = {k: v for k, v in [("power", self.power), ("theta", self.theta)] if v is not None}
        chosen = chosen.with_params(**given) if given else chosen
        if not chosen._is_ordinary:
            unset = listing([name for name, value in chosen.params.items() if np.isnan(value)])
            raise ArgumentError(
                f"the {chosen.name} family has no value for {unset}. Fix: give `power`, or a "
                "pirls.Family with its parameters; pirls.glm can estimate them."
            )
        return chosen

    def _train(self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any) -> None:
        family = self._family()
        features, response = self._read(X, y, offset, family, y_numeric=True)
        weights = checked_weights(sample_weight, len(response))
        coef, intercept = self._fit(features._replace(groups=groups), response, family, weights)
        self.coef_, self.intercept_ = coef[0], float(intercept[0])

    def predict(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """The means. `offset` is needed if `fit` was given one."""
        return self._predict(X, offset)

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The part of the deviance about an intercept and the offset that the model explains.

        For the Gaussian family without an offset, that is R squared.
        """
        check_row_order(X=X, y=y, sample_weight=sample_weight, offset=offset)
        (new, options), result = self._new(X, offset), self.result_
        design, shift = self._rows(new, options)
        y = np.ravel(by_position(y, "y"))
        weights = checked_weights(sample_weight, len(y))
        deviance = result.score(new, y, weights=weights, **options)
        kept = slice(None) if design.kept is None else design.kept
        weights = (np.ones(len(y)) if weights is None else weights)[kept]
        shift = on_host(shift, design.rows, 0)
        with warnings.catch_warnings(action="ignore", category=FitWarning):  # all may be zero
            ones = np.ones((design.rows, 1))
            null = fit(ones, y[kept], self._fitted_family(), weights=weights, offset=shift)
        if null.deviance <= 0:
            return float(deviance <= 0)
        return float(1 - deviance * weights.sum() / null.deviance)

    def _fitted_family(self) -> Family:
        family, theta = self.result_.family, getattr(self.result_, "theta", np.nan)
        if np.isnan(theta):
            return family
        return family.with_params(theta=theta) if theta < np.inf else Family("poisson", family.link)


class Classifier(ClassifierMixin, Estimator):
    # Pickles of format 1 lack these.
    class_weight: Any = None
    _commoner: int | None = None

    def _family(self, classes: int) -> Family:
        if isinstance(self.family, str) and self.family == "multinomial":
            chosen = as_family("binomial", self.link)
        else:
            chosen = one_predictor(self.family, self.link, "the estimators")
        if chosen.name != "custom" and chosen._handle.mean_range() != (0, 1):
            raise ArgumentError(
                f"the means of the {chosen.name} family are no probabilities. Fix: leave `family` "
                "at its default, or use GLMRegressor."
            )
        if classes > 2 and (chosen.name, chosen.link) != ("binomial", "logit"):
            raise ArgumentError(
                f"Only binary classification is supported by {chosen!r}. `y` has {classes} "
                "classes. Fix: leave `family` and `link` at their defaults, or wrap the estimator "
                "in OneVsRestClassifier."
            )
        return as_family("multinomial") if classes > 2 else chosen

    def _weights(self, sample_weight: ArrayLike | None, codes: NDArray[Any]) -> Any:
        weights = checked_weights(sample_weight, len(codes))
        if self.class_weight is None:
            return weights
        labels, classes = self.classes_[codes], self.classes_
        try:
            own = compute_class_weight(
                self.class_weight, classes=classes, y=labels, sample_weight=weights
            )
        except ValueError as error:
            raise ArgumentError(
                f'`class_weight` is {self.class_weight!r:.60}. Fix: give "balanced", or a dict of '
                f"weights for the classes {listing(classes.tolist())}."
            ) from error
        return checked_weights(own[codes] * (1 if weights is None else weights), len(codes))

    def _train(self, X: Any, y: Any, sample_weight: Any, offset: Any, groups: Any) -> None:
        features, labels = self._read(X, y, offset, self._family(2))
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        weights = self._weights(sample_weight, codes)
        totals = np.bincount(codes, weights)
        if np.count_nonzero(totals) < 2:
            raise DataError("`y` has only one class. Fix: give rows of two classes some weight.")
        self._commoner, family = int(totals.argmax()), self._family(len(totals))
        features = features._replace(about=features.about._replace(family=family), groups=groups)
        response = codes if len(totals) == 2 else pd.Categorical.from_codes(codes, self.classes_)
        self.coef_, self.intercept_ = self._fit(features, response, family, weights)

    @property
    def _is_separated(self) -> bool:
        """Whether there are more than two classes, and the optimum is at infinity."""
        check_is_fitted(self)
        result = self.result_
        return isinstance(result, Fit) and bool(result.classes) and result.outcome == "separation"

    def _on_the_way(self, X: Any, offset: Any) -> Floats:
        """The limit leaves open the rows between the classes, so take where the fit got to."""
        (new, options), result = self._new(X, offset), self.result_
        assert isinstance(result, Fit)
        self._rows(new, options)
        about = result._about.taking(self.unseen)
        ((design, shift),) = about.new_designs(new, options["offset"], None, Further({}, {}, {}))
        (values,), _ = result._predict_design(design, shift, RESPONSE, False, options["backend"])
        return with_gaps(values, design).T

    def predict_proba(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """Rows by `classes_`."""
        found = (self._on_the_way if self._is_separated else self._predict)(X, offset)
        found = np.column_stack([1 - found, found]) if found.ndim == 1 else found
        return np.where(found == 0, _LEAST, found)

    def predict_log_proba(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        return np.log(self.predict_proba(X, offset))

    def _class_predictors(self, X: Any, offset: Any) -> Floats:
        """A multinomial path gives only probabilities, so its classes are taken as models apart."""
        path = self.result_
        if not (isinstance(path, Path) and path.classes):
            return self._predict(X, offset, "link")
        new, options = self._new(X, offset)
        about = path._about._replace(family=as_family("gaussian"), layout=None)
        coef = path.coef[options.pop("index")].reshape(len(path.classes), -1)
        self._rows(new, options)
        return Several(about, coef, {}).predict(new, **options).T

    def decision_function(self, X: Any, offset: ArrayLike | None = None) -> Floats:
        """The log odds of the second of two classes, or else a linear predictor for each class."""
        if self._is_separated:
            return self.predict_log_proba(X, offset)
        if len(self.classes_) == 2 and self.result_.family.link != "logit":
            return np.diff(self.predict_log_proba(X, offset)).ravel()
        eta = self._class_predictors(X, offset)
        if eta.ndim == 2 and eta.shape[1] < len(self.classes_):
            return np.column_stack([np.zeros(len(eta)), eta])
        return np.where(np.isinf(eta), -np.sign(eta) * np.log(_LEAST), eta)

    def predict(self, X: Any, offset: ArrayLike | None = None) -> NDArray[Any]:
        """The likeliest class, or where the data leave that open, the commonest in training."""
        probabilities = self.predict_proba(X, offset)
        if (is_open := np.isnan(probabilities).any(axis=1)).any():
            if self._commoner is None:
                raise DataError(
                    "the training data do not determine its class, and the saved estimator does "
                    "not know the commoner one. Fix: fit it again.",
                    row=int(is_open.argmax()),
                )
            warn(
                f"{is_open.sum()} rows have no probabilities, and get the class that was commoner "
                "in training. Fix: find them with predict_proba, where they are NaN.",
                AliasWarning,
            )
        return self.classes_[np.where(is_open, self._commoner or 0, probabilities.argmax(axis=1))]

    def score(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        offset: ArrayLike | None = None,
    ) -> float:
        """The accuracy."""
        return float(accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight))
