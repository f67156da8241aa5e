"""Means and coefficients that the data do not determine, and what separation leaves alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.multiclass import OneVsRestClassifier

import pirls

pytestmark = pytest.mark.filterwarnings("error::pirls.AliasWarning")

CELLS = pd.DataFrame({"c": [*"ppqq"], "flag": [False, True] * 2}, index=[*"wxyz"])


def restored(model):
    return pickle.loads(pickle.dumps(model))


@pytest.fixture
def holed(frame):
    return frame[(frame.c == "p") | ~frame.flag]


@pytest.mark.parametrize("terms", ["c * C(flag)", "0 + c:C(flag)", "C(c, contr.sum) * C(flag)"])
def test_an_empty_cell_is_nan(holed, terms, tmp_path):
    expected = [*holed.groupby(["c", "flag"]).y.mean(), np.nan]
    holed.to_parquet(tmp_path / "data.parquet")
    fit = pirls.glm(f"y ~ {terms}", holed, "poisson")
    streamed = pirls.glm(f"y ~ {terms}", tmp_path / "data.parquet", "poisson", batch_rows=100)
    many = pirls.glm_many(f"k + y ~ {terms}", holed, "poisson")
    for model in fit, restored(fit), streamed:
        with pytest.warns(pirls.AliasWarning, match="empty cell.*: 'z'. They") as caught:
            means, se = model.predict(CELLS, se=True)
        assert caught[0].filename == __file__
        assert_allclose(means, expected)
        assert np.isnan(se).tolist() == [False, False, False, True]
        assert_allclose(model.predict(CELLS[:3]), expected[:3])
    for model in many, restored(many):
        with pytest.warns(pirls.AliasWarning, match="'z'"):
            assert_allclose([model.predict(CELLS)[1], model.predict(CELLS, -1)], [expected] * 2)


def test_a_level_of_no_weight_is_nan(frame):
    fit = pirls.glm("y ~ a + s(x)", frame, "poisson", weights=1.0 * (frame.a != "low"))
    with pytest.warns(pirls.AliasWarning):
        assert (np.isnan(fit.predict()) == (frame.a == "low")).all()
    with pytest.warns(pirls.AliasWarning):
        assert (np.isnan(fit.residuals("response")) == (frame.a == "low")).all()
    assert np.isfinite(fit.term("s(x)")).all(axis=None)
    assert len(fit.plot().axes) == 4


def test_it_is_nan_only_for_the_model_without_the_rows(frame):
    weights = np.column_stack([np.ones(400), frame.b != "w"])
    many = pirls.glm_many("k + y ~ b", frame, "poisson", weights=weights)
    with pytest.warns(pirls.AliasWarning):
        means = many.predict({"b": ["w"]})
    assert_allclose(means[:, 0], [frame.k[frame.b == "w"].mean(), np.nan])


def test_an_estimator_does_not_guess(frame):
    X = np.column_stack([frame.x, np.zeros(400)])
    new = [[1, 0], [1, 1]]
    regressor, classifier = pirls.GLMRegressor().fit(X, frame.y), pirls.GLMClassifier()
    with pytest.warns(pirls.AliasWarning):
        assert_allclose(regressor.predict(new), [pirls.glm("y ~ x", frame).coef.sum(), np.nan])
    with pytest.warns(pirls.AliasWarning):
        assert np.isnan(classifier.fit(X, frame.flag).predict_proba(new)[:, 0]).tolist() == [0, 1]
    for common in False, True:
        classifier.fit(X, frame.flag, np.where(frame.flag == common, 9.0, 1))
        with pytest.warns(pirls.AliasWarning) as caught:
            assert classifier.predict(new)[1] == common
        assert "commoner" in str(caught[-1].message)


def test_a_tied_coefficient_is_named(frame, tmp_path):
    frame["distance"] = frame.b.map({"n": 1.0, "e": 4.0, "s": 2.5, "w": 7.0})
    frame.to_parquet(tmp_path / "data.parquet")
    X = frame[["x", "distance"]].assign(two=2.0, rest=9 - frame.distance)
    for call in (
        lambda: pirls.glm("y ~ x + distance + b", frame),
        lambda: pirls.glm("y ~ x + distance + C(b, contr.sum)", frame),
        lambda: pirls.glm("y ~ x + distance + b", tmp_path / "data.parquet", batch_rows=150),
        lambda: pirls.fit(X, frame.y),
    ):
        with pytest.warns(pirls.AliasWarning, match="coefficients of 'distance': "):
            fit = call()
        assert fit.tied == restored(fit).tied == ["distance"]
        assert "not determined by the data: distance\n" in str(fit.summary())
    with pytest.warns(pirls.AliasWarning, match="coefficients of 'distance': "):
        pirls.glm_many("y + k ~ x + distance + b", frame)
    assert pirls.glm("y ~ x + b + distance", frame).tied == []
    assert pirls.fit(frame[["x", "b", "c"]], frame.y).tied == []
    assert not issubclass(pirls.AliasWarning, pirls.FitWarning)


@pytest.mark.parametrize("level", ["low", "high"])
def test_separation_spoils_only_its_own_level(frame, level):
    frame.loc[frame.a == level, "y"] = 0
    others = (frame.a != level).to_numpy()
    with pytest.warns(pirls.SeparationWarning):
        fit = pirls.glm("y ~ x + a", frame, "poisson")
        many = pirls.glm_many("y ~ x + a", frame, "poisson")
    rest = pirls.glm("y ~ x + a", frame[others], "poisson")
    assert_allclose(fit.predict(frame[others], se=True), rest.predict(se=True), 1e-7)
    assert_allclose(fit.leverage()[others], rest.leverage(), 1e-7)
    assert_allclose(fit.residuals()[others], rest.residuals(), 1e-7)
    for cov in None, "HC0", "HC3":
        assert_allclose(*(each.coef_table(cov=cov).loc["x"] for each in (fit, rest)), 1e-7)
    assert_allclose(restored(many).predict(frame)[0], fit.predict(), 1e-7)
    assert (fit.predict()[~others] == 0).all()
    assert len(fit.plot().axes[0].collections[0].get_offsets()) == others.sum()


def test_an_exposure_of_zero(frame, tmp_path):
    frame.loc[frame.index[:20], ["z", "y"]] = 0
    fit = pirls.glm("y ~ x", frame, "poisson", offset="log(z)", weights=1.0 * (frame.z > 0))
    rest = pirls.glm("y ~ x", frame[20:], "poisson", offset="log(z)")
    assert_allclose(
        [*fit.coef, fit.aic, fit.null_deviance], [*rest.coef, rest.aic, rest.null_deviance]
    )
    assert_allclose(fit.cov("HC0"), rest.cov("HC0"))
    frame.to_parquet(path := tmp_path / "data.parquet")
    streamed = pirls.glm("y ~ x", path, "poisson", offset="log(z)", weights="z > 0", batch_rows=150)
    assert_allclose(streamed.coef, rest.coef)
    expected = np.concatenate([np.zeros(20), rest.predict()])
    many = pirls.glm_many("y ~ x + offset(log(z))", frame[20:], "poisson")
    path = pirls.glm_path("y ~ x + offset(log(z))", frame[20:], "poisson", lambdas=[0])
    for means in fit.predict(), rest.predict(frame), many.predict(frame, 0), path.predict(frame, 0):
        assert_allclose(means, expected, 1e-6)


def test_the_estimators_speak_of_separation_in_their_own_terms():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    with pytest.warns(pirls.SeparationWarning, match="Set `alpha`"):
        model = OneVsRestClassifier(pirls.GLMClassifier())
        model.fit(8 * np.eye(3)[y] + rng.normal(size=(60, 3)), y)
    assert_allclose(model.predict_proba(2 + 2 * rng.normal(size=(200, 3))).sum(axis=1), 1)


def test_an_estimators_mean_outside_the_familys_range_is_not_silent(frame):
    model = pirls.GLMRegressor("gamma", "inverse").fit(frame[["x"]].to_numpy(), frame.y + 1)
    with pytest.warns(UserWarning, match="1 of the 2 predicted means outside.*link='log'"):
        model.predict([[0], [50]])


def test_a_path_leaves_an_empty_cell_open_only_without_a_penalty(holed):
    path = pirls.glm_path("y ~ c * C(flag)", holed, "poisson", lambdas=[0.01, 0])
    assert np.isfinite(path.predict(CELLS, 0)).all()
    for model in path, restored(path):
        with pytest.warns(pirls.AliasWarning):
            means = model.predict(CELLS, 1)
        assert_allclose(means, [*holed.groupby(["c", "flag"]).y.mean(), np.nan], 1e-7)
