"""Pickles of each format, which every later release must read.

The files in saved/ are never rewritten. Each holds what `fixture` gave when its format was new.
"""

import pickle
import pickletools
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import POISSON, SCALED_POISSON_BODY

import pirls

SAVED = Path(__file__).with_name("saved")


def table():
    """Made without random numbers, whose streams may change."""
    k = np.arange(120)
    x, day = np.sin(1.7 * k), pd.Timestamp("2020-01-30") + pd.to_timedelta(k % 3, "D")
    columns = {
        "x": x,
        "z": 2 + np.cos(0.9 * k),
        "région": np.array([*"wens"])[k % 4],
        "band": pd.cut(k % 7, [-1, 2, 4, 6]),
        "day": day,
        "month": day.to_period("M"),
        "odd name": np.where(k % 11 == 10, np.nan, np.cos(k)),
        "kind": np.where(7 * k % 5 < 2, "yes", "no"),
        "y": (7 * k % 5 + 6 * x**2).round(),
    }
    return pd.DataFrame(columns)


def typed_table():
    k = np.arange(120)
    dose = np.float32([0.1, 0.2, 0.05])[k % 3]
    return table().assign(k=k % 9, flag=k % 4 == 1, big=10**6 * (1 + k % 13), dose=dose)


def models():
    data = table()
    smooth = "y ~ s(x, k=6) + C(région, contr.sum) + band * scale(z) + C(day)"
    curves = "y ~ poly(x, 2) + bs(z, knots=knots) + month + np.abs(x)"
    body = pirls.Family.from_body(SCALED_POISSON_BODY, params={"k": 2})
    X = data[["x", "z", "région"]]
    return {
        "smooth": pirls.glm(smooth, data, "poisson", offset="log(z)"),
        "expressions": pirls.glm(
            curves, data, pirls.Family.from_expressions(**POISSON), context={"knots": [2], "np": np}
        ),
        "body": pirls.fit(X, data.y, body),
        "classes": pirls.glm("kind ~ center(`odd name`) + offset(x / 9)", data, "binomial"),
        "theta": pirls.glm("I(y ** 2) ~ x + z", data, "negative_binomial", upper={"x": -1}),
        "path": pirls.fit_path(X, data.y, "poisson", lambdas=[0.1, 0.01]),
        "formula path": pirls.glm_path("y ~ scale(z) + band", data, lambda_count=3, folds="day"),
        "many": pirls.fit_many(X, data[["y", "z"]], pirls.Family("tweedie", power=1.5)),
        "formula many": pirls.glm_many("y + z ~ x + région", data, body, params={"k": [1, 3]}),
    }


def models_since_format_2():
    data = typed_table()
    terms = "I(x - x.mean()) + I(flag + (x > 0)) + I(big ** 3) + pd.qcut(z, 3) + I(dose > 0.1)"
    hole = data[(data["région"] != "w") | (data.kind == "no")]
    counts = data.assign(none=data.y * (data["région"] != "w"))
    with warnings.catch_warnings(action="ignore"):
        return {
            "learned": pirls.glm(f"y ~ {terms}", data, "poisson", context={"pd": pd}),
            "empty cell": pirls.glm("y ~ région * kind", hole, "poisson"),
            "tied": pirls.glm("y ~ k + C(k)", data, "poisson"),
            "trials": pirls.glm("y + k ~ x", data, "binomial", weights="1 + flag"),
            "separated many": pirls.glm_many("y + none ~ x + région", counts, "poisson"),
            "open path": pirls.glm_path("y ~ région * kind", hole, "poisson", lambdas=[0.1, 0]),
        }


def estimator():
    return pirls.GLMClassifier(alpha=0.01).fit(table()[["x", "z"]], table().kind)


def results(model):
    """Every public attribute that the format holds, apart from the work that a fit took."""
    work = {"backend", "backend_reason", "iterations", "passes", "pass_times", "row_labels"}
    names = [name for name in dir(model) if name[0] != "_" and name not in work]
    found = {name: getattr(model, name) for name in names}
    found = {name: value for name, value in found.items() if not callable(value)}
    family = model.family  # its spec_id follows the generated code, which a release may change
    found["family"] = repr((family.name, family.link, family.params))
    with warnings.catch_warnings(action="ignore", category=pirls.AliasWarning):
        found["predict"] = model.predict(typed_table()[:12])
    return found | ({"cov": model.cov()} if isinstance(model, pirls.Fit) else {})


def fixture():
    fitted = models() | models_since_format_2()
    saved = {name: (model, results(model)) for name, model in fitted.items()}
    return pickle.dumps(saved | {"estimator": pickle.dumps(estimator(), 3)}, 3)


def assert_results(model, expected, tolerance):
    actual = results(model)
    for name, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            assert_allclose(actual[name], value, tolerance, tolerance, err_msg=name)
        else:
            np.testing.assert_equal(actual[name], value, name)


@pytest.fixture(scope="module")
def fresh():
    """The saved smooth has knots that end with the range."""
    with mock.patch("pirls._expressions.margins._SPARE", 0):
        return models()


@pytest.fixture(scope="module", params=[1, 2])
def saved(request):
    return pickle.loads((SAVED / f"format-{request.param}.pickle").read_bytes())


def test_an_old_pickle_answers_as_it_did_and_as_a_new_fit_does(saved, fresh):
    fresh = fresh | (models_since_format_2() if "learned" in saved else {})
    assert {*saved} == {*fresh, "estimator"}
    for name, model in fresh.items():
        assert_results(*saved[name], 1e-12)
        expected = {**saved[name][1]}
        if name == "smooth":  # its AIC took the multiplier as known
            added = model.df_loglik - model.edf
            expected |= {"aic": expected["aic"] + 2 * added, "df_loglik": expected["edf"] + added}
        assert_results(model, expected, 1e-4)


def test_an_old_pickle_has_its_inference(saved, fresh):
    fit, _ = saved["smooth"]
    assert_allclose(fit.term("s(x, k=6)"), fresh["smooth"].term("s(x, k=6)"), atol=1e-5)
    assert "Smooth terms" in str(fit.summary())
    assert "Event: kind = 'yes'" in str(saved["classes"][0].summary())
    smaller = pirls.glm("y ~ 1", table(), "poisson", offset="log(z)")
    assert pirls.compare(smaller, fit).df == pytest.approx(fit.edf - 1)


def test_an_old_pickle_keeps_its_expressions_or_refuses_what_it_never_learned():
    """By formula, the file holds a fit of format 1 to `table()` and its fitted values."""
    saved = pickle.loads((SAVED / "format-1-expressions.pickle").read_bytes())
    refused = ["y ~ I(x - x.mean())", "y ~ x.rank()", "y ~ lag(x)"]
    assert len(saved) == 7
    for formula, (fit, fitted) in saved.items():
        for model in fit, pickle.loads(pickle.dumps(fit)):
            if formula in refused:
                with pytest.raises(pirls.FormulaError, match="depends on other rows"):
                    model.predict(table()[:1])
            else:
                assert_allclose(model.predict(table()[:9]), fitted[:9], 1e-12)


def test_a_pickle_of_format_1_computes_its_terms_as_they_were_fitted():
    """Its cube wrapped and its sum of flags was an "or", and its coefficients belong to those."""
    saved = pickle.loads((SAVED / "format-1-types.pickle").read_bytes())
    assert len(saved) == 7
    for formula, (fit, fitted) in saved.items():
        for model in fit, pickle.loads(pickle.dumps(fit)):
            assert_allclose(model.predict(typed_table()), fitted, 1e-12, err_msg=formula)


def test_an_old_estimator_predicts(saved):
    old, new = pickle.loads(saved["estimator"]), table()[["x", "z"]]
    assert_allclose(old.predict_proba(new), estimator().predict_proba(new), 1e-7)


@pytest.mark.parametrize("name", ["smooth", "path", "many", "family"])
def test_a_later_format_is_refused(fresh, name, monkeypatch):
    model = fresh["body"].family if name == "family" else fresh[name]
    module = {"family": "_family", "smooth": "_results.fit"}.get(name, "_results.several")
    monkeypatch.setattr(f"pirls.{module}.FORMAT", 3)
    with pytest.raises(pirls.ArgumentError, match=r"format 3.*upgrade"):
        pickle.loads(pickle.dumps(model))


def test_a_pickle_names_only_pirls_numpy_and_python_itself(fresh):
    for saved in ((SAVED / "format-1.pickle").read_bytes(), pickle.dumps(fresh, 3)):
        named = {name for code, name, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
        modules = {name.split()[0] for name in named}
        assert {each for each in modules if not each.startswith("numpy")} == {"builtins", "pirls"}
