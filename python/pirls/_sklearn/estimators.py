"""The public estimators. scikit-learn reads their parameters from their signatures."""

from typing import Any

from numpy.typing import ArrayLike

from pirls._family import Family
from pirls._sklearn.base import CrossValidated, OneAlpha
from pirls._sklearn.tasks import Classifier, Regressor


class GLMRegressor(Regressor, OneAlpha):
    """A generalized linear model that predicts the mean.

    It minimizes deviance / (2 sum(weights)) plus alpha times the elastic-net penalty,
    l1_ratio sum(|coef|) + (1 - l1_ratio) sum(coef^2) / 2.

    Args:
        family: A name, or a `pirls.Family`.
        link: For a named family. None means the log link if its means are positive, and otherwise
            its usual link.
        power, theta: Of a Tweedie or negative binomial family. A single fit without an L1 penalty
            estimates a `theta` that is left out.
        alpha: The strength of the penalty, which spares the intercept, also if that is a
            constant column of `X`.
        l1_ratio: From 0, for ridge, to 1, for the lasso.
        formula: The terms, in the columns of a frame `X`, as in "log(age) + region * sex". Without
            one, each column is a term, and strings and categoricals are factors. Under a penalty
            each of their levels then has a coefficient, and otherwise each but the first.
        offset: A column of a frame `X`, or an expression such as "log(exposure)". Its columns are
            no features, unless `formula` names them. The methods take an array instead.
        missing: "level" makes a factor's missing values a level. Others are always an error.
        unseen: For a new row with a new level, as in `Fit.predict`: "error", "nan" or "reference".
        fit_intercept: Whether to add an intercept.
        max_iter: The limit on iterations.
        backend: "auto", "cpu", "gpu" or "reference".

    Attributes:
        coef_: The coefficients, with zero for an aliased one.
        coef_names_: Their names.
        intercept_: The intercept, or zero.
        n_iter_: The iterations taken, or for a path the passes over the data.
        result_: The `pirls.Fit`, with standard errors and a summary but no training data.
            With an L1 penalty it is a `pirls.Path` of one lambda.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        link: str | None = None,
        *,
        power: float | None = None,
        theta: float | None = None,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        formula: str | None = None,
        offset: str | None = None,
        missing: str = "error",
        unseen: str = "error",
        fit_intercept: bool = True,
        max_iter: int = 200,
        backend: str = "auto",
    ) -> None:
        self._keep(locals())


class GLMClassifier(Classifier, OneAlpha):
    """Logistic regression: binomial for two classes, and multinomial for more.

    The arguments and attributes are those of `GLMRegressor`. Two classes may have any family and
    link. `coef_` has one row for two classes, and otherwise a row for each. A penalty treats all
    the classes alike, and gives a `pirls.Path`; without one, the first class's row is zero.

    Args:
        class_weight: "balanced", or a dict of weights by class, which multiply the rows' weights.
    """

    def __init__(
        self,
        family: str | Family = "binomial",
        link: str | None = None,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        formula: str | None = None,
        offset: str | None = None,
        class_weight: Any = None,
        missing: str = "error",
        unseen: str = "error",
        fit_intercept: bool = True,
        max_iter: int = 200,
        backend: str = "auto",
    ) -> None:
        self._keep(locals())


class GLMRegressorCV(Regressor, CrossValidated):
    """A `GLMRegressor` whose penalty is chosen along a path, by the held-out deviance.

    Args:
        alphas: The values to try, or how many.
        l1_ratio: One value, or a list to choose from.
        cv: A number of folds, a splitter or a list of splits. None means five folds.
        choice: "min" for the least held-out deviance, or "1se" for the largest alpha within one
            standard error of it.

    Attributes:
        alpha_, l1_ratio_: Those that were chosen.
        alphas_: Those that were tried at that ratio.
        result_: The `pirls.Path` on all the rows, with its `cv_deviance` and `plot_cv()`.
    """

    def __init__(
        self,
        family: str | Family = "gaussian",
        link: str | None = None,
        *,
        power: float | None = None,
        theta: float | None = None,
        alphas: int | ArrayLike = 100,
        l1_ratio: float | ArrayLike = 1.0,
        cv: Any = None,
        choice: str = "min",
        formula: str | None = None,
        offset: str | None = None,
        missing: str = "error",
        unseen: str = "error",
        fit_intercept: bool = True,
        max_iter: int = 200,
        backend: str = "auto",
    ) -> None:
        self._keep(locals())


class GLMClassifierCV(Classifier, CrossValidated):
    """A `GLMClassifier` whose penalty is chosen as `GLMRegressorCV`'s is, on stratified folds."""

    def __init__(
        self,
        family: str | Family = "binomial",
        link: str | None = None,
        *,
        alphas: int | ArrayLike = 100,
        l1_ratio: float | ArrayLike = 1.0,
        cv: Any = None,
        choice: str = "min",
        formula: str | None = None,
        offset: str | None = None,
        class_weight: Any = None,
        missing: str = "error",
        unseen: str = "error",
        fit_intercept: bool = True,
        max_iter: int = 200,
        backend: str = "auto",
    ) -> None:
        self._keep(locals())
