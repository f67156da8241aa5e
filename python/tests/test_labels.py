"""What carries labels is matched by them, or refused."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import assert_same_fit

import pirls

OTHER_LABELS = {
    "shuffled": lambda column: column.sort_values(),
    "shifted": lambda column: column.set_axis(column.index + 1),
    "disjoint": lambda column: column.set_axis(column.index + 1000),
    "reset": lambda column: column.reset_index(drop=True),
}


@pytest.fixture
def data(frame):
    return frame.set_axis(np.arange(len(frame)) * 2).assign(one=1.0, firm=np.arange(400) // 10)


@pytest.mark.parametrize("relabel", OTHER_LABELS.values(), ids=OTHER_LABELS)
def test_a_series_with_other_row_labels_is_refused(data, relabel, tmp_path):
    other, X = relabel(data.z), data[["one", "x"]]
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    for call in (
        lambda: pirls.fit(X, other),
        lambda: pirls.fit(pirls.Data(X), other),
        lambda: pirls.fit(X.to_numpy(), data.y, weights=other),
        lambda: pirls.fit(X.to_numpy(), data.y.to_numpy(), weights=data.k, offset=other),
        lambda: pirls.fit(mapped, data.y, offset=other, batch_rows=100),
        lambda: pirls.fit(X.to_numpy(), data.y).cov("cluster", groups=other),
        lambda: pirls.fit(X.to_numpy(), data.y).predict(X, offset=other),
        lambda: pirls.fit_path(X.to_numpy(), data.y, weights=other),
        lambda: pirls.fit_path(X.to_numpy(), data.y, folds=other),
        lambda: pirls.fit_many(X.to_numpy(), data[["y", "k"]], weights=other),
        lambda: pirls.glm("y ~ x", data, weights=other),
        lambda: pirls.glm("y ~ x", data).predict(data, offset=other),
        lambda: pirls.glm_path("y ~ x", data, folds=other),
        lambda: pirls.glm_many("y + k ~ x", data, offset=other.to_frame()),
    ):
        with pytest.raises(pirls.ArgumentError, match=r"row labels.*to_numpy"):
            call()


def test_default_labels_say_nothing_of_strings(frame):
    fit = pirls.glm("y ~ x", frame, weights=frame.z.reset_index(drop=True))
    assert_same_fit(fit, pirls.glm("y ~ x", frame, weights="z"))


def test_the_estimators_refuse_shuffled_rows_but_not_reset_ones(data):
    X = data[["x", "z"]]
    with pytest.raises(pirls.ArgumentError, match="another order"):
        pirls.GLMRegressor().fit(X, data.y.sort_values())
    with pytest.raises(pirls.ArgumentError, match="another order"):
        pirls.GLMClassifier().fit(X.to_numpy(), data.flag, data.z.sort_values())
    model = pirls.GLMRegressor().fit(X.reset_index(drop=True), data.y)
    assert_allclose(model.coef_, pirls.glm("y ~ x + z", data).coef[1:])


@pytest.mark.parametrize("repeated", [False, True])
def test_groups_after_dropped_rows(data, repeated):
    data.loc[[6, 100], "x"] = np.nan
    data = data.set_axis(data.index // 8) if repeated else data
    fit, complete = pirls.glm("y ~ x", data, "poisson"), data.dropna()
    expected = pirls.glm("y ~ x", complete, "poisson").cov("cluster", groups="firm")
    for groups in "firm", data.firm, complete.firm, list(complete.firm), pd.Index(data.firm):
        assert_allclose(fit.cov("cluster", groups=groups), expected)
    for groups in complete.sort_values("z").firm, data.sort_values("z").firm, data.firm[2:]:
        with pytest.raises(pirls.ArgumentError, match="row labels"):
            fit.cov("cluster", groups=groups)
        with pytest.raises(pirls.ArgumentError, match="row labels"):
            pirls.glm_path("y ~ x", data, folds=groups)


def test_penalties_go_by_name(data):
    X, names = data[["one", "x", "z"]], ["one", "x", "z"]
    S = pd.DataFrame([[0, 0, 0], [0, 900, 100], [0, 100, 50.0]], names, names)
    expected = pirls.fit(X, data.y, penalty=S.to_numpy())
    reverse = S.iloc[::-1, ::-1]
    unlabelled_rows = reverse.reset_index(drop=True)
    for given in (
        *(reverse, S.iloc[::-1], S.iloc[1:, [2, 1]], unlabelled_rows),
        *(pytest.importorskip("polars").from_pandas(reverse), pd.DataFrame(S.to_numpy())),
    ):
        assert_same_fit(pirls.fit(X, data.y, penalty=given), expected)
    assert_same_fit(pirls.fit(X.to_numpy(), data.y, penalty=S), expected)
    assert_allclose(pirls.fit_many(X, data[["y"]], penalty=reverse).coef[0], expected.coef)
    selected = [pirls.fit(X, data.y, penalties=[each]) for each in (reverse, S.to_numpy())]
    assert_same_fit(*selected)
    for wrong in S.rename(columns={"z": "w"}), S.iloc[1:, :2], S.iloc[[0, 1, 1], [0, 1, 1]]:
        with pytest.raises(pirls.ArgumentError, match="`penalty`"):
            pirls.fit(X, data.y, penalty=wrong)
    with pytest.raises(pirls.ArgumentError, match="`penalty`"):
        pirls.fit(X.to_numpy(), data.y, penalty=S.iloc[::-1])


def test_a_covariance_goes_by_name(data):
    fit = pirls.glm("y ~ x + b", data, "poisson")
    cov = pd.DataFrame(fit.cov("HC0"), fit.names, fit.names)
    for given in cov.iloc[::-1, ::-1], cov.iloc[:, ::-1]:
        assert_allclose(fit.coef_table(cov=given), fit.coef_table(cov="HC0"))
    with pytest.raises(pirls.ArgumentError, match="all the columns"):
        fit.conf_int(cov=cov.iloc[1:, 1:])


def test_series_of_bounds_go_by_labels_of_any_type(data):
    X = data[["one", "x", "z"]].set_axis([2, 0, 1], axis=1)
    for upper in pd.Series([0.5, 9, 99]), pd.Series({1: 9, 0: 0.5}), {0: 0.5}:
        assert pirls.fit(X, data.y, upper=upper).at_bound.tolist() == [0, 1, 0]
    assert pirls.glm("y ~ x + z", data, upper=pd.Series([99, 0.5, 9])).coef[1] == 0.5
    for wrong in pd.Series([99, 0.5, 9]).sort_values(), pd.Series([1, 2], ["x", "x"]):
        with pytest.raises(pirls.ArgumentError, match="`upper`"):
            pirls.glm("y ~ x + z", data, upper=wrong)


def test_the_labels_of_models_must_agree(data):
    X, Y = data[["one", "x"]], data[["y", "k"]]
    with pytest.raises(pirls.ArgumentError, match="models' labels: 'k' in place of 'y'"):
        pirls.fit_many(X, Y, weights=data[["k", "z"]])
    with pytest.raises(pirls.ArgumentError, match="models' labels in another order"):
        pirls.fit_many(X, Y.to_numpy(), weights=Y + 1, offset=Y[["k", "y"]])


def test_new_columns_go_by_name(data):
    X, Y = data[["x", "b", "z"]], data[["y", "k"]]
    for fit in pirls.fit(X, data.y), pirls.fit_many(X, Y), pirls.fit_path(X, data.y):
        assert_allclose(fit.predict(X[["z", "x", "b"]]), fit.predict(X))
        with pytest.raises(pirls.ArgumentError, match="gives the columns"):
            fit.predict(pirls.Data(X[["z", "x", "b"]]))


def test_arguments_of_the_wrong_kind_get_our_errors(data):
    fit = pirls.glm("y ~ b", data)
    wrong_groups = ["a", "absent"], [data.a] * 9, [], np.ones((400, 2)), 3, {1, 2}
    for call in (
        *(lambda each=each: fit.cov("cluster", groups=each) for each in wrong_groups),
        lambda: fit.term("absent"),
        lambda: fit.conf_int("95%"),
        lambda: pirls.glm("y ~ x", data, tolerance="small"),
        lambda: pirls.glm("y ~ x", data, penalties=1),
        lambda: pirls.glm("y ~ x", data, lower={"x": "none"}),
        lambda: pirls.glm_path("y ~ x", data, l1_ratio=[0.5, 1]),
        lambda: pirls.glm_path("y ~ x", data, folds=2.5),
        lambda: pirls.glm_path("y ~ x", data, folds=2, seed=None),
        lambda: pirls.glm_many("y ~ x", data, "negative_binomial", params=[1, 2]),
        lambda: pirls.GLMRegressor(alpha=[1, 2]).fit(data[["x"]], data.y),
    ):
        with pytest.raises(pirls.Error, match="Fix: "):
            call()
