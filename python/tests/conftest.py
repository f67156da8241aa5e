import os

import numpy as np
import pandas as pd
import pytest

import pirls

os.environ["MPLBACKEND"] = "agg"
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        try:
            pirls.probe("gpu")
        except pirls.NoGPUError as error:
            if os.environ.get("PIRLS_REQUIRE_GPU"):
                raise
            pytest.skip(error.cause)


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PIRLS_CACHE_DIR"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def counts():
    """A design of small whole numbers, which every type holds exactly, and Poisson counts."""
    rng = np.random.default_rng(1)
    X = np.column_stack([np.ones(300), rng.integers(0, 4, (300, 3))])
    return X, rng.poisson(np.exp(X @ [0.3, 0.2, -0.1, 0.15])).astype(float)


@pytest.fixture
def frame():
    rng = np.random.default_rng(2)
    rows = 400
    columns = {
        "x": rng.normal(size=rows),
        "z": rng.uniform(1, 3, rows),
        "k": rng.integers(1, 5, rows),
        "flag": rng.random(rows) < 0.4,
        "a": pd.Categorical(rng.choice(["low", "mid", "high"], rows), ["low", "mid", "high"]),
        "b": rng.choice(["n", "e", "s", "w"], rows),
        "c": rng.choice(["p", "q"], rows),
    }
    columns["y"] = rng.poisson(np.exp(1.5 + 0.3 * columns["x"] + 0.2 * columns["flag"]))
    return pd.DataFrame(columns, index=[f"r{i}" for i in range(rows)])


@pytest.fixture
def outcomes(frame):
    """With counts that have many zeros, times and ordered classes."""
    rng = np.random.default_rng(3)
    grade = pd.cut(
        frame.x + rng.logistic(size=400), [-99, -1, 0.5, 99], labels=["poor", "fair", "good"]
    )
    n = frame.y * (rng.logistic(size=400) > frame.z - 3)
    return frame.assign(n=n, t=rng.weibull(2, 400) * np.exp(frame.x / 2), grade=grade)
