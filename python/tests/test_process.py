"""Threads, signals, progress and forks."""

import os
import signal
import sys
import threading
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import run_python

import pirls


@pytest.fixture(scope="module")
def large():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(200_000, 6))
    return X, rng.random(len(X)) < 1 / (1 + np.exp(-X[:, 0]))


def test_importing_and_fits_that_stay_on_the_cpu_load_nothing_of_cuda():
    code = """
        import sys, numpy, pirls
        pirls.fit(numpy.ones((10**6, 1)), numpy.arange(10.0**6))
        pirls.fit([[1.0], [1.0]], [1.0, 2.0]).predict()
        maps = open("/proc/self/maps").read()
        print([name for name in ("libcuda", "nvrtc") if name in maps],
              [*sys.modules.keys() & {"cuda.pathfinder", "matplotlib", "sklearn"}])
    """
    assert run_python(code) == "[] []"


def test_asking_for_an_absent_gpu_is_an_error():
    code = """
        import pirls
        try:
            pirls.fit([[1.0], [1.0]], [1.0, 2.0], backend="gpu")
        except pirls.NoGPUError as error:
            print(error)
    """
    assert "Fix: " in run_python(code, env=os.environ | {"CUDA_VISIBLE_DEVICES": ""})


def test_the_thread_count_changes_no_bit(large):
    fits = []
    for threads in (1, 3):
        previous = pirls.configure(threads=threads)
        fits.append(pirls.fit(*large, "binomial", backend="cpu"))
        assert pirls.configure(*previous).threads == threads
    assert_array_equal(fits[0].coef, fits[1].coef)


def test_threads_are_inside_their_fits_at_once(counts):
    data, together = pirls.Data(counts[0]), threading.Barrier(3, timeout=60)

    def fit(_):
        return pirls.fit(data, counts[1], "poisson", progress=lambda _: together.wait()).coef

    with ThreadPoolExecutor(3) as pool:
        assert_array_equal(list(pool.map(fit, range(3))), [pirls.fit(*counts, "poisson").coef] * 3)


def test_ctrl_c_stops_a_fit_which_lets_other_threads_run(large):
    """With switching turned off, the other thread runs only when the fit lets go of the GIL."""
    data, y = pirls.Data(np.tile(large[0], (5, 1))), np.tile(large[1], 5)
    fitting = threading.Event()

    def interrupt():
        fitting.wait()
        signal.raise_signal(signal.SIGINT)

    thread, interval = threading.Thread(target=interrupt), sys.getswitchinterval()
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.setswitchinterval(100)
    try:
        thread.start()
        with pytest.raises(KeyboardInterrupt) as caught:
            fitting.set()
            pirls.fit(data, y, "binomial", "cauchit", backend="reference")
    finally:
        sys.setswitchinterval(interval)
        signal.signal(signal.SIGINT, handler)
        thread.join()
    assert "notify" in caught.traceback[-1].name


def test_a_callback_sees_every_pass_and_may_fit_or_stop(counts):
    seen = []
    fit = pirls.fit(*counts, "poisson", progress=seen.append)
    assert [each.passes for each in seen] == list(range(fit.passes))
    assert seen[-1].objective == pytest.approx(fit.deviance)

    def stop(progress):
        raise TimeoutError(pirls.fit(*counts).outcome)

    with pytest.raises(TimeoutError, match="converged"):
        pirls.fit(*counts, "poisson", progress=stop)


def test_the_progress_bar(counts, capsys):
    pytest.importorskip("tqdm")
    fit = pirls.fit(*counts, "poisson", progress=True)
    assert f"pirls: {fit.passes} passes" in capsys.readouterr().err


def test_a_forked_child_fits_on_the_cpu():
    code = """
        import multiprocessing, numpy as np, pirls
        pirls.configure(threads=2)
        X = np.random.default_rng(0).normal(size=(200_000, 6))
        def fit():
            return pirls.fit(X, X[:, 0] ** 2, "gamma", "log", backend="cpu")
        parent = fit()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print((pool.apply_async(fit).get(60).coef == parent.coef).all())
    """
    assert run_python(code) == "True"


def test_nvrtc_comes_from_the_wheel_for_the_drivers_release(tmp_path, monkeypatch):
    record = tmp_path / "nvidia_cuda_nvrtc_cu12-12.0.76.dist-info" / "RECORD"
    library = tmp_path / "nvidia" / "libnvrtc.so.12"
    for file, text in (record, "nvidia/libnvrtc.so.12,,\n"), (library, ""):
        file.parent.mkdir()
        file.write_text(text)
    newest = types.SimpleNamespace(abs_path="libnvrtc.so.13")
    pathfinder = types.SimpleNamespace(load_nvidia_dynamic_lib=lambda name: newest)
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", pathfinder)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("PIRLS_NVRTC", raising=False)
    find = pirls._runtime._find_nvrtc.__wrapped__
    assert [find(12), find(13)] == [str(library), "libnvrtc.so.13"]
