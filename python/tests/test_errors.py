"""Errors and warnings speak in the caller's own labels."""

import pickle

import numpy as np
import pandas as pd
import pytest

import pirls

WRONG_CALLS = {
    "X a vector": (lambda X, y: pirls.fit(y, y), "shape"),
    "X strings": (lambda X, y: pirls.fit(X.astype(str), y), "`X` holds"),
    "X complex": (lambda X, y: pirls.fit(X + 1j, y), "complex"),
    "X ragged": (lambda X, y: pirls.fit([[1, 2], [3]], [1, 2]), "not an array"),
    "no rows": (lambda X, y: pirls.fit(X[:0], y[:0]), "no rows"),
    "no columns": (lambda X, y: pirls.fit(X[:, :0], y), "columns"),
    "short y": (lambda X, y: pirls.fit(X, y[1:]), r"`y` has the shape \(299,\)"),
    "y None": (lambda X, y: pirls.fit(X, None), "`y` is of type NoneType"),
    "short exposure": (lambda X, y: pirls.fit(X, y, "poisson", exposure=[1, 2]), "`exposure` has"),
    "backend an array": (lambda X, y: pirls.fit(X, y, backend=X), "`backend` is"),
    "backend of a Data": (lambda X, y: pirls.Data(X, backend=X), "`backend` is"),
    "progress an array": (lambda X, y: pirls.fit(X, y, progress=X), "`progress` is an array"),
    "se an array": (lambda X, y: pirls.fit(X, y).predict(X, se=X), "`se` is an array"),
    "y labels": (lambda X, y: pirls.fit(X, pd.Series(y).astype(str)), "numbers"),
    "wide weights": (lambda X, y: pirls.fit(X, y, weights=X), "`weights`"),
    "family": (lambda X, y: pirls.fit(X, y, "poison"), "poison"),
    "family type": (lambda X, y: pirls.fit(X, y, 3), "`family`"),
    "link": (lambda X, y: pirls.fit(X, y, "poisson", "lag"), "lag"),
    "two links": (lambda X, y: pirls.fit(X, y, pirls.Family("poisson"), "sqrt"), "`link`"),
    "no power": (lambda X, y: pirls.fit_path(X, y, "tweedie"), "power"),
    "backend": (lambda X, y: pirls.fit(X, y, backend="cuda"), "'gpu'"),
    "start": (lambda X, y: pirls.fit(X, y, start=[0]), r"\(4,\)"),
    "penalty shape": (lambda X, y: pirls.fit(X, y, penalty=np.ones((16, 1))), r"\(4, 4\)"),
    "penalty sign": (lambda X, y: pirls.fit(X, y, penalty=-np.eye(4)), "penalty"),
    "iterations": (lambda X, y: pirls.fit(X, y, max_iterations=0), "max_iterations"),
    "half an iteration": (lambda X, y: pirls.fit(X, y, max_iterations=2.5), "whole number"),
    "a word for a flag": (lambda X, y: pirls.fit(X, y, "poisson", firth="no"), "True or False"),
    "level": (lambda X, y: pirls.fit(X, y).conf_int(95), "0.95"),
    "residuals": (lambda X, y: pirls.fit(X, y).residuals("raw"), "'pearson'"),
    "new columns": (lambda X, y: pirls.fit(X, y).predict(X[:, 1:]), "columns"),
    "new offset": (lambda X, y: pirls.fit(X, y, offset=y).predict(X), "offset=0"),
    "other rows": (
        lambda X, y: pirls.compare(pirls.fit(X[9:, :1], y[9:]), pirls.fit(X, y)),
        "rows",
    ),
    "other family": (
        lambda X, y: pirls.compare(pirls.fit(X[:, :1], y), pirls.fit(X, y, "poisson")),
        "gaussian fit with the identity link is not nested in a poisson",
    ),
    "fixed theta": (
        lambda X, y: pirls.compare(
            pirls.fit(X[:, :1], y, "poisson"),
            pirls.fit(X, y, pirls.Family("negative_binomial", theta=2)),
        ),
        "not nested",
    ),
    "threads": (lambda X, y: pirls.configure(threads=-1), "threads"),
    "no devices": (lambda X, y: pirls.configure(device=[]), "0 devices"),
    "device name": (lambda X, y: pirls.configure(device="cuda:0"), "`device`"),
    "device memory": (lambda X, y: pirls.configure(device_memory="8GB"), "`device_memory`"),
}


@pytest.mark.parametrize("name", WRONG_CALLS)
def test_a_wrong_call_names_its_cause_and_a_fix(counts, name):
    call, cause = WRONG_CALLS[name]
    with pytest.raises(pirls.Error, match=cause) as caught:
        call(*counts)
    assert isinstance(caught.value, ValueError)
    assert "Fix: " in str(caught.value)
    assert pirls.fit(*counts).outcome == "converged"


def _margins(frame, *variables, **keywords):
    return pirls.glm("y ~ x + b", frame).margins(*variables, **keywords)


def _expressions(**keywords):
    return pirls.Family.from_expressions(mean="eta", deviance="(y - mu)^2", **keywords)


WRONG_KINDS = {
    "`link` is": lambda frame: pirls.glm("y ~ x", frame, link=["log"]),
    "`context` is": lambda frame: pirls.glm("y ~ x", frame, context=1),
    "no column 'years'": lambda frame: pirls.glm("y ~ x", frame, "poisson", exposure="years"),
    "`weights` is 'w'": lambda frame: pirls.fit([[1], [1]], [1, 2], weights="w"),
    "`name` is": lambda frame: pirls.Family(None),
    "`params` is 1.5": lambda frame: pirls.Family("tweedie", params=1.5),
    "`params` is 'a'": lambda frame: _expressions(params="a"),
    "`eta_range` is": lambda frame: _expressions(eta_range=0),
    "`columns` is 2": lambda frame: pirls.Family.from_loglik("-mu", {"mu": "log"}, columns=2),
    "`threads` is": lambda frame: pirls.configure(threads="4"),
    "`cache` is": lambda frame: pirls.configure(cache=False),
    "`hypothesis` names": lambda frame: pirls.glm("y ~ x", frame).wald_test("x = 1"),
    "`terms` is": lambda frame: pirls.glm("y ~ x", frame).drop1(1),
    "`terms` names": lambda frame: pirls.glm("y ~ x", frame).drop1("z"),
    "no factor": lambda frame: pirls.glm("y ~ b", frame).term(["b"]),
    "no fit has": lambda frame: pirls.side_by_side([pirls.glm("y ~ x", frame)], columns=2.5),
    "`at` is": lambda frame: _margins(frame, at="mean"),
    "is 'mean'": lambda frame: _margins(frame, at={"x": "mean"}),
    "give one value,": lambda frame: _margins(frame, at={"x": [0, 1]}),
    "`variables` is": lambda frame: _margins(frame, [["x", "b"]]),
}


@pytest.mark.parametrize("cause", WRONG_KINDS)
def test_an_argument_of_the_wrong_kind_is_named(frame, cause):
    with pytest.raises(pirls.ArgumentError, match=cause):
        WRONG_KINDS[cause](frame)


def test_a_misspelt_keyword_is_not_ignored(counts):
    with pytest.raises(TypeError, match=r"'weight'.*weights"):
        pirls.fit(*counts, weight=counts[1])


def test_an_array_error_has_positions(counts):
    X, y = counts
    X[7, 2] = np.nan
    with pytest.raises(pirls.DataError, match=r"^row 7, column 2: ") as caught:
        pirls.fit(X, y)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.row, copy.column) == (pirls.DataError, 7, 2)


@pytest.mark.parametrize("column", ["z", "b"])
def test_fit_refuses_a_frame_with_a_missing_value(frame, column):
    frame.loc["r9", column] = None
    with pytest.raises(pirls.DataError, match=f"^row 'r9', column '{column}': "):
        pirls.fit(frame[["a", "z", "b"]], frame.y)


def test_labels_survive_dropped_rows(frame):
    frame.loc[["r1", "r4"], "x"] = np.nan
    frame.loc["r9", "z"] = np.inf
    frame.loc["r12", "y"] = -1
    with pytest.raises(pirls.DataError, match=r"^row 'r9', column 'z': "):
        pirls.glm("k ~ a + x + z", frame)
    with pytest.raises(pirls.DataError, match=r"^row 'r12': "):
        pirls.glm("y ~ x", frame, "poisson")
    with pytest.raises(pirls.DataError, match=r"^row 12: "):
        pirls.glm("k ~ x", frame.reset_index(), weights="y")


def test_a_penalty_error_is_not_blamed_on_a_row_of_the_data(frame):
    with pytest.raises(pirls.DataError, match="penalty") as caught:
        pirls.glm("y ~ x", frame, penalty=[[1, 0.5], [0, 1]])
    assert "'r" not in str(caught.value)


def test_separation_names_the_column_and_rows(frame):
    frame["group"] = np.where(np.arange(len(frame)) // 3 == 2, "rare", "common")
    frame.loc[frame.group == "rare", "y"] = 0
    frame.loc["r0", "x"] = np.nan
    with pytest.warns(pirls.SeparationWarning) as caught:
        fit = pirls.glm("y ~ x + group", frame, "poisson")
    (warning,) = caught
    assert warning.filename == __file__
    for part in ("'group[T.rare]'", "'r6', 'r7', 'r8'", fit.advice):
        assert part in str(warning.message)
    assert fit.coef[2] == -np.inf
    assert "-Inf" in str(fit.summary())


def test_a_boundary_names_its_rows():
    X = np.column_stack([np.ones(6), np.arange(6)])
    with pytest.warns(pirls.BoundaryWarning, match="Rows on the boundary: 0[.]"):
        fit = pirls.fit(X, [0, 0, 1, 3, 7, 9], "poisson", "identity")
    assert fit.outcome == "boundary"


def test_the_iteration_limit_warns(counts):
    with pytest.warns(pirls.IterationLimitWarning):
        fit = pirls.fit(*counts, "poisson", max_iterations=1)
    assert fit.outcome == "iteration_limit"
