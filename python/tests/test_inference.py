"""Wald tests, dropped terms, profiles and margins, against statsmodels and against refitting."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import pirls


@pytest.fixture(scope="module")
def visits():
    data = sm.datasets.randhie.load_pandas().data[::10].reset_index(drop=True)
    health = np.select([data.hlthp == 1, data.hlthf == 1, data.hlthg == 1], [*"pfg"], "e")
    return data.assign(health=health, site=np.arange(len(data)) // 50, any=1 * (data.mdvis > 0))


@pytest.mark.parametrize("kind", ["nonrobust", "HC0"])
def test_statsmodels_has_the_same_tests_and_errors(visits, kind):
    formula, cov = "mdvis ~ health + lpi + disea", kind.replace("nonrobust", "model")
    fit = pirls.glm(formula, visits, "poisson")
    peer = smf.glm(formula, visits, family=sm.families.Poisson()).fit(cov_type=kind, tol=1e-12)
    test, expected = fit.wald_test("health", cov=cov), peer.wald_test(np.eye(6)[1:4], scalar=True)
    assert (test.test, test.df) == ("chi2", 3)
    assert_allclose([test.statistic, test.p_value], [expected.statistic, expected.pvalue], 1e-6)
    expected = peer.wald_test("lpi - 2 * disea = 0.1", scalar=True).statistic
    for hypothesis in {"lpi": 1, "disea": -2}, [0, 0, 0, 0, 1, -2]:
        assert_allclose(fit.wald_test(hypothesis, 0.1, cov=fit.cov(cov)).statistic, expected, 1e-6)
    errors = fit.predict(visits[:9], se=True, cov=cov).se
    assert_allclose(errors, peer.get_prediction(visits[:9]).se_mean, 1e-6)
    assert_allclose(fit.bic, peer.bic_llf)
    assert_allclose(fit.design(visits[:9]), peer.model.exog[:9])
    assert [*fit.design()] == peer.model.exog_names


def test_statsmodels_has_the_same_margins(visits):
    formula = "any ~ lpi + disea + idp"
    fit, peer = pirls.glm(formula, visits, "binomial"), smf.logit(formula, visits).fit(disp=0)
    slopes, mixed = peer.get_margeff(), peer.get_margeff(dummy=True)
    assert_allclose(fit.margins()[["effect", "se"]].T, [slopes.margeff, slopes.margeff_se], 1e-6)
    contrast = fit.margins({"idp": [0, 1]}).loc["idp", "1 - 0"]
    assert_allclose([contrast.effect, contrast.se], [mixed.margeff[2], mixed.margeff_se[2]], 1e-6)
    matrix = pirls.fit(peer.model.exog, visits["any"], "binomial")
    assert_allclose(matrix.margins().se, slopes.margeff_se, 1e-6)
    classes = visits.assign(y=np.minimum(visits.mdvis, 2))
    peer = smf.mnlogit("y ~ lpi + disea", classes).fit(disp=0).get_margeff()
    found = pirls.glm("y ~ lpi + disea", classes, "multinomial").margins()
    assert_allclose(
        found[["effect", "se"]].T, [peer.margeff.ravel(), peer.margeff_se.ravel()], 1e-5
    )


MODELS = {
    "weighted": ("y ~ log(z) * b + bs(x, df=4)", "poisson", {"weights": "k", "exposure": "z"}),
    "gamma": ("t ~ z + I(z**2) + C(b, Sum)", "gamma", {"link": "log"}),
    "zeros": ("n ~ z + b", "zero_inflated_poisson", {"formulas": {"zero": "z"}}),
    "ordinal": ("grade ~ z + b", "ordinal", {}),
    "smooth": ("y ~ s(z) + b", "poisson", {}),
}


@pytest.mark.parametrize("model", MODELS)
def test_margins_are_differences_of_predictions(outcomes, model):
    formula, family, keywords = MODELS[model]
    fit = pirls.glm(formula, outcomes, family, **keywords)

    def mean(**changes):
        weights = outcomes.k if "weights" in keywords else None
        return np.average(fit.predict(outcomes.assign(**changes)), 0, weights)

    found = fit.margins(["z", "b"])
    slope = (mean(z=outcomes.z + 1e-6) - mean(z=outcomes.z - 1e-6)) / 2e-6
    assert_allclose(found.effect["z"], slope, 1e-6)
    assert_allclose(found.effect["b"]["w - e"], mean(b="w") - mean(b="e"), 1e-9)
    assert_allclose(
        fit.margins("b", at={"z": 2}).effect["b"]["n - e"], mean(b="n", z=2) - mean(b="e", z=2)
    )


@pytest.mark.parametrize("family", ["ordinal", "zero_inflated_poisson"])
def test_the_errors_of_margins_follow_from_those_of_predictions(outcomes, family):
    """In one row, the error of a contrast under a covariance v v' is a difference of two errors."""
    fit = pirls.glm(f"{'grade' if family == 'ordinal' else 'n'} ~ x + c", outcomes, family)
    for v in np.eye(len(fit.coef)):
        rows, cov = {"x": [0.3, 0.3], "c": ["p", "q"]}, np.outer(v, v)
        first, second = fit.predict(rows, se=True, cov=cov).se
        found = fit.margins("c", rows, cov=cov).se.to_numpy()
        assert (
            np.minimum(abs(found - abs(second - first)), abs(found - first - second)).max() < 1e-12
        )


def test_margins_say_what_they_cannot_give(frame):
    for term in "I(z > 2)", "I(k * (k > 2))", "np.where(z > 2, 1, 0)", "z + np.floor(z)":
        with pytest.raises(pirls.ArgumentError, match="no slope"):
            pirls.glm(f"y ~ {term}", frame, "poisson").margins()
    hinge = pirls.glm("y ~ I((z - 2) * (z > 2))", frame)
    assert_allclose(hinge.margins().effect, hinge.coef[1] * np.mean(frame.z > 2))
    filled = pirls.glm("y ~ x.fillna(0)", frame.assign(x=frame.x.where(frame.flag)))
    assert_allclose(filled.margins().effect, filled.coef[1] * frame.flag.mean())
    empty = pirls.glm("y ~ b * c + x", frame[(frame.b != "w") | (frame.c != "q")], "poisson")
    with pytest.warns(pirls.AliasWarning, match="'b', 'c'"):
        assert empty.margins().effect.isna().tolist() == [False, False, True, True, False]
    absorbed = pirls.glm("y ~ x + c | b", frame, "poisson")
    with pytest.raises(pirls.ArgumentError, match="absorbed"):
        absorbed.margins()
    with pytest.raises(pirls.ArgumentError, match="absorbed"):
        pirls.glm("y ~ x:z | b[z]", frame).margins("z")
    with pytest.warns(pirls.AliasWarning):
        tied = pirls.glm("y ~ x + u + z | k", frame.assign(u=frame.x + frame.k))
    with pytest.warns(pirls.AliasWarning, match="effects of 'x', 'u'"):
        assert tied.margins().effect.isna().tolist() == [True, True, False]
    with pytest.raises(pirls.ArgumentError, match="aliased"):
        tied.wald_test({"x": 1})
    found = absorbed.margins(scale="link", groups="k")
    assert_allclose(found, absorbed.coef_table(groups="k"), 1e-8)


@pytest.mark.parametrize(
    ("formula", "family", "keywords"),
    [
        ("y ~ x + b", "poisson", {"exposure": "z"}),
        ("t ~ x + b", "gamma", {"link": "log", "weights": "k"}),
        ("n ~ x + b", "negative_binomial", {}),
        ("flag ~ x + b", "binomial", {"firth": True}),
        ("grade ~ x + b", "multinomial", {}),
        ("grade ~ x + b", "ordinal", {}),
        ("y ~ x + b | a + k", "quasipoisson", {}),
    ],
)
def test_drop1_equals_comparing_fits(outcomes, formula, family, keywords):
    fit = pirls.glm(formula, outcomes, family, **keywords)
    table = fit.drop1()
    assert [*table.index] == ["x", "b"]
    for term, without in ("x", formula.replace("x + ", "")), ("b", formula.replace(" + b", "")):
        test = pirls.compare(smaller := pirls.glm(without, outcomes, family, **keywords), fit)
        row = table.loc[term]
        assert_allclose(
            [row.df, row[test.test], row.p_value], [test.df, test.statistic, test.p_value], 1e-6
        )
        if "firth" not in keywords:
            assert_allclose([row.deviance, row.aic], [smaller.deviance, smaller.aic], 1e-7)


def test_drop1_keeps_rows_margins_and_multipliers(frame):
    frame.loc[frame.index[:30], "z"] = np.nan
    table = pirls.glm("y ~ x * c + z", frame, "poisson").drop1()
    assert [*table.index] == ["z", "x:c"]
    assert_allclose(table.deviance.z, pirls.glm("y ~ x * c", frame[30:], "poisson").deviance)
    smooth = pirls.glm("y ~ s(x) + s(z) + c", frame, "negative_binomial")
    table = smooth.drop1()
    assert_allclose(table.df, [*smooth.smooth_table().edf, 1], 1e-6)
    assert table.p_value["s(x)"] < 1e-20 < 0.01 < table.p_value["s(z)"]
    with pytest.raises(pirls.ArgumentError, match="drop1"):
        smooth.wald_test("s(x)")


@pytest.mark.parametrize(
    ("formula", "family"),
    [
        ("y ~ x + c", "poisson"),
        ("n ~ x + c", "negative_binomial"),
        ("y ~ x + c | b", "poisson"),
        ("n ~ x + c", "hurdle_poisson"),
    ],
)
def test_a_profile_limit_is_where_the_likelihood_ratio_is_critical(outcomes, formula, family):
    fit = pirls.glm(formula, outcomes[:80], family)
    for limit in fit.conf_int(0.9, method="profile", columns="x")[0]:
        held = pirls.glm(
            formula.replace("x + ", ""), outcomes[:80], family, offset=limit * outcomes.x[:80]
        )
        assert_allclose(2 * (fit.loglik - held.loglik), stats.chi2.ppf(0.9, 1), 1e-6)


def test_profiles_at_the_edges(frame):
    line = pirls.glm("z ~ x + b", frame)
    assert_allclose(line.conf_int(method="profile"), line.conf_int(), 1e-7)
    bounded = pirls.glm("y ~ x", frame, "poisson", lower={"x": 0.3})
    assert bounded.conf_int(method="profile")[1, 0] == 0.3
    frame["none"] = frame.y * (frame.c == "p")
    with pytest.warns(pirls.SeparationWarning):
        separated = pirls.glm("none ~ c", frame, "poisson")
    lower, upper = separated.conf_int(method="profile")[1]
    held = pirls.glm("none ~ 1", frame, "poisson", offset=upper * (frame.c == "q"))
    assert lower == -np.inf
    assert_allclose(held.deviance - separated.deviance, stats.chi2.ppf(0.95, 1), 1e-6)
    with pytest.raises(pirls.ArgumentError, match="infinite"):
        separated.wald_test("c")


def test_wald_tests_count_only_independent_hypotheses(frame):
    fit = pirls.glm("z ~ x + b", frame)
    exact = pirls.compare(pirls.glm("z ~ x", frame), fit)
    n, s, w = (f"b[T.{level}]" for level in "nsw")
    assert_allclose(fit.wald_test("b")[1:], exact[1:])
    assert_allclose(fit.wald_test([{n: 1}, {n: 1, s: -1}, {s: 2}, {w: 1}])[1:], exact[1:])
    with pytest.raises(pirls.DataError, match="contradict"):
        fit.wald_test([{n: 1}, {n: 1}], [0, 1])
    with pytest.raises(pirls.DataError, match="clusters"):
        fit.wald_test("b", groups="c")
    years = frame.assign(u=2000 + 10 * frame.x)
    raw = pirls.glm("z ~ u + I(u**2) + I(u**3)", years)
    assert_allclose(
        raw.wald_test(raw.names[1:]).statistic,
        pirls.compare(pirls.glm("z ~ 1", years), raw).statistic,
        1e-5,
    )
    rest = frame[(frame.b != "e") | (frame.c != "q")]
    cells = pirls.glm("z ~ b * c", rest)
    assert_allclose(
        cells.wald_test("b:c")[1:], pirls.compare(pirls.glm("z ~ b + c", rest), cells)[1:]
    )
    with pytest.raises(pirls.ArgumentError, match="tied"):
        cells.wald_test("c")


def test_a_large_factor_is_tested_without_its_matrix():
    rng = np.random.default_rng(0)
    data = {"g": rng.integers(0, 600, 6000), "x": rng.normal(size=6000), "y": rng.normal(size=6000)}
    fit = pirls.glm("y ~ x + C(g)", data)
    assert len(fit.eliminated)
    exact = pirls.compare(pirls.glm("y ~ x", data), fit)
    assert_allclose(fit.wald_test("C(g)")[1:], exact[1:])
    assert_allclose(fit.drop1().F["C(g)"], exact.statistic)
    some = ["x", "C(g)[T.3]", "C(g)[T.9]"]
    assert_allclose(fit.wald_test(some)[1:], fit.wald_test(some, cov=fit.cov(columns=some))[1:])
    assert_allclose(fit.margins()[["effect", "se"]], [[fit.coef[1], fit.se[1]]])
    assert_allclose(fit.predict(se=True, cov=fit.cov()).se, fit.predict(se=True).se)


def test_rows_in_batches_and_pickles_give_the_same(frame, tmp_path):
    frame.to_parquet(path := tmp_path / "rows.parquet")
    given = {"family": "poisson", "weights": "k", "exposure": "z"}
    whole = pirls.glm("y ~ scale(x) + b", frame, **given)
    streamed = pirls.glm("y ~ scale(x) + b", path, batch_rows=250, **given)
    for method in "drop1", "margins", "design", "calibration":
        assert_allclose(getattr(streamed, method)(), getattr(whole, method)(), 1e-6, 1e-12)
    assert_allclose(streamed.term("b"), whole.term("b"), 1e-7)
    assert_allclose(*(x.conf_int(method="profile", columns=1) for x in (streamed, whole)), 1e-7)
    assert_allclose(streamed.score(path), whole.score(frame))
    saved = pickle.loads(pickle.dumps(whole))
    assert_allclose(saved.margins(new=frame, weights="k"), whole.margins())
    assert saved.wald_test("b") == whole.wald_test("b")
    assert saved.score(frame) == whole.score(frame)
    with pytest.raises(pirls.ArgumentError, match="training data"):
        saved.drop1()


def test_a_penalty_that_has_changed_is_noticed(counts):
    fit = pirls.fit(*counts, "poisson", penalty=(penalty := np.array([0.0, 50, 50, 50])))
    assert_allclose(fit.drop1().df, fit.column_edf[1:])
    penalty *= 20
    with pytest.raises(pirls.DataError, match="changed"):
        fit.drop1()


def test_random_effects(outcomes):
    outcomes["g"] = np.arange(400) % 20
    outcomes["u"] = outcomes.t + outcomes.g % 3
    for response, family in ("n", "poisson"), ("u", "gaussian"):
        given = {"data": outcomes, "family": family, "select": "ml"}
        fit = pirls.glm(f"{response} ~ z + c + (1 | g)", **given)
        test = pirls.compare(pirls.glm(f"{response} ~ c + (1 | g)", **given), fit)
        assert_allclose(fit.drop1("z")[["df", "chi2"]], [[1, test.statistic]], 1e-5)
        limit = fit.conf_int(method="profile", columns="z")[0, 1]
        held = pirls.glm(f"{response} ~ c + (1 | g)", offset=limit * outcomes.z, **given)
        assert_allclose(2 * (fit.loglik - held.loglik), stats.chi2.ppf(0.95, 1), 1e-5)
        p, q = (fit.predict(outcomes.assign(c=c), random_effects=False).mean() for c in "pq")
        assert_allclose(fit.margins("c").effect, q - p)
        assert_allclose(fit.wald_test("z").p_value, fit.p_value[1])
        assert_allclose(fit.score(outcomes), np.mean(fit.residuals() ** 2))
    with pytest.raises(pirls.ArgumentError, match="REML"):
        pirls.glm("u ~ z + (1 | g)", outcomes).drop1()


def test_the_iterative_solver_solves_for_what_is_tested(frame):
    direct, fit = (
        pirls.glm("y ~ x + b", frame, "poisson", solver=x) for x in ("direct", "iterative")
    )
    assert_allclose(fit.wald_test("b")[1:], direct.wald_test("b")[1:], 1e-6)
    for method, argument in ("margins", None), ("term", "b"), ("score", frame):
        assert_allclose(getattr(fit, method)(argument), getattr(direct, method)(argument), 1e-5)
    with pytest.raises(pirls.ArgumentError, match="iterative"):
        fit.drop1()


@pytest.mark.parametrize("seed", [0, 1, 4])
def test_drop1_holds_a_tensor_that_is_straight_in_one_variable(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(size=(400, 3)), columns=[*"xzw"])
    data["y"] = np.sin(9 * data.x) * (1 + data.z) + 0.02 * rng.normal(size=400)
    fit = pirls.glm("y ~ w + te(x, z)", data)
    assert fit.smoothing[1] > 1e14 * fit.smoothing[0]
    assert fit.drop1("w").F["w"] == pytest.approx(fit.wald_test("w").statistic, abs=0.05)
