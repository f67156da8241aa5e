"""Times many negative binomial fits on one design: on the CPU with theta estimated, beside a loop
of MASS::glm.nb in R, and on the GPU with theta fixed, beside a batched PyTorch Newton loop.

Needs a built libpirls.so (see native.py). A pirls time is that of the whole call, standard errors
included. Every model's coefficients are checked against the peer's, fully converged.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from ctypes import c_double
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import native
import workloads
from timing import ACCURACY, Result, Timing, median_seconds, save, speed_up

ROWS, COLUMNS, THETA = 500, 10, 4.0

# A peer's timing, and its converged coefficients.
Peer = tuple[Timing, NDArray[np.float64]]


def workload(models: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The dense design, and a row of counts for each model, whose intercept is raised by 2."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, COLUMNS))
    workloads.correlate(X)
    mu = np.exp(2 + rng.normal(0, COLUMNS**-0.5, (models, COLUMNS)) @ X.T)
    return X, rng.negative_binomial(THETA, THETA / (THETA + mu)).astype(np.float64)


def measure(
    name: str, fit: Callable[[], native.Many], runs: int, peer: Peer, target: float | None
) -> Result:
    timing, converged = peer
    many, seconds = fit(), median_seconds(fit, runs)  # the first call compiles the kernel
    coef, se = many.by_column("coef", COLUMNS), many.by_column("se", COLUMNS)
    error = float(np.max(np.abs(coef - converged) / np.maximum(np.abs(converged), se)))
    return speed_up(name, Timing("pirls", seconds, error), [timing], target)


def time_mass(X: NDArray[np.float64], Y: NDArray[np.float64], runs: int) -> Peer:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "values")
        np.vstack([X.T, Y]).tofile(path)
        arguments = Path(__file__).with_name("many_peer.R"), path, ROWS, COLUMNS, len(Y), runs
        # Threads only slow BLAS down on matrices this small.
        command = ["env", "OPENBLAS_NUM_THREADS=1", "Rscript", *map(str, arguments)]
        seconds, error = subprocess.check_output(command).split()
        timing = Timing("MASS::glm.nb", float(seconds), float(error))
        return timing, np.fromfile(path).reshape(len(Y), COLUMNS)


def on_cpu(runs: int, scale: float) -> list[Result]:
    X, Y = workload(round(2000 * scale))
    data, family = native.Data(ROWS).matrix(X), native.builtin("negative_binomial")
    peer = time_mass(X, Y, runs)
    results = []
    for name, threads, target in ("all threads", 0, 50), ("one thread", 1, None):
        fit = partial(native.Many, native.Context("cpu", threads), data, family, Y, len(Y))
        results.append(measure(f"{len(Y)} fits, theta estimated, {name}", fit, runs, peer, target))
    return results


def time_torch(X: Any, Y: Any, runs: int) -> Peer:
    """The peer takes the fewest steps that reach the accuracy, and finds no standard errors."""
    import torch

    def newton(steps: int) -> Any:
        products = (X[:, :, None] * X[:, None, :]).flatten(1)
        beta = (Y + 0.5).log() @ torch.cholesky_solve(X.T, torch.linalg.cholesky_ex(X.T @ X).L).T
        shifted = THETA * (Y + THETA)
        for _ in range(steps):
            mu = (beta @ X.T).exp_()
            inverse = (mu + THETA).reciprocal_()
            gradient = THETA * ((Y - mu).mul_(inverse) @ X)
            hessian = mu.mul_(shifted).mul_(inverse.square_()) @ products
            factor = torch.linalg.cholesky_ex(hessian.view(-1, COLUMNS, COLUMNS)).L
            beta += torch.cholesky_solve(gradient[:, :, None], factor)[:, :, 0]
        torch.cuda.synchronize()
        return beta

    coef = newton(20)
    errors = ((k, (newton(k) - coef).abs().max().item()) for k in range(21))
    steps, error = next(each for each in errors if each[1] <= ACCURACY)
    seconds = median_seconds(partial(newton, steps), runs)
    return Timing("PyTorch", seconds, error, f"{steps} steps"), coef.cpu().numpy()


def on_gpu(runs: int, scale: float) -> list[Result]:
    import torch

    X, Y = workload(round(20_000 * scale))
    resident = torch.from_numpy(Y).cuda()
    peer = time_torch(torch.from_numpy(X).cuda(), resident, runs)
    context, data = native.Context("gpu"), native.Data(ROWS).matrix(X)
    family = native.builtin("negative_binomial")
    native.call("family_set_param", family, b"theta", c_double(THETA))
    results = []
    for name, y, target in ("resident", resident, 4), ("from pageable host memory", Y, None):
        fit = partial(native.Many, context, data, family, y, len(Y))
        results.append(measure(f"{len(Y)} fits, theta fixed, {name}", fit, runs, peer, target))
    return results


def main() -> int:
    rows = {"cpu": on_cpu, "gpu": on_gpu}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backends", nargs="+", default=["cpu"], choices=list(rows))
    parser.add_argument("--runs", type=int, default=5, help="timings to take the median of")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of models")
    parser.add_argument("--json", type=Path, default=Path("build/bench-many.json"))
    options = parser.parse_args()

    results = [r for name in options.backends for r in rows[name](options.runs, options.scale)]
    print(*results, sep="\n")
    save(options.json, results, runs=options.runs, scale=options.scale)
    return not all(result.accurate for result in results)


if __name__ == "__main__":
    sys.exit(main())
