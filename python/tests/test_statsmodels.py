"""Agreement with statsmodels on its own data sets."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import pirls

families, links = sm.families, sm.families.links
TIGHT = {"tol": 1e-13, "maxiter": 500}

MODELS = {
    "stackloss": ("STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC", "gaussian", families.Gaussian()),
    "spector": ("GRADE ~ GPA + TUCE + PSI", "binomial", families.Binomial()),
    "anes96": (
        "vote ~ C(educ) + selfLR * age",
        pirls.Family("binomial", "probit"),
        families.Binomial(links.Probit()),
    ),
    "star98": ("NABOVE + NBELOW ~ LOWINC + PERASIAN + PERBLACK", "binomial", families.Binomial()),
    "cpunish": (
        "EXECUTIONS ~ PERPOVERTY + np.log(VC100k96) + SOUTH",
        "poisson",
        families.Poisson(),
    ),
    "scotland": ("YES ~ COUTAX + UNEMPF + MOR + ACT", "gamma", families.Gamma()),
    "engel": (
        "foodexp ~ np.log(income)",
        pirls.Family("inverse_gaussian", "log"),
        families.InverseGaussian(links.Log()),
    ),
    "randhie": (
        "mdvis ~ lncoins + idp + disea + hlthg",
        pirls.Family("negative_binomial", theta=0.8),
        families.NegativeBinomial(alpha=1.25),
    ),
    "fair": (
        "affairs ~ rate_marriage + age + C(religious)",
        pirls.Family("tweedie", power=1.5),
        families.Tweedie(var_power=1.5),
    ),
}


def load(name):
    return getattr(sm.datasets, name).load_pandas().data


@pytest.mark.filterwarnings("ignore:The InversePower link")
@pytest.mark.parametrize("name", MODELS)
def test_results_match(name):
    formula, family, their_family = MODELS[name]
    data = load(name)
    ours = pirls.glm(formula, data, family)
    theirs = smf.glm(formula, data, family=their_family).fit(
        use_t=np.isfinite(ours.df_test), tol_criterion="params", **TIGHT
    )
    order = [theirs.model.exog_names.index(each) for each in ours.names]
    expected = [theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues, theirs.conf_int()]
    assert_allclose(ours.coef_table(), np.column_stack(expected)[order], rtol=1e-6, atol=1e-100)
    assert_allclose(ours.cov(), theirs.cov_params().iloc[order, order], rtol=1e-6)
    assert_allclose(ours.deviance, theirs.deviance, rtol=1e-9)
    assert_allclose(ours.null_deviance, theirs.null_deviance, rtol=1e-8)
    assert_allclose(ours.dispersion, theirs.scale, rtol=1e-7)
    assert ours.df_residual == theirs.df_resid
    if np.isinf(ours.df_test):
        assert_allclose([ours.loglik, ours.aic], [theirs.llf, theirs.aic], rtol=1e-9)

    assert_allclose(ours.predict(), theirs.fittedvalues, rtol=1e-7)
    assert_allclose(ours.residuals("deviance"), theirs.resid_deviance, atol=1e-6)
    assert_allclose(ours.residuals("pearson"), theirs.resid_pearson, atol=1e-6)
    predicted = theirs.get_prediction(data[:7])
    assert_allclose(
        ours.predict(data[:7], se=True), [predicted.predicted_mean, predicted.se_mean], rtol=1e-6
    )


def test_weights_offsets_and_diagnostics_match():
    data = load("cpunish").assign(w=lambda d: 1.0 + d.SOUTH)
    formula = "EXECUTIONS ~ PERPOVERTY + PERBLACK"
    ours = pirls.glm(formula, data, "poisson", weights="w", offset="log(INCOME)")
    theirs = smf.glm(
        formula, data, family=families.Poisson(), var_weights=data.w, exposure=data.INCOME
    ).fit(**TIGHT)
    assert_allclose(ours.coef, theirs.params, rtol=1e-8)
    assert_allclose(ours.residuals("response"), data.EXECUTIONS - theirs.mu, atol=1e-7)
    assert_allclose(ours.residuals("working"), data.EXECUTIONS / theirs.mu - 1, atol=1e-7)
    assert_allclose(ours.working_weights(), data.w * theirs.mu, rtol=1e-7)
    assert_allclose(ours.leverage(), theirs.get_hat_matrix_diag(observed=False), rtol=1e-6)


def test_estimated_theta_matches():
    data = load("randhie")[:2000]
    ours = pirls.glm("mdvis ~ idp + disea", data, "negative_binomial")
    theirs = smf.negativebinomial("mdvis ~ idp + disea", data).fit(disp=False)
    theirs = theirs.model.fit(theirs.params, method="newton", disp=False)
    assert_allclose([*ours.coef, 1 / ours.theta], theirs.params, rtol=1e-6)
    assert_allclose(ours.loglik, theirs.llf, rtol=1e-9)


def test_comparison_is_an_f_test_where_the_dispersion_is_estimated():
    data, formulas = load("stackloss"), ["STACKLOSS ~ AIRFLOW", MODELS["stackloss"][0]]
    ours = pirls.compare(*(pirls.glm(each, data) for each in formulas))
    smaller, larger = (smf.ols(each, data).fit() for each in formulas)
    assert (ours.test, ours.df_residual) == ("F", 17)
    assert_allclose([ours.statistic, ours.p_value, ours.df], larger.compare_f_test(smaller))


def test_comparison_is_chi_squared_where_the_dispersion_is_fixed():
    data, formulas = load("spector"), ["GRADE ~ GPA", MODELS["spector"][0]]
    ours = pirls.compare(*(pirls.glm(each, data, "binomial") for each in formulas))
    smaller, larger = (smf.logit(each, data).fit(disp=False) for each in formulas)
    ratio = 2 * (larger.llf - smaller.llf)
    assert (ours.test, ours.df) == ("chi2", 2)
    assert_allclose([ours.statistic, ours.p_value], [ratio, stats.chi2.sf(ratio, 2)])


def test_a_poisson_fit_is_nested_in_a_negative_binomial_one():
    data = load("spector").head(10).assign(y=[0, 0, 1, 9, 2, 30, 0, 4, 17, 1])
    ours = pirls.compare(*(pirls.glm("y ~ 1", data, f) for f in ("poisson", "negative_binomial")))
    smaller, larger = (
        f("y ~ 1", data).fit(disp=False) for f in (smf.poisson, smf.negativebinomial)
    )
    assert_allclose([ours.statistic, ours.df], [2 * (larger.llf - smaller.llf), 1], rtol=1e-6)
