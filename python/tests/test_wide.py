"""Wide sparse designs, and formulas with several large factors."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

import pirls


def words(rows: int, columns: int, each: int) -> scipy.sparse.csr_array:
    rng = np.random.default_rng(0)
    where = np.repeat(np.arange(rows), each), (columns * rng.random(rows * each) ** 4).astype(int)
    return scipy.sparse.csr_array((rng.random(rows * each), where), (rows, columns))


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_a_ridge_past_any_gram_matrix_is_that_of_the_dual(form: str) -> None:
    X = words(300, 48_000, 30).astype(np.float32).astype(np.float64)
    y = np.random.default_rng(1).normal(size=300)
    given = X.tocsc() if form == "csc" else X.astype(np.float32)
    if form == "csr":
        given.indptr, given.indices = given.indptr.astype(np.int64), given.indices.astype(np.int64)
    fit = pirls.fit(given, y, penalty=0.5)
    inverse = np.linalg.inv((X @ X.T).toarray() + 0.5 * np.eye(300))
    assert (fit.solver, fit.outcome) == ("iterative", "converged")
    assert_allclose(fit.coef, X.T @ inverse @ y, atol=1e-7)
    assert_allclose(fit.edf, 300 - 0.5 * inverse.trace(), rtol=0.01)
    some = X[:, [0, 7]].toarray()
    unscaled = (np.eye(2) - some.T @ inverse @ some) / 0.5
    assert_allclose(fit.cov(columns=[0, 7]), fit.dispersion * unscaled, rtol=1e-7)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(given), X @ fit.coef, atol=1e-12)


def test_what_needs_the_whole_covariance_says_so() -> None:
    X, y = words(2000, 4000, 20), np.arange(2000) % 2
    fit = pirls.fit(X, y, "binomial", penalty=1)
    assert np.isnan(fit.se).all()
    assert np.isnan(fit.coef_table().se).all()
    assert (fit.coef_table(columns=["x0", "x1"]).se > 0).all()
    text = str(fit.summary())
    assert "x0 to x3999: 4000 coefficients" in text
    assert "computed on request" in text
    for call in (fit.cov, fit.leverage, lambda: fit.predict(X, se=True)):
        with pytest.raises(pirls.ArgumentError, match="iterative solver"):
            call()
    with pytest.raises(pirls.ArgumentError, match="does not take bounds"):
        pirls.fit(X, y, "binomial", penalty=1, lower=0, solver="iterative")
    with pytest.raises(pirls.LimitError, match=r"with bounds.*18\.4 GB"):
        pirls.fit(words(2000, 48_000, 2), y, "binomial", penalty=1, lower=0)


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning")
def test_two_large_factors_agree_with_their_absorbed_effects() -> None:
    """Their graph is a ring, on which the diagonal alone would take thousands of products."""
    rng = np.random.default_rng(2)
    a = rng.integers(3000, size=40_000)
    data = pd.DataFrame({"a": a, "b": (a + rng.integers(3, size=len(a))) % 3000})
    data["x"] = rng.normal(size=len(a))
    data["y"] = rng.poisson(np.exp(0.3 * data.x + np.sin(a) / 2))
    fit = pirls.glm("y ~ x + C(a) + C(b)", data, "poisson")
    absorbed = pirls.glm("y ~ x | a + b", data, "poisson")
    assert (fit.solver, fit.outcome) == ("iterative", absorbed.outcome)
    assert (fit.rank, fit.flagged_rows.tolist()) == (absorbed.rank, absorbed.flagged_rows.tolist())
    assert fit.passes < 1500
    assert_allclose(fit.predict(), absorbed.predict(), rtol=1e-6)
    for options in ({}, {"groups": ["a", "b"], "small_sample": "none"}):
        table = fit.coef_table(columns="x", **options)
        assert_allclose(table.iloc[:, :2], absorbed.coef_table(**options).iloc[:, :2], rtol=1e-6)
    assert f"{absorbed.se[0]:.4g}" in str(fit.summary())
    smaller = pirls.glm("y ~ C(a) + C(b)", data, "poisson")
    assert_allclose(pirls.compare(smaller, fit).statistic, smaller.deviance - fit.deviance)


@pytest.mark.parametrize("family", ["binomial", "gamma"])
def test_a_cross_validated_path_is_that_of_the_columns_in_use(family: str) -> None:
    """Empty columns take the first design past any Gram matrix, and change nothing else."""
    rng = np.random.default_rng(3)
    X = scipy.sparse.hstack([np.ones((400, 1)), words(400, 150, 8)], "csr")
    mean = np.exp(X @ rng.normal(0, 0.5, 151))
    y = rng.gamma(4, mean / 4) if family == "gamma" else rng.random(400) < mean / (1 + mean)
    padded = scipy.sparse.csr_array((X.data, X.indices, X.indptr), (400, 40_000))
    link, lambdas = "log" if family == "gamma" else None, [0.1, 0.05, 0.02]
    wide, narrow = (
        pirls.fit_path(each, y, family, link, lambdas=lambdas, folds=3, standardize=True)
        for each in (padded, X)
    )
    assert_allclose(wide.coef[:, :151], narrow.coef, atol=1e-6)
    assert_allclose(wide.cv_deviance, narrow.cv_deviance, rtol=1e-7)
    assert_allclose(wide.predict(padded), narrow.predict(X), rtol=1e-6)
