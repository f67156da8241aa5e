"""Changing the training data, or what a fit hands out, never silently changes what it reports."""

import pickle

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import pirls

REPORTS = (
    lambda fit: fit.predict(),
    lambda fit: fit.residuals(),
    lambda fit: fit.leverage(),
    lambda fit: fit.working_weights(),
    lambda fit: fit.cov("HC1"),
    lambda fit: fit.cov("cluster", groups=np.arange(300) % 9),
)


def assert_refused(fit, reports=REPORTS):
    for report in reports:
        with pytest.raises(pirls.Error, match=r"changed|not th.* fitted"):
            report(fit)


def swap(values):
    first = int(np.flatnonzero((values != values[0]).reshape(len(values), -1).any(axis=1))[0])
    values[[0, first]] = values[[first, 0]]


@pytest.mark.parametrize("name", ["X", "y", "weights", "offset"])
@pytest.mark.parametrize("change", [swap, lambda values: np.add.at(values, 7, 1e-3)])
@pytest.mark.parametrize("form", [np.asarray, pirls.Data])
def test_arrays(counts, name, change, form):
    X, y = counts
    given = {"X": X, "y": y, "weights": np.linspace(1, 2, 300), "offset": np.linspace(0, 1, 300)}
    fit = pirls.fit(**given | {"X": form(X)}, family="poisson")
    summary = str(fit.summary())
    change(given[name])
    assert_refused(fit)
    assert str(fit.summary()) == summary


@pytest.mark.parametrize("changed", [0, 1])
def test_a_row_of_no_weight(counts, changed):
    fit = pirls.fit(*counts, "poisson", weights=np.arange(300) > 9)
    counts[changed][3] += 1
    assert_refused(fit)


def test_whole_rows_in_another_order(counts):
    X, y = counts
    fit, smaller = pirls.fit(X, y, "poisson"), pirls.fit(X[:, :2], y, "poisson")
    X[:], y[:] = X[::-1].copy(), y[::-1].copy()
    assert_refused(fit, [*REPORTS, lambda fit: pirls.compare(smaller, fit)])


@pytest.mark.parametrize("form", [scipy.sparse.csr_array, scipy.sparse.csc_array])
def test_a_sparse_matrix(counts, form):
    X = form(counts[0])
    fit = pirls.fit(X, counts[1], "poisson")
    X.data[-1] += 1
    assert_refused(fit)


@pytest.mark.parametrize("batch_rows", [None, 100])
@pytest.mark.parametrize("name", ["X", "y"])
def test_a_memory_map(counts, tmp_path, batch_rows, name):
    np.save(tmp_path / "X.npy", counts[0])
    given = {"X": np.load(tmp_path / "X.npy", "r+"), "y": counts[1]}
    fit = pirls.fit(**given, family="poisson", batch_rows=batch_rows)
    given[name][250] += 1
    assert_refused(fit, REPORTS[:-1])


@pytest.mark.gpu
def test_device_arrays(counts):
    cupy = pytest.importorskip("cupy")
    X, y = map(cupy.asarray, counts)
    fit = pirls.fit(X, y, "poisson")
    X[5, 2] += 1
    assert_refused(fit)


def columns(rows):
    rng = np.random.default_rng(0)
    firm = np.arange(rows) // 10
    kinds = {
        "firm": firm,
        "real": firm / 4,
        "day": firm.astype("M8[s]"),
        "small": firm.astype("i2"),
    }
    return {"x": rng.normal(size=rows), "y": rng.normal(size=rows)} | kinds


def same_or_refused(report, before):
    try:
        after = report()
    except pirls.DataError as error:
        assert "changed" in str(error)
    else:
        assert_array_equal(after, before)


@pytest.mark.parametrize("name", ["firm", "real", "day", "small"])
@pytest.mark.parametrize("row", [1, 39_998])
def test_one_value_of_a_column_that_is_looked_up_later(name, row):
    data = columns(40_000)
    fit = pirls.glm("y ~ x", data)
    data[name][row] = data[name][5000]
    with pytest.raises(pirls.DataError, match=f"column '{name}': it has changed"):
        fit.cov("cluster", groups=name)


def test_a_column_that_was_not_watched_is_not_looked_up():
    data = columns(40_000)
    with pytest.raises(pirls.ArgumentError, match="pass the column itself"):
        pirls.glm("y ~ 1", data).cov("cluster", groups="x")


@pytest.mark.parametrize("kind", [int, object, "string", "category", "Int64", "int64[pyarrow]"])
@pytest.mark.parametrize("name", ["firm", "x"])
def test_a_frame_that_is_edited(kind, name):
    data = pd.DataFrame(columns(40_000)).astype({"firm": kind})
    fit = pirls.glm("y ~ x", data)
    before = fit.cov("cluster", groups="firm")
    data.loc[1, name] = data.loc[5000, name]
    same_or_refused(lambda: fit.cov("cluster", groups="firm"), before)


def polars_frame(data):
    return pytest.importorskip("polars").DataFrame(data)


@pytest.mark.parametrize("form", [lambda d: pd.DataFrame(d, copy=False), polars_frame, pa.table])
@pytest.mark.parametrize("rows", [100, 40_000])
def test_one_value_of_an_array_that_a_frame_borrows(form, rows):
    data = columns(rows)
    del data["day"]
    fit = pirls.glm("y ~ x", form(data))
    data["firm"][1] = 5
    assert_refused(fit, [lambda fit: fit.cov("cluster", groups="firm")])


def test_one_value_of_a_matrix_that_a_frame_borrows():
    matrix = pd.DataFrame(columns(2000))[["y", "x", "real"]].to_numpy(copy=True)
    fit = pirls.glm("y ~ x", pd.DataFrame(matrix[9:], columns=["y", "x", "firm"], copy=False))
    matrix[10, 2] = 5
    assert_refused(fit, [lambda fit: fit.cov("cluster", groups="firm")])


@pytest.mark.parametrize("kind", ["category", "Int64", "int64[pyarrow]", int, float])
@pytest.mark.parametrize("rows", [[1], slice(900)])
def test_a_column_that_is_written_behind_its_frame(kind, rows):
    data = pd.DataFrame(columns(2000)).astype({"firm": kind})
    fit = pirls.glm("y ~ x", data)
    before = fit.cov("cluster", groups="firm")
    data["firm"].array[rows] = 5
    same_or_refused(lambda: fit.cov("cluster", groups="firm"), before)


def test_a_polars_frame_that_is_edited():
    pl = pytest.importorskip("polars")
    data = pl.from_pandas(pd.DataFrame(columns(2000))).with_columns(pl.col("firm").cast(str))
    fit = pirls.glm("y ~ x", data)
    before = fit.cov("cluster", groups="firm")
    data[1, "firm"] = "99"
    assert_array_equal(fit.cov("cluster", groups="firm"), before)


def test_row_labels():
    labels = np.arange(2000) * 3
    data = pd.DataFrame(columns(2000), index=labels)
    fit, before = pirls.glm("y ~ x", data), labels.copy()
    fit.row_labels[:] = 0
    assert_array_equal([fit.row_labels, data.index], [before, before])
    labels[1] = -1
    same_or_refused(lambda: fit.row_labels, before)


def test_a_penalty_and_what_a_fit_hands_out(counts):
    penalty, lower = np.diag([0, 5.0, 5, 5]), np.full(4, -0.05)
    fit = pirls.fit(*counts, "poisson", penalty=penalty, lower=lower)
    reports = (*REPORTS, lambda fit: fit.coef, lambda fit: fit.se, lambda fit: fit.cov())
    before = [report(fit).copy() for report in reports]
    for array in penalty, lower, *(report(fit) for report in reports):
        array[...] = 7
    for report, expected in zip(reports, before, strict=True):
        assert_array_equal(report(fit), expected)


def test_the_arrays_of_paths_and_many_fits_are_read_only(counts):
    X, y = counts
    theta = np.array([2.0])
    many = pirls.fit_many(X, y[:, None], "negative_binomial", params={"theta": theta})
    theta[0] = 9
    assert many.params["theta"] == 2
    for fits in many, pickle.loads(pickle.dumps(many)), pirls.fit_path(X, y):
        with pytest.raises(ValueError, match="read-only"):
            fits.coef[0] *= 2
