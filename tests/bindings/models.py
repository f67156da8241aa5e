"""Generated data, and each model of it as Python and R spell it."""

import numpy as np
import pandas as pd

import pirls


def generate(rows, seed):
    rng = np.random.default_rng(seed)
    x, z, exposure = rng.normal(size=rows), rng.uniform(1, 3, rows), rng.uniform(0.5, 2, rows)
    g, h = rng.choice([*"abc"], rows), rng.choice([*"uv"], rows)
    mean = np.exp(0.6 + 0.4 * x + 0.3 * (g == "b") + 0.2 * z)
    chance, trials = mean / (3 + mean), rng.integers(2, 9, rows)
    d = pd.DataFrame({"x": x, "z": z, "exposure": exposure, "g": g, "h": h, "trials": trials})
    d["count"] = rng.poisson(mean * exposure)
    d["spread"] = rng.negative_binomial(2, 2 / (2 + mean))
    d["amount"] = rng.gamma(4, mean / 4)
    d["loss"] = d.amount * (d["count"] > 1)
    d["event"] = (rng.random(rows) < chance) * 1
    d["wins"] = rng.binomial(trials, chance)
    d["losses"], d["share"] = trials - d.wins, d.wins / trials
    d["w"], d["firm"] = rng.integers(1, 4, rows), np.arange(rows) % 15
    d["some"] = d.w * (np.arange(rows) % 7 > 0)
    d["time"] = d.exposure * (d.some > 0)
    d["gappy"], d["unknown"] = d.z.mask(d.index % 11 == 3), d.h.mask(d.index % 13 == 5)
    d["total"], d["year"] = x + z, rng.integers(2015, 2024, rows)
    d["none_in_a"], d["none_in_c"] = d["count"] * (g != "a"), d.event * (g != "c")
    return d


DATA, NEW = generate(240, 1), generate(12, 2)

GUESSING = {
    "mean": "guess + (1 - guess) / (1 + exp(-eta))",
    "deviance": "2 * (xlogy(y, y / mu) + xlogy(1 - y, (1 - y) / (1 - mu)))",
    "variance": "mu * (1 - mu)",
}
R_GUESSING = "pirls_family({}, params = list(guess = 0.05))".format(
    ", ".join(f"{name} = ~ {text}" for name, text in GUESSING.items())
)
BODY = """mu = exp(eta_c); grad_eta = wp * (y_i - mu); w_fisher = w_hessian = w_solver = wp * mu;
z_f = z_h = eta_c + (y_i - mu) / mu;
dev = 2 * wp * ((y_i > 0 ? y_i * log(y_i / mu) : 0) - y_i + mu);"""
RIDGE = np.diag([0.0, 30, 30])


def model(formula, family, r_family, r="", *, r_formula=None, kind="", **options):
    """A function that fits it in Python, and R's call, which has the further arguments `r`."""
    fit = getattr(pirls, f"glm{kind}")
    call = f"pirls{kind}({r_formula or formula}, {r_family}, d{r and ', '}{r})"
    return lambda: fit(formula, DATA, family, **options), call


def poisson(formula, r="", **options):
    return model(formula, "poisson", "poisson", r, **options)


def logistic(formula, r="", **options):
    return model(formula, "binomial", "binomial", r, **options)


def compared(smaller, larger, test="LRT"):
    call = f"anova({smaller[1]}, {larger[1]}, test = '{test}')"
    return lambda: pirls.compare(smaller[0](), larger[0]()), call


def gaussian(formula, r="", **options):
    return model(formula, "gaussian", "gaussian", r, **options)


def theta(formula, r="", **options):
    return model(formula, "negative_binomial", "'negative_binomial'", r, **options)


MODELS = {
    "gaussian": gaussian("amount ~ x + g"),
    "weighted gaussian": gaussian("amount ~ x * g", "weights = w", weights="w"),
    "no intercept": gaussian("amount ~ 0 + g + x:h"),
    "raw years": gaussian("amount ~ g + year + I(year**2)"),
    "poisson": poisson("count ~ x + g * h"),
    "offset term": poisson("count ~ x + offset(log(exposure))"),
    "offset argument": poisson("count ~ x + g", "offset = log(exposure)", offset="log(exposure)"),
    "rows of no weight": poisson("count ~ x + g", "weights = some", weights="some"),
    "no exposure": poisson("count ~ x + offset(log(time))", "weights = some", weights="some"),
    "gaps": poisson("count ~ gappy + unknown + log(z)"),
    "square root link": model("count ~ z + g", "poisson", "poisson('sqrt')", link="sqrt"),
    "power link": model("count ~ z + g", "poisson", "poisson(power(1 / 3))", link="power(1/3)"),
    "quasipoisson": model("spread ~ x + h", "quasipoisson", "quasipoisson"),
    "logistic": logistic("event ~ x + g"),
    "probit": model("event ~ x + z", "binomial", "binomial('probit')", link="probit"),
    "cloglog": model("event ~ x + h", "binomial", "binomial('cloglog')", link="cloglog"),
    "factor response": logistic("h ~ x + z"),
    "proportions": logistic("share ~ x + g", "weights = trials", weights="trials"),
    "trials": logistic("wins + losses ~ x", r_formula="cbind(wins, losses) ~ x"),
    "weighted trials": logistic(
        "wins + losses ~ x", "weights = w", r_formula="cbind(wins, losses) ~ x", weights="w"
    ),
    "quasibinomial": model(
        "share ~ x", "quasibinomial", "quasibinomial", "weights = trials", weights="trials"
    ),
    "gamma": model("amount ~ x + g", "gamma", "Gamma('log')", link="log"),
    "weighted gamma": model("amount ~ z + h", "gamma", "Gamma", "weights = w", weights="w"),
    "inverse gaussian": model(
        "amount ~ x", "inverse_gaussian", "inverse.gaussian('log')", link="log"
    ),
    "tweedie": model(
        "loss ~ x + g", pirls.Family("tweedie", power=1.5), "pirls_family('tweedie', power = 1.5)"
    ),
    "given theta": model(
        "spread ~ x",
        pirls.Family("negative_binomial", theta=2),
        "pirls_family('negative_binomial', theta = 2)",
    ),
    "estimated theta": theta("spread ~ x + g", "weights = w", weights="w"),
    "aliased": poisson("count ~ x + z + total + g"),
    "separated": logistic("none_in_c ~ x + g"),
    "separated reference": poisson("none_in_a ~ x + g"),
    "bounds": poisson("count ~ x + z", "upper = c(x = 0.2)", upper={"x": 0.2}),
    "one bound": gaussian("I(amount - 9) ~ x + z + h", "lower = 0.9", lower=0.9),
    "penalty": logistic("event ~ x + z", "penalty = diag(c(0, 30, 30))", penalty=RIDGE),
    "selected penalty": poisson(
        "count ~ x + z", "penalties = list(diag(c(0, 30, 30)))", penalties=[RIDGE]
    ),
    "firth": logistic("none_in_c ~ x + g", "firth = TRUE", firth=True),
    "expressions": model(
        "event ~ x + h",
        pirls.Family.from_expressions(**GUESSING, params={"guess": 0.05}),
        R_GUESSING,
    ),
    "body": model("count ~ x + g", pirls.Family.from_body(BODY), f"pirls_family(body = '{BODY}')"),
    "chi-squared test": compared(poisson("count ~ x"), poisson("count ~ x + g")),
    "F test": compared(gaussian("amount ~ x"), gaussian("amount ~ x + g * h"), "F"),
    "test at estimated thetas": compared(theta("spread ~ x"), theta("spread ~ x + g")),
    "penalized ratio": compared(
        logistic("none_in_c ~ x", "firth = TRUE", firth=True),
        logistic("none_in_c ~ x + g", "firth = TRUE", firth=True),
    ),
    "lasso": poisson(
        "count ~ x + z + g",
        "lambda_count = 8, folds = d$firm",
        kind="_path",
        lambda_count=8,
        folds="firm",
    ),
    "elastic net": logistic(
        "event ~ x + gappy + h",
        "weights = w, l1_ratio = 0.5, standardize = TRUE, lambdas = c(0.05, 0.01), "
        "penalty_factor = c(x = 2), folds = d$firm",
        kind="_path",
        weights="w",
        l1_ratio=0.5,
        standardize=True,
        lambdas=[0.05, 0.01],
        penalty_factor={"x": 2},
        folds="firm",
    ),
    "many": poisson(
        "count + spread + none_in_a ~ x + g + offset(log(exposure))",
        kind="_many",
        r_formula="cbind(count, spread, none_in_a) ~ x + g + offset(log(exposure))",
    ),
    "many thetas": theta(
        "spread + count ~ x + z + total",
        kind="_many",
        r_formula="cbind(spread, count) ~ x + z + total",
    ),
}
