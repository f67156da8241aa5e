"""Likelihoods typed as a textbook has them, against the built-ins that they restate."""

from typing import Any, NamedTuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

from pirls import Family


class Typed(NamedTuple):
    builtin: str
    loglik: str
    predictors: dict[str, str]
    columns: tuple[str, ...] = ()

    def family(self, **keywords: Any) -> Family:
        return Family.from_loglik(self.loglik, self.predictors, columns=self.columns, **keywords)


POISSON = "f = y * log(mu) - mu - lgamma(y + 1); none = exp(-mu);"
NEGATIVE_BINOMIAL = """
f = lgamma(y + theta) - lgamma(theta) - lgamma(y + 1)
    + theta * log(theta / (theta + mu)) + y * log(mu / (theta + mu));
none = (theta / (theta + mu))^theta;
"""
INFLATED = "y == 0 ? log(zero + (1 - zero) * none) : log(1 - zero) + f"
HURDLE = "y == 0 ? log(zero) : log(1 - zero) + f - log(1 - none)"
SHAPES = "a = mu * theta; b = (1 - mu) * theta;"
BOUNDED = """
lower == upper ? {density}
: isnan(lower) ? log({b})
: isnan(upper) ? log(1 - {a})
: log({b} - {a})
"""
COUNT, ZERO, THETA = {"mu": "log"}, {"zero": "logit"}, {"theta": "log"}
SHARE, SCALED = {"mu": "logit", "theta": "log"}, {"mu": "identity", "sigma": "log"}


def bounded(name: str, scale: str, density: str, cdf: str) -> Typed:
    start = f"za = ({scale}(lower) - mu) / sigma; zb = ({scale}(upper) - mu) / sigma;"
    rest = BOUNDED.format(density=density, a=cdf.format("za"), b=cdf.format("zb"))
    return Typed(name, start + rest, SCALED, ("lower", "upper"))


TYPED = {
    "zip": Typed("zero_inflated_poisson", POISSON + INFLATED, COUNT | ZERO),
    "zinb": Typed(
        "zero_inflated_negative_binomial", NEGATIVE_BINOMIAL + INFLATED, COUNT | ZERO | THETA
    ),
    "hurdle": Typed("hurdle_poisson", POISSON + HURDLE, COUNT | ZERO),
    "hurdle_nb": Typed(
        "hurdle_negative_binomial", NEGATIVE_BINOMIAL + HURDLE, COUNT | ZERO | THETA
    ),
    "truncated": Typed("zero_truncated_poisson", POISSON + "f - log(1 - none)", COUNT),
    "nb": Typed("negative_binomial", NEGATIVE_BINOMIAL + "f", COUNT | THETA),
    "gaussian": Typed("gaussian", "log(dnorm((y - mu) / sigma) / sigma)", SCALED),
    "gamma": Typed(
        "gamma",
        "k = 1 / dispersion; k * log(k * y / mu) - k * y / mu - lgamma(k) - log(y)",
        {"mu": "log", "dispersion": "log"},
    ),
    "beta": Typed("beta", SHAPES + "(a - 1) * log(y) + (b - 1) * log(1 - y) - lbeta(a, b)", SHARE),
    "beta_binomial": Typed(
        "beta_binomial",
        SHAPES + "lchoose(trials, y) + lbeta(y + a, trials - y + b) - lbeta(a, b)",
        SHARE,
        ("trials",),
    ),
    "student_t": Typed(
        "student_t",
        "lgamma((nu + 1) / 2) - lgamma(nu / 2) - log(sqrt(pi * nu) * sigma)"
        " - (nu + 1) / 2 * log(1 + ((y - mu) / sigma)^2 / nu)",
        SCALED | {"nu": "log"},
    ),
    "tweedie": Typed(
        "tweedie",
        "log_tweedie(y, mu, dispersion, 1 + power)",
        {"mu": "log", "dispersion": "log", "power": "logit"},
    ),
    "tobit": bounded("tobit", "", "log(dnorm(za) / sigma)", "pnorm({})"),
    "lognormal": bounded("lognormal", "log", "log(dnorm(za) / (sigma * lower))", "pnorm({})"),
    "weibull": bounded(
        "weibull", "log", "za - exp(za) - log(sigma * lower)", "(1 - exp(-exp({})))"
    ),
    "weibull_event": Typed(
        "weibull",
        "k = 1 / sigma; s = exp(mu); event * (log(k / s) + (k - 1) * log(y / s)) - (y / s)^k",
        SCALED,
        ("event",),
    ),
    "multinomial": Typed(
        "multinomial",
        "(y == 1) * a + (y == 2) * b - log(1 + exp(a) + exp(b))",
        {"a": "identity", "b": "identity"},
    ),
}


def builtin_of(typed: Typed) -> Family:
    classes = 3 if typed.builtin == "multinomial" else 0
    link = None if classes else typed.predictors["mu"]
    return Family(typed.builtin, link)._for_fit(typed.predictors, typed.columns, classes)


@pytest.mark.parametrize("name", TYPED)
def test_rows_are_the_builtins(name: str) -> None:
    report = TYPED[name].family().validate(builtin_of(TYPED[name]), backend="cpu")
    assert report.ok, report.text
    assert [check.name for check in report.checks if check.verdict == "skipped"] == ["gpu"]


@pytest.mark.parametrize("name", ["nb", "zinb", "hurdle_nb", "beta_binomial", "student_t"])
def test_a_vast_shape_costs_no_digits(name: str) -> None:
    typed = TYPED[name]
    eta = np.full((12, len(typed.predictors)), 0.4)
    eta[:, -1] = np.repeat([10, 20, 30, 60], 3)
    rows = eta, np.tile([0, 1, 6], 4)
    columns = dict.fromkeys(typed.columns, 9)
    ours, theirs = (f.terms(*rows, columns=columns) for f in (typed.family(), builtin_of(typed)))
    for got, want in zip(ours, theirs, strict=True):
        assert_allclose(got, want, rtol=1e-11, atol=1e-12)
