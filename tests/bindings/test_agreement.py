"""The same models from Python and from R give the same numbers. One R process fits them all."""

import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from models import DATA, MODELS, NEW
from numpy.testing import assert_allclose

import pirls

pytestmark = pytest.mark.filterwarnings("ignore::pirls.FitWarning", "ignore::pirls.AliasWarning")


@pytest.fixture(scope="module")
def from_r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bindings")
    calls = pd.DataFrame({"model": list(MODELS), "code": [code for _, code in MODELS.values()]})
    for name, table in {"data": DATA, "new": NEW, "calls": calls}.items():
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.17g")
    command = ["Rscript", Path(__file__).with_name("results.R"), folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    results = pd.read_csv(folder / "results.csv", dtype=str, keep_default_na=False)
    return results.set_index(["model", "result"])["values"]


def of_fit(fit):
    """R leaves aliased columns out of its table, and rows of no weight out of its leverages."""
    weighted = fit.working_weights() > 0 if fit.observations < len(fit.row_labels) else ...
    results = {
        "coef": fit.coef,
        "se": fit.se,
        "cov": fit.cov(),
        "p_value": fit.p_value[~np.isnan(fit.coef)],
        "deviances": [fit.deviance, fit.null_deviance, fit.objective],
        "likelihood": [fit.loglik, fit.aic],
        "df": [fit.observations, fit.rank, fit.edf, fit.df_residual, fit.df_null],
        "dispersion": [fit.dispersion, fit.pearson_dispersion],
        "theta": [] if np.isnan(fit.theta_se) else [fit.theta, fit.theta_se],
        "smoothing": [*fit.smoothing, fit.criterion] if len(fit.smoothing) else [],
        "fitted": fit.predict(),
        "working_weights": fit.working_weights(),
        "leverage": fit.leverage()[weighted],
        "cluster": fit.cov("cluster", groups="firm"),
    }
    results |= {scale: fit.predict(NEW, scale=scale, se=True) for scale in ("link", "response")}
    kinds = "deviance", "pearson", "working", "response"
    results |= {f"{kind}_residuals": fit.residuals(kind) for kind in kinds}
    return results | {kind: fit.cov(kind) for kind in ("HC0", "HC1", "HC2", "HC3")}


def results_of(made):
    if isinstance(made, pirls.Fit):
        return of_fit(made)
    if isinstance(made, pirls.Comparison):
        return {"test": made.p_value}
    if isinstance(made, pirls.Path):
        fields = "lambdas", "deviance", "objective", "nonzero", "cv_deviance", "cv_se"
    else:
        fields = "se", "deviance", "dispersion", "theta", "df_test"
    results = {field: getattr(made, field) for field in ("coef", *fields)}
    return results | {"response": made.predict(NEW)}


def disagreement(ours, text):
    if text.startswith("error:"):
        return text
    ours, theirs = np.ravel(ours), np.array(text.replace("NA", "nan").split(), float)
    if theirs.size == 0 and np.isnan(ours).all():  # R has no such component
        return None
    size = np.abs(ours[np.isfinite(ours)]).max(initial=0)
    try:
        assert_allclose(ours, theirs, rtol=1e-8, atol=1e-12 * size)
    except AssertionError as error:
        return str(error)
    return None


@pytest.mark.parametrize("name", MODELS)
def test_python_and_r_agree(from_r, name):
    ours, theirs = results_of(MODELS[name][0]()), from_r[name]
    assert {*ours} == {*theirs.index}
    found = {result: disagreement(values, theirs[result]) for result, values in ours.items()}
    wrong = "\n".join(f"{result}: {how}" for result, how in found.items() if how)
    assert not wrong, wrong
