"""Data several times larger than the memory that the fitting process is allowed."""

import json
import os

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose
from support import run_python

import pirls

MIB = 2**20
COLUMNS = [f"x{j}" for j in range(30)]
FORMULA = "y ~ group + " + " + ".join(COLUMNS)

# Each of these reserves address space by the core or in large arenas, which the limit counts.
LEAN = {
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "PIRLS_THREADS": "2",
    "ARROW_IO_THREADS": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}

STATUS = """
        def status(key):
            lines = open("/proc/self/status").read().splitlines()
            return next(1024 * int(line.split()[1]) for line in lines if line.startswith(key))
"""


def write_copies(path, size):
    """The same rows, until the file has that size, so that the fit to one copy is the answer."""
    rng = np.random.default_rng(0)
    X, group = rng.normal(size=(len(COLUMNS), 100_000)), rng.choice([*"abcd"], 100_000)
    y = rng.poisson(np.exp(0.3 * X[0] + 0.2 * (group == "b")))
    table, copies = pa.table({"y": y, "group": group, **dict(zip(COLUMNS, X, strict=True))}), 0
    with pq.ParquetWriter(path, table.schema, compression="none", use_dictionary=["group"]) as out:
        while path.stat().st_size < size:
            out.write_table(table)
            copies += 1
    return pirls.glm(FORMULA, table, "poisson", weights=copies)


def fit_within(path, limit, on_top):
    """Under a limit on all private memory, or `on_top` of what a first small fit leaves in use."""
    code = f"""{STATUS}
        import json, resource, sys
        path, formula, limit, on_top = json.loads(sys.argv[1])
        if not on_top:
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        import pirls, pyarrow.dataset, pyarrow.parquet
        if on_top:
            small = next(pyarrow.parquet.ParquetFile(path, pre_buffer=False).iter_batches(500))
            pyarrow.parquet.write_table(pyarrow.table(small), path + ".small")
            pirls.glm(formula, path + ".small", "poisson", backend="cpu")
            resource.setrlimit(resource.RLIMIT_DATA, (status("VmData") + limit,) * 2)
        fit = pirls.glm(formula, path, "poisson", backend="cpu", batch_rows=20_000)
        print(json.dumps([[*fit.coef], [*fit.se], status("VmHWM")]))
    """
    arguments = json.dumps([str(path), FORMULA, limit, on_top])
    return json.loads(run_python(code, arguments, env=os.environ | LEAN, timeout=1800))


def test_a_parquet_file_of_several_times_the_memory_that_is_left(tmp_path):
    expected = write_copies(tmp_path / "data", 3 * 80 * MIB)
    coef, se, _ = fit_within(tmp_path / "data", 80 * MIB, on_top=True)
    (tmp_path / "data").unlink()
    assert_allclose([coef, se], [expected.coef, expected.se], 1e-10, 1e-10)


@pytest.mark.skipif(not os.environ.get("PIRLS_TEST_HUGE"), reason="set PIRLS_TEST_HUGE=1")
def test_a_parquet_file_of_five_times_the_whole_process(tmp_path):
    expected = write_copies(tmp_path / "data", 5 * 400 * MIB)
    coef, se, peak = fit_within(tmp_path / "data", 400 * MIB, on_top=False)
    (tmp_path / "data").unlink()
    print(f"peak resident memory: {peak / MIB:.0f} MiB")
    assert peak < 400 * MIB
    assert_allclose([coef, se], [expected.coef, expected.se], 1e-10, 1e-10)


def test_a_memory_mapped_array_is_never_resident(tmp_path):
    X = np.random.default_rng(0).normal(size=(500_000, 32))
    np.save(tmp_path / "X.npy", X)
    code = f"""{STATUS}
        import sys, numpy as np, pirls
        X = np.load(sys.argv[1], mmap_mode="r")
        y = np.arange(len(X)) % 3.0
        before = status("VmHWM")
        pirls.fit(X, y, backend="cpu", batch_rows=10_000)
        print(status("VmHWM") - before)
    """
    assert int(run_python(code, tmp_path / "X.npy", env=os.environ | LEAN)) < X.nbytes / 4
