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


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", of_kind("B"))
def test_absorbed_effects(name, backend):
    case, data = CASES[name], data_of(name)
    expected, tolerances = case["expected"], case["expected"]["tolerances"]
    formula = f"{case['formula']} | {' + '.join(case['absorb'])}"
    given = {key: case[key] for key in ("weights", "offset")}
    fit = pirls.glm(formula, data, case["family"], **given, backend=backend)
    assert fit.outcome == ("separation" if expected["dropped_rows"] else "converged")
    assert list(fit.flagged_rows + 1) == expected["dropped_rows"]
    assert (fit.absorbed.kept_rows, fit.absorbed.singletons) == (expected["n_kept"], 0)
    assert list(np.compress(~np.isfinite(fit.coef), fit.names)) == expected["dropped_columns"]
    fitted = fit.predict(data)[np.subtract(expected["fitted_rows"], 1)]
    assert_allclose(fitted, expected["fitted"], rtol=tolerances["fitted"])
    if case["family"] == "negative_binomial":  # its standard errors take theta as known
        assert np.log(fit.theta) == pytest.approx(expected["coef"]["theta"]["Intercept"], abs=1e-8)
        assert_allclose(fit.coef, [*expected["coef"]["mu"].values()], atol=1e-8)
        assert fit.loglik == pytest.approx(expected["loglik"], rel=tolerances["loglik"])
        return
    check_estimates(fit, expected)
    one, two = case["cluster"][0], case["cluster"]
    for key, groups, small_sample in [
        ("se_iid", None, "fixest"),
        ("se_oneway", one, "auto"),
        ("se_twoway", two, "auto"),
        ("se_oneway_unadjusted", one, "none"),
        ("se_twoway_unadjusted", two, "none"),
    ]:
        se = listed(expected[key])["mu"]
        table = fit.coef_table(groups=groups, small_sample=small_sample)
        assert_allclose(table.se[se.index], se, rtol=tolerances["se"])
    flagged = "indefinite" in str(fit.summary(groups=two))
    assert flagged != expected["twoway_positive_definite"]


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", of_kind("C"))
def test_random_effects(name, backend):
    case, data = CASES[name], data_of(name)
    expected, tolerances = case["expected"], case["expected"]["tolerances"]
    formula = case["formula"] + "".join(f" + (1 | {each})" for each in case["random"])
    if trials := case["columns"].get("trials"):
        successes = formula.partition("~")[0].strip()
        formula = formula.replace("~", f"+ I({trials} - {successes}) ~")
    given = {key: case[key] for key in ("weights", "offset")}
    fit = pirls.glm(formula, data, case["family"], case["links"]["mu"], **given, backend=backend)
    assert (fit.outcome, fit.backend) == ("converged", backend)
    check_estimates(fit, expected)
    table, effects = fit.random_table(), fit.random_effects()
    for term in case["random"]:
        sd, modes = expected["sd"][term], pd.Series(expected["modes"][term])
        assert table.sd[term] == pytest.approx(sd, rel=tolerances["sd"])
        if expected["se_log_sd"]:
            se = expected["se_log_sd"][term]
            assert table.se_log_sd[term] == pytest.approx(se, rel=tolerances["se"])
        found = effects[term]["mode"]
        found.index = found.index.map(":".join) if ":" in term else found.index
        assert_allclose(found[modes.index], modes, rtol=0, atol=tolerances["modes"] * sd)
    if case["method"] == "reml":
        assert table.sd["Residual"] == pytest.approx(expected["sigma"], rel=tolerances["sd"])
    for fitted in fit.predict()[:5], fit.predict(data[:5], backend=backend):
        assert_allclose(fitted, expected["fitted"], rtol=tolerances["fitted"])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("number", range(1, 19))
def test_separation_with_absorbed_effects(number, backend):
    data = pd.read_csv(FOLDER.parent / "separation" / f"{number:02}.csv").assign(constant=1)
    terms, factors = (" + ".join(data.filter(regex=f"^{start}")) for start in ("x", "id"))
    formula = f"y ~ {terms or 1} | {factors or 'constant'}"
    fit = pirls.glm(formula, data, "poisson", backend=backend)
    assert fit.outcome == ("separation" if data.separated.any() else "converged")
    assert list(fit.flagged_rows) == list(np.flatnonzero(data.separated))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("name", of_kind("D"))
def test_smooths(name, backend):
    case, data = CASES[name], data_of(name)
    expected, tolerances = case["expected"], case["expected"]["tolerances"]["same_basis"]
    formula, link = case["formula"].replace("FALSE", "False"), case["links"]["mu"]
    for variable, period in case["periods"].items():
        formula = formula.replace(f"s({variable},", f"s({variable}, period={period},")
    fit = pirls.glm(formula, data, case["family"], link, backend=backend)
    assert (fit.outcome, fit.backend) == ("converged", backend)
    eta = np.log(expected["fitted"]) if link == "log" else expected["fitted"]
    errors = (fit.predict(data, scale="link", backend=backend) - eta) / expected["spread"]
    assert np.sqrt(np.mean(errors**2)) <= tolerances["fitted_rms"]
    assert np.abs(errors).max() <= tolerances["fitted_max"]
    assert fit.edf == pytest.approx(expected["edf"], abs=tolerances["edf"])
    by_term = [each["edf"] for each in expected["smooths"].values()]
    assert_allclose(fit.smooth_table().edf, by_term, atol=tolerances["edf"])
    scale = "theta" if expected["theta"] else "dispersion"
    assert getattr(fit, scale) == pytest.approx(expected[scale], rel=tolerances["scale"])
