"""The command line of a benchmark whose one peer is an R script, and the call of that script."""

import argparse
import os
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import pirls
from timing import Result, save

Floats = NDArray[np.float64]


def parser_for(name: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--backends", nargs="+", default=["cpu"], choices=["cpu", "gpu"])
    parser.add_argument("--no-peer", action="store_true", help="for a machine without R")
    parser.add_argument("--runs", type=int, default=5, help="timings to take the median of")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the rows")
    parser.add_argument("--json", type=Path, default=Path(f"build/bench-{name}.json"))
    return parser


def run_r(script: str, columns: Any, runs: int, *more: str) -> Floats:
    """Runs `Rscript script INPUT ROWS COLUMNS RUNS OUTPUT MORE...`, whose files hold doubles."""
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "input"), Path(folder, "output")
        np.asarray(columns, np.float64).T.tofile(given)
        arguments = Path(__file__).with_name(script), given, *columns.shape, runs, result, *more
        # mgcv runs threads of its own, which a threaded BLAS would compete with.
        serial = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        subprocess.run(["Rscript", *map(str, arguments)], check=True, env=serial)
        return np.fromfile(result)


def publish(found: Iterable[Result], arguments: argparse.Namespace) -> int:
    """Prints and saves the results, and returns the exit status."""
    results = []
    for result in found:
        print(result, flush=True)
        results.append(result)
    versions = {"pirls": pirls.__version__}
    save(arguments.json, results, versions=versions, runs=arguments.runs, scale=arguments.scale)
    return 0 if all(result.accurate for result in results) else 1
