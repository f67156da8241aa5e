"""Times the backend that `auto` picks beside the two that it picks from, on data in host memory.

A cold fit is the first of its process, with the kernels in the disk cache. A warm one follows a fit
on each backend. Every fit has a new design, so the GPU always pays for the upload.
"""

import argparse
import statistics
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import native
import workloads
from timing import Result, Timing, in_child, median_seconds, save

BACKENDS = ("auto", "cpu", "gpu")
ROWS = (1000, 10_000, 100_000, 1_000_000, 10_000_000)

# Seconds, and the last fit.
Outcome = tuple[float, native.Fit]


def fit(context: native.Context, X: Any, y: Any) -> native.Fit:
    return context.fit(native.Data(len(y)).matrix(X), native.builtin("binomial"), y)


def first_fit(backend: str, X: Any, y: Any) -> Outcome:
    start = time.perf_counter()
    context = native.Context(backend)
    result = fit(context, X, y)
    return time.perf_counter() - start, result


def cold(X: Any, y: Any, runs: int) -> list[Outcome]:
    trials = [[in_child(partial(first_fit, b, X, y)) for _ in range(runs)] for b in BACKENDS]
    return [(statistics.median(seconds for seconds, _ in each), each[-1][1]) for each in trials]


def warm(X: Any, y: Any, runs: int) -> list[Outcome]:
    fits = [partial(fit, native.Context(backend), X, y) for backend in reversed(BACKENDS)]
    return [(median_seconds(each, runs), each()) for each in fits][::-1]


def judge(name: str, outcomes: list[Outcome]) -> Result:
    cpu = outcomes[1][1]
    scale = np.maximum(np.abs(cpu.coef), cpu.se)
    timings = [
        Timing(f"pirls, {b}", seconds, np.max(np.abs(own.coef - cpu.coef) / scale), own.backend)
        for b, (seconds, own) in zip(BACKENDS, outcomes, strict=True)
    ]
    ratio = timings[0].seconds / min(each.seconds for each in timings[1:])
    return Result(name, "auto against the better backend", ratio, 1.3, True, timings)


def results(columns: int, runs: int) -> Iterator[Result]:
    X, y = workloads.dense(max(ROWS), columns, "logistic")
    for rows in ROWS:
        problem = X[:rows], y[:rows], runs
        yield judge(f"{rows}x{columns}, warm", in_child(partial(warm, *problem)))
        yield judge(f"{rows}x{columns}, cold", cold(*problem))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--columns", type=int, default=32)
    parser.add_argument("--runs", type=int, default=5, help="timings to take the median of")
    parser.add_argument("--json", type=Path, default=Path("build/bench-gpu-auto.json"))
    options = parser.parse_args()

    found = []
    for result in results(options.columns, options.runs):
        print(result, flush=True)
        found.append(result)
    save(options.json, found, runs=options.runs)
    return not all(result.accurate for result in found)


if __name__ == "__main__":
    sys.exit(main())
