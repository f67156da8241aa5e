"""Times pirls on data that is streamed to the GPU, and on a table of a billion rows.

Needs NumPy, a built libpirls.so (see native.py), 50 GB on the host and 40 GB on the card. Each data
set repeats a million rows, so every fit is checked against the CPU's fit to those.
"""

import argparse
import ctypes
import dataclasses
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import native
from timing import Result, Timing, median_seconds, save

Array = NDArray[Any]
NUMBERS = ("int8", "int8", "int8", "int8", "int16", "int16", "float32")
LEVELS = (12, 50, 120)


def pinned_rate(size: int, runs: int) -> tuple[str, float]:
    """The card's name, and the bytes a second of a plain copy to it from pinned memory."""
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *arguments: Any) -> None:
        if error := driver[name](*arguments):
            raise RuntimeError(f"{name} gave error {error}")

    context, host, device = c_void_p(), c_void_p(), c_void_p()
    name = ctypes.create_string_buffer(100)
    call("cuInit", 0)
    call("cuDeviceGetName", name, len(name), 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxPushCurrent_v2", context)
    call("cuMemHostAlloc", byref(host), c_size_t(size), 0)
    call("cuMemAlloc_v2", byref(device), c_size_t(size))
    seconds = median_seconds(lambda: call("cuMemcpyHtoD_v2", device, host, c_size_t(size)), runs)
    call("cuMemFree_v2", device)
    call("cuMemFreeHost", host)
    return name.value.decode(), size / seconds


def repeated(base: Array, repeats: int) -> Array:
    """The rows over and over, in the same layout, written by many threads."""
    rows = len(base)
    whole = np.empty_like(base, shape=(rows * repeats, *base.shape[1:]))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda k: np.copyto(whole[k * rows : (k + 1) * rows], base), range(repeats)))
    return whole


def draw(eta: Array, rng: np.random.Generator) -> Array:
    return np.asarray(rng.logistic(size=len(eta)) < eta, np.int8)


@dataclasses.dataclass
class Problem:
    """A logistic model on the design that `build` makes of `arrays`, all repeated."""

    build: Callable[[list[Array]], native.Data]
    arrays: list[Array]
    y: Array
    repeats: int
    runs: int

    def __post_init__(self) -> None:
        self.family = native.builtin("binomial")
        self.exact = native.Context("cpu").fit(self.build(self.arrays), self.family, self.y)
        self.arrays = [repeated(array, self.repeats) for array in self.arrays]
        self.y = repeated(self.y, self.repeats)
        self.bytes = sum(array.nbytes for array in self.arrays) + self.y.nbytes

    def error(self, fit: native.Fit) -> float:
        scale = np.maximum(np.abs(self.exact.coef), self.exact.se)
        errors = np.abs(fit.coef - self.exact.coef) / scale
        errors += np.abs(fit.se * self.repeats**0.5 / self.exact.se - 1)
        return float(errors.max()) if fit.outcome == "converged" else np.inf

    def time(self, shards: int = 1, limit: int = 0) -> tuple[native.Fit, list[Timing]]:
        """The last fit, and the times of a refit and of the first fit, which uploads."""
        context, data = native.Context("gpu"), self.build(self.arrays)
        native.call("context_set_devices", context, (c_int64 * shards)(), c_int64(shards))
        native.call("context_set_device_memory", context, c_int64(limit))
        fits, seconds = [], []
        for _ in range(1 + self.runs):
            start = time.perf_counter()
            fits.append(context.fit(data, self.family, self.y))
            seconds.append(time.perf_counter() - start)
        fit = fits[-1]
        error = self.error(fit) if np.array_equal(fit.coef, fits[0].coef) else np.inf
        return fit, [
            Timing("pirls refit", float(np.median(seconds[1:])), error, fit.tally),
            Timing("pirls first fit", seconds[0], error, "with any compilation"),
        ]


def matrices(rows: int, runs: int, rate: float) -> Iterator[Result]:
    """The rate counts only the bytes past the limit, though those of the slots are streamed too."""
    rng = np.random.default_rng(1)
    X = rng.standard_normal((rows, 32))
    y = draw(X @ rng.normal(0, 0.2, 32), rng)
    for name, base in {"column-major": np.asfortranarray(X), "row-major": X}.items():
        problem = Problem(lambda of: native.Data(len(of[0])).matrix(of[0]), [base], y, 64, runs)
        limit = problem.bytes // 8
        fit, timings = problem.time(limit=limit)
        streamed = (problem.bytes - limit) * fit.passes["gram"] / fit.pass_seconds["gram"]
        title = f"{len(problem.y)}x32, {name}, {problem.bytes / 1e9:.1f} GB in {limit / 1e9:.1f}"
        measure = f"{streamed / 1e9:.1f} GB/s against the pinned rate"
        del problem
        yield Result(title, measure, streamed / rate, 0.7, timings=timings)


def table_of(arrays: list[Array]) -> native.Data:
    data = native.Data(len(arrays[0])).intercept()
    for values in arrays[: len(NUMBERS)]:
        data.column(values, 1 / 30)
    for codes, levels in zip(arrays[len(NUMBERS) :], LEVELS, strict=True):
        data.factor(codes, levels)
    return data


def tables(rows: int, runs: int) -> Iterator[Result]:
    rng = np.random.default_rng(2)
    numbers = [rng.uniform(-50, 50, rows).astype(kind) for kind in NUMBERS]
    codes = [rng.integers(0, levels, rows, np.int8) for levels in LEVELS]
    eta = sum(rng.normal(0, 0.01) * values for values in numbers)
    eta += sum(rng.normal(0, 0.3, levels)[of] for of, levels in zip(codes, LEVELS, strict=True))
    problem = Problem(table_of, numbers + codes, draw(np.asarray(eta), rng), 1000, runs)
    title = f"table of {len(problem.y)}x{len(problem.exact.coef)}, {problem.bytes / 1e9:.1f} GB"
    half = problem.bytes // 2
    ways = {"resident": (1, 0), "two shards": (2, 0), f"streamed in {half / 1e9:.1f}": (1, half)}
    for name, way in ways.items():
        _, timings = problem.time(*way)
        yield Result(f"{title}, {name}", "seconds", timings[0].seconds, None, True, timings)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="distinct rows of each set")
    parser.add_argument("--runs", type=int, default=3, help="timed runs of each")
    parser.add_argument("--only", choices=("matrices", "tables"))
    parser.add_argument("--json", type=Path, help="a file for the results")
    options = parser.parse_args()

    card, rate = pinned_rate(1000 * options.rows, 5)
    print(f"{card}: {rate / 1e9:.1f} GB/s from pinned memory")
    groups = {
        "matrices": matrices(options.rows, options.runs, rate),
        "tables": tables(options.rows, options.runs),
    }
    results = []
    for name in [options.only] if options.only else groups:
        for result in groups[name]:
            print(result, flush=True)
            results.append(result)
    if options.json:
        save(options.json, results, card=card, pinned_rate=rate)
    return any(result.verdict == "WRONG" for result in results)


if __name__ == "__main__":
    sys.exit(main())
