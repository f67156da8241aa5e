"""fit_many against a loop of single fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import SCALED_POISSON_BODY

import pirls


@pytest.fixture
def genes(counts):
    rng = np.random.default_rng(4)
    means = np.exp(counts[0] @ rng.uniform(0, 0.3, (4, 5)))
    return counts[0], rng.poisson(means * rng.gamma(3, 1 / 3, means.shape)).astype(float)


def assert_each_equal(many, singles):
    assert_array_equal(many.outcome, [fit.outcome for fit in singles])
    for name in ("coef", "se", "deviance", "dispersion", "theta", "df_test", "p_value"):
        expected = [getattr(fit, name) for fit in singles]
        assert_allclose(getattr(many, name), expected, 1e-7, 1e-9, err_msg=name)


FORMS = {
    "row-major": np.array,
    "column-major": np.asfortranarray,
    "strided": lambda Y: Y.repeat(2, axis=1)[:, ::2],
    "reversed": lambda Y: Y[::-1].copy()[::-1],
    "int32": lambda Y: Y.astype(np.int32),
    "uint16": lambda Y: Y.astype(np.uint16, "F"),
    "lists": np.ndarray.tolist,
    "sparse": sparse.csc_array,
    "pandas": lambda Y: pd.DataFrame(Y).astype({0: "Int64", 1: "float32"}),
    "polars": lambda Y: pytest.importorskip("polars").DataFrame(Y),
}


@pytest.mark.parametrize("form", FORMS)
def test_responses_weights_and_offsets_of_any_layout(genes, form):
    X, Y = genes
    weights, offset = np.roll(Y, 1, axis=0) % 3, np.asfortranarray(np.cos(Y[::-1]) / 4)
    many = pirls.fit_many(X, FORMS[form](Y), "poisson", weights=FORMS[form](weights), offset=offset)
    each = zip(Y.T, weights.T, offset.T, strict=True)
    assert_each_equal(many, [pirls.fit(X, y, "poisson", weights=w, offset=o) for y, w, o in each])


@pytest.mark.parametrize("family", ["gaussian", "quasipoisson", "negative_binomial"])
def test_shared_arguments(genes, family):
    X, Y = genes
    options = {"weights": pd.Series(1 + X[:, 1]), "offset": 0.5, "penalty": np.diag([0, 1, 2, 3])}
    many = pirls.fit_many(pirls.Data(X), Y, family, **options)
    assert_each_equal(many, [pirls.fit(X, y, family, **options) for y in Y.T])


def test_parameters_by_model(genes):
    X, Y = genes
    thetas = [1, 2, np.nan, 4, 5]
    many = pirls.fit_many(X, Y, "negative_binomial", params={"theta": thetas})
    families = [pirls.Family("negative_binomial", theta=theta) for theta in thetas]
    assert_each_equal(many, list(map(pirls.fit, [X] * 5, Y.T, families)))
    custom = pirls.Family.from_body(SCALED_POISSON_BODY, params={"unused": 0, "k": 1})
    many = pirls.fit_many(X, Y, custom, params={"k": np.arange(1, 6)})
    families = [custom.with_params(k=k) for k in range(1, 6)]
    assert_each_equal(many, list(map(pirls.fit, [X] * 5, Y.T, families)))


def test_names_tables_predictions_and_pickles(frame):
    X, Y = frame[["x", "b"]], frame[["y", "k"]]
    many = pickle.loads(pickle.dumps(pirls.fit_many(X, Y, "quasipoisson")))
    single = pirls.fit(X, Y.k, "quasipoisson")
    assert (many.models, many.names) == (["y", "k"], single.names)
    assert_allclose(many.coef_table(0.9).loc["k"], single.coef_table(0.9), 1e-7)
    assert_allclose(many.predict(X[:5])[1], single.predict(X[:5]), 1e-7)


def test_a_hopeless_model_is_named_and_spoils_no_other(genes):
    X, Y = genes
    Y = pd.DataFrame(Y, columns=[*"abcde"]).assign(c=0.0)
    with pytest.warns(pirls.SeparationWarning, match="Models with the outcome separation: 'c'"):
        many = pirls.fit_many(X, Y, "poisson")
    assert_allclose(many.coef[3], pirls.fit(X, Y.d, "poisson").coef, 1e-7)


def test_errors_name_the_model_or_the_column(frame):
    X, Y = frame[["x", "z"]].copy(), frame[["y", "k"]].copy()
    Y.loc["r7", "k"] = -1
    with pytest.raises(pirls.DataError, match=r"^model 'k', row 'r7': "):
        pirls.fit_many(X, Y, "poisson")
    X.loc["r9", "z"] = np.nan
    with pytest.raises(pirls.DataError, match=r"^row 'r9', column 'z': "):
        pirls.fit_many(X, Y.abs(), "poisson")


def test_wrong_shapes_and_names(genes):
    X, Y = genes
    shapes = [{"Y": Y.T}, {"Y": Y[:, 0]}, {"Y": Y[:, :0]}, {"weights": Y[:, :2]}, {"offset": Y[0]}]
    for wrong in (*shapes, {"params": {"theta": [1, 2]}}, {"params": {"nu": 1}}):
        with pytest.raises(pirls.ArgumentError, match="Fix: "):
            pirls.fit_many(X, **{"Y": Y, "family": "negative_binomial"} | wrong)


def test_progress_shows_and_stops(genes, capsys):
    pirls.fit_many(*genes, "poisson", progress=True)
    assert "5/5" in capsys.readouterr().err
    with pytest.raises(ZeroDivisionError):
        pirls.fit_many(*genes, "poisson", progress=lambda _: 1 / 0)


def test_model_labels_in_another_order_are_refused(counts):
    X, y = counts
    Y = pd.DataFrame({"a": y, "b": y[::-1]})
    theta, ones = pd.Series({"b": 5.0, "a": 1.0}), Y[["b", "a"]] * 0 + 1
    table = Y.assign(x=X[:, 1])
    for given in {"params": {"theta": theta}}, {"weights": ones}, {"offset": ones}:
        with pytest.raises(pirls.ArgumentError, match="models' labels in another order"):
            pirls.fit_many(X, Y, "negative_binomial", **given)
        with pytest.raises(pirls.ArgumentError, match="models' labels in another order"):
            pirls.glm_many("a + b ~ x", table, "negative_binomial", **given)
    fits = pirls.fit_many(X, Y, "negative_binomial", params={"theta": theta[["a", "b"]]})
    assert fits.theta.tolist() == [1, 5]
