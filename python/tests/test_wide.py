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
    assert_allclose(fit.edf, 300 - 0.5 * inverse.trace(), rtol=1e-9)
    some = X[:, [0, 7]].toarray()
    unscaled = (np.eye(2) - some.T @ inverse @ some) / 0.5
    assert_allclose(fit.cov(columns=[0, 7]), fit.dispersion * unscaled, rtol=1e-7)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(given), X @ fit.coef, atol=1e-12)


@pytest.mark.parametrize("rows", [150, 900])
def test_the_degrees_of_freedom_under_a_ridge_are_those_of_the_direct_fit(rows: int) -> None:
    rng = np.random.default_rng(4)
    X = scipy.sparse.hstack([rng.normal(size=(rows, 3)), words(rows, 300, 10)], "csr")
    given = {"weights": np.arange(rows) % 5, "penalty": np.r_[0, 0, 0, rng.random(300)]}
    y = rng.normal(size=rows)
    direct = pirls.fit(X, y, **given, solver="direct")
    for ask in (
        lambda fit: [fit.aic, fit.bic, fit.edf, fit.df_residual, fit.dispersion],
        lambda fit: fit.coef_table(columns=[0, 5]),
        lambda fit: fit.coef_table(columns=[0, 5], cov="HC1"),
        lambda fit: fit.wald_test(["x0", "x5"]).p_value,
    ):
        fit = pirls.fit(X, y, **given, solver="iterative")
        assert "were not asked for" in str(pickle.loads(pickle.dumps(fit)).summary())
        assert_allclose(ask(fit), ask(direct), rtol=1e-5, atol=1e-6)
    assert pickle.loads(pickle.dumps(fit)).aic == fit.aic


def test_an_estimate_of_the_degrees_of_freedom_is_close_and_gives_no_aic() -> None:
    """Its blocks are the same, so one of them gives the exact value."""
    block = words(100, 400, 10)
    X = scipy.sparse.block_diag([block] * 100, "csr")
    fit = pirls.fit(X, np.arange(10_000) % 7, penalty=1)
    exact = 100 * pirls.fit(block, np.arange(100) % 7, penalty=1).edf
    assert abs(fit.edf - exact) < 3 * 0.1 * np.sqrt(2 * min(exact, 10_000 - exact))
    assert np.isnan(fit.aic)
    assert "too rough for an AIC" in str(fit.summary())
    with pytest.raises(pirls.ArgumentError, match="exact degrees of freedom"):
        pirls.compare(pirls.fit(X, np.arange(10_000) % 7, penalty=5), fit)


def test_the_aliased_levels_of_three_factors_take_no_solve_each() -> None:
    index = pd.MultiIndex.from_product([range(30), range(30), range(4)], names=[*"abt"])
    data = index.to_frame(index=False).assign(y=np.arange(3600) % 7)
    formula = "y ~ C(a):C(t) + C(b):C(t) + C(a):C(b)"
    fit, direct = (pirls.glm(formula, data, solver=each) for each in ("iterative", "direct"))
    assert_allclose(fit.coef, direct.coef, atol=1e-6)
    assert fit.passes < 1000


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning")
def test_three_badly_connected_factors_take_few_products() -> None:
    rng = np.random.default_rng(5)
    data = pd.DataFrame({"a": rng.integers(400, size=6000), "x": rng.normal(size=6000)})
    data = data.assign(**{name: (data.a + rng.integers(3, size=6000)) % 400 for name in "bc"})
    data["y"] = rng.poisson(np.exp(0.3 * data.x + np.sin(data.a) - 0.5))
    fit = pirls.glm("y ~ x + C(a) + C(b) + C(c)", data, "poisson", solver="iterative")
    absorbed = pirls.glm("y ~ x | a + b + c", data, "poisson")
    assert (fit.outcome, fit.rank) == (absorbed.outcome, absorbed.rank)
    assert_allclose(fit.predict(), absorbed.predict(), rtol=1e-6)
    assert_allclose(fit.coef_table(columns="x").se, absorbed.se, rtol=1e-6)
    assert fit.passes < 600


def test_what_needs_the_whole_covariance_says_so() -> None:
    X, y = words(2000, 4000, 20), np.arange(2000) % 2
    fit = pirls.fit(X, y, "binomial", penalty=1)
    assert np.isnan(fit.se).all()
    assert np.isnan(fit.coef_table().se).all()
    assert (fit.coef_table(columns=["x0", "x1"]).se > 0).all()
    text = str(fit.summary())
    assert "x0 to x3999: 4000 coefficients" in text
    assert "computed on request" in text
    for shown in text, fit.summary()._repr_html_():
        assert "summary(columns=[0, 1])" in shown
        assert "Estimate" not in shown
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


def test_two_interactions_past_any_gram_matrix_are_fitted() -> None:
    data = dict.fromkeys("abcdy", np.arange(200))
    fit = pirls.glm("y ~ 0 + C(a):C(b) + C(c):C(d)", data)
    assert (fit.solver, fit.rank) == ("iterative", 200)
    assert_allclose(fit.predict(), data["y"], atol=1e-8)


def test_a_wide_classifier_of_three_classes_is_told_what_works() -> None:
    multiclass = pytest.importorskip("sklearn.multiclass")
    X, y = words(60, 48_000, 10), np.arange(60) % 3
    with pytest.raises(pirls.LimitError, match=r"more than two classes.*OneVsRestClassifier"):
        pirls.GLMClassifier(alpha=0.01).fit(X, y)
    assert (
        multiclass.OneVsRestClassifier(pirls.GLMClassifier(alpha=0.01)).fit(X, y).score(X, y) > 0.9
    )
