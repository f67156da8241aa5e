"""An estimated dispersion without a variance takes the one that the deviance implies."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pirls
from pirls import Family

rng = np.random.default_rng(1)
X = np.column_stack([np.ones(500), rng.normal(size=500)])
y = rng.gamma(1, np.exp(0.3 * X[:, 1]))
weights = rng.uniform(0.5, 2, 500)


@pytest.mark.parametrize(
    ("name", "deviance"),
    [
        ("gamma", "2 * (y / mu + eta)"),
        ("gaussian", "(y - mu)^2"),
        ("inverse_gaussian", "(y - mu)^2 / (y * mu^2)"),
        ("quasipoisson", "2 * (xlogy(y, y / mu) - y + mu)"),
    ],
)
def test_it_gives_the_built_in_errors(name, deviance):
    family = Family.from_expressions("exp(eta)", deviance, estimate_dispersion=True)
    expected = pirls.fit(X, y, name, link="log", weights=weights)
    assert_allclose(pirls.fit(X, y, family, weights=weights).se, expected.se, rtol=1e-8)
    assert_allclose(pirls.fit_many(X, y[:, None], family, weights=weights).se[0], expected.se, 1e-8)


def test_a_curvature_that_ignores_y_needs_no_linear_score():
    family = Family.from_expressions("exp(eta)", "(log(y) - eta)^2", estimate_dispersion=True)
    assert_allclose(pirls.fit(X, y, family).se, pirls.fit(X, np.log(y)).se, rtol=1e-8)


def test_a_loss_that_implies_none_is_refused():
    family = Family.from_expressions("eta", "sqrt(1 + (y - mu)^2)", estimate_dispersion=True)
    with pytest.raises(pirls.ArgumentError, match="implies no variance"):
        pirls.fit(X, y, family)
    with pytest.raises(pirls.ArgumentError, match="implies no variance"):
        pirls.fit_many(X, y[:, None], family)


def test_a_path_needs_no_variance():
    loss = "eta", "sqrt(1 + (y - mu)^2)"
    path = pirls.fit_path(
        X, y, Family.from_expressions(*loss, estimate_dispersion=True), lambdas=[0]
    )
    expected = pirls.fit(X, y, Family.from_expressions(*loss, estimate_dispersion=False))
    assert_allclose(path.coef[0], expected.coef, 1e-7)
