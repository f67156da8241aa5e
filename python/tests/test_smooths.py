"""Each kind of smooth against a dense basis that SciPy builds, and beside other features."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, linalg, stats

import pirls

BACKENDS = ["reference", "cpu", pytest.param("gpu", marks=pytest.mark.gpu)]
ALL = "g + s(x, by=g, k=6) + te(z, h, bs=['ps', 'cp'], k=4) + s(id, bs='re') + s(z, by=w, k=5)"


@pytest.fixture(scope="module")
def rows():
    rng = np.random.default_rng(5)
    x, z, h, w = rng.random((4, 600))
    g, codes = rng.choice(["p", "q", "r"], 600), rng.integers(0, 12, 600)
    eta = np.sin(5 * x) * (g != "p") + np.cos(2 * np.pi * h) * z + rng.normal(0, 0.4, 12)[codes]
    columns = {"x": x, "z": z, "h": h, "w": w, "g": g, "id": [f"i{k:02}" for k in codes]}
    return pd.DataFrame(columns | {"y": rng.poisson(np.exp(eta + 1)), "v": rng.normal(eta, 0.5)})


def p_spline(x, k, at=None):
    knots = x.min() - np.ptp(x) / 1000 + 1.002 * np.ptp(x) / (k - 3) * np.arange(-3, k + 1)
    basis = interpolate.BSpline.design_matrix(x if at is None else at, knots, 3).toarray()
    return basis, np.diff(np.eye(k), 2, axis=0)


def cyclic(x, k):
    basis = interpolate.BSpline.design_matrix(k * x, np.arange(-3.0, k + 4), 3).toarray()
    basis[:, :3] += basis[:, k:]
    return basis[:, :k], np.eye(k) - 2 * np.roll(np.eye(k), 1, 0) + np.roll(np.eye(k), 2, 0)


def centred(basis, *roots):
    free = linalg.null_space(basis.mean(axis=0)[None])
    return basis @ free, *(each @ free for each in roots)


def tensor(one, other, metrics=None):
    metrics = metrics or [np.eye(each[0].shape[1]) for each in (one, other)]
    basis = (one[0][:, :, None] * other[0][:, None, :]).reshape(len(one[0]), -1)
    return basis, np.kron(one[1], metrics[1]), np.kron(metrics[0], other[1])


def dense_terms(name, d):
    """Each is a basis, and the roots of its penalties."""
    x, z, indicators = d.x.values, d.z.values, pd.get_dummies(d.g).to_numpy(float)
    if name == "s(x, by=g)":
        basis, root = centred(*p_spline(x, 10))
        return [(basis * own[:, None], root) for own in indicators.T]
    if name == "s(x, by=w)":
        return [(p_spline(x, 10)[0] * d.w.values[:, None], p_spline(x, 10)[1])]
    if name == "s(h, bs='cp', period=(0, 1))":
        return [centred(*cyclic(d.h.values, 10))]
    if name == "s(id, bs='re')":
        return [(pd.get_dummies(d.id).to_numpy(float), np.eye(12))]
    if name == "te(x, z)":
        metrics = [p_spline(v, 5, np.linspace(v.min(), v.max(), 5))[0] for v in (x, z)]
        return [centred(*tensor(p_spline(x, 5), p_spline(z, 5), metrics))]
    return [tensor(centred(*p_spline(z, 5)), centred(*cyclic(d.h.values, 5)))]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    "name",
    [
        "s(x, by=g)",
        "s(x, by=w)",
        "s(h, bs='cp', period=(0, 1))",
        "s(id, bs='re')",
        "te(x, z)",
        "ti(z, h, bs=['ps', 'cp'], period=[None, (0, 1)], np=False)",
    ],
)
def test_a_smooth_is_its_dense_form(rows, name, backend):
    fit, terms = pirls.glm(f"y ~ {name}", rows, "poisson", backend=backend), dense_terms(name, rows)
    X = np.column_stack([np.ones(len(rows)), *(each[0] for each in terms)])
    blanks = [np.zeros((each[0].shape[1],) * 2) for each in terms]
    penalties = [
        linalg.block_diag(0, *blanks[:k], root.T @ root, *blanks[k + 1 :])
        for k, (_, *roots) in enumerate(terms)
        for root in roots
    ]
    dense = pirls.fit(X, rows.y, "poisson", penalties=penalties, backend="cpu")
    assert_allclose(fit.predict(rows, se=True), dense.predict(se=True), rtol=2e-4)
    assert fit.edf == pytest.approx(dense.edf, abs=1e-3)
    assert fit.loglik == pytest.approx(dense.loglik, abs=1e-3)
    assert dense.df_loglik == dense.edf < fit.df_loglik


def test_terms_add_up_to_the_predictor(rows):
    fit = pickle.loads(pickle.dumps(pirls.glm(f"v ~ {ALL}", rows)))
    by_level, surface, groups, slope = (each.strip() for each in ALL.split("+")[1:])
    total = fit.term(surface, rows).effect + fit.term(groups, rows.id).effect
    total += fit.term(slope, rows.z).effect * rows.w
    curves = fit.term(by_level, rows.x)
    assert_allclose(curves.groupby("by").effect.mean(), 0, atol=1e-12)
    for level in "pqr":
        own = fit.term(f"{by_level}[{level}]", rows.x).effect
        assert_array_equal(own, curves.effect[curves.by == level])
        total += own * (rows.g == level)
    assert (fit.predict(rows) - total).groupby(rows.g).std().max() < 1e-12
    assert [np.size(each) for each in fit.smooth_table().smoothing] == [1, 1, 1, 2, 1, 1]


def test_new_rows(rows):
    fit = pirls.glm("v ~ s(id, bs='re') + g + s(h, by=g, bs='cp', period=(0, 1))", rows)
    new = pd.DataFrame({"id": ["i03", "new", "i03", "i03"], "h": [0.2, 0.2, -2.8, None], "g": "q"})
    known, unseen, wrapped, missing = fit.predict(new)
    assert known - unseen == pytest.approx(fit.term("s(id, bs='re')", ["i03"]).effect[0])
    assert wrapped == pytest.approx(known)
    assert np.isnan(missing)
    with pytest.raises(pirls.DataError, match="'t' is not one of the model's"):
        fit.predict(new.assign(g="t"))


def test_gaps_expressions_and_batches(rows):
    data = rows.assign(g=rows.g.mask(rows.index == 4), id=rows.id.mask(rows.index == 9))
    expected = pirls.glm(f"y ~ {ALL}", rows.drop([4, 9]), "poisson").predict(rows)
    own = ALL.replace("s(x,", "s(twice(x),").replace("by=g", "by=C(g)")
    context = {"twice": lambda x: 2 * x}
    for options in {}, {"batch_rows": 250}:
        fit = pirls.glm(f"y ~ {own}", data.sort_values("g"), "poisson", context=context, **options)
        assert fit.dropped == 2
        assert_allclose(fit.predict(rows), expected, rtol=1e-4)


def test_long_columns_are_built_in_pieces():
    rng = np.random.default_rng(6)
    x, h = rng.random((2, 40_000))
    data = {"x": x, "h": h, "y": rng.normal(np.sin(4 * x) + np.sin(2 * np.pi * h))}
    fit = pirls.glm("y ~ s(x) + s(h, bs='cp', period=(0, 1))", data)
    bases = p_spline(x, 10)[0], cyclic(h, 10)[0]
    X = np.column_stack([np.ones(len(x)), *(np.delete(each, 5, 1) for each in bases)])
    assert_allclose(fit.predict(), X @ fit.coef, atol=1e-12)
    roots = [np.delete(each(x, 10)[1], 5, 1) for each in (p_spline, cyclic)]
    S = linalg.block_diag(0, *(k * r.T @ r for k, r in zip(fit.smoothing, roots, strict=True)))
    assert_allclose(fit.coef, np.linalg.solve(X.T @ X + S, X.T @ data["y"]), atol=1e-8)
    assert_allclose(fit.cov(), fit.dispersion * np.linalg.inv(X.T @ X + S), atol=1e-10)
    assert fit.term("s(x)", x).effect.mean() == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("family", "response", "effects"),
    [("gaussian", "v", "id + g"), ("poisson", "y", "id"), ("negative_binomial", "y", "id")],
)
def test_absorbed_effects_are_their_dummies(rows, family, response, effects, backend):
    fit, dummies = (
        pirls.glm(f"{response} ~ s(x) + te(z, h) {sign} {effects}", rows, family, backend=backend)
        for sign in "|+"
    )
    assert_allclose(fit.predict(rows), dummies.predict(), rtol=1e-4, atol=1e-4)
    assert_allclose([fit.edf, fit.aic], [dummies.edf, dummies.aic], atol=2e-3)
    assert_allclose(fit.term("s(x)"), dummies.term("s(x)"), atol=1e-4)
    assert_allclose(fit.smooth_tests().statistic, dummies.smooth_tests().statistic, rtol=0.1)


@pytest.mark.parametrize("family", ["poisson", "negative_binomial"])
def test_drop1_beside_absorbed_effects(rows, family):
    terms = "y ~ w + s(x) + z + s(h, k=5)"
    fit, dummies = (pirls.glm(f"{terms} {sign} id", rows, family) for sign in "|+")
    table = fit.drop1()
    assert_allclose(table.iloc[:, :4], dummies.drop1().iloc[:4, :4], rtol=1e-4)
    assert_allclose(table.df.iloc[[1, 3]], fit.smooth_table().edf)


def test_a_random_term_is_a_smooth_of_its_levels(rows):
    mixed, smooth = (
        pirls.glm(f"y ~ s(x) + te(z, h, k=4) + {term}", rows, "poisson")
        for term in ("(1 | id)", "s(id, bs='re')")
    )
    assert_allclose(mixed.predict(), smooth.predict(), rtol=1e-4)
    assert_allclose(mixed.smooth_tests().iloc[:, :2], smooth.smooth_tests().iloc[:2, :2], atol=2e-3)
    with pytest.raises(pirls.ArgumentError, match="no likelihood ratio"):
        mixed.drop1()


def test_smooths_in_two_predictors(rows):
    fit = pirls.glm(f"v ~ {ALL}", rows, formulas={"sigma": "s(z) + s(g, bs='re')"})
    tests = fit.smooth_tests()
    assert tests.p_value.iloc[1:5].max() < 1e-6 < 0.01 < tests.p_value.iloc[-2:].min()
    assert np.abs(fit.term("sigma:s(z)").effect).max() < 0.2


def test_the_test_of_a_random_effect_is_the_analysis_of_variance():
    rng = np.random.default_rng(7)
    groups = rng.normal(np.arange(6)[:, None] / 4, 1, (6, 15))
    fit = pirls.glm("y ~ s(g, bs='re')", {"y": groups.ravel(), "g": np.arange(90) // 15})
    test, classical = fit.smooth_tests().iloc[0], stats.f_oneway(*groups).statistic
    assert test.df == 5
    assert test.p_value == pytest.approx(stats.f.sf(classical, 5, fit.df_residual), rel=1e-4)
    assert "s(g, bs='re')" in str(fit.summary())


def test_the_test_of_a_straight_smooth_is_that_of_its_slope(rows):
    data = rows.assign(v=0.3 * rows.x + np.cos(7919.0 * np.arange(600) ** 2))
    data["v"] -= pirls.glm("v ~ bs(x, df=30)", data).predict() - 0.3 * data.x
    line = pirls.glm("v ~ x", data)
    for formula in "v ~ s(x)", "v ~ 0 + s(x)":
        test = pirls.glm(formula, data).smooth_tests().iloc[0]
        assert_allclose(test[1:], [1, line.statistic[1] ** 2, line.p_value[1]], rtol=2e-3)


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        ("s(x, bs='tp')", "no basis"),
        ("s(x, m=3)", "no option"),
        ("s(x, period=(0, 1))", "cyclic"),
        ("s(x, bs='cp', period=24)", "two ends"),
        ("te(x, z, k=[4, 5, 6])", "3 values for 2"),
        ("te(x, z, k=100)", "10,000 columns"),
        ("te(x, g)", "numbers"),
        ("s(x, by=1 / (g == 'p'))", "infinite"),
        ("s(x, by=C(z))", "600 levels"),
        ("s(x, g, bs='re')", "random slopes"),
        ("s(x) + te(x, z)", "same effect"),
        ("te(x, z) + te(h, x)", "same effect"),
        ("te(x, z, by=g) + ti(z, x, by=g)", "same effect"),
        ("s(x) + s(x, bs='cp')", "same effect"),
    ],
)
def test_a_wrong_smooth_is_refused(rows, term, cause):
    with pytest.raises(pirls.Error, match=cause):
        pirls.glm(f"v ~ {term}", rows)


@pytest.mark.parametrize(
    "terms",
    [
        "s(x) + s(z) + ti(x, z)",
        "s(x, by=w) + te(x, z)",
        "s(x) + s(x, bs='cp', period=(0, 0.1))",
    ],
)
def test_smooths_may_share_a_variable(rows, terms):
    assert np.isfinite(pirls.glm(f"v ~ {terms}", rows).coef).all()


def test_a_comparison_counts_the_selection(rows):
    def counted(fit, X):
        shrunk = fit.cov() @ X.T @ X / fit.dispersion
        return np.trace(np.asarray(shrunk - shrunk @ shrunk)) + fit.df_loglik

    smaller, larger = pirls.glm("v ~ s(x)", rows), pirls.glm("v ~ s(x) + s(h)", rows)
    bases = [np.delete(p_spline(rows[each].values, 10)[0], 5, 1) for each in "xh"]
    X = np.column_stack([np.ones(len(rows)), *bases])
    expected = counted(larger, X) - counted(smaller, X[:, :10])
    assert pirls.compare(smaller, larger).df == pytest.approx(expected)
    assert expected > larger.edf - smaller.edf + 0.5


def test_a_surface_is_blank_far_from_the_rows(rows):
    pyplot = pytest.importorskip("matplotlib.pyplot")

    def is_coloured(fit, *points):
        paths = fit.plot_terms().axes[0].collections[0].get_paths()
        return [any(len(path) and path.contains_point(at) for path in paths) for at in points]

    near = (rows.x - rows.z).abs() < 0.2
    fit = pirls.glm("v ~ te(x, z)", rows.assign(v=rows.v.where(near)))
    assert is_coloured(fit, (0.5, 0.5), (0.1, 0.9)) == [True, False]
    assert is_coloured(pickle.loads(pickle.dumps(fit)), (0.5, 0.5), (0.1, 0.9)) == [True, True]
    pyplot.close("all")


def test_every_kind_is_drawn(rows):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    fit = pirls.glm(f"v ~ {ALL}", rows)
    panels = {each.get_title()[:4]: each for each in fit.plot_terms().axes}
    curves = fit.term("s(x, by=g, k=6)")
    assert_array_equal(panels["s(x,"].lines[2].get_ydata(), curves.effect[curves.by == "r"])
    assert (panels["te(z"].get_xlabel(), panels["te(z"].get_ylabel()) == ("z", "h")
    effects = fit.term("s(id, bs='re')").effect
    assert_array_equal(panels["s(id"].lines[0].get_ydata(), np.sort(effects))
    assert panels["s(z,"].get_ylabel() == "Effect of a unit of w"
    pyplot.close("all")
