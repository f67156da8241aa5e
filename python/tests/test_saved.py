"""Pickles of format 1, which every later release must read. The file in saved/ is never rewritten.

It holds what `models` gave when the format was new.
"""

import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import POISSON, SCALED_POISSON_BODY

import pirls

SAVED = Path(__file__).with_name("saved") / "format-1.pickle"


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
        "y": (7 * k % 5 + 6 * x**2).round(),
    }
    return pd.DataFrame(columns)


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
        "path": pirls.fit_path(X, data.y, "poisson", lambdas=[0.1, 0.01]),
        "many": pirls.fit_many(X, data[["y", "z"]], pirls.Family("tweedie", power=1.5)),
    }


@pytest.fixture(scope="module")
def fresh():
    return models()


@pytest.mark.parametrize("name", ["smooth", "expressions", "body", "path", "many"])
def test_an_old_pickle_predicts_as_it_did(fresh, name):
    model, predicted = pickle.loads(SAVED.read_bytes())[name]
    assert_allclose(model.predict(table()[:8]), predicted, 1e-12)
    assert model.names == fresh[name].names
    assert_allclose(fresh[name].predict(table()[:8]), predicted, 1e-5)


def test_an_old_pickle_has_its_inference(fresh):
    fit, _ = pickle.loads(SAVED.read_bytes())["smooth"]
    assert_allclose(fit.term("s(x, k=6)"), fresh["smooth"].term("s(x, k=6)"), atol=1e-5)
    assert "Smooth terms" in str(fit.summary())


def test_a_pickle_names_only_pirls_numpy_and_python_itself(fresh):
    for saved in (SAVED.read_bytes(), pickle.dumps(fresh, 3)):
        named = {name for code, name, _ in pickletools.genops(saved) if code.name == "GLOBAL"}
        modules = {name.split()[0] for name in named}
        assert {each for each in modules if not each.startswith("numpy")} == {"builtins", "pirls"}
