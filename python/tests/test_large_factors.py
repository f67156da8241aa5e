"""Fits that eliminate a factor, and how they are presented."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import pirls

LEVELS = 40_000


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    zip_code = np.arange(2 * LEVELS) // 2
    x, u, noise = random.normal(size=(3, len(zip_code)))
    y = x - u + random.normal(size=LEVELS)[zip_code] + noise
    return pd.DataFrame({"y": y, "x": x, "u": u, "zip": pd.Categorical(zip_code)})


@pytest.fixture(scope="module")
def fit(table):
    return pirls.glm("y ~ x + zip + u", table)


def within(table):
    """Pairs of rows, less their means."""
    values = table[["x", "u", "y"]].to_numpy().reshape(-1, 2, 3)
    centred = (values - values.mean(axis=1, keepdims=True)).reshape(-1, 3)
    return centred[:, :2], centred[:, 2]


def test_the_covariance_is_formed_for_chosen_columns(table, fit):
    X, y = within(table)
    assert fit.eliminated == range(2, LEVELS + 1)
    assert_allclose(fit.coef[[1, -1]], np.linalg.lstsq(X, y, rcond=None)[0])
    expected = fit.dispersion * np.linalg.inv(X.T @ X)
    for columns in ["x", "u"], [1, -1], np.isin(np.arange(LEVELS + 2), [1, LEVELS + 1]):
        assert_allclose(fit.cov(columns=columns), expected)
    assert_allclose(fit.cov(columns=["zip[T.7]", "u"]).diagonal(), fit.se[[8, -1]] ** 2)
    assert fit.cov(columns=[]).shape == (0, 0)
    for kind, columns in ("model", None), ("model", "zip"), ("HC1", None):
        with pytest.raises(pirls.LimitError, match=r"columns would take 12\.8 GB"):
            fit.cov(kind, columns=columns)
    for wrong in "w", [LEVELS + 2], [0.5], [True], [[1]], ["x", "x"]:
        with pytest.raises(pirls.ArgumentError, match="`columns`"):
            fit.cov(columns=wrong)


def test_tables_take_a_covariance_of_the_chosen_columns(fit):
    names = ["u", "x"]
    cov = 4 * fit.cov(columns=names)
    for given in cov, pd.DataFrame(cov, names, names).iloc[::-1, ::-1]:
        table = fit.coef_table(cov=given, columns=names)
        assert list(table.index) == names
        assert_allclose(table.se, 2 * fit.se[[-1, 1]])
    assert_array_equal(fit.conf_int(columns="zip"), fit.conf_int()[2:-1])
    with pytest.raises(pirls.ArgumentError, match="leaves out 'Intercept'"):
        fit.summary(cov=pd.DataFrame(cov, names, names))


def test_a_summary_gives_the_factor_one_line(fit):
    lines = repr(fit.summary()).splitlines()
    assert len(lines) < 30
    assert [line.split()[0] for line in lines[5:8]] == ["Intercept", "x", "u"]
    assert any(line.startswith(f"zip: {LEVELS - 1} coefficients, quartiles") for line in lines)
    assert "zip[T.3]" in repr(fit.summary(columns=slice(5)))


def test_a_pickle_is_linear_in_the_levels(table, fit):
    saved = pickle.dumps(fit)
    assert len(saved) < 200 * LEVELS
    restored = pickle.loads(saved)
    assert_array_equal(restored.cov(columns=[1, 9]), fit.cov(columns=[1, 9]))
    assert_array_equal(restored.predict(table[:9]), fit.predict(table[:9]))


def test_a_penalty_needs_no_matrix_of_all_the_columns(table):
    S = pd.DataFrame([[900, 100], [100, 50.0]], ["u", "x"], ["u", "x"])
    X, y = within(table)
    expected = np.linalg.solve(X.T @ X + S.to_numpy()[::-1, ::-1], X.T @ y)
    assert_allclose(pirls.glm("y ~ x + zip + u", table, penalty=S).coef[[1, -1]], expected)
    shrunk = pirls.glm("y ~ 0 + zip", table, penalty={"zip": 3.0, "zip[0]": 0})
    assert_allclose(
        shrunk.coef, table.y.to_numpy().reshape(-1, 2).sum(axis=1) / [2, *[5] * (LEVELS - 1)]
    )
    assert shrunk.edf == pytest.approx(1 + 0.4 * (LEVELS - 1))
    sparse = scipy.sparse.diags_array([np.ones(LEVELS), np.ones(LEVELS - 1)], offsets=[0, 1])
    with pytest.raises(pirls.LimitError, match=r"12\.8 GB"):
        pirls.glm("y ~ zip", table, penalty=sparse + sparse.T)


def test_a_number_or_a_vector_is_a_diagonal(table):
    X, y = table[:50].assign(one=1.0)[["one", "x", "u"]], table.y[:50]
    S = np.diag([0, 7.0, 7.0])
    expected = pirls.fit(X, y, penalty=S).coef
    for given in 7, [0, 7, 7], {"x": 7, "u": 7}, scipy.sparse.csr_array(S), S.tolist():
        assert_array_equal(pirls.fit(X, y, penalty=given).coef, expected)
        assert_allclose(pirls.fit_many(X, y.to_frame(), penalty=given).coef[0], expected)
    S[0, 0], S[1, 2], S[2, 1] = 2, 1, 1
    sparse = pirls.fit(X, y, penalty=scipy.sparse.coo_array(S))
    assert_array_equal(sparse.coef, pirls.fit(X, y, penalty=S).coef)
    with pytest.raises(pirls.DataError, match=r"'u'.*-1 on its diagonal"):
        pirls.fit(X, y, penalty={"u": -1})


def test_what_cannot_eliminate_is_refused_with_its_size(table):
    with pytest.raises(pirls.LimitError, match=r"zip.*with Firth's penalty.*12\.8 GB"):
        pirls.glm("I(y > 0) ~ zip", table, "binomial", firth=True)
    with pytest.raises(pirls.LimitError, match="with many responses"):
        pirls.fit_many(table[["x", "zip"]], table[["y"]])


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning")
def test_rounding_does_not_choose_the_sign_of_an_infinite_coefficient():
    """A fleet's last aircraft is aliased. If it is never late, its like may go either way."""
    random = np.random.default_rng(0)
    plane = np.repeat(np.arange(300), 6)
    late = (random.random(len(plane)) < 0.3) & (plane % 30 != 29)
    flights = pd.DataFrame(
        {"late": late, "x": random.normal(size=len(plane)), "fleet": plane // 30, "plane": plane}
    )
    fits = [
        pirls.glm(
            "late ~ x + C(fleet) + C(plane)", flights.sample(frac=1, random_state=k), "binomial"
        )
        for k in range(3)
    ]
    assert np.isinf(fits[0].coef).sum() > 250
    for other in fits[1:]:
        assert_allclose(other.coef, fits[0].coef, rtol=1e-6)


@pytest.mark.parametrize("level", [int, "{}]:h[".format, lambda k: k / 4])
def test_a_column_of_a_wide_term_is_found_by_its_name(level):
    random = np.random.default_rng(0)
    g = pd.Categorical([level(k // 4) for k in range(4 * 2100)])
    frame = pd.DataFrame({"y": random.normal(size=len(g)), "g": g, "h": ["a", "b:"] * 4200})
    for formula in "y ~ g", "y ~ 0 + g:h":
        fit = pirls.glm(formula, frame)
        chosen = [len(fit.coef) - 1, 1, 1234]
        names = [fit.names[j] for j in chosen]
        assert_array_equal(fit.conf_int(columns=names), fit.conf_int()[chosen])
        for wrong in names[0][:-1], names[0].replace("[", "[0", 1), names[1].replace("]", " ]", 1):
            with pytest.raises(pirls.ArgumentError, match="`columns`"):
                fit.cov(columns=wrong)


@pytest.mark.parametrize("terms", ["zip * g", "zip:g"])
def test_a_large_factor_beside_its_interaction_fits_the_means_of_the_cells(terms):
    k = np.arange(160_000)
    data = {"zip": pd.Categorical(k // 4), "g": pd.Categorical(k % 2), "y": np.sin(k)}
    means = data["y"].reshape(-1, 2, 2).mean(axis=1).repeat(2, axis=0).ravel()
    np.testing.assert_allclose(pirls.glm(f"y ~ {terms}", data).predict(), means, atol=1e-9)
