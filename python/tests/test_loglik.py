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
