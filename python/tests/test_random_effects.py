"""Random effects, against Laplace's approximation written out with dense matrices."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import pirls

BACKENDS = ["reference", "cpu", pytest.param("gpu", marks=pytest.mark.gpu)]


def sample(rows=360, seed=1):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=rows), "z": rng.normal(size=rows)})
    data["g"], data["h"] = rng.integers(24, size=rows), rng.integers(6, size=rows)
    data["town"], data["w"] = data.g // 3, rng.integers(1, 4, rows).astype(float)
    eta = 0.3 + 0.5 * data.x + 0.5 * rng.normal(size=24)[data.g] + 0.4 * rng.normal(size=6)[data.h]
    eta += 0.4 * data.x * rng.normal(size=24)[data.g] + 0.6 * rng.normal(size=8)[data.town]
    eta += 0.3 * data.z * rng.normal(size=6)[data.h]
    return data.assign(
        normal=eta + rng.normal(size=rows) / np.sqrt(data.w),
        binary=rng.binomial(1, special.expit(1.5 * eta)),
        count=rng.poisson(np.exp(eta) * rng.gamma(3, 1 / 3, rows)),
        amount=np.exp(eta) * rng.gamma(4, 1 / 4, rows),
    )


DATA = sample()


def indicators(data, name):
    slope, _, factor = name.rpartition(" | ")
    codes = data.groupby(factor.split(":")).ngroup().to_numpy()
    return np.eye(codes.max() + 1)[codes] * (data[[slope]].to_numpy() if slope else 1)


def probit(y, eta, _):
    t = (2 * y - 1) * eta
    ratio = np.exp(-t * t / 2 - special.log_ndtr(t)) / np.sqrt(2 * np.pi)
    return special.log_ndtr(t), (2 * y - 1) * ratio, ratio * (ratio + t)


def counts(y, eta, theta):
    p = theta / (theta + np.exp(eta))
    return stats.nbinom.logpmf(y, theta, p), y - (y + theta) * (1 - p), (y + theta) * p * (1 - p)


def amounts(y, eta, scale):
    ratio = y * np.exp(-eta) / scale
    return stats.gamma.logpdf(y, 1 / scale, scale=scale * np.exp(eta)), ratio - 1 / scale, ratio


def logit(y, eta, _):
    p = special.expit(eta)
    return y * eta - np.logaddexp(0, eta), y - p, p * (1 - p)


def laplace(rows, y, fixed, Z, extra, u):
    """The log-likelihood for effects Z u of unit variance. `u` is a start, and becomes the mode."""
    for _ in range(50):
        value, score, weight = rows(y, fixed + Z @ u, extra)
        H = np.eye(len(u)) + Z.T @ (weight[:, None] * Z)
        step = np.linalg.solve(H, Z.T @ score - u)
        if abs(step).max() < 1e-12:
            return value.sum() - u @ u / 2 - np.linalg.slogdet(H)[1] / 2
        u += step
    raise AssertionError("the mode was not found")


def check_optimum(fit, data, rows, y, columns, extra=None):
    """Along a few directions, the slope is zero and the curvature is that of the errors."""
    table, X = fit.random_table(), data.assign(Intercept=1.0)[columns].to_numpy()
    blocks, p = [indicators(data, name) for name in table.index], len(columns)
    u = np.concatenate(
        [x["mode"].sort_index() / table.sd[k] for k, x in fit.random_effects().items()]
    )
    centre = np.r_[fit.coef, np.log(table.sd), np.log(extra or 1)]

    def loglik(at):
        Z = np.hstack([block * sd for block, sd in zip(blocks, np.exp(at[p:-1]), strict=True)])
        return laplace(rows, data[y].to_numpy(), X @ at[:p], Z, np.exp(at[-1]), u.copy())

    assert fit.outcome == "converged"
    assert loglik(centre) == pytest.approx(fit.loglik, abs=1e-8)
    steps = 1e-3 * np.eye(len(centre))[: len(centre) - (extra is None)]
    up, down = (np.array([loglik(centre + side * a) for a in steps]) for side in (1, -1))
    assert_allclose((up - down) / 2e-3, 0, atol=3e-5)
    H = np.diag(2 * fit.loglik - up - down)
    for j, k in zip(*np.triu_indices(len(steps), 1), strict=True):
        both = sum(loglik(centre + side * (steps[j] + steps[k])) for side in (1, -1))
        H[j, k] = H[k, j] = (2 * fit.loglik - both - H[j, j] - H[k, k]) / 2
    se = 1e-3 * np.sqrt(np.diag(np.linalg.inv(H)))
    assert_allclose(np.r_[fit.se, table.se_log_sd], se[: p + len(table)], rtol=1e-4)
    return se[-1]


@pytest.mark.parametrize("backend", BACKENDS)
def test_slopes_with_a_link_that_is_not_canonical(backend):
    formula = "binary ~ x + (x || g) + (1 | h)"
    fit = pirls.glm(formula, DATA, "binomial", "probit", backend=backend)
    assert list(fit.random_table().index) == ["g", "x | g", "h"]
    assert fit.random_sd == dict(fit.random_table().sd)
    check_optimum(fit, DATA, probit, "binary", ["Intercept", "x"])


@pytest.mark.parametrize("backend", BACKENDS)
def test_theta_is_estimated_with_the_rest(backend):
    fit = pirls.glm("count ~ x + (1 | g) + (z || h)", DATA, "negative_binomial", backend=backend)
    se = check_optimum(fit, DATA, counts, "count", ["Intercept", "x"], fit.theta)
    assert fit.theta_se / fit.theta == pytest.approx(se, rel=1e-4)
    assert fit.aic == pytest.approx(2 * 6 - 2 * fit.loglik)


def test_the_dispersion_is_estimated_with_the_rest():
    fit = pirls.glm("amount ~ x + (1 | town/g) + (1 | h)", DATA, "gamma", "log")
    check_optimum(fit, DATA, amounts, "amount", ["Intercept", "x"], fit.dispersion)


@pytest.mark.parametrize("select", ["reml", "ml"])
def test_gaussian_models_are_exact(select):
    formula = "normal ~ x + (x || g) + (1 | town) + (z || h)"
    fit = pirls.glm(formula, DATA, weights="w", offset="0.1 * z", select=select)
    X, y = np.c_[np.ones(len(DATA)), DATA.x], (DATA.normal - 0.1 * DATA.z).to_numpy()
    table = fit.random_table()
    blocks = {name: indicators(DATA, name) for name in table.index[:-1]}
    parts = [Z @ Z.T for Z in blocks.values()] + [np.diag(1 / DATA.w)]
    inverse = np.linalg.inv(
        V := sum(sd**2 * part for sd, part in zip(table.sd, parts, strict=True))
    )
    cov = np.linalg.inv(X.T @ inverse @ X)
    assert_allclose(fit.cov(), cov, rtol=1e-8)
    assert_allclose(fit.coef, cov @ X.T @ inverse @ y, rtol=1e-8)
    pull = inverse @ (y - X @ fit.coef)
    loglik = -(y @ pull + np.linalg.slogdet(2 * np.pi * V)[1]) / 2
    loglik += (select == "reml") * np.linalg.slogdet(2 * np.pi * cov)[1] / 2
    assert fit.loglik == pytest.approx(loglik, abs=1e-8)
    P = inverse - (select == "reml") * inverse @ X @ cov @ X.T @ inverse
    for part in parts:
        assert pull @ part @ pull == pytest.approx(np.sum(P * part), rel=1e-7)
    for name, found in fit.random_effects().items():
        Z, variance = blocks[name], table.sd[name] ** 2
        assert_allclose(found["mode"], variance * Z.T @ pull, atol=1e-9)
        assert_allclose(found.se**2, variance - variance**2 * np.diag(Z.T @ inverse @ Z), rtol=1e-8)


@pytest.mark.parametrize("family", ["gaussian", "poisson", "negative_binomial"])
def test_a_variance_of_zero_is_a_normal_outcome(family):
    data = pd.DataFrame({"y": [0, 1, 9, 3] * 6, "x": [0, 0, 1, 1] * 6, "g": np.arange(24) // 4})
    fit = pirls.glm("y ~ x + (1 | g)", data, family, select="ml")
    plain = pirls.glm("y ~ x", data, family)
    assert (fit.outcome, fit.random_table().sd["g"]) == ("converged", 0)
    assert "normal outcome" in fit.advice and "The variance of g is zero" in str(fit.summary())
    assert not fit.random_effects()["g"].to_numpy().any()
    assert_allclose(fit.coef, plain.coef, rtol=1e-8)
    assert fit.loglik == pytest.approx(plain.loglik, abs=1e-9)


@pytest.mark.parametrize("sd", [0.15, 0.4, 30])
def test_intervals_of_a_balanced_layout_are_near_those_from_the_f_ratio(sd):
    rng, g = np.random.default_rng(3), np.arange(600) // 6
    y = rng.normal(size=(100, 6))
    y = (y - y.mean(1, keepdims=True)).ravel()
    y += np.sqrt(sd**2 + y.var() / 5) * stats.zscore(rng.normal(size=100), ddof=1)[g]
    table = pirls.glm("y ~ (1 | g)", {"y": y, "g": g}).random_table()
    within = table.sd["Residual"] ** 2
    ratios = (1 + 6 * sd**2 / within) / stats.f.ppf([0.975, 0.025], 99, 500)
    expected = np.sqrt((ratios - 1).clip(0) * within / 6)
    assert_allclose(table.loc["g", ["lower", "upper"]], expected, rtol=0.08)


def test_a_variance_of_zero_leaves_the_others_as_they_would_be():
    twice = pd.concat([DATA.assign(copy=0), DATA.assign(copy=1)])
    fit = pirls.glm("binary ~ x + (1 | copy) + (1 | g)", twice, "binomial")
    without = pirls.glm("binary ~ x + (1 | g)", twice, "binomial")
    assert fit.random_table().loc["copy", ["sd", "lower"]].tolist() == [0, 0]
    assert_allclose(fit.random_table().loc["g"], without.random_table().loc["g"], rtol=1e-5)
    assert_allclose(fit.se, without.se, rtol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_levels_that_are_all_0_or_all_1_have_finite_modes(backend):
    data = DATA.assign(binary=np.select([DATA.g < 5, DATA.g < 9], [0, 1], DATA.binary))
    fit = pirls.glm("binary ~ x + (1 | g)", data, "binomial", backend=backend)
    check_optimum(fit, data, logit, "binary", ["Intercept", "x"])
    modes = fit.random_effects()["g"]["mode"]
    assert (modes[:5] < -1).all() and (modes[5:9] > 1).all() and len(fit.flagged_rows) == 0


def test_separation_and_aliasing_among_the_fixed_terms():
    data = DATA.assign(rare=(np.arange(len(DATA)) < 9) * 1.0, twin=2 * DATA.x)
    data.loc[:8, "count"] = 0
    with pytest.warns(pirls.SeparationWarning), pytest.warns(pirls.AliasWarning):
        fit = pirls.glm("count ~ x + twin + rare + (1 | g)", data, "poisson")
    rest = pirls.glm("count ~ x + (1 | g)", data[9:], "poisson")
    assert_allclose(fit.coef, [*rest.coef, np.nan, -np.inf], rtol=1e-7)
    assert_allclose(fit.se[:2], rest.se, rtol=1e-5)
    assert fit.loglik == pytest.approx(rest.loglik, abs=1e-8)
    assert_allclose(fit.predict(), np.r_[np.zeros(9), rest.predict()], rtol=1e-6)


def test_a_term_that_the_columns_explain_has_no_variance():
    fit, without = (pirls.glm(f"normal ~ C(h) + (1 | g){x}", DATA) for x in (" + (1 | h)", ""))
    assert (fit.outcome, fit.random_table().sd["h"]) == ("converged", 0)
    assert_allclose(fit.se, without.se, rtol=1e-6)


def test_a_column_that_varies_between_levels_alone_beside_large_counts():
    """The levels' effects are then as good as observed, which leaves a regression on them."""
    rng, g = np.random.default_rng(0), np.arange(200) // 10
    between, effects, within = rng.normal(size=20), rng.normal(size=20), rng.normal(size=200)
    data = {"y": 1e7 * np.exp(effects[g]), "g": g, "x": within + between[g], "z": within}
    fit = pirls.glm("y ~ x + z + (1 | g)", data, "poisson")
    plain = pirls.fit(np.c_[np.ones(20), between], effects)
    assert_allclose(fit.se, plain.se[[0, 1, 1]] * np.sqrt(18 / 20), rtol=1e-3)


def test_effects_that_dwarf_the_residuals_are_exact_or_said_to_stall():
    effects = np.random.default_rng(0).normal(size=24)
    within = pirls.glm("normal ~ x | g", DATA)
    fit = pirls.glm("y ~ x + (1 | g)", DATA.assign(y=DATA.normal + 1e5 * effects[DATA.g]))
    assert fit.outcome == "converged"
    expected = 1e5 * effects.std(ddof=1), np.sqrt(within.dispersion)
    assert_allclose(fit.random_table().sd, expected, rtol=1e-4)
    assert_allclose([fit.coef[1], fit.se[1]], [*within.coef, *within.se], rtol=1e-5)
    with pytest.warns(pirls.StalledWarning):
        fit = pirls.glm("y ~ x + (1 | g)", DATA.assign(y=DATA.normal + 1e8 * effects[DATA.g]))
    assert fit.outcome == "stalled"


def test_predictions_with_and_without_the_effects():
    data = DATA.assign(name=DATA.h.map("abcdef".__getitem__))
    fit = pirls.glm("count ~ x + (x || g) + (1 | town:name)", data, "poisson")
    modes = {name: each["mode"] for name, each in fit.random_effects().items()}
    new = pd.DataFrame({"x": 2.0, "g": [3, 99, 3, None], "town": 1, "name": [*"bbqb"]})
    population, own = fit.coef @ [1, 2], modes["g"][3] + 2 * modes["x | g"][3]
    cell = modes["town:name"][1, "b"]
    for each in fit, pickle.loads(pickle.dumps(fit)):
        expected = population + np.array([own + cell, cell, own, np.nan])
        assert_allclose(each.predict(new, scale="link"), expected)
        values, se = each.predict(new[["x"]], scale="link", se=True, random_effects=False)
        assert_allclose(values, population)
        assert_allclose(se**2, [1, 2] @ fit.cov() @ [1, 2])
        assert str(each.summary()) == str(fit.summary())
    with pytest.raises(pirls.DataError, match="type that was fitted"):
        fit.predict(new.assign(g="3"))
    assert_array_equal(fit.predict(), fit.predict(data))
    assert_array_equal(fit.predict(random_effects=False), fit.predict(data, random_effects=False))
    assert np.sum(fit.residuals() ** 2) == pytest.approx(fit.deviance)


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("normal ~ x + (x || g) + (1 | town) + (z || h)", "gaussian"),
        ("count ~ x + (1 | pupil) + (1 | g) + (1 | h)", "poisson"),
    ],
)
def test_errors_of_predictions_count_the_effects(formula, family):
    """New rows join levels that never met, and have a level that is new."""
    data = DATA.assign(pupil=3 * DATA.g + np.arange(len(DATA)) % 3)
    fit = pirls.glm(formula, data, family, weights="w", offset="0.1 * z")
    new = data[:40].assign(g=data.g[40:80].to_numpy(), h=[9, *data.h[1:40]])
    both, table = pd.concat([data, new]), fit.random_table().drop("Residual", errors="ignore")
    Z = np.hstack([indicators(both, name) * sd for name, sd in table.sd.items()])
    X, n = np.c_[np.ones(len(both)), both.x], len(data)
    W = data.w.to_numpy() * (fit.predict() if family == "poisson" else 1 / fit.dispersion)
    K = np.linalg.inv(np.eye(Z.shape[1]) + Z[:n].T * W @ Z[:n])
    rest = X - Z @ K @ (Z[:n].T * W @ X[:n])
    se = np.sqrt(np.sum(Z @ K * Z, 1) + np.sum(rest @ fit.cov() * rest, 1))
    assert_allclose(fit.predict(scale="link", se=True).se, se[:n], rtol=1e-7)
    found = fit.predict(new, se=True)
    assert_array_equal(found.values, fit.predict(new))
    assert_allclose(found.se, se[n:] * (found.values if family == "poisson" else 1), rtol=1e-7)


@pytest.mark.parametrize("family", ["gamma", "inverse_gaussian"])
def test_weights_divide_the_dispersion_beside_a_smooth(family):
    fit, ridge = (
        pirls.glm(f"amount ~ s(x, k=6) + {term}", DATA, family, "log", weights="w")
        for term in ("(1 | g)", "s(g, bs='re')")
    )
    assert_allclose(fit.predict(), ridge.predict(), rtol=2e-4)


def test_smooths_have_f_tests_where_the_dispersion_is_estimated():
    fit, ridge = (
        pirls.glm(f"normal ~ s(z) + {term}", DATA[:90]) for term in ("(1 | g)", "s(g, bs='re')")
    )
    assert_allclose(fit.smooth_tests(), ridge.smooth_tests()[:1], rtol=2e-3)


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_the_aic_counts_the_selection_of_smooths(family):
    """A term whose variance is zero adds only itself."""
    data = DATA.assign(y=np.round(DATA["count"] + 3 * np.sin(2 * DATA.z) ** 2))
    twice = pd.concat([data.assign(copy=0), data.assign(copy=1)])
    fit, plain = (pirls.glm(f"y ~ s(x) + s(z){x}", twice, family) for x in (" + (1 | copy)", ""))
    assert plain.df_loglik > plain.edf + 1.1 - (family == "poisson")
    assert fit.df_loglik == pytest.approx(plain.df_loglik + 1, abs=0.02)


def test_likelihood_ratios():
    def fitted(terms, select="ml"):
        return pirls.glm(f"normal ~ {terms}", DATA, select=select)

    larger = fitted("x + (1 | g) + (1 | h)")
    for smaller, df in (fitted("1 + (1 | h)"), 2), (fitted("x", "reml"), 2):
        for pair in (smaller, larger), pickle.loads(pickle.dumps((smaller, larger))):
            found = pirls.compare(*pair)
            assert (found.test, found.df) == ("chi2", df)
            assert found.statistic == pytest.approx(2 * (larger.loglik - smaller.loglik))
    for smaller, why in [
        (fitted("1 + (1 | g)", "reml"), "restricted"),
        (fitted("1 + (1 | town)"), "random term"),
        (fitted("z + (1 | g)"), "not nested"),
    ]:
        with pytest.raises(pirls.ArgumentError, match=why):
            pirls.compare(smaller, larger)


@pytest.mark.parametrize(
    ("terms", "same"),
    [
        ("(1 | g) + x - 1", "0 + x + (1 | g)"),
        ("(1|g) - 1 + x", "0 + x + (1 | g)"),
        ("(1 + x || g)", "1 + (1 | g) + (0 + x | g) + (1 | g)"),
        ("(x - 1 | g) + (1 | town/h)", "(0 + x | g) + (1 | town) + (1 | h:town)"),
        ("I((x > 0) | (z > 0)) + (1 | C(g))", "I((x > 0) | (z > 0)) + (1 | g)"),
    ],
)
def test_spellings(terms, same):
    one, other = (pirls.glm(f"normal ~ {each}", DATA) for each in (terms, same))
    assert one.names == other.names
    assert_allclose(one.random_table().sd, other.random_table().sd, rtol=1e-6)


@pytest.mark.parametrize(
    ("terms", "options", "message"),
    [
        ("(x | g)", {}, r"write \(x \|\| g\), which is \(1 \| g\) \+ \(0 \+ x \| g\)"),
        ("(0 + x + z | g)", {}, "correlated"),
        ("(0 + C(h) | g)", {}, "one column of numbers"),
        ("x:(1 | g)", {}, "multiplies"),
        ("(1 | 1)", {}, "no random term"),
        ("(1 | g) | h", {}, "absorbed"),
        ("(1 | I(0 * g))", {}, "1 level"),
        ("(1 | g) + (1 | town:g)", {}, "told apart"),
        ("(1 | x)", {"family": "gaussian"}, "a level for each"),
        ("(1 | g)", {"family": "quasipoisson"}, "need a likelihood"),
        ("(1 | g)", {"family": "zero_inflated_poisson"}, "one predictor"),
        ("x + (1 | g)", {"penalty": 1.0}, "penalty"),
        ("x + (1 | g)", {"lower": 0}, "bounds"),
        ("x + (1 | g)", {"firth": True}, "Firth"),
        ("x", {"select": "ml"}, "with random effects"),
    ],
)
def test_refusals(terms, options, message):
    with pytest.raises(pirls.Error, match=message):
        pirls.glm(f"count ~ {terms}", DATA, **{"family": "poisson"} | options)


def test_results_that_need_more_are_refused():
    fit = pirls.glm("count ~ x + (1 | g)", DATA, "poisson")
    saved = pickle.loads(pickle.dumps(fit))
    for call in fit.leverage, lambda: fit.cov("HC1"), lambda: saved.predict(DATA, se=True):
        with pytest.raises(pirls.ArgumentError, match="random effects"):
            call()
    with pytest.raises(pirls.ArgumentError, match="cannot leave out"):
        pirls.glm("count ~ s(g, bs='re')", DATA, "poisson").predict(random_effects=False)
    with pytest.raises(pirls.FormulaError, match="random"):
        pirls.glm("count ~ x", DATA, "zero_inflated_poisson", formulas={"zero": "~ (1 | g)"})


def test_too_many_crossed_levels_are_refused_with_their_size():
    rng = np.random.default_rng(0)
    data = {name: rng.integers(40_000, size=120_000) for name in ("y", "a", "b")}
    with pytest.raises(pirls.Error, match=r"crossed with each other.* GB"):
        pirls.glm("y ~ (1 | a) + (1 | b)", data)
