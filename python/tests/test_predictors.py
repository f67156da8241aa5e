"""Fits with several predictors, from formulas and from arrays."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from support import JOINT_MODELS, assert_same_fit

import pirls

ZIP = "zero_inflated_poisson"
ZERO = {"zero": "~ z + c"}


def matrices(data):
    ones = np.ones(len(data))
    return np.column_stack([ones, data.x]), np.column_stack([ones, data.z, data.c == "q"])


def zip_logliks(data, coef):
    X, Z = matrices(data)
    mu, zero = np.exp(X @ coef[:2]), special.expit(Z @ coef[2:])
    return np.log(zero * (data.n == 0) + (1 - zero) * stats.poisson.pmf(data.n, mu)).to_numpy()


def slopes(function, at, step=1e-5):
    """A column for each coefficient."""
    moves = step * np.eye(len(at))
    return np.stack([(function(at + h) - function(at - h)) / (2 * step) for h in moves], axis=-1)


@pytest.fixture
def fit(outcomes):
    return pirls.glm("n ~ x", outcomes, ZIP, formulas=ZERO)


def test_the_optimum_and_its_covariances_are_those_of_the_likelihood(outcomes, fit):
    def scores(coef):
        return slopes(lambda at: zip_logliks(outcomes, at), coef)

    assert fit.predictor == ["mu", "mu", "zero", "zero", "zero"]
    assert fit.names == ["Intercept", "x", "Intercept", "z", "c[T.q]"]
    assert_allclose(fit.loglik, zip_logliks(outcomes, fit.coef).sum(), rtol=1e-12)
    assert_allclose(fit.aic, 10 - 2 * fit.loglik)
    assert_allclose((rows := scores(fit.coef)).sum(axis=0), 0, atol=1e-6)
    bread = np.linalg.inv(-slopes(lambda at: scores(at).sum(axis=0), fit.coef, 1e-4))
    assert_allclose(fit.cov(), bread, atol=1e-5)
    assert_allclose(fit.cov("HC0"), bread @ rows.T @ rows @ bread, atol=1e-5)
    sums = pd.DataFrame(rows).groupby(outcomes.b.to_numpy()).sum().to_numpy()
    assert_allclose(
        fit.cov("cluster", groups="b"), bread @ sums.T @ sums @ bread * 4 / 3, atol=1e-5
    )


def test_predictions_and_their_errors(outcomes, fit):
    X, Z = matrices(new := outcomes[:7])
    wanted = {
        (None, "response"): lambda b: np.exp(X @ b[:2]) * special.expit(-Z @ b[2:]),
        (None, "link"): lambda b: X @ b[:2],
        ("mu", "response"): lambda b: np.exp(X @ b[:2]),
        ("zero", "response"): lambda b: special.expit(Z @ b[2:]),
        ("zero", "link"): lambda b: Z @ b[2:],
    }
    for (predictor, scale), function in wanted.items():
        values, se = fit.predict(new, predictor=predictor, scale=scale, se=True)
        J = slopes(function, fit.coef)
        assert_allclose(values, function(fit.coef), rtol=1e-12)
        assert_allclose(se, np.sqrt(np.diag(J @ fit.cov() @ J.T)), rtol=1e-7)
        assert_allclose(fit.predict(predictor=predictor, scale=scale)[:7], values, rtol=1e-12)


def test_a_predictor_needs_only_its_own_variables(outcomes):
    fit = pirls.glm("n ~ x", outcomes, ZIP, formulas=ZERO, offset=np.log(outcomes.z))
    gappy = outcomes.assign(z=outcomes.z.mask(outcomes.k == 1))
    assert_array_equal(np.isnan(fit.predict(gappy, offset=0)), outcomes.k == 1)
    assert np.isfinite(fit.predict(gappy[["x"]], predictor="mu", offset=0)).all()
    zero = fit.predict(outcomes[["z", "c"]], predictor="zero")
    assert_allclose(zero, fit.predict(predictor="zero"))
    assert fit.predict(outcomes[:0], offset=0).shape == (0,)


def test_a_row_that_any_formula_lacks_is_dropped_from_all(outcomes):
    gappy = outcomes.copy()
    gappy.loc["r3", "x"] = gappy.loc["r5", "z"] = gappy.loc["r8", "c"] = np.nan
    fit = pirls.glm("n ~ x", gappy, ZIP, formulas=ZERO)
    assert (fit.dropped, list(fit.row_labels)) == (3, list(gappy.dropna().index))
    assert_same_fit(fit, pirls.glm("n ~ x", gappy.dropna(), ZIP, formulas=ZERO))


def test_each_formula_has_its_own_offsets(outcomes):
    plain = pirls.glm("n ~ x", outcomes, ZIP, formulas={"zero": "z"})
    moved = pirls.glm("n ~ x + offset(2 * x)", outcomes, ZIP, formulas={"zero": "z + offset(z)"})
    assert_allclose(moved.coef, plain.coef - [0, 2, 0, 1], atol=1e-8)
    for predictor in None, "mu", "zero":
        expected = plain.predict(predictor=predictor)
        assert_allclose(moved.predict(outcomes, predictor=predictor), expected, rtol=1e-8)


def test_arrays_give_the_same(outcomes, fit):
    X, Z = matrices(outcomes)
    for first, second in (X, Z), (pirls.Data(X), scipy.sparse.csr_array(Z)):
        other = pirls.fit(first, outcomes.n, ZIP, designs={"zero": second})
        assert_same_fit(other, fit)
        assert_allclose(other.predict(X[:5], designs={"zero": Z[:5]}), fit.predict()[:5])
        assert_allclose(other.predict(X, predictor="mu"), fit.predict(predictor="mu"))
    with pytest.raises(pirls.ArgumentError, match=r"designs={'zero'"):
        other.predict(X)
    with pytest.raises(pirls.ArgumentError, match="has 2 columns"):
        other.predict(X, designs={"zero": X})
    shared = pirls.fit(X, outcomes.n, ZIP, designs={"zero": X})
    assert_allclose(
        shared.predict(X), pirls.glm("n ~ x", outcomes, ZIP, formulas={"zero": "x"}).predict()
    )


def test_arrays_take_an_offset_for_each_predictor(outcomes, tmp_path):
    X, Z = matrices(outcomes)
    np.save(tmp_path / "X.npy", X)
    offset = {"zero": outcomes.z**2, "mu": outcomes.x**2}
    expected = pirls.glm(
        "n ~ x + offset(x**2)",
        outcomes,
        ZIP,
        formulas={"zero": "z + I(1.0 * (c == 'q')) + offset(z**2)"},
    )
    for first in X, np.load(tmp_path / "X.npy", mmap_mode="r"):
        fit = pirls.fit(first, outcomes.n, ZIP, designs={"zero": Z}, offset=offset, batch_rows=150)
        assert_same_fit(fit, expected)
        assert_allclose(fit.predict(), expected.predict(), rtol=1e-8)
        fit = pickle.loads(pickle.dumps(fit))
        assert_allclose(fit.predict(X, designs={"zero": Z}, offset=offset), expected.predict())
        with pytest.raises(pirls.ArgumentError, match="'zero' was fitted with an offset"):
            fit.predict(X, designs={"zero": Z}, offset=offset["mu"])


def test_classes_that_share_a_matrix_have_their_own_offsets(outcomes):
    X, _ = matrices(outcomes)
    plain = pirls.fit(X, outcomes.b, "multinomial")
    for k, name in enumerate(plain.classes[1:]):
        moved = pirls.fit(X, outcomes.b, "multinomial", offset=(offset := {name: X[:, 1]}))
        assert_allclose(plain.coef - moved.coef, np.eye(len(plain.coef))[2 * k + 1], atol=1e-8)
        for scale in "link", "response":
            found = moved.predict(X, offset=offset, scale=scale)
            assert_allclose(found, plain.predict(scale=scale), atol=1e-8)


def test_models_of_one_data_object(outcomes):
    data = pirls.Data(outcomes)
    for family, formulas in [
        (ZIP, ZERO),
        (ZIP, {"zero": "z"}),
        (ZIP, None),
        ("poisson", None),
        ("negative_binomial", {"theta": "1"}),
        ("hurdle_poisson", ZERO),
        (ZIP, ZERO),
    ]:
        fits = (pirls.glm("n ~ x", each, family, formulas=formulas) for each in (data, outcomes))
        assert_same_fit(*fits)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_a_data_object_serves_classes_and_columns(outcomes, backend):
    gappy = outcomes.assign(z=outcomes.z.mask(outcomes.k == 1))
    data = pirls.Data(gappy, backend=backend)
    bounds = {"columns": {"lower": "t", "upper": "np.where(flag, t, np.nan)"}}
    models = [*JOINT_MODELS.values(), ("t ~ C(b, Sum) + z", "lognormal", bounds)]
    for formula, family, options in 2 * models:
        fit = pirls.glm(formula, data, family, **options)
        assert fit.backend == backend
        assert_same_fit(fit, expected := pirls.glm(formula, gappy, family, **options))
        assert_allclose(fit.predict(), expected.predict(), rtol=1e-8)


def test_a_formula_for_the_other_parameter(outcomes):
    ordinary = pirls.glm("t ~ x", outcomes)
    joint = pirls.glm("t ~ x", outcomes, formulas={"sigma": "1"})
    assert ordinary.predictor == ["mu", "mu"]
    assert_allclose(joint.coef[:2], ordinary.coef, rtol=1e-9)
    sigma = np.sqrt(ordinary.deviance / 400)
    assert_allclose(joint.constants["sigma"], (sigma, sigma / np.sqrt(800)), rtol=1e-8)
    ordinary = pirls.glm("n ~ x", outcomes, "negative_binomial")
    joint = pirls.glm("n ~ x", outcomes, "negative_binomial", formulas={"theta": "1"})
    assert_allclose(joint.predict(predictor="theta"), ordinary.theta, rtol=1e-7)
    assert_allclose(joint.theta, ordinary.theta, rtol=1e-7)


def test_columns_by_name_expression_or_array(outcomes):
    data = outcomes[["t", "x", "flag"]]
    expected = pirls.glm("t ~ .", data, "weibull", columns={"event": "flag"})
    assert expected.names == ["Intercept", "x", "Intercept"]
    for event in "flag == True", data.flag, data.flag.tolist():
        assert_same_fit(pirls.glm("t ~ x", data, "weibull", columns={"event": event}), expected)
    X = matrices(outcomes)[0]
    assert_same_fit(pirls.fit(X, data.t, "weibull", columns={"event": data.flag}), expected)
    table = data.assign(one=1.0)[["one", "x", "t", "flag"]]
    named = pirls.fit(table, "t", "weibull", columns={"event": "flag"})
    assert_same_fit(named, expected)
    assert_allclose(named.predict(table[["x", "one"]]), expected.predict(data[["x"]]))


def test_an_absent_bound_is_no_missing_value(outcomes):
    data = outcomes.assign(high=outcomes.t.where(outcomes.flag), x=outcomes.x.mask(outcomes.k == 1))
    expected = pirls.glm("t ~ x", data, "lognormal", columns={"event": "flag"})
    for response in "t", "high":
        fit = pirls.glm(
            f"{response} ~ x", data, "lognormal", columns={"lower": "t", "upper": "high"}
        )
        assert_same_fit(fit, expected)
    data.loc["r7", ["x", "high"]] = 0, data.t["r7"] / 2
    with pytest.raises(pirls.DataError, match=r"row 'r7'.*lower bound is above"):
        pirls.glm("t ~ x", data, "lognormal", columns={"lower": "t", "upper": "high"})


def test_successes_and_failures_give_the_trials(outcomes):
    fit = pirls.glm("n + k ~ x", outcomes, "beta_binomial")
    assert_same_fit(fit, pirls.glm("n ~ x", outcomes, "beta_binomial", columns={"trials": "n + k"}))


def test_a_typed_mean_reads_its_column_from_new_data(outcomes):
    rate = pirls.Family.from_loglik(
        "xlogy(y, rate * z) - rate * z - lgamma(y + 1)",
        {"rate": "log"},
        columns=["z"],
        mean="rate * z",
    )
    expected = pirls.glm("y ~ x", outcomes, "poisson", offset="log(z)")
    new = outcomes.assign(z=outcomes.z[::-1].to_numpy())
    for columns in None, {"z": "z + 0"}, {"z": outcomes.z}:
        fit = pirls.glm("y ~ x", outcomes, rate, columns=columns)
        assert (fit.predictor, list(fit.coef_table().index)) == (["rate"] * 2, ["Intercept", "x"])
        assert_allclose(fit.predict(new), expected.predict(new), rtol=1e-9)


def test_smooths_in_each_predictor(outcomes):
    rng = np.random.default_rng(4)
    data = outcomes.assign(v=rng.normal(np.sin(3 * outcomes.z), np.exp(np.cos(3 * outcomes.z) - 1)))
    fit = pirls.glm("v ~ s(z) + c", data, formulas={"sigma": "s(z)"})
    assert list(fit.smooth_table().index) == ["mu:s(z)", "sigma:s(z)"]
    assert "sigma:s(z)" in str(fit.summary())
    for predictor, truth in ("mu", np.sin), ("sigma", np.cos):
        effect = fit.term(f"{predictor}:s(z)", data.z).effect
        assert np.std(effect - truth(3 * data.z.to_numpy())) < 0.1
    assert np.ptp(fit.predict(data, predictor="sigma", scale="link") - effect) < 1e-10


def test_coefficients_are_chosen_by_predictor_and_name(outcomes, fit):
    table = fit.coef_table()
    assert table.coef["zero", "z"] == fit.coef[3]
    for label, positions in {"zero": [2, 3, 4], "zero:c": [4], "Intercept": [0, 2]}.items():
        assert_array_equal(fit.cov(columns=label), fit.cov(columns=positions))
    labelled = pd.DataFrame(fit.cov(), table.index, table.index).iloc[::-1]
    assert_allclose(fit.coef_table(cov=labelled).se, fit.se)

    def refit(**options):
        return pirls.glm("n ~ x", outcomes, ZIP, formulas=ZERO, **options)

    assert_same_fit(refit(penalty=5), refit(penalty=[0, 5, 0, 5, 5]))
    assert_same_fit(refit(penalty={"zero:z": 5}), refit(penalty=[0, 0, 0, 5, 0]))
    assert refit(upper={"mu:x": 0.1}).at_bound.tolist() == [0, 1, 0, 0, 0]


def test_the_summary_goes_by_predictor(outcomes):
    text = str(pirls.glm("n ~ x", outcomes, ZIP, formulas=ZERO).summary())
    parts = ["n ~ x", "zero ~ z + c", "mu (log link):", "zero (logit link):", "Log-likelihood"]
    assert [*map(text.index, parts)] == sorted(map(text.index, parts))
    weibull = pirls.glm("t ~ x", outcomes, "weibull")
    assert f"sigma: {np.exp(weibull.coef[-1]):.5g}" in weibull.summary()._repr_html_()


def test_residuals(outcomes, fit):
    mu, zero = (fit.predict(predictor=name) for name in ("mu", "zero"))
    assert_allclose(fit.residuals("response"), outcomes.n - (1 - zero) * mu)
    drawn, n = special.ndtr(fit.residuals()), outcomes.n
    below, above = ((k >= 0) * (zero + (1 - zero) * stats.poisson.cdf(k, mu)) for k in (n - 1, n))
    assert ((below < drawn) & (drawn < above)).all()
    assert not np.array_equal(fit.residuals(seed=1), fit.residuals("quantile"))
    assert len(fit.plot().axes) == 2


@pytest.mark.parametrize("keep", [lambda fit: fit, lambda fit: pickle.loads(pickle.dumps(fit))])
def test_compare(outcomes, fit, keep):
    smaller = pirls.glm("n ~ x", outcomes, ZIP)
    test = pirls.compare(keep(smaller), keep(fit))
    assert (test.test, test.df) == ("chi2", 2)
    assert_allclose(test.statistic, 2 * (fit.loglik - smaller.loglik))
    for formula, zero in ("n ~ x", "k"), ("n ~ z", "1"), ("n ~ x", "z + offset(x)"):
        other = pirls.glm(formula, outcomes, ZIP, formulas={"zero": zero})
        with pytest.raises(pirls.Error, match=r"nested|offset"):
            pirls.compare(keep(other), keep(fit))
    free = pirls.glm("t ~ x", outcomes, formulas={"sigma": "z"})
    assert pirls.compare(keep(pirls.glm("t ~ x", outcomes)), keep(free)).df == 1


def test_a_pickle_keeps_its_predictors(outcomes):
    fit = pirls.glm(
        "t ~ scale(x)",
        outcomes,
        "weibull",
        formulas={"sigma": "s(z, k=5) + b + offset(x / 9)"},
        columns={"event": "flag"},
    )
    loaded = pickle.loads(pickle.dumps(fit))
    assert str(loaded.summary()) == str(fit.summary())
    for predictor in None, "sigma":
        assert_allclose(
            loaded.predict(outcomes[:9], predictor=predictor), fit.predict(predictor=predictor)[:9]
        )


def test_a_limit_names_its_predictor(outcomes):
    with pytest.warns(pirls.BoundaryWarning, match="`zero`"):
        fit = pirls.glm("I(y + 1) ~ x", outcomes, ZIP)
    assert (fit.outcome, fit.coef[-1], fit.constants["zero"][0]) == ("boundary", -np.inf, 0)


WRONG = {
    "'zeros'.*choose from 'zero'": lambda d: pirls.glm("n ~ x", d, ZIP, formulas={"zeros": "z"}),
    "'mu', which is no further": lambda d: pirls.glm("n ~ x", d, ZIP, formulas={"mu": "z"}),
    "poisson": lambda d: pirls.glm("n ~ x", d, "poisson", formulas={"zero": "z"}),
    "give a dict": lambda d: pirls.glm("n ~ x", d, ZIP, formulas="~ z"),
    "give only terms": lambda d: pirls.glm("n ~ x", d, ZIP, formulas={"zero": "n ~ z"}),
    "its own predictor": lambda d: pirls.glm("n ~ x", d, ZIP, formulas={"zero": "n"}),
    "reads the column 'trials'": lambda d: pirls.glm("n ~ x", d, "beta_binomial"),
    "status": lambda d: pirls.glm("t ~ x", d, "weibull", columns={"status": "flag"}),
    "`event` must be": lambda d: pirls.glm("t ~ x", d, "weibull", columns={"event": "c"}),
    "row 'r": lambda d: pirls.glm("x ~ z", d, ZIP),
    "Firth": lambda d: pirls.glm("n ~ x", d, ZIP, firth=True),
    "several predictors": lambda d: pirls.glm("n ~ x", d, ZIP).leverage(),
    "`predictor` is 'theta'": lambda d: pirls.glm("n ~ x", d, ZIP).predict(predictor="theta"),
    "for paths": lambda d: pirls.glm_path("n ~ x", d, ZIP),
    "for many responses": lambda d: pirls.glm_many("n + k ~ x", d, ZIP),
    "'zero', which has no design": lambda d: pirls.fit(d[["x"]], d.n, ZIP, offset={"zero": d.z}),
    "`offset` names 'nil'": lambda d: pirls.fit(d[["x"]], d.n, ZIP, offset={"nil": d.z}),
    "`offset` is a dict": lambda d: pirls.glm("n ~ x", d, ZIP, offset={"zero": d.z}),
    "has 9 rows": lambda d: pirls.fit(d[["x"]], d.n, ZIP, designs={"zero": np.ones((9, 1))}),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_call_names_its_cause(outcomes, cause):
    with pytest.raises(pirls.Error, match=cause):
        WRONG[cause](outcomes)


@pytest.mark.parametrize("model", JOINT_MODELS)
def test_a_data_set_in_batches(outcomes, model, tmp_path):
    formula, family, options = JOINT_MODELS[model]
    data = outcomes.assign(z=outcomes.z.mask(outcomes.k == 1)).sort_values(["b", "grade"])
    data.to_parquet(path := tmp_path / "rows.parquet")
    fit = pirls.glm(formula, path, family, batch_rows=130, **options)
    expected = pirls.glm(formula, data, family, **options)
    assert (fit.names, fit.classes, fit.dropped) == (
        expected.names,
        expected.classes,
        expected.dropped,
    )
    assert_same_fit(fit, expected)
    assert_allclose(fit.predict(path), expected.predict(data), rtol=1e-8)
    assert_allclose(fit.cov("cluster", groups="a"), expected.cov("cluster", groups="a"), atol=1e-9)


def test_bounds_that_only_some_batches_lack(outcomes, tmp_path):
    data = outcomes.assign(high=outcomes.t.mask(outcomes.flag == 0)).sort_values("flag")
    data.to_parquet(path := tmp_path / "rows.parquet")
    bounds = {"lower": "t", "upper": "high"}
    fit = pirls.glm("high ~ x", path, "weibull", columns=bounds, batch_rows=130)
    assert_same_fit(fit, pirls.glm("t ~ x", data, "weibull", columns={"event": "flag"}))


def test_a_typed_likelihood_plots_its_response_residuals(outcomes):
    links = {"mu": "identity", "s": "log"}
    normal = pirls.Family.from_loglik("log(dnorm((y - mu) / s) / s)", links, mean="mu")
    assert pirls.glm("t ~ x", outcomes, normal).plot().axes[0].get_ylabel() == "Response residual"


def test_a_mapped_matrix_in_batches(outcomes, tmp_path):
    X, Z = matrices(outcomes)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for y, family, given in [
        (outcomes.t, "weibull", {"designs": {"sigma": Z}, "columns": {"event": outcomes.flag}}),
        (outcomes.b, "multinomial", {"penalty": 2}),
    ]:
        fit = pirls.fit(mapped, y, family, batch_rows=150, **given)
        assert_same_fit(fit, expected := pirls.fit(X, y, family, **given))
        assert_allclose(fit.predict(), expected.predict(), rtol=1e-8)


@pytest.mark.parametrize("seed", [6, 29, 55])
def test_a_local_optimum_gives_way_to_zeros_at_the_edge_of_the_data(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"z": rng.exponential(size=200), "y": rng.negative_binomial(2, 0.5, 200)})
    with pytest.warns(pirls.SeparationWarning):
        fit = pirls.glm("y ~ 1", data, "zero_inflated_negative_binomial", formulas={"zero": "z"})
    counted = data.z[data.y > 0]
    inner = data[data.z <= counted.max()], data[data.z >= counted.min()]
    limit = max(pirls.glm("y ~ 1", rows, "negative_binomial").loglik for rows in inner)
    assert fit.loglik == pytest.approx(limit, abs=1e-6)
