import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pirls
from pirls import GLMClassifier, GLMRegressor


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning", "ignore::pirls.AliasWarning")
@parametrize_with_checks([GLMRegressor(), GLMClassifier(), GLMRegressor(alpha=0.001, l1_ratio=0.5)])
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
