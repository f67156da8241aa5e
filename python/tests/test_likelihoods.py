"""Custom likelihoods as users write them, power links, and theta against its limit."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose
from scipy import special, stats

import pirls


@pytest.fixture(scope="module")
def counts():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 3, 600)
    return {"x": x, "y": rng.poisson(np.exp(1 + 0.5 * np.sin(2 * x)) * rng.gamma(5, 0.2, 600))}


@pytest.fixture(scope="module")
def bare():
    return pirls.Family.from_expressions(
        "exp(eta)", "2 * (mu - y * eta)", "mu", estimate_dispersion=True
    )


@pytest.mark.parametrize("select", ["reml", "gcv"])
def test_a_term_in_y_alone_changes_no_smooth(counts, bare, select):
    fit, want = (pirls.glm("y ~ s(x)", counts, f, select=select) for f in (bare, "quasipoisson"))
    assert_allclose([fit.edf, fit.deviance], [want.edf, want.deviance], rtol=1e-6)
    assert_allclose(fit.residuals(), want.residuals(), atol=1e-6)


def test_a_term_in_y_alone_changes_no_test(counts, bare):
    smaller = pirls.glm("y ~ 1", counts, "quasipoisson")
    fit, want = (pirls.glm("y ~ x", counts, f) for f in (bare, "quasipoisson"))
    assert_allclose(fit.null_deviance, want.null_deviance)
    assert_allclose(pirls.compare(smaller, fit).statistic, pirls.compare(smaller, want).statistic)


def test_a_term_in_y_alone_passes_validation(bare):
    assert bare.validate(backend="cpu").ok


def test_a_censored_row_far_in_the_tail():
    family = pirls.Family.from_expressions("eta", "y > 0 ? (y - mu)^2 : -2 * log(pnorm(-mu))")
    fit = pirls.glm("y ~ 1", {"y": [0.0] + [50.0] * 999}, family)
    mu = fit.coef[0]
    tail = special.log_ndtr(-mu)
    assert_allclose(999 * (50 - mu), np.exp(stats.norm.logpdf(mu) - tail), rtol=1e-9)
    assert_allclose(fit.deviance, 999 * (50 - mu) ** 2 - 2 * tail, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:The Power link")
def test_a_power_link_agrees_with_statsmodels(counts):
    X, y = sm.add_constant(counts["x"]), counts["y"]
    link = sm.families.links.Power(1 / 3)
    want = sm.GLM(y, X, sm.families.Poisson(link, check_link=False)).fit(tol=1e-13)
    fit = pickle.loads(pickle.dumps(pirls.fit(X, y, "poisson", "power(1/3)")))
    assert_allclose([fit.coef, fit.se], [want.params, want.bse], rtol=1e-6)
    assert_allclose(fit.predict(X), want.fittedvalues, rtol=1e-7)


def test_theta_is_no_worse_than_the_poisson_limit():
    X, y = sm.add_constant([3.6, 1.4, 0.6, 0.7, 0.5, 0.2]), [92576, 72, 3, 2, 2, 7]
    with pytest.warns(pirls.BoundaryWarning):
        fit = pirls.fit(X, y, "negative_binomial")
    assert_allclose(fit.loglik, pirls.fit(X, y, "poisson").loglik)


def test_a_long_search_for_theta_does_not_use_up_a_smooths_iterations(counts):
    want = pirls.glm("y ~ s(x)", counts, "negative_binomial")
    fit = pirls.glm("y ~ s(x)", counts, "negative_binomial", max_iterations=10)
    assert fit.outcome == "converged"
    assert fit.iterations > 10
    assert_allclose(fit.theta, want.theta)


def test_an_array_parameter_is_named_briefly():
    with pytest.raises(pirls.ArgumentError, match="`c`") as caught:
        pirls.Family.from_expressions("eta", "c * (y - mu)^2", params={"c": np.ones(900)})
    assert len(str(caught.value)) < 200
