"""Dask arrays and data frames, on worker processes of this machine."""

import os
import pickle
import signal
import time

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from support import JOINT_MODELS, POISSON, SCALED_POISSON_BODY, assert_same_fit, run_python

import pirls

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

UNEVEN = ((70, 0, 1, 129, 100), (3, 1))


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **options) as started:
        yield started


@pytest.fixture(autouse=True)
def client(cluster):
    with distributed.Client(cluster) as connected:
        connected.wait_for_workers(2, timeout=120)
        yield connected


def assert_equal_fits(actual, expected):
    assert (actual.outcome, actual.names) == (expected.outcome, expected.names)
    assert_allclose(actual.coef, expected.coef, rtol=1e-10, atol=1e-12)
    for name in "se", "deviance", "null_deviance", "loglik", "edf", "df_residual", "theta":
        assert_allclose(getattr(actual, name), getattr(expected, name), rtol=1e-10, err_msg=name)


def test_arrays_in_any_chunks(counts):
    X, y = counts
    weights, offset = np.linspace(0.5, 2, len(y)), np.sin(np.arange(len(y))) / 5
    expected = pirls.fit(X, y, "poisson", weights=weights, offset=offset)
    chunked = da.from_array(X, UNEVEN), da.from_array(y[:, None], 64)
    fit = pirls.fit(*chunked, "poisson", weights=weights, offset=da.from_array(offset, 7))
    assert_equal_fits(fit, expected)
    assert_allclose(fit.residuals("pearson"), expected.residuals("pearson"), atol=1e-10)
    assert_allclose(fit.cov("HC3"), expected.cov("HC3"), rtol=1e-9)
    firms = np.arange(len(y)) % 11
    clustered = fit.cov("cluster", groups=da.from_array(firms, 150))
    assert_allclose(clustered, expected.cov("cluster", groups=firms), rtol=1e-9)
    assert_equal_fits(pickle.loads(pickle.dumps(fit)), expected)


def test_clusters_span_partitions_that_depend_on_the_columns_read(frame, tmp_path, monkeypatch):
    frame = frame[["y", "x", "z", "b"]].reset_index(drop=True)
    frame["firm"] = [f"f{k % 13}" for k in frame.index]
    frame.loc[5, ["x", "firm"]] = None
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    spread = dd.read_parquet(tmp_path)
    fit = pirls.glm("y ~ x + b", spread, "poisson")
    expected = pirls.glm("y ~ x + b", frame, "poisson").cov("cluster", groups="firm")
    for groups in "firm", spread.firm:
        assert_allclose(fit.cov("cluster", groups=groups), expected, rtol=1e-9)
    with pytest.raises(pirls.DataError, match="is missing") as raised:
        fit.cov("cluster", groups=frame.firm.mask(frame.index == 200))
    assert raised.value.row == 200
    monkeypatch.setattr(distributed, "get_client", lambda: int("no client"))
    assert_allclose(fit.cov("cluster", groups="firm"), expected, rtol=1e-9)


def test_one_term_is_absorbed_and_any_fit_is_clustered_in_two_ways(frame):
    frame = frame[["y", "x", "b"]].reset_index(drop=True).dropna()
    frame = frame.assign(firm=frame.index % 13, day=frame.index // 20)
    spread = dd.from_pandas(frame, npartitions=2)
    for formula in "y ~ x | firm:b", "y ~ x":
        fit, expected = (pirls.glm(formula, data, "quasipoisson") for data in (spread, frame))
        assert fit.absorbed == expected.absorbed
        table = fit.coef_table(groups=["firm", frame.day.to_numpy()])
        assert_allclose(table, expected.coef_table(groups=["firm", "day"]), rtol=1e-7)


def test_sparse_chunks_of_unknown_size(counts):
    X, y = counts
    kept = da.from_array(X[:, 1] > 0, 100)
    sparse = da.from_array(X, (100, 4))[kept].map_blocks(scipy.sparse.csr_array, dtype=float)
    fit = pirls.fit(sparse, da.from_array(y, 100)[kept], "poisson", weights=2)
    assert_equal_fits(fit, pirls.fit(X[X[:, 1] > 0], y[X[:, 1] > 0], "poisson", weights=2))


@pytest.mark.parametrize(
    "family",
    [
        lambda: pirls.Family.from_expressions(**POISSON),
        lambda: pirls.Family.from_body(SCALED_POISSON_BODY, params={"k": 2.0}),
        lambda: pirls.Family("negative_binomial"),
    ],
    ids=["expressions", "body", "theta"],
)
def test_families_with_a_penalty(counts, family):
    X, y = counts
    y, penalty = y * (1 + np.arange(len(y)) % 3), np.diag([0, 30.0, 5, 0])
    fit = pirls.fit(da.from_array(X, (110, 4)), y, family(), penalty=penalty)
    assert_equal_fits(fit, pirls.fit(X, y, family(), penalty=penalty))


def test_a_formula_learns_from_every_partition(frame):
    def halved(values):
        return values / 2

    frame = frame.sort_values("b")
    frame.loc[frame.index[:90], "x"] = np.nan
    formula = "y ~ scale(x) + a + b * halved(z) + C(k)"
    fit = pirls.glm(formula, dd.from_pandas(frame, 5, sort=False), "poisson", offset="log(z)")
    expected = pirls.glm(formula, frame, "poisson", offset="log(z)")
    assert_equal_fits(fit, expected)
    assert_allclose(fit.predict(frame.tail()), expected.predict(frame.tail()), rtol=1e-10)
    assert_allclose(fit.predict(), expected.predict(), rtol=1e-10)


def test_a_smooth(frame):
    fit = pirls.glm("y ~ s(x) + flag", dd.from_pandas(frame, 2, sort=False), "poisson")
    expected = pirls.glm("y ~ s(x) + flag", frame, "poisson")
    assert_allclose(fit.criterion, expected.criterion, rtol=1e-10)
    assert_allclose(fit.predict(frame), expected.predict(frame), rtol=1e-6)


def test_a_frame_with_its_response_as_a_name_or_a_series(frame):
    frame = frame[["x", "b", "y", "z"]]
    spread = dd.from_pandas(frame, 3, sort=False)
    expected = pirls.fit(frame[["x", "b"]], frame.y, "poisson", weights=frame.z)
    assert_equal_fits(pirls.fit(spread, "y", "poisson", weights="z"), expected)
    fit = pirls.fit(spread[["x", "b"]], spread.y, "poisson", weights=spread.z)
    assert_equal_fits(fit, expected)


def test_weights_and_an_offset_as_series(frame):
    frame = frame[["y", "x", "b", "z"]]
    spread = dd.from_pandas(frame, 3, sort=False)
    for fit_to in (
        lambda d: pirls.glm("y ~ .", d, "poisson", weights=d.z, offset=d.x**2),
        lambda d: pirls.fit(d[["x", "b"]], d.y, "poisson", weights=d.z, offset=d.x**2),
    ):
        fit, expected = fit_to(spread), fit_to(frame)
        assert_equal_fits(fit, expected)
        assert_allclose(fit.residuals(), expected.residuals())
        assert_allclose(fit.predict(frame, offset=1), expected.predict(frame, offset=1))
        with pytest.raises(pirls.ArgumentError, match="offset"):
            fit.predict(frame)
    with pytest.raises(pirls.ArgumentError, match="`y` is an array"):
        pirls.fit(spread[["x"]], spread.y.values)


def test_series_in_other_partitions_are_matched_by_their_labels(frame):
    frame = frame.reset_index(drop=True)
    X, y, z = (dd.from_pandas(*each) for each in ((frame[["x"]], 3), (frame.y, 2), (frame.z, 5)))
    expected = pirls.fit(frame[["x"]], frame.y, weights=frame.z)
    assert_equal_fits(pirls.fit(X, y, weights=z), expected)
    assert_allclose(pirls.fit(X.to_dask_array(lengths=True), y, weights=z).coef, expected.coef)


def test_series_of_other_rows_are_refused(frame):
    frame = frame.reset_index(drop=True)
    spread, array = (
        dd.from_pandas(frame[["x", "y"]], 2),
        da.from_array(frame[["x"]].to_numpy(), 150),
    )
    shuffled = dd.from_pandas(frame.z.sort_values(), 2, sort=False)
    for other in dd.from_pandas(frame.z[:-9], 2), dd.from_pandas(frame.z[9:], 3), shuffled:
        for call in (
            lambda other=other: pirls.fit(spread[["x"]], other),
            lambda other=other: pirls.glm("y ~ x", spread, weights=other),
            lambda other=other: pirls.fit(array, spread.y, weights=other),
            lambda other=other: pirls.fit(array, frame.y, offset=other),
            lambda other=other: pirls.fit(frame[["x"]], other),
        ):
            with pytest.raises(pirls.ArgumentError, match=r"rows|row labels"):
                call()


def test_the_intercept_the_trials_and_nesting_span_the_partitions(frame):
    frame = frame.assign(early=1.0 + (np.arange(400) < 200), two=2.0, low=frame.y - 100.0)
    spread, X = dd.from_pandas(frame, 2, sort=False), frame[["early", "two", "x"]].to_numpy()
    bounded = pirls.fit(da.from_array(X, (200, 3)), frame.low, lower=0.5)
    assert_allclose(bounded.coef, pirls.fit(X, frame.low, lower=[0.5, -np.inf, 0.5]).coef)
    ours, expected = (
        [pirls.glm(f"y + k ~ {terms}", data, "binomial", weights="z") for terms in ("b", "b + x")]
        for data in (spread, frame)
    )
    assert_equal_fits(ours[1], expected[1])
    for smaller in ours[0], expected[0]:
        assert_allclose(pirls.compare(smaller, ours[1])[1:], pirls.compare(*expected)[1:])
    with pytest.warns(pirls.AliasWarning):
        assert pirls.glm("y ~ early + C(early)", spread).tied == ["early"]


def test_partitions_that_differ_after_the_fit(counts, frame):
    def noisy(values):
        return values + np.random.default_rng().random(values.shape)

    X, y = counts
    arrays = pirls.fit(da.from_array(X, (100, 4)).map_blocks(noisy), y)
    table = pirls.glm("y ~ x", dd.from_pandas(frame[["y", "x"]], 2).map_partitions(noisy))
    for fit in arrays, table:
        with pytest.raises(pirls.SourceError, match="persist"):
            fit.residuals()
    by_columns = pirls.fit(da.from_array(np.asfortranarray(X), (100, 4)), y)
    assert_allclose(by_columns.residuals(), pirls.fit(X, y).residuals(), atol=1e-10)


def test_a_term_that_drops_other_rows_after_the_fit(frame):
    limit = [np.inf]

    def capped(values):
        return values.where(values < limit[0])

    fit = pirls.glm("y ~ capped(x)", dd.from_pandas(frame, 2, sort=False))
    limit[0] = 0
    with pytest.raises(pirls.SourceError, match="have changed"):
        fit.residuals()


def test_separated_rows_are_named(frame):
    frame = frame.assign(rare=frame.index.isin(["r7", "r390"]))
    frame.loc[frame.rare, "y"] = 0
    with pytest.warns(pirls.SeparationWarning, match="'r7', 'r390'"):
        fit = pirls.glm("y ~ x + rare", dd.from_pandas(frame, 3, sort=False), "poisson")
    assert fit.flagged_rows.tolist() == [7, 390]


def test_bad_input(counts, frame):
    X, y = counts
    X[250, 2] = np.nan
    with pytest.raises(pirls.DataError, match="row 250, column 2"):
        pirls.fit(da.from_array(X, UNEVEN), y, "poisson")
    with pytest.raises(pirls.ArgumentError, match=r"`y` has the shape \(299,\)"):
        pirls.fit(da.from_array(X), da.from_array(y[1:]))
    with pytest.raises(pirls.ArgumentError, match="Firth"):
        pirls.fit(da.from_array(X), y, "poisson", firth=True)
    with pytest.raises(pirls.ArgumentError, match="map_partitions"):
        pirls.glm("y ~ x", frame).predict(dd.from_pandas(frame, 2))
    frame.loc["r0", "x"], frame.loc["r333", "y"] = np.nan, -1
    with pytest.raises(pirls.DataError, match="row 'r333': the response -1"):
        pirls.glm("y ~ x", dd.from_pandas(frame, 3, sort=False), "poisson")
    with pytest.raises(ZeroDivisionError):
        pirls.fit(da.from_array(X).map_blocks(lambda block: 1 // 0, meta=X[:0, :0]), y)


def test_a_cluster_is_needed():
    code = """
        import dask.array as da, pirls
        try:
            pirls.fit(da.ones((5, 1)), da.ones(5))
        except pirls.ArgumentError as error:
            print(error)
    """
    assert "dask.distributed.Client" in run_python(code)


def simulated(rows):
    X = da.random.default_rng(3).normal(size=(rows, 4), chunks=(rows // 4, 4))
    return X, (X[:, 0] + da.sin(1000 * X[:, 1]) > 0).astype(float)


def bytes_sent(client):
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def test_only_sums_travel_and_nothing_is_left(client):
    X, y = simulated(400_000)
    sent = []
    fit = pirls.fit(X, y, "binomial", progress=lambda _: sent.append(bytes_sent(client)))
    # The first pass ends the loading. One partition would be a quarter of X.
    assert 0 < sent[-1] - sent[1] < X.nbytes / 100
    deadline = time.monotonic() + 60
    while any(client.who_has().values()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not any(client.who_has().values())
    # At this size the default tolerance leaves the standard errors in memory an error of 1e-10.
    assert_equal_fits(fit, pirls.fit(X.compute(), y.compute(), "binomial", tolerance=1e-10))


@pytest.mark.gpu
def test_partitions_go_to_a_workers_gpu(counts):
    X, y = counts
    fit = pirls.fit(da.from_array(X, UNEVEN), y, "poisson")
    assert fit.backend == "gpu"
    assert_equal_fits(fit, pirls.fit(X, y, "poisson", backend="cpu"))


def test_a_worker_killed_in_the_middle_of_a_fit(client):
    X, y = simulated(4000)
    killed = []

    def kill(progress):
        if progress.iterations == 2 and not killed:
            holder = next(at[0] for key, at in client.who_has().items() if "-part" in key and at)
            killed.append(client.run(os.getpid, workers=[holder])[holder])
            os.kill(killed[0], signal.SIGKILL)

    fit = pirls.fit(X, y, "binomial", progress=kill)
    assert killed and fit.iterations > 2
    assert killed[0] not in client.run(os.getpid).values()
    assert_equal_fits(fit, pirls.fit(X.compute(), y.compute(), "binomial"))


def test_a_worker_that_dies_inside_a_task(frame, tmp_path):
    def fatal_once(values):
        if "r399" in values.index and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return values

    fit = pirls.glm("y ~ fatal_once(x)", dd.from_pandas(frame, 4, sort=False), "poisson")
    assert (tmp_path / "died").exists()
    assert_equal_fits(fit, pirls.glm("y ~ fatal_once(x)", frame, "poisson"))


@pytest.mark.parametrize("model", JOINT_MODELS)
def test_several_predictors_of_a_frame(outcomes, model):
    formula, family, options = JOINT_MODELS[model]
    data = outcomes.sort_values("b").reset_index(drop=True)
    fit = pirls.glm(formula, dd.from_pandas(data, 2), family, **options)
    assert_same_fit(fit, expected := pirls.glm(formula, data, family, **options))
    assert_allclose(fit.cov("HC1"), expected.cov("HC1"), atol=1e-9)


def test_several_predictors_of_arrays(outcomes):
    X = np.column_stack([np.ones(400), outcomes.x])
    Z, event = X[::-1], outcomes.flag.to_numpy()
    given = {"columns": {"event": event}, "offset": {"sigma": X[:, 1] / 9, "mu": Z[:, 1]}}
    spread = {"sigma": da.from_array(Z, 90)}
    fit = pirls.fit(da.from_array(X, 250), outcomes.t, "weibull", designs=spread, **given)
    assert_same_fit(fit, pirls.fit(X, outcomes.t, "weibull", designs={"sigma": Z}, **given))
    for y in outcomes.b.to_numpy(), da.from_array(np.sort(outcomes.k), 70):
        fit = pirls.fit(da.from_array(X, 250), y, "multinomial")
        assert_same_fit(fit, pirls.fit(X, np.asarray(y), "multinomial"))
