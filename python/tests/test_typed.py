"""Likelihoods typed as a textbook has them, against the built-ins that they restate."""

import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from test_models import CASES, data_of, of_kind

import pirls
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
    "zip_in_one": Typed(
        "zero_inflated_poisson",
        POISSON + "log((y == 0) * zero + (1 - zero) * exp(f))",
        COUNT | ZERO,
    ),
    "zinb": Typed(
        "zero_inflated_negative_binomial", NEGATIVE_BINOMIAL + INFLATED, COUNT | ZERO | THETA
    ),
    "hurdle": Typed("hurdle_poisson", POISSON + HURDLE, COUNT | ZERO),
    "hurdle_nb": Typed(
        "hurdle_negative_binomial", NEGATIVE_BINOMIAL + HURDLE, COUNT | ZERO | THETA
    ),
    "truncated": Typed("zero_truncated_poisson", POISSON + "f - log(1 - none)", COUNT),
    "nb": Typed("negative_binomial", NEGATIVE_BINOMIAL + "f", COUNT | THETA),
    "nb_apart": Typed(
        "negative_binomial",
        "lgamma(y + theta) - lgamma(theta) - lgamma(y + 1)"
        " + theta * log(theta) + y * log(mu) - (y + theta) * log(mu + theta)",
        COUNT | THETA,
    ),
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


@pytest.mark.parametrize(
    "name", ["nb", "nb_apart", "zinb", "hurdle_nb", "beta_binomial", "student_t"]
)
def test_a_vast_shape_costs_no_digits(name: str) -> None:
    typed = TYPED[name]
    eta = np.full((12, len(typed.predictors)), 0.4)
    eta[:, -1] = np.repeat([10, 20, 30, 60], 3)
    rows = eta, np.tile([0, 1, 6], 4)
    columns = dict.fromkeys(typed.columns, 9)
    ours, theirs = (f.terms(*rows, columns=columns) for f in (typed.family(), builtin_of(typed)))
    for got, want in zip(ours, theirs, strict=True):
        assert_allclose(got, want, rtol=1e-11, atol=1e-12)


def typed_ordinal(classes: int, link: str) -> Family:
    """The first threshold is 0, and mu has an intercept in its place."""
    cdf = {"logit": "plogis", "probit": "pnorm"}[link]
    cuts = ["0", *(f"t{k}" for k in range(1, classes - 1))]
    below = ["0", *(f"{cdf}({cut} - mu)" for cut in cuts), "1"]
    text = "".join(f"y == {k + 1} ? log({below[k + 1]} - {below[k]}) : " for k in range(classes))
    return Family.from_loglik(text + "-inf", dict.fromkeys(["mu", *cuts[1:]], "identity"))


def check_fits(name: str, link: str | None, formula: str, data: pd.DataFrame, **given: Any) -> None:
    want = pirls.glm(formula, data, name, link, **given)
    response, _, terms = (part.strip() for part in formula.partition("~"))
    kept = np.ones(len(want.coef), bool)
    if name == "ordinal":
        family, kept = typed_ordinal(len(want.classes), link), np.equal(want.predictor, "mu")
    else:
        columns = set(given.get("columns", ()))
        family = next(
            t.family() for t in TYPED.values() if (t.builtin, set(t.columns)) == (name, columns)
        )
    if name == "multinomial":
        data = data.assign(**{response: pd.Categorical(data[response], want.classes).codes})
        given["formulas"] = {"b": terms}
    fit = pirls.glm(formula, data, family, **given)
    own = slice(1, 1 + kept.sum()) if name == "ordinal" else slice(None)
    assert (fit.outcome, want.outcome) == ("converged", "converged")
    assert_allclose(fit.loglik, want.loglik, rtol=1e-11)
    assert_allclose((fit.coef[own] - want.coef[kept]) / want.se[kept], 0, atol=1e-6)
    assert_allclose(fit.se[own], want.se[kept], rtol=1e-6)


@pytest.mark.parametrize("name", of_kind("A"))
def test_the_fit_is_the_builtins_on_public_data(name: str) -> None:
    case = CASES[name]
    given = {key: case[key] for key in ("formulas", "columns", "weights", "offset")}
    check_fits(case["family"], case["links"].get("mu"), case["formula"], data_of(name), **given)


@pytest.fixture(scope="module")
def sample() -> pd.DataFrame:
    rng = np.random.default_rng(4)
    x = rng.normal(size=800)
    mu, latent = np.exp(0.8 + 0.4 * x), 0.5 * x + rng.logistic(size=800)
    share, time = rng.beta(2 * mu, 4), mu * rng.weibull(1.5, 800)
    count = rng.poisson(mu * rng.gamma(3, 1 / 3, 800)) * (rng.random(800) < 0.7)
    return pd.DataFrame(
        {
            "x": x, "latent": latent, "share": share, "time": time, "count": count,
            "positive": 1 + count, "amount": rng.gamma(count, 1.5), "even": np.round(mu),
            "rating": 1 + np.digitize(latent, [-1, 0.5, 2]), "choice": np.minimum(count, 2),
            "trials": 12, "hits": rng.binomial(12, share), "event": 1.0 * (time < 3),
            "lower": np.where(time < 1, np.nan, np.floor(time)),
            "upper": np.where(time > 6, np.nan, np.floor(time) + (x > 0) + (time < 1)),
        }
    )  # fmt: skip


RESPONSES = {
    "truncated": "positive", "gaussian": "latent", "student_t": "latent", "gamma": "time",
    "beta": "share", "beta_binomial": "hits", "tweedie": "amount", "multinomial": "choice",
}  # fmt: skip


@pytest.mark.parametrize("name", [*TYPED, "logit", "probit"])
def test_the_fit_is_the_builtins(sample: pd.DataFrame, name: str) -> None:
    if name not in TYPED:
        return check_fits("ordinal", name, "rating ~ x", sample)
    typed = TYPED[name]
    response = RESPONSES.get(name, "time" if typed.columns else "count")
    further = [] if name == "multinomial" else list(typed.predictors)[1:2]
    check_fits(
        typed.builtin, typed.predictors.get("mu"), f"{response} ~ x", sample,
        formulas=dict.fromkeys(further, "x"), columns={key: key for key in typed.columns},
    )  # fmt: skip


@pytest.mark.parametrize("name", ["nb", "nb_apart", "zinb"])
def test_a_limit_is_reached(sample: pd.DataFrame, name: str) -> None:
    with pytest.warns(pirls.BoundaryWarning, match="theta"):
        fit = pirls.glm("even ~ x", sample, TYPED[name].family())
    assert_allclose(fit.loglik, pirls.glm("even ~ x", sample, "poisson").loglik, rtol=1e-9)


def test_a_mixture_does_not_underflow() -> None:
    typed, rows = TYPED["zip_in_one"], ([[0, 1], [8, -900]], [900, 0])
    for got, want in zip(typed.family().terms(*rows), builtin_of(typed).terms(*rows), strict=True):
        assert_allclose(got, want, rtol=1e-12, atol=1e-300)


def test_the_units_of_the_response_do_not_matter(sample: pd.DataFrame) -> None:
    check_fits("student_t", None, "latent ~ x", sample.assign(latent=1e-8 * sample.latent))


@pytest.mark.parametrize("typed", [False, True])
@pytest.mark.parametrize(
    ("name", "response", "spoilt"),
    [
        ("zinb", "count", {"count": -1}),
        ("nb", "count", {"count": -1}),
        ("gamma", "time", {"time": 0}),
        ("beta_binomial", "hits", {"hits": 13}),
        ("weibull_event", "time", {"time": -1}),
        ("weibull", "time", {"lower": 3, "upper": 2}),
        ("tobit", "time", {"lower": 3, "upper": 2}),
    ],
)
def test_a_bad_row_is_named(
    sample: pd.DataFrame, name: str, response: str, spoilt: dict[str, int], typed: bool
) -> None:
    data = sample.copy()
    data.loc[637, list(spoilt)] = list(spoilt.values())
    family = TYPED[name].family() if typed else builtin_of(TYPED[name])
    with pytest.raises(pirls.DataError, match="row 637"):
        pirls.glm(f"{response} ~ x", data, family, columns={key: key for key in family.columns})


@pytest.mark.parametrize(
    "loglik",
    [
        "p = 1 / (1 + mu / theta); lgamma(y + theta) - lgamma(theta) - lgamma(y + 1)"
        " + theta * log(p) + y * log(1 - p)",
        "lchoose(y + theta - 1, y) - theta * log1p(mu / theta) + y * log(mu / (mu + theta))",
    ],
)
def test_no_step_leaps_to_where_rounding_raises_the_likelihood(loglik: str) -> None:
    """Binomial counts take theta to infinity, and past 1e16 the first spelling's p is 1."""
    family = Family.from_loglik(loglik, COUNT | THETA)
    for seed in range(12):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=200)
        data = {"x": x, "y": rng.binomial([4, 50, 1000][seed % 3], 1 / (1 + np.exp(1 - 0.3 * x)))}
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            fit = pirls.glm("y ~ x", data, family)
        limit = pirls.glm("y ~ x", data, "poisson")
        assert fit.outcome != "converged"
        assert fit.loglik == pytest.approx(limit.loglik, abs=0.05)
