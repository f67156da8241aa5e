"""Paths and many fits from formulas, against the same from matrices and single fits."""

import formulaic
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import SCALED_POISSON_BODY

import pirls


@pytest.fixture
def holed(frame):
    frame.loc["r3", "x"], frame.loc["r8", "a"] = np.nan, None
    return frame


def test_a_formula_path_is_that_of_its_matrix(holed):
    shift = 2  # noqa: F841
    options = {"lambda_count": 8, "l1_ratio": 0.5}
    path = pirls.glm_path(
        "y ~ I(x + shift) + a * c",
        holed,
        "poisson",
        offset="log(z)",
        weights="k",
        folds="b",
        **options,
    )
    rows = holed.dropna()
    X = formulaic.model_matrix("I(x + 2) + a * c", rows).to_numpy(float)
    given = {"offset": np.log(rows.z), "weights": rows.k, "folds": rows.b}
    expected = pirls.fit_path(X, rows.y, "poisson", **given, **options)
    assert_allclose(path.coef, expected.coef, atol=1e-6)
    assert_allclose(path.cv_deviance, expected.cv_deviance, 1e-6)
    assert (path.dropped, path.names[0], path.nonzero[0]) == (2, "Intercept", 1)
    predicted = path.predict(holed[:5], -1)
    assert np.isnan(predicted[3])
    assert_allclose(predicted[:3], expected.predict(X[:3], -1, offset=np.log(rows.z[:3])), 1e-6)


def test_one_number_or_a_dict_spares_the_intercept(frame):
    frame["y"] -= 20
    fit = pirls.glm("y ~ x + z", frame, lower=0)
    assert fit.coef[0] < 0 <= fit.coef[1:].min()
    path = pirls.glm_path("y ~ x + z", frame, lambdas=[1e3], penalty_factor={"x": 0})
    assert_allclose(path.coef[0], [*pirls.glm("y ~ x", frame).coef, 0], atol=1e-7)


def test_a_series_of_bounds_goes_by_name(frame):
    fit = pirls.glm("y ~ x + z", frame, upper=pd.Series({"z": 9, "x": 0.5, "Intercept": 99}))
    assert (fit.coef[1], *fit.at_bound) == (0.5, 0, 1, 0)


@pytest.mark.parametrize(
    ("left", "form", "labels"),
    [
        ("y + k", None, ["y", "k"]),
        ("Y", pd.DataFrame, ["y", "k"]),
        ("Y", lambda Y: pytest.importorskip("polars").DataFrame(Y.to_dict("list")), ["y", "k"]),
        ("Y", np.array, [0, 1]),
    ],
)
def test_each_of_many_is_its_own_formula_fit(holed, left, form, labels):
    holed["k"] = holed.k.where(holed.index != "r5")
    right = "scale(z) + x + a + offset(log(z))"
    context = {"Y": form(holed[["y", "k"]])} if form else {}
    many = pirls.glm_many(f"{left} ~ {right}", holed, "poisson", weights="z", context=context)
    assert (many.models, many.dropped) == (labels, 3)
    holed["y"] = holed.y.where(holed.k.notna())
    for index, name in enumerate("yk"):
        fit = pirls.glm(f"{name} ~ {right}", holed, "poisson", weights="z")
        assert many.names == fit.names
        assert_allclose([many.coef[index], many.se[index]], [fit.coef, fit.se], 1e-7)
        assert_allclose(many.predict(holed[:9], index), fit.predict(holed[:9]), 1e-7)


def test_many_take_weights_and_offsets_by_model(holed):
    weights, offset = np.random.default_rng(0).uniform(1, 2, (2, len(holed), 2))
    given = {"weights": weights, "offset": offset}
    many = pirls.glm_many("y + k ~ x + offset(z)", holed, **given)
    fit = pirls.glm("k ~ x + offset(z)", holed, **{k: v[:, 1] for k, v in given.items()})
    assert_allclose(many.coef[1], fit.coef, 1e-8)
    with pytest.raises(pirls.ArgumentError, match="offset=0"):
        many.predict(holed)


def test_each_of_many_predicts_with_its_own_parameters(counts):
    X, y = counts
    family = pirls.Family.from_body(SCALED_POISSON_BODY, params={"k": 1})
    many = pirls.fit_many(X, np.column_stack([y, y]), family, params={"k": [2, 5]})
    assert_allclose(many.predict(X), [pirls.fit(X, y, "poisson").predict()] * 2, 1e-7)


def test_errors_and_warnings_have_the_callers_labels(holed):
    holed["none"] = 0
    with pytest.warns(pirls.SeparationWarning, match="'none'") as caught:
        pirls.glm_many("y + none ~ x", holed, "poisson")
    assert caught[0].filename == __file__
    holed.loc["r9", "k"] = -1
    with pytest.raises(pirls.DataError, match="model 'k', row 'r9'"):
        pirls.glm_many("y + k ~ x", holed, "poisson")
    with pytest.raises(pirls.ArgumentError, match="another order"):
        pirls.glm_many("Y ~ x", holed, context={"Y": holed[["y", "k"]][::-1]})


@pytest.mark.parametrize("kind", ["path", "many"])
def test_what_they_cannot_take_is_refused(frame, kind):
    from_formula = getattr(pirls, f"glm_{kind}")
    with pytest.raises(pirls.FormulaError, match="smooth terms"):
        from_formula("y ~ s(x)", frame)
    with pytest.raises(pirls.ArgumentError, match="into memory"):
        from_formula("y ~ x", "data.parquet")
    with pytest.raises(pirls.ArgumentError, match=f"pirls.glm_{kind}"):
        getattr(pirls, f"fit_{kind}")("y ~ x", frame)
