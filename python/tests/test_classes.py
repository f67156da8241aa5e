"""Multinomial and ordinal fits, and multinomial paths."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special
from support import assert_same_fit

import pirls

GRADES = ["poor", "fair", "good"]


def test_two_classes_are_a_binomial_model(outcomes):
    binomial = pirls.glm("c ~ x + a", outcomes, "binomial")
    fit = pirls.glm("c ~ x + a", outcomes, "multinomial")
    assert (fit.classes, {*fit.predictor}) == (["p", "q"], {"q"})
    assert_allclose([fit.coef, fit.se], [binomial.coef, binomial.se], rtol=1e-8)
    values, se = fit.predict(outcomes, se=True)
    assert_allclose([values[:, 1], se[:, 0]], binomial.predict(se=True), rtol=1e-8)
    ordinal = pirls.glm("flag ~ x", outcomes, "ordinal", "probit")
    assert ordinal.names == ["x", "False|True"]
    assert_allclose(
        ordinal.coef[::-1] * [-1, 1],
        pirls.glm("flag ~ x", outcomes, "binomial", "probit").coef,
        rtol=1e-8,
    )


@pytest.mark.parametrize("family", ["multinomial", "ordinal"])
def test_classes_as_users_hold_them(outcomes, family):
    expected = pirls.glm("grade ~ x", outcomes, family)
    assert expected.classes == GRADES
    codes = outcomes.grade.cat.codes
    spare = outcomes.grade.cat.set_categories(["none", *GRADES])
    X = np.column_stack([np.ones(400), outcomes.x])[:, int(family == "ordinal") :]
    for y in codes * 5 - 1, codes.astype(float), codes.astype("Int64"), spare:
        assert_same_fit(pirls.glm("g ~ x", outcomes.assign(g=y), family), expected)
        assert_same_fit(pirls.fit(X, y, family), expected)
    assert_same_fit(pirls.fit(X, codes.tolist(), family), expected)
    text = outcomes.astype({"grade": str})
    assert_same_fit(pirls.glm("C(grade, levels=GRADES) ~ x", text, family), expected)
    gappy = pirls.glm("g ~ x", outcomes.assign(g=codes.mask(outcomes.k == 1)), family)
    assert gappy.dropped == (outcomes.k == 1).sum()
    assert gappy.names[-1] == "1|2" if family == "ordinal" else gappy.predictor[-1] == "2"


def test_an_order_must_have_been_given(outcomes, tmp_path):
    ordered = outcomes.assign(b=pd.Categorical(outcomes.b, ordered=True))
    assert pirls.glm("b ~ x", ordered, "ordinal").classes == [*"ensw"]
    for k, lacking in enumerate(["poor", "good"]):
        part = outcomes.assign(grade=outcomes.grade.cat.remove_categories(lacking))
        part.to_parquet(tmp_path / f"{k}.parquet")
    with pytest.raises(pirls.DataError, match="no order"):
        pirls.glm("grade ~ x", tmp_path, "ordinal", batch_rows=400)
    assert pirls.glm("C(grade, levels=GRADES) ~ x", tmp_path, "ordinal").classes == GRADES


def test_probabilities_are_rows_by_classes(outcomes):
    fit = pickle.loads(pickle.dumps(pirls.glm("b ~ x + c", outcomes, "multinomial")))
    assert (fit.classes, fit.predictor[::3]) == ([*"ensw"], [*"nsw"])
    new = outcomes.assign(x=outcomes.x.mask(outcomes.k == 1))
    eta = np.column_stack([np.ones(400), new.x, new.c == "q"]) @ fit.coef.reshape(3, 3).T
    eta[new.x.isna()] = np.nan
    assert_allclose(fit.predict(new, scale="link"), eta)
    assert_allclose(fit.predict(new, scale="link", predictor="s"), eta[:, 1])
    assert_allclose(fit.predict(new), special.softmax(np.pad(eta, [(0, 0), (1, 0)]), axis=1))
    assert fit.predict(new, scale="link", se=True).se.shape == (400, 3)
    assert fit.predict(new[new.x.isna()], se=True).se.shape == (new.x.isna().sum(), 4)
    assert "s against e:" in str(fit.summary())


def test_a_class_may_have_its_own_formula(outcomes):
    plain = pirls.glm("grade ~ x", outcomes, "multinomial", formulas={"fair": "z"})
    assert plain.names == ["Intercept", "z", "Intercept", "x"]
    formulas = {"fair": "z + offset(z)", "good": "x + offset(2 * x)"}
    moved = pirls.glm("grade ~ 1", outcomes, "multinomial", formulas=formulas)
    assert_allclose(moved.coef, plain.coef - [0, 1, 0, 2], atol=1e-8)
    assert_allclose(moved.predict(outcomes), plain.predict(), rtol=1e-8)


def test_thresholds_stand_in_for_the_intercept(outcomes):
    fit = pirls.glm("grade ~ c + x", outcomes, "ordinal")
    assert fit.names == ["c[T.q]", "x", "poor|fair", "fair|good"]
    assert fit.predictor == ["mu", "mu", "threshold", "threshold"]
    assert_same_fit(pirls.glm("grade ~ 0 + c + x", outcomes, "ordinal"), fit)
    ones = pirls.fit(
        np.column_stack([np.ones(400), outcomes.c == "q", outcomes.x]), outcomes.grade, "ordinal"
    )
    assert_allclose(ones.coef, [np.nan, *fit.coef])
    below = special.expit(fit.coef[2:] - fit.predict(scale="link")[:, None])
    assert_allclose(fit.predict().cumsum(axis=1)[:, :2], below)
    null = pirls.glm("grade ~ 1", outcomes, "ordinal")
    shares = outcomes.grade.value_counts(normalize=True, sort=False)
    assert_allclose(null.predict(outcomes[:1])[0], shares)
    assert pirls.compare(null, fit).df == 2
    assert "poor < fair < good" in str(fit.summary())
    ridge = pirls.glm("grade ~ c + x", outcomes, "ordinal", penalty=1e12)
    assert_allclose(ridge.coef, [0, 0, *null.coef], atol=1e-8)


def test_a_class_that_a_level_never_takes_is_named(outcomes):
    data = outcomes[(outcomes.b != "s") | (outcomes.c != "q")]
    with pytest.warns(pirls.SeparationWarning, match=r"'s:c\[T.q\]'.*class `s`"):
        fit = pirls.glm("b ~ c", data, "multinomial")
    shares = pd.crosstab(data.c, data.b, normalize="index")
    assert_allclose(fit.predict({"c": ["p", "q"]}), shares, atol=1e-8)


@pytest.mark.parametrize("ratio", [0, 1])
def test_a_path_meets_its_optimality_conditions(outcomes, ratio):
    X = np.column_stack([np.ones(400), outcomes.x, outcomes.z])
    options = {"lambdas": [0.05, 0.01], "l1_ratio": ratio, "folds": outcomes.k}
    path = pickle.loads(
        pickle.dumps(pirls.glm_path("grade ~ x + z", outcomes, "multinomial", **options))
    )
    assert (path.classes, path.predictor[::3], path.names[3:6]) == (
        GRADES,
        GRADES,
        ["Intercept", "x", "z"],
    )
    assert_allclose(pirls.fit_path(X, outcomes.grade, "multinomial", **options).coef, path.coef)
    seen = pd.get_dummies(outcomes.grade).to_numpy()
    for k, size in enumerate(path.lambdas):
        coef, chances = path.coef[k].reshape(3, 3), path.predict(outcomes)[k]
        assert_allclose(chances, special.softmax(X @ coef.T, axis=1))
        slope = ((seen - chances).T @ X / 400 - size * (1 - ratio) * coef)[:, 1:]
        held = coef[:, 1:] == 0
        assert_allclose(slope[~held], size * ratio * np.sign(coef[:, 1:][~held]), atol=1e-7)
        assert (np.abs(slope[held]) <= size).all()
    held_out = 0
    for fold in range(1, 5):
        rest, test = outcomes[outcomes.k != fold], (outcomes.k == fold).to_numpy()
        own = pirls.glm_path("grade ~ x + z", rest, "multinomial", **options | {"folds": None})
        held_out -= 2 * np.log(own.predict(outcomes[test], 1)[seen[test]]).sum()
    assert_allclose(path.cv_deviance[1], held_out / 400, rtol=1e-6)


WRONG = {
    "no order": lambda d: pirls.glm("b ~ x", d, "ordinal"),
    "which have no order": lambda d: pirls.fit(d[["x"]], d.b.to_numpy(), "ordinal"),
    "two or more": lambda d: pirls.glm("c ~ x", d[d.c == "p"], "multinomial"),
    "256": lambda d: pirls.glm("x ~ z", d, "multinomial"),
    "which class": lambda d: pirls.glm("b ~ x", d, "multinomial", offset="z"),
    "which class it": lambda d: pirls.glm("b ~ x + offset(z)", d, "multinomial"),
    "choose from 'n'": lambda d: pirls.glm("b ~ x", d, "multinomial", formulas={"e": "z"}),
    "'threshold'": lambda d: pirls.glm("k ~ x", d, "ordinal", formulas={"threshold": "z"}),
    "'e', 'n', 's', 'w'": lambda d: pirls.glm("b ~ x", d.astype({"b": "category"}), "ordinal"),
    "row 'r0'.*missing": lambda d: pirls.fit(d[["x"]], d.k.shift(), "multinomial"),
    "shape": lambda d: pirls.fit(d[["x"]], np.eye(400, 3), "multinomial"),
}


@pytest.mark.parametrize("cause", WRONG)
def test_a_wrong_call_names_its_cause(outcomes, cause):
    with pytest.raises(pirls.Error, match=cause):
        WRONG[cause](outcomes)
