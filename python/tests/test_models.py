"""The cases in the folder `models`, which lies beside the one that PIRLS_REFERENCE names."""

import functools
import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pirls

FOLDER = Path(os.environ.get("PIRLS_REFERENCE", "absent/absent")).absolute().parent / "models"
CASES = {path.parent.name: json.loads(path.read_text()) for path in FOLDER.glob("*/case.json")}
BACKENDS = ["reference", "cpu", pytest.param("gpu", marks=pytest.mark.gpu)]

pytestmark = pytest.mark.skipif(not CASES, reason="there are no models beside PIRLS_REFERENCE")


def of_kind(kind):
    return sorted(name for name, case in CASES.items() if case["kind"] == kind)


@functools.cache
def data_of(name):
    return pd.read_csv(FOLDER / name / "data.csv", keep_default_na=False, na_values=[""])


def listed(by_predictor):
    """The values by predictor and name, without those that are undefined."""
    pairs = {(key, name): x for key, own in by_predictor.items() for name, x in own.items()}
    return pd.Series(pairs, dtype=float).dropna()


def check_estimates(fit, expected):
    tolerances, coef, se = expected["tolerances"], listed(expected["coef"]), listed(expected["se"])
    found = pd.DataFrame({"coef": fit.coef, "se": fit.se}, [fit.predictor, fit.names])
    found = found.loc[coef.index]
    assert (abs(found.coef - coef) <= tolerances["coef"] * np.maximum(abs(coef), se)).all()
    assert_allclose(found.se, se, rtol=tolerances["se"])
    t = tolerances["loglik"]
    assert fit.loglik == pytest.approx(expected["loglik"], rel=t, abs=t)


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", of_kind("A"))
def test_likelihood(name, backend):
    case, data = CASES[name], data_of(name)
    expected = case["expected"]
    given = {key: case[key] for key in ("formulas", "columns", "weights", "offset")}
    link = case["links"].get("mu")
    fit = pirls.glm(case["formula"], data, case["family"], link, **given, backend=backend)
    assert (fit.outcome, fit.backend, fit.dropped) == ("converged", backend, 0)
    assert fit.classes == case.get("classes")
    assert len(fit.coef) == len(listed(expected["coef"]))
    check_estimates(fit, expected)
    for fitted in fit.predict()[:5], fit.predict(data[:5], backend=backend):
        assert_allclose(fitted, expected["fitted"], rtol=expected["tolerances"]["fitted"])
