"""Families that are given by their log-likelihood, outside any fit."""

import pickle

import numpy as np
import pytest
from scipy import stats

import pirls
from pirls import Family

TOBIT = """
z = (y - mu) / sigma;
event ? -z^2 / 2 - log(sigma) - log(2 * pi) / 2 : log_pnorm(-z)
"""
MU_AND_SIGMA = {"mu": "identity", "sigma": "log"}


def test_terms_are_those_of_the_formula() -> None:
    family = Family.from_loglik(TOBIT, MU_AND_SIGMA, columns="event", mean="mu")
    assert (family.predictors, family.columns) == (MU_AND_SIGMA, ("event",))
    eta, y = np.array([[0.5, 0.0], [0.5, 0.2], [-60, 0.0]]), np.array([2.0, 1.0, 0.0])
    restored = pickle.loads(pickle.dumps(family))
    terms = restored.terms(eta, y, 3, columns={"event": [1, 0, 0]})
    normal = stats.norm(eta[:, 0], np.exp(eta[:, 1]))
    assert terms.loglik == pytest.approx(3 * np.r_[normal.logpdf(y)[0], normal.logsf(y)[1:]])
    assert terms.slopes[0] == pytest.approx([4.5, 3.75])
    assert terms.curvatures[0] == pytest.approx(np.array([[3, 9], [9, 13.5]]))
    assert np.isnan(family.terms([0, 0], 1, columns={"event": np.nan}).loglik).all()


def test_a_typed_likelihood_is_checked_against_the_builtin() -> None:
    family = Family.from_loglik(TOBIT, MU_AND_SIGMA, columns=["event"])
    verdicts = {
        check.name: check.verdict for check in family.validate("tobit", backend="cpu").checks
    }
    assert verdicts == dict.fromkeys(["outputs", "slopes", "curvatures", "against"], "passed") | {
        "gpu": "skipped"
    }
    report = family.validate("lognormal", eta=[0.3, 0.1], y=2, columns={"event": 1}, backend="cpu")
    assert not report
    assert "in row 0 (eta 0.3 0.1, y 2, event 1)" in report.text
    assert Family.from_loglik("y * log(mu) - mu", {"mu": "log"}).validate("poisson", backend="cpu")


def test_a_fixed_parameter_is_no_predictor() -> None:
    family = Family("zero_inflated_negative_binomial")
    assert family.predictors == {"mu": "log", "zero": "logit", "theta": "log"}
    fixed = pickle.loads(pickle.dumps(family.with_params(theta=2)))
    assert (list(fixed.predictors), fixed.params) == (["mu", "zero"], {"theta": 2})
    assert fixed.terms([1, 0], 4).loglik == pytest.approx(family.terms([1, 0, np.log(2)], 4).loglik)
    assert fixed.with_params(theta=None).predictors == family.predictors


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"predictors": ["mu"]}, "map each name to its link"),
        ({"predictors": {"mu": "logg"}}, "no link named"),
        ({"predictors": {"mu": "log", "nu": "log"}}, "does not depend on the predictor `nu`"),
        ({"predictors": {"mu": "log"}, "columns": ["mu"]}, "are named `mu`"),
        ({"predictors": {"mu": "log"}, "start": {"nu": 1}}, "map some of the predictors"),
        ({"predictors": {"mu": "log"}, "start": {"mu": -1}}, "cannot start at -1"),
        ({"predictors": {"mu": "log"}, "mean": "y"}, "unknown name `y`"),
    ],
)
def test_mistakes(keywords: dict[str, object], message: str) -> None:
    with pytest.raises(pirls.Error, match=message):
        Family.from_loglik("y * log(mu) - mu", **keywords)  # type: ignore[arg-type]


@pytest.mark.parametrize("name", ["int", "eta", "wp", "loglik", "exp", "threadIdx"])
def test_names_never_reach_the_source(name: str) -> None:
    plain = Family.from_loglik("-n * (y - a)^2", {"a": "log"}, columns="n")
    assert Family.from_loglik(f"-n * (y - {name})^2", {name: "log"}, columns="n").body == plain.body
    assert Family.from_loglik(f"-{name} * (y - a)^2", {"a": "log"}, columns=name).body == plain.body


@pytest.mark.parametrize("name", ["a b", "a; loglik = 0", "a*/", "1a", "", "é", "a\n", "a" * 65])
def test_a_name_is_a_word(name: str) -> None:
    for keywords in {"predictors": {name: "log"}}, {"predictors": {"a": "log"}, "columns": [name]}:
        with pytest.raises(pirls.ArgumentError, match="cannot name"):
            Family.from_body("loglik = 0;", **keywords)  # type: ignore[arg-type]


def test_a_body_is_fitted_and_its_mistakes_are_found() -> None:
    body = """
    double z = (y_i - mu) / sigma;
    if (y_i > 100) flags |= 0x8;
    loglik = -z * z / 2 - eta[1] - log(2 * M_PI) / 2;
    slope[0] = z / sigma, slope[1] = z * z - 1;
    curvature(0, 0) = 1 / (sigma * sigma), curvature(1, 1) = 2 * z * z;
    curvature(0, 1) = twice * z / sigma;
    """
    family = Family.from_body(body, predictors=MU_AND_SIGMA, params={"twice": 2}, mean="mu")
    assert family.validate("gaussian", backend="cpu")
    report = family.with_params(twice=1).validate(backend="cpu")
    (failed,) = (check for check in report.checks if check.verdict == "failed")
    assert failed.field in ("curvature(mu, sigma)", "curvature(sigma, mu)")

    x = np.linspace(0, 1, 200)
    data = {"x": x, "y": x + np.exp(x) * np.random.default_rng(0).normal(size=200)}
    fit, want = (pirls.glm("y ~ x", data, f, formulas={"sigma": "x"}) for f in (family, "gaussian"))
    assert np.r_[fit.coef, fit.se, fit.loglik] == pytest.approx(
        np.r_[want.coef, want.se, want.loglik]
    )
    data["y"][7] = 101
    with pytest.raises(pirls.DataError, match="row 7"):
        pirls.glm("y ~ x", data, family)


# The value, the slope and the curvature, by mpmath at 400 digits.
TAILS = [
    ("log_pnorm(a)", -10000, [-50000010.1292789, 10000.0001, 0.999999990000001]),
    ("log_pnorm(a)", -30, [-454.321243956343, 30.0332596674337, 0.99889622848811]),
    ("log_pnorm(a)", 20, [-2.75362411860623e-89, 5.52094836215976e-88, 1.10418967243195e-86]),
    ("log_plogis(a)", -600, [-600, 1, 2.65039655300431e-261]),
    ("log_plogis(a)", 600, [-2.65039655300431e-261, 2.65039655300431e-261, 2.65039655300431e-261]),
    ("log1mexp(exp(a))", -600, [-600, 1, 1.32519827650216e-261]),
    ("log1mexp(exp(a))", 6, [-6.21013648656607e-176, 2.50534787020056e-173, 1.00822412068441e-170]),
    ("log1mexp(a)", 1e-12, [-27.631021115929, 999999999999.5, 1e24]),
    ("log1mexp(a)", 500, [-7.12457640674129e-218, 7.12457640674129e-218, 7.12457640674129e-218]),
    ("logaddexp(a, 900)", 500, [900, 1.91516959671401e-174, -1.91516959671401e-174]),
    ("logaddexp(a, 900)", 1300, [1300, 1, -1.91516959671401e-174]),
    ("lbeta(exp(a), 3)", -5, [4.98992134028875, -1.01005051255079, 0.00999444440569468]),
    ("lbeta(exp(a), 3)", 2, [-5.67332559670491, -2.66778312013948, 0.272632597007928]),
    ("lbeta(a, 3)", 1e-09, [20.7232658354464, -1000000001.5, -1e18]),
    ("lbeta(a, 3)", 1e15, [-102.923182004172, -3e-15, -2.99999999999999e-30]),
    ("lbeta(3, a)", 1e15, [-102.923182004172, -3e-15, -2.99999999999999e-30]),
    ("lchoose(a, 2)", 1e12, [54.5688950512962, 2.000000000001e-12, 2.000000000002e-24]),
    ("lchoose(a, 2) + 1", 2, [1, 1.5, 1.25]),
    ("lchoose(2, a) + 1", 0, [1, 1.5, np.pi**2 / 3 - 1.25]),
    ("xlogy(a, 2) + a^2", 0, [0, np.log(2), -2]),
    ("xlog1py(a, 1) + a^2", 0, [0, np.log(2), -2]),
    ("2^a", 0, [1, np.log(2), -(np.log(2) ** 2)]),
    ("xlogy(a - 1, a)", 1, [0, 0, -2]),
    ("a^(a - 1)", 1, [1, 0, -2]),
]


@pytest.mark.parametrize("backend", ["cpu", "reference"])
@pytest.mark.parametrize(("text", "a", "expected"), TAILS)
def test_tails(text: str, a: float, expected: list[float], backend: str) -> None:
    terms = Family.from_loglik(text, {"a": "identity"}).terms(a, 1, backend=backend)
    assert [each.item() for each in terms] == pytest.approx(expected, rel=2e-13, abs=0)
