"""The intercept is the model's constant, whatever its name and place."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import pirls


@pytest.fixture
def data(frame):
    """`early` is constant in each batch of 100 rows."""
    return frame.assign(early=1.0 + (np.arange(400) < 200), two=2.0, low=frame.y - 100.0)


def forms(X, folder):
    np.save(folder / "X.npy", X)
    array = X.to_numpy()
    return X, array, scipy.sparse.csr_array(array), pirls.Data(X), np.load(folder / "X.npy", "r")


def test_one_bound_spares_it(data, tmp_path):
    X = data[["early", "x", "two", "z"]]
    expected = pirls.fit(X, data.low, lower=[0.5, 0.5, -np.inf, 0.5])
    assert expected.coef[2] < 0 and expected.at_bound.any()
    X.assign(low=data.low).to_parquet(tmp_path / "data.parquet")
    pairs = [(each, data.low) for each in forms(X, tmp_path)] + [(tmp_path / "data.parquet", "low")]
    for design, y in pairs:
        assert_allclose(pirls.fit(design, y, lower=0.5, batch_rows=100).coef, expected.coef)
    for source in data, tmp_path / "data.parquet":
        fit = pirls.glm("low ~ 0 + early + x + two + z", source, lower=0.5, batch_rows=100)
        assert_allclose(fit.coef, expected.coef)
    assert_allclose(pirls.fit_path(X, data.low, lambdas=[0], lower=0.5).coef[0], expected.coef)


def test_a_column_is_not_spared_for_its_name(data):
    data["Intercept"] = -data.x
    assert pirls.fit(data[["Intercept", "two"]], data.y, lower=0).coef[0] == 0
    path = pirls.fit_path(data[["Intercept", "two"]], data.y, lambdas=[99], penalty_factor={})
    assert_allclose(path.coef[0], [0, data.y.mean() / 2])


@pytest.mark.parametrize("factor", [None, 1, {"z": 1}])
def test_a_path_does_not_penalize_it(data, factor):
    X = data[["x", "two", "z"]]
    expected = pirls.fit_path(X, data.y, lambdas=[0.5], penalty_factor=[1, 0, 1])
    path = pirls.fit_path(X, data.y, lambdas=[0.5], penalty_factor=factor)
    assert_allclose(path.coef, expected.coef)


@pytest.mark.parametrize("l1_ratio", [0, 0.5])
def test_an_estimator_does_not_penalize_it(data, l1_ratio):
    own = pirls.GLMRegressor(alpha=0.3, l1_ratio=l1_ratio, fit_intercept=False)
    added = pirls.GLMRegressor(alpha=0.3, l1_ratio=l1_ratio).fit(data[["x"]], data.y)
    assert_allclose(own.fit(data[["x", "two"]], data.y).coef_, [*added.coef_, added.intercept_ / 2])
