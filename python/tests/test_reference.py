"""The reference fits in the folder that PIRLS_REFERENCE names."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pirls

FOLDER = os.environ.get("PIRLS_REFERENCE")
WARNINGS = {"boundary": pirls.BoundaryWarning, "separation": pirls.SeparationWarning}

pytestmark = pytest.mark.skipif(not FOLDER, reason="PIRLS_REFERENCE is not set")


def read_case(folder):
    return dict(line.split(" ", 1) for line in (folder / "case.txt").read_text().splitlines())


def cases():
    return sorted(path.parent.name for path in Path(FOLDER).glob("*/case.txt"))


def read_table(path):
    return np.loadtxt(path, delimiter=",", skiprows=1)


def numbers(case, key):
    return np.array(case[key].split(), float)


def fit_case(folder, case, backend):
    table = read_table(folder / "data.csv")
    params = {key: float(case[key]) for key in ("theta", "power", "nu", "sigma") if key in case}
    if "estimate_theta" in case:
        del params["theta"]
    model = table[:, 3:], table[:, 0], pirls.Family(case["family"], case["link"], **params)
    options = {"weights": table[:, 1], "offset": table[:, 2], "backend": backend}
    options |= {
        key: numbers(case, key) for key in case.keys() & {"lower", "upper", "penalty_factor"}
    }
    if "l1_lambda" in case:
        lambdas, ratio = numbers(case, "l1_lambda"), float(case["alpha"])
        return pirls.fit_path(*model, lambdas=lambdas, l1_ratio=ratio, **options)
    if "penalty" in case:
        options["penalty"] = read_table(folder / "penalty.csv")
    if "select" in case:
        files = [folder / f"penalty_{k + 1}.csv" for k in range(int(case["penalties"]))]
        options |= {"penalties": [*map(read_table, files)], "select": case["select"]}
    return pirls.fit(*model, firth="firth" in case, **options)


def check_path(path, case):
    t = float(case["tolerance"])
    for k, coef in enumerate(path.coef, 1):
        expected = numbers(case, f"coef_{k}")
        assert_array_equal(coef == 0, expected == 0)
        assert (np.abs(coef - expected) <= t * numbers(case, f"coef_scale_{k}")).all()
    assert_array_equal(path.nonzero, numbers(case, "nonzero"))
    for key in ("deviance", "objective", "null_deviance"):
        assert_allclose(getattr(path, key), numbers(case, key), rtol=t, err_msg=key)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", cases() if FOLDER else ["all"])
def test_reference_case(name, backend):
    folder = Path(FOLDER, name)
    case = read_case(folder)
    warning = WARNINGS.get(case["expect"])
    with pytest.warns(warning) if warning else contextlib.nullcontext():
        fit = fit_case(folder, case, backend)
    if isinstance(fit, pirls.Path):
        return check_path(fit, case)
    assert fit.outcome == (case["expect"] if warning else "converged")

    def given(key):
        return numbers(case, key)

    t = float(case["tolerance"])
    if "coef" in case:
        finite = np.isfinite(given("coef"))
        assert_array_equal(fit.coef[~finite], given("coef")[~finite])
        error = np.abs(fit.coef[finite] - given("coef")[finite])
        assert (error <= t * given("coef_scale")[finite]).all()
    if float(case["deviance"]) == 0:
        assert fit.deviance <= (t if warning else t * t) * float(case["null_deviance"])
    else:
        assert_allclose(fit.deviance, given("deviance"), rtol=t)
    for key in case.keys() & {"se", "null_deviance", "dispersion", "df_residual", "edf", "theta"}:
        assert_allclose(getattr(fit, key), given(key), rtol=t, err_msg=key)
    for key in case.keys() & {"loglik", "aic", "objective", "criterion"}:
        assert getattr(fit, key) == pytest.approx(float(case[key]), rel=t, abs=t), key
    for key in case.keys() & {"boundary_rows", "separated_rows"}:
        assert_array_equal(fit.flagged_rows + 1, given(key))
    if "rank" in case:
        assert fit.rank == int(case["rank"])
    if "lambda" in case:
        assert_allclose(fit.smoothing, given("lambda"), rtol=t)
    if "at_bound" in case:
        assert_array_equal(fit.at_bound, given("at_bound"))
    for key, kind in {"se_hc0": "HC0", "se_hc3": "HC3", "se_cluster": "cluster"}.items():
        if key in case:
            groups = read_table(folder / "cluster.csv") if kind == "cluster" else None
            assert_allclose(np.sqrt(np.diag(fit.cov(kind, groups=groups))), given(key), rtol=t)


@pytest.mark.filterwarnings("ignore::pirls.SeparationWarning", "ignore::pirls.AliasWarning")
@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_the_separated_rows_of_ppmlhdfes_tables_are_flagged(backend):
    paths = sorted(Path(FOLDER).parent.glob("separation/*.csv"))
    assert paths
    for path in paths:
        table = pd.read_csv(path)
        terms = [*table.filter(regex="^x"), *(f"C({name})" for name in table.filter(regex="^id"))]
        fit = pirls.glm(f"y ~ {' + '.join(['1', *terms])}", table, "poisson", backend=backend)
        assert_array_equal(fit.flagged_rows, np.flatnonzero(table.separated), path.name)
