"""The reference fits in the folder that PIRLS_REFERENCE names."""

import contextlib
import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import pirls

FOLDER = os.environ.get("PIRLS_REFERENCE")
WARNINGS = {"boundary": pirls.BoundaryWarning, "separation": pirls.SeparationWarning}

pytestmark = pytest.mark.skipif(not FOLDER, reason="PIRLS_REFERENCE is not set")


def read_case(folder):
    return dict(line.split(" ", 1) for line in (folder / "case.txt").read_text().splitlines())


def cases():
    found = {path.parent: read_case(path.parent) for path in Path(FOLDER).glob("*/case.txt")}
    return sorted(
        folder.name
        for folder, case in found.items()
        if case["needs"] == "core" or (case["needs"] == "smooth" and "select" not in case)
    )


def fit_case(folder, case, backend):
    table = np.loadtxt(folder / "data.csv", delimiter=",", skiprows=1)
    params = {key: float(case[key]) for key in ("theta", "power", "nu", "sigma") if key in case}
    if "estimate_theta" in case:
        del params["theta"]
    penalty = None
    if "penalty" in case:
        penalty = np.loadtxt(folder / "penalty.csv", delimiter=",", skiprows=1)
    return pirls.fit(
        table[:, 3:],
        table[:, 0],
        pirls.Family(case["family"], case["link"], **params),
        weights=table[:, 1],
        offset=table[:, 2],
        penalty=penalty,
        backend=backend,
    )


@pytest.mark.parametrize("backend", ["cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", cases() if FOLDER else ["all"])
def test_reference_case(name, backend):
    folder = Path(FOLDER, name)
    case = read_case(folder)
    warning = WARNINGS.get(case["expect"])
    with pytest.warns(warning) if warning else contextlib.nullcontext():
        fit = fit_case(folder, case, backend)
    assert fit.outcome == (case["expect"] if warning else "converged")

    def given(key):
        return np.array(case[key].split(), float)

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
    for key in case.keys() & {"loglik", "aic", "objective"}:
        assert getattr(fit, key) == pytest.approx(float(case[key]), rel=t, abs=t), key
    for key in case.keys() & {"boundary_rows", "separated_rows"}:
        assert_array_equal(fit.flagged_rows + 1, given(key))
    if "rank" in case:
        assert fit.rank == int(case["rank"])
