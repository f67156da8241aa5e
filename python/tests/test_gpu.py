"""Device arrays, resident data and forks, on a real card."""

import gc
import os
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import assert_same_fit, run_python

import pirls

pytestmark = pytest.mark.gpu


def library(name):
    module = pytest.importorskip(name)
    if name == "torch" and not module.cuda.is_available():
        pytest.skip("PyTorch has no CUDA")
    if name == "jax":
        module.config.update("jax_enable_x64", True)
        if module.default_backend() != "gpu":
            pytest.skip("JAX has no CUDA")
    return module


@pytest.fixture(params=["cupy", "torch", "jax"])
def send(request):
    """Copies a NumPy array to the device."""
    module = library(request.param)
    if request.param == "torch":
        return lambda array: module.as_tensor(array, device="cuda")
    return module.asarray if request.param == "cupy" else module.device_put


def on_cpu(X, y, **options):
    return pirls.fit(X, y, "poisson", backend="cpu", **options)


FORMS = {
    "row-major": lambda send, X: send(X),
    "column-major": lambda send, X: send(X.T.copy()).T,
    "float32": lambda send, X: send(X.astype(np.float32)),
    "inner block": lambda send, X: send(np.pad(X, 1))[1:-1, 1:-1],
    "strided": lambda send, X: send(X.repeat(2, axis=1))[:, ::2],
}


@pytest.mark.parametrize("form", FORMS)
def test_a_device_matrix(counts, send, form):
    X, y = counts
    fit = pirls.fit(FORMS[form](send, X), send(y), "poisson")
    assert fit.backend == "gpu"
    assert_same_fit(fit, on_cpu(X, y))


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("steps", [(-1, 1), (1, -1), (-1, -1)])
def test_a_reversed_cupy_matrix(counts, steps, order, dtype):
    cupy = library("cupy")
    X, y = counts[0].astype(dtype, order=order), counts[1]
    down, across = (slice(None, None, step) for step in steps)
    fit = pirls.fit(cupy.asarray(X)[down, across], cupy.asarray(y)[down], "poisson")
    assert_same_fit(fit, on_cpu(X[down, across], y[down]))


def test_results_by_row_from_device_arrays(counts, send):
    X, y = counts
    weights, offset = 1 + X[:, 1], np.linspace(0, 1, len(y))
    fit = pirls.fit(send(X), send(y), "poisson", weights=send(weights), offset=send(offset))
    gc.collect()
    expected = on_cpu(X, y, weights=weights, offset=offset)
    assert_same_fit(fit, expected)
    assert type(fit.predict()) is np.ndarray
    assert_allclose(fit.predict(), expected.predict())
    assert_allclose(fit.leverage(), expected.leverage())
    for kind in ("deviance", "pearson", "working", "response"):
        assert_allclose(fit.residuals(kind), expected.residuals(kind), atol=1e-7)
    assert_allclose(
        fit.predict(send(X[:9]), offset=send(offset[:9]), se=True),
        expected.predict(X[:9], offset=offset[:9], se=True),
    )


def test_rows_are_shared_out_and_streamed(counts):
    X, y = np.tile(counts[0], (100, 1)), np.tile(counts[1], 100)
    previous = pirls.configure(device=[0, 0], device_memory=X.nbytes / 2)
    try:
        assert_same_fit(pirls.fit(pirls.Data(X, backend="gpu"), y, "poisson"), on_cpu(X, y))
        pirls.configure(device_memory=1000)
        with pytest.raises(pirls.OutOfMemoryError, match="limit on device memory"):
            pirls.fit(X, y, "poisson", backend="gpu")
    finally:
        pirls.configure(*previous)


def test_host_and_device_arrays_mix(counts, send):
    X, y = counts
    expected = on_cpu(X, y)
    assert_same_fit(pirls.fit(send(X), y, "poisson"), expected)
    assert_same_fit(pirls.fit(X, send(y.astype(np.int64)), "poisson"), expected)
    table = send(np.column_stack([y, X]))
    assert_same_fit(pirls.fit(table[:, 1:], table[:, 0], "poisson"), expected)
    assert_same_fit(pirls.fit(send(X), send(y > 1), "poisson"), on_cpu(X, y > 1))


def test_errors_in_device_arrays(counts, send):
    X, y = counts
    with pytest.raises(pirls.ArgumentError, match="device memory"):
        pirls.fit(send(X), y, backend="cpu")
    with pytest.raises(pirls.ArgumentError, match="float64"):
        pirls.fit(send(X.astype(np.float16)), y)
    X[7, 2] = np.nan
    with pytest.raises(pirls.DataError, match=r"^row 7, column 2: "):
        pirls.fit(send(X), send(y))


@pytest.mark.parametrize("name", ["cupy", "torch"])
def test_a_device_matrix_is_read_in_place(counts, name):
    X, y = counts
    module = library(name)
    given = module.asarray(X) if name == "cupy" else module.as_tensor(X, device="cuda")
    fit = pirls.fit(given, y, "poisson")
    assert_allclose(fit.predict(scale="link"), X @ fit.coef, atol=1e-12)
    given *= 2  # which a copy would not show
    with pytest.raises(pirls.DataError, match="changed"):
        fit.predict()


def test_integer_columns_and_gradients_from_torch(counts):
    X, y = counts
    torch = library("torch")
    tracked = torch.tensor(X, device="cuda", requires_grad=True)
    assert_same_fit(pirls.fit(tracked * 1, y, "poisson"), on_cpu(X, y))
    narrow = torch.as_tensor(X.T.astype(np.int8, order="C"), device="cuda").T
    assert_same_fit(pirls.fit(narrow, y, "poisson"), on_cpu(X, y))
    assert_same_fit(pirls.fit(torch.as_tensor(X).pin_memory(), y, "poisson"), on_cpu(X, y))


# In the next three, the right values arrive only after a long kernel on another stream. A first
# round compiles and allocates, either of which would hide a missing wait in the second.


def test_torch_streams_are_waited_for(counts):
    X, y = counts
    torch = library("torch")
    right = torch.as_tensor(X, device="cuda")
    for _ in range(2):
        late = torch.full_like(right, np.nan)
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(500_000_000)
            late.copy_(right)
            assert_same_fit(pirls.fit(late, y, "poisson"), on_cpu(X, y))


def test_cupy_streams_are_waited_for(counts):
    X, y = counts
    cupy = library("cupy")
    source = """extern "C" __global__ void linger() {
        for (long long start = clock64(); clock64() - start < 500000000;) {}
    }"""
    linger, right = cupy.RawKernel(source, "linger"), cupy.asarray(y)
    data, stream = pirls.Data(X, backend="gpu"), cupy.cuda.Stream(non_blocking=True)
    for _ in range(2):
        late = cupy.full_like(right, np.nan)
        cupy.cuda.Device().synchronize()
        with stream:
            linger((1,), (1,), ())
            cupy.copyto(late, right)
            assert_same_fit(pirls.fit(data, late, "poisson"), on_cpu(X, y))


def test_jax_dispatch_is_waited_for(counts):
    X, y = counts
    jax = library("jax")

    @jax.jit
    def slowly(values, busy):
        for _ in range(20):
            busy = jax.numpy.tanh(busy @ busy)
        return values * jax.numpy.sign(busy.sum())

    busy = jax.numpy.ones((4096, 4096))
    for scale in (1.0, 2.0):
        late = slowly(jax.device_put(X * scale), busy)
        assert_same_fit(pirls.fit(late, y, "poisson"), on_cpu(X * scale, y))


def test_data_stays_on_the_device(counts):
    X, y = counts
    original = X.copy()
    data = pirls.Data(X, backend="gpu")
    first = pirls.fit(data, y, "poisson")
    X[:, 1:] *= 2  # against the rules, to show that the host's copy is not uploaded again
    assert first.backend == "gpu"
    assert_array_equal(pirls.fit(data, y, "poisson").coef, first.coef)
    assert_same_fit(pirls.fit(data, y[::-1], "poisson"), on_cpu(original, y[::-1]))


def test_data_from_a_device_array(counts, send):
    X, y = counts
    data = pirls.Data(send(X), backend="gpu")
    gc.collect()
    assert_same_fit(pirls.fit(data, send(y), "poisson"), on_cpu(X, y))


@pytest.mark.parametrize("form", FORMS)
def test_many_responses_on_the_device(counts, send, form):
    X, y = counts
    Y = np.column_stack([y, y[::-1], y + 1])
    many = pirls.fit_many(X, FORMS[form](send, Y), "poisson", weights=send(1 + Y % 2))
    assert many.backend == "gpu"
    assert_allclose(many.coef, [on_cpu(X, y, weights=1 + y % 2).coef for y in Y.T], 1e-7, 1e-9)


def test_batches_go_to_the_device(counts, tmp_path):
    X, y = counts
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    fit = pirls.fit(mapped, y, "poisson", batch_rows=70, backend="gpu")
    assert fit.backend == "gpu"
    assert_same_fit(fit, on_cpu(X, y))


def test_a_sparse_matrix(counts):
    X, y = counts
    assert_same_fit(pirls.fit(sparse.csr_array(X), y, "poisson", backend="gpu"), on_cpu(X, y))


def test_a_formula_fit_predicts_where_there_is_no_gpu(frame, tmp_path):
    formula = "y ~ a * b + x:c + poly(z, 2) + flag"
    fit = pirls.glm(formula, frame, "poisson", offset="log(k)", backend="gpu")
    assert fit.backend == "gpu"
    assert_same_fit(fit, pirls.glm(formula, frame, "poisson", offset="log(k)", backend="cpu"))
    (tmp_path / "fit").write_bytes(pickle.dumps((fit, frame[:3])))
    code = """
        import pickle, sys
        fit, new = pickle.load(open(sys.argv[1], "rb"))
        print(*fit.predict(new))
    """
    printed = run_python(code, tmp_path / "fit", env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})
    assert_allclose(np.array(printed.split(), float), fit.predict(backend="gpu")[:3])


def test_a_child_of_a_cuda_process_is_told_why_it_has_no_gpu():
    code = """
        import multiprocessing, numpy as np, pirls
        X = np.column_stack([np.ones(50), np.linspace(0, 1, 50)])
        def fit(backend):
            try:
                return pirls.fit(X, X[:, 1] ** 2, backend=backend).backend
            except pirls.Error as error:
                return str(error).replace("\\n", " ")
        print(fit("gpu"))
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*pool.map_async(fit, ["cpu", "auto", "gpu"]).get(60), sep="\\n")
        print(fit("gpu"))
    """
    before, cpu, auto, refusal, after = run_python(code).splitlines()
    assert (before, cpu, auto, after) == ("gpu", "cpu", "cpu", "gpu")
    assert "fork" in refusal
    assert "Fix: " in refusal


def test_nvrtc_is_sought_once_when_the_card_starts_and_an_interrupt_meanwhile_is_kept():
    code = """
        import importlib.metadata, os, signal, sys, time, types, pirls
        asked, path = [], os.environ.pop("PIRLS_NVRTC", None) or pirls._runtime._find_nvrtc(13)
        importlib.metadata.distributions = lambda name: []
        pirls._runtime._find_nvrtc.cache_clear()

        def load(name):
            asked.append(name)
            os.kill(os.getpid(), signal.SIGINT)
            return types.SimpleNamespace(abs_path=path)

        sys.modules["cuda.pathfinder"] = types.SimpleNamespace(load_nvidia_dynamic_lib=load)
        try:
            pirls.probe()
            time.sleep(10)
        except KeyboardInterrupt:
            print(asked, pirls.fit([[1.0], [1.0]], [1.0, 2.0], backend="gpu").backend, asked)
    """
    assert run_python(code) == "['nvrtc'] gpu ['nvrtc']"
