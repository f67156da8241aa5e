"""Smooths, bounds, Firth's penalty, sandwiches and paths."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import interpolate, linalg, optimize

import pirls


@pytest.fixture
def wavy(frame):
    noise = np.random.default_rng(4).normal(0, 0.3, len(frame))
    return frame.assign(y=np.sin(2 * frame.x) + frame.z**2 + noise)


def centred_basis(x, k):
    """The usual form of a P-spline: dense, and constrained to add up to zero over the rows."""
    knots = x.min() - np.ptp(x) / 1000 + 1.002 * np.ptp(x) / (k - 3) * np.arange(-3, k + 1)
    basis = interpolate.BSpline.design_matrix(x, knots, 3, extrapolate=True).toarray()
    free = linalg.null_space(basis.mean(axis=0)[None])
    differences = np.diff(np.eye(k), 2, axis=0) @ free
    return basis @ free, differences.T @ differences


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("select", ["reml", "gcv"])
def test_smooths_equal_their_centred_form(wavy, select, backend):
    fit = pirls.glm("y ~ s(x, k=12) + s(z)", wavy, select=select, backend=backend)
    (first, s1), (second, s2) = centred_basis(wavy.x.values, 12), centred_basis(wavy.z.values, 10)
    penalties = [linalg.block_diag(0, s1, 0 * s2), linalg.block_diag(0, 0 * s1, s2)]
    X = np.column_stack([np.ones(len(wavy)), first, second])
    dense = pirls.fit(X, wavy.y, penalties=penalties, select=select, backend="cpu")
    assert_allclose(fit.predict(se=True), dense.predict(se=True), rtol=1e-5, atol=1e-6)
    edf = [dense.column_edf[1:12].sum(), dense.column_edf[12:].sum()]
    assert_allclose(fit.smooth_table(), np.column_stack([edf, dense.smoothing]), rtol=1e-4)
    term = fit.term("s(x, k=12)", wavy.x)
    assert_allclose(term.effect, first @ dense.coef[1:12], atol=1e-5)
    assert_allclose(term.se**2, np.diag(first @ dense.cov()[1:12, 1:12] @ first.T), rtol=1e-4)


def test_a_smooth_goes_on_along_its_tangent(wavy):
    fit = pickle.loads(pickle.dumps(pirls.glm("y ~ s(z)", wavy)))
    for edge, outwards in (wavy.z.max(), 1), (wavy.z.min(), -1):
        z = edge + outwards * (np.ptp(wavy.z) / 1000 + np.array([-1e-6, 0, 1, 5]))
        slopes = np.diff(fit.predict({"z": z})) / np.diff(z)
        assert_allclose(slopes, slopes[0], rtol=1e-4)


def test_smooths_with_gaps_and_without_an_intercept(wavy):
    expected = pirls.glm("y ~ s(x) + b", wavy.drop("r3"))
    wavy.loc["r3", "x"] = np.nan
    fit = pirls.glm("y ~ 0 + s(x) + b", wavy)
    assert_allclose(np.delete(fit.predict(wavy), 3), expected.predict(), rtol=1e-5)
    assert_allclose(fit.term("s(x)"), expected.term("s(x)"), atol=1e-4)
    text = str(fit.summary())
    assert f"s(x) {fit.smooth_table().edf['s(x)']:.2f}" in text
    assert "s(x)[0]" not in text


@pytest.mark.parametrize(
    ("terms", "cause"),
    [
        ("s(x):b", "multiplied"),
        ("s(x, z)", "one variable"),
        ("s(b)", "numbers"),
        ("s(0 * x)", "varies"),
    ],
)
def test_a_wrong_smooth_is_refused(wavy, terms, cause):
    with pytest.raises(pirls.Error, match=cause):
        pirls.glm(f"y ~ {terms}", wavy)


def test_bounds_by_position_and_by_name(frame):
    X = np.column_stack([np.ones(len(frame)), frame.x, frame.z])
    expected = optimize.lsq_linear(X, frame.y, ([-np.inf] * 3, [np.inf, 1, np.inf]), "bvls").x
    fit = pirls.glm("y ~ x + z", frame, upper={"x": 1})
    assert_allclose(fit.coef, expected)
    assert_array_equal(fit.at_bound, [0, 1, 0])
    assert "Held at a bound: x" in str(fit.summary())
    assert_allclose(
        pirls.fit(-X, frame.y, lower=[0] * 3).coef, optimize.nnls(-X, frame.y)[0], atol=1e-12
    )
    with pytest.raises(pirls.ArgumentError, match="'ex'"):
        pirls.glm("y ~ x", frame, lower={"ex": 0})


def test_firth_adds_a_half_to_each_cell_of_a_table():
    data = {"y": [0, 0, 0, 1, 1, 0], "g": list("aaabbb")}
    fit = pirls.glm("y ~ 0 + g", data, "binomial", firth=True)
    assert_allclose(fit.coef, np.log([0.5 / 3.5, 2.5 / 1.5]))
    with pytest.raises(pirls.ArgumentError, match="Firth"):
        pirls.glm("y ~ 0 + g", data, "binomial", firth=True, lower=-1)


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_sandwiches_match_statsmodels(frame, kind):
    fit, theirs = pirls.glm("y ~ x + z", frame), smf.ols("y ~ x + z", frame).fit(cov_type=kind)
    assert_allclose(fit.cov(kind), theirs.cov_params())
    assert_allclose(fit.coef_table(cov=fit.cov(kind)).se, theirs.bse)
    assert f"{theirs.bse['x']:.4f}" in str(fit.summary(cov=fit.cov(kind)))


def test_clusters_take_any_labels_and_follow_dropped_rows(frame):
    frame.loc["r3", ["x", "b"]] = None
    fit, complete = pirls.glm("y ~ x", frame, "poisson"), frame.drop("r3")
    options = {"groups": complete.b.factorize()[0], "use_correction": False}
    model = smf.glm("y ~ x", complete, family=sm.families.Poisson())
    expected = model.fit(cov_type="cluster", cov_kwds=options, tol=1e-13).cov_params() * 4 / 3
    for groups in "b", frame.b, complete.b.tolist():
        assert_allclose(fit.cov("cluster", groups=groups), expected, rtol=1e-6)
    with pytest.raises(pirls.DataError, match=r"^row 'r3'.*missing"):
        pirls.glm("y ~ z", frame).cov("cluster", groups="b")
    with pytest.raises(pirls.ArgumentError, match="5 labels"):
        fit.cov("cluster", groups=range(5))
    with pytest.raises(pirls.ArgumentError, match="groups"):
        fit.cov("cluster")


def test_a_path_runs_from_the_null_model_to_the_full_one(counts):
    X, y = counts
    path = pirls.fit_path(X, y, "poisson", lambda_count=20)
    assert path.coef.shape == (len(path.lambdas), 4)
    assert_allclose(path.coef[0], [np.log(y.mean()), 0, 0, 0], atol=1e-9)
    assert_allclose(path.predict(X[:5]), np.exp(path.coef @ X[:5].T))
    assert_allclose(path.predict(X[:5], 3, scale="link"), X[:5] @ path.coef[3])
    assert_allclose(
        pirls.fit_path(X, y, "poisson", lambdas=[0]).coef[0], pirls.fit(X, y, "poisson").coef
    )


def test_a_ridge_path_equals_a_penalized_fit(counts):
    X, y = counts
    path = pirls.fit_path(
        X, y, "poisson", lambdas=[0.3], l1_ratio=0, penalty_factor={"x0": 0, "x1": 2}
    )
    fit = pirls.fit(X, y, "poisson", penalty=np.diag([0, 2, 1, 1]) * 0.3 * len(y))
    assert_allclose(path.coef[0], fit.coef)


def test_cross_validation_equals_refits(counts):
    X, y = counts
    labels, lambdas = np.array(list("abc") * 100), [0.5, 0.1, 0.01]
    path = pirls.fit_path(X, y, lambdas=lambdas, folds=labels)
    errors = 0
    for out in (labels == each for each in "abc"):
        refit = pirls.fit_path(X[~out], y[~out], lambdas=lambdas)
        errors += ((refit.predict(X[out]) - y[out]) ** 2).sum(axis=1)
    assert_allclose(path.cv_deviance, errors / len(y))
    assert path.index_1se <= path.index_min == errors.argmin()
    dealt = [
        pirls.fit_path(X, y, lambdas=lambdas, folds=4, seed=seed).cv_se[0] for seed in (1, 1, 2)
    ]
    assert dealt[0] == dealt[1] != dealt[2]


def test_a_path_on_a_frame_pickles_and_warns(frame):
    X = frame[["x", "b"]].assign(one=1)
    path = pickle.loads(
        pickle.dumps(pirls.fit_path(X, frame.y, "poisson", lambda_count=5, offset=frame.z))
    )
    assert path.names[:2] == ["x", "b[e]"]
    assert_allclose(path.predict(X[:2], 0, offset=0, scale="link"), path.coef[0, -1])
    with pytest.warns(pirls.IterationLimitWarning, match=r"0\.001"):
        pirls.fit_path(X, frame.y, "poisson", lambdas=[0.001], max_iterations=1)


def test_plots_of_terms_and_paths(wavy, counts):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    fit, path = (
        pirls.glm("y ~ s(x) + s(z)", wavy),
        pirls.fit_path(*counts, lambda_count=10, folds=3),
    )
    terms, coefficients, held_out = fit.plot_terms(), path.plot(), path.plot_cv()
    assert_array_equal(terms.axes[1].lines[0].get_ydata(), fit.term("s(z)").effect)
    assert {line.get_label() for line in coefficients.axes[0].lines[2:]} == {"x1", "x2", "x3"}
    assert_array_equal(held_out.axes[0].lines[2].get_ydata(), path.cv_deviance[::-1])
    pyplot.close("all")
