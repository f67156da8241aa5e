import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import (
    ElasticNet,
    ElasticNetCV,
    GammaRegressor,
    LogisticRegression,
    PoissonRegressor,
)
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pirls
from pirls import GLMClassifier, GLMClassifierCV, GLMRegressor, GLMRegressorCV


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning", "ignore::pirls.AliasWarning")
@parametrize_with_checks(
    [
        GLMRegressor(),
        GLMClassifier(),
        GLMRegressor(alpha=0.001, l1_ratio=0.5),
        GLMClassifierCV(alphas=[0.01], l1_ratio=0, cv=2),
    ]
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_penalty_is_scikit_learns(counts):
    X, y = counts[0][:, 1:], counts[1]
    weights, tight = 1 + X[:, 0], {"solver": "newton-cholesky", "tol": 1e-12}
    ours = GLMRegressor("poisson", alpha=0.3).fit(X, y, weights)
    theirs = PoissonRegressor(alpha=0.3, **tight).fit(X, y, weights)
    assert_allclose([ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], rtol=1e-7)

    labels = np.where(y > 1, "many", "few")
    ours = GLMClassifier(alpha=0.1).fit(X, labels)
    theirs = LogisticRegression(C=1 / (0.1 * len(y)), **tight).fit(X, labels)
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), rtol=1e-7)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_the_elastic_net_is_scikit_learns(counts):
    X, y = counts[0][:, 1:], counts[1]
    ours = GLMRegressor(alpha=0.5, l1_ratio=0.7).fit(X, y)
    theirs = ElasticNet(alpha=0.5, l1_ratio=0.7, tol=1e-14).fit(X, y)
    assert 0 in ours.coef_
    assert_allclose(ours.coef_, theirs.coef_, rtol=1e-7)
    assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-7)


@pytest.mark.filterwarnings("ignore::pirls.AliasWarning")
def test_a_grid_search_over_a_pipeline(frame):
    columns = make_column_transformer((StandardScaler(), ["x"]), (OneHotEncoder(), ["a", "b"]))
    grid = {
        "glmregressor__alpha": [0, 1000],
        "glmregressor__family": ["poisson", pirls.Family("tweedie", power=1.5)],
    }
    search = GridSearchCV(make_pipeline(columns, GLMRegressor()), grid, cv=3, error_score="raise")
    search.fit(frame, frame.y)
    assert search.best_params_["glmregressor__alpha"] == 0
    assert search.best_estimator_[-1].coef_[0] == pytest.approx(0.3, abs=0.06)


def test_the_result_has_the_features_names(frame):
    result = GLMRegressor().fit(frame[["x", "z"]], frame.y).result_
    assert_allclose(result.coef_table(), pirls.glm("y ~ x + z", frame).coef_table())
    assert result.names == ["Intercept", "x", "z"]


@pytest.mark.parametrize("alpha", [0, 0.02])
@pytest.mark.parametrize("class_weight", [None, "balanced", {"n": 3}])
def test_many_classes_are_scikit_learns(frame, alpha, class_weight):
    X, y, weights = frame[["x", "z"]], frame.b.astype(str), 1 + frame.flag
    ours = GLMClassifier(alpha=alpha, class_weight=class_weight).fit(X, y, weights)
    total = (weights * (y.map(class_weight).fillna(1) if class_weight == {"n": 3} else 1)).sum()
    strength = 1 / (alpha * total) if alpha else np.inf
    theirs = LogisticRegression(
        C=strength, class_weight=class_weight, solver="newton-cholesky", tol=1e-12
    ).fit(X, y, weights)
    assert_allclose(ours.coef_ - ours.coef_.mean(axis=0), theirs.coef_, atol=1e-6)
    assert_allclose(ours.predict_log_proba(X), theirs.predict_log_proba(X), atol=1e-6)
    assert_allclose(ours.decision_function(X), X @ ours.coef_.T + ours.intercept_, atol=1e-12)


def test_positive_families_take_the_log_link_and_score_the_deviance(frame):
    X, y, weights = frame[["x", "z"]], frame.y + 1, 1 + frame.flag
    ours = GLMRegressor("gamma").fit(X[:200], y[:200])
    theirs = GammaRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(X[:200], y[:200])
    assert ours.score(X, y, weights) == pytest.approx(theirs.score(X, y, weights), abs=1e-9)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_a_frame_with_factors_and_an_offset_is_its_formula(frame, family):
    data = frame.assign(time=1.0 + frame.flag, y=frame.y * (1 + np.arange(len(frame)) % 3))
    fit = pirls.glm("y ~ x + a + b", data, family, offset="log(time)")
    X, shift = data[["x", "a", "b"]], np.log(data.time)
    for model, new, given in (
        (GLMRegressor(family), X, {"offset": shift}),
        (GLMRegressor(family, offset="log(time)"), data[[*X, "time"]], {}),
        (GLMRegressor(family, formula="x + a + b + offset(log(time))"), data, {}),
    ):
        model = pickle.loads(pickle.dumps(model.fit(new, data.y, **given)))
        assert_allclose([model.intercept_, *model.coef_], fit.coef)
        assert [*model.coef_names_] == fit.names[1:]
        assert_allclose(model.predict(new, **given), fit.predict())
        assert model.score(new, data.y, **given) == pytest.approx(
            1 - fit.deviance / fit.null_deviance
        )


def test_a_penalty_treats_all_levels_alike(frame):
    X = frame[["x", "a"]]
    dummies = pd.get_dummies(X, dtype=float)
    ours, plain = (
        GLMClassifier(alpha=0.1, unseen="reference").fit(x, frame.b) for x in (X, dummies)
    )
    assert_allclose(ours.coef_, plain.coef_, atol=1e-9)
    assert_allclose(
        ours.predict_proba(X.assign(a="new")),
        plain.predict_proba(dummies * (dummies.columns == "x")),
    )


def test_gaps_and_new_levels_are_errors_unless_asked_for(frame):
    X = frame[["x", "a"]].astype({"a": object})
    holed, model = X.assign(a=X.a.mask(np.arange(len(X)) % 7 == 3)), GLMRegressor().fit(X, frame.y)
    for call in lambda: GLMRegressor().fit(holed, frame.y), lambda: model.predict(holed):
        with pytest.raises(
            pirls.DataError, match=f"{X.index[3]}', column 'a': a feature or the offset is missing"
        ):
            call()
    with pytest.raises(pirls.DataError, match="not one of the model's"):
        model.predict(X.assign(a="new"))
    assert "a[T.(missing)]" in GLMRegressor(missing="level").fit(holed, frame.y).coef_names_
    with pytest.raises(pirls.FormulaError, match="only terms"):
        GLMRegressor(formula="y ~ x").fit(frame, frame.y)
    with pytest.raises(pirls.ArgumentError, match="set_output"):
        GLMRegressor(formula="x").fit(frame[["x"]].to_numpy(), frame.y)


@pytest.mark.parametrize("terms", ["s(x) + a", "x | a + b", "x + (1 | b)"])
def test_a_formula_may_have_any_kind_of_term(frame, terms):
    model = GLMRegressor("poisson", formula=terms).fit(frame, frame.y)
    assert_allclose(model.predict(frame), pirls.glm(f"y ~ {terms}", frame, "poisson").predict())


def test_cross_validation_is_scikit_learns(counts):
    X, y = counts[0][:400, 1:], counts[1][:400]
    grid = {"alphas": np.geomspace(1, 1e-4, 12), "l1_ratio": [0.2, 1], "cv": KFold(4)}
    ours, theirs = GLMRegressorCV(**grid).fit(X, y), ElasticNetCV(**grid, tol=1e-13).fit(X, y)
    assert (ours.alpha_, ours.l1_ratio_) == (theirs.alpha_, theirs.l1_ratio_)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-7)
    assert GLMRegressorCV(**grid, choice="1se").fit(X, y).alpha_ > ours.alpha_


def test_a_cross_validated_classifier_takes_a_frame(frame):
    X, y = frame[["x", "a"]], pd.cut(frame.x + frame.z, 3, labels=False)
    model = GLMClassifierCV(alphas=8, cv=3).fit(X, y)
    single = GLMClassifier(alpha=model.alpha_, l1_ratio=1).fit(X, y)
    assert_allclose(model.predict_proba(X), single.predict_proba(X), atol=1e-6)
    assert np.isfinite(cross_val_score(single, X, y, cv=2, scoring="roc_auc_ovr")).all()


def test_rows_between_separated_classes_have_probabilities():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    X, new = 8 * np.eye(3)[y] + rng.normal(size=(60, 3)), rng.normal(2, 2, size=(200, 3))
    with pytest.warns(pirls.SeparationWarning, match="Set `alpha`"):
        model = GLMClassifier().fit(X, y)
    assert_array_equal(model.predict(X), y)
    assert_allclose(model.predict_proba(new).sum(axis=1), 1)
    assert_array_equal(model.decision_function(new).argmax(axis=1), model.predict(new))


def test_a_familys_parameters_are_the_estimators(frame):
    X = frame[["x", "a"]]
    fit = pirls.glm("y ~ x + a", frame, "tweedie", power=1.4)
    assert_allclose(GLMRegressor("tweedie", power=1.4).fit(X, frame.y).predict(X), fit.predict())
    for model in GLMRegressor("tweedie"), GLMRegressor("student_t"), GLMClassifier("poisson"):
        with pytest.raises(pirls.ArgumentError, match=f"the {model.family} family"):
            model.fit(X, frame.flag)


def test_groups_reach_the_splitter_and_labels_the_result(frame):
    X, y, groups = frame[["x", "z"]], frame.b.astype(str), np.arange(len(frame)) % 5
    model = GLMClassifierCV(alphas=[0.1, 0.01], cv=GroupKFold(5)).fit(X, y, groups=groups)
    path = pirls.glm_path("b ~ x + z", frame, "multinomial", lambdas=[0.1, 0.01], folds=groups)
    assert_allclose(model.result_.cv_deviance, path.cv_deviance, 1e-6)
    assert model.result_.classes == [*model.classes_] == sorted({*y})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"alphas": []}, r"`alphas` is \[\]\. Fix: give a list of values, or their number\."),
        ({"alphas": 0}, "`alphas` is 0"),
        ({"alphas": [-1]}, "an alpha is -1. Fix: give finite alphas"),
        ({"cv": [([0, 1], [2])]}, "`cv` does not .* GridSearchCV"),
        ({"max_iter": 0}, "`max_iter` is 0"),
        ({"max_iter": 1}, "Alphas with .* Raise `max_iter`"),
        ({"formula": "x +"}, r"the formula 'x \+' does"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_messages_name_the_estimators_own_parameters(frame, options, words):
    model = pirls.GLMRegressorCV(**{"family": "poisson", "alphas": 3} | options)
    with pytest.raises((pirls.Error, pirls.FitWarning), match=words):
        model.fit(frame[["x", "b"]], frame.y)
    with pytest.raises(pirls.Error, match="`lambdas`"):
        pirls.glm_path("y ~ x", frame, lambdas=[])


@pytest.mark.parametrize("method", ["predict", "decision_function"])
def test_a_new_level_points_to_the_estimators_unseen(frame, method):
    model = GLMClassifier(alpha=0.1).fit(frame[["x", "a"]], frame.b)
    with pytest.raises(pirls.DataError, match="give the estimator unseen="):
        getattr(model, method)(frame[["x"]].assign(a="new"))
