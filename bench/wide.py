"""Times a logistic ridge and a lasso path on a million one-hot columns, beside their peers.

The ridge's error bounds how far its objective lies above the optimum, as a part of it. The path's
is the most that an objective lies above glmnet's.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse, special

import pirls
from beside_r import Floats, parser_for, publish, run_r
from timing import Result, Timing, median_seconds, speed_up

FIELDS, LEVELS = 40, 25_000
ROWS = {"cpu": 500_000, "gpu": 2_000_000}
RIDGE_TARGETS, PATH_TARGET = {"cpu": 3, "gpu": 1.5}, 2


def workload(rows: int) -> tuple[sparse.csr_array, Floats]:
    """One-hot fields whose levels have Zipf frequencies."""
    rng = np.random.default_rng(9)
    total = np.cumsum(1 / np.arange(1, LEVELS + 1))
    index = np.searchsorted(total, total[-1] * rng.random((rows, FIELDS))).astype(np.int32)
    index += LEVELS * np.arange(FIELDS, dtype=np.int32)
    starts = FIELDS * np.arange(rows + 1, dtype=np.int32)
    X = sparse.csr_array((np.ones(index.size), index.ravel(), starts), (rows, FIELDS * LEVELS))
    return X, 1.0 * rng.binomial(1, special.expit(X @ rng.normal(-0.025, 0.25, X.shape[1])))


def ridge_timing(name: str, seconds: float, X: Any, y: Floats, coef: Floats) -> Timing:
    eta = X @ coef
    objective = 2 * np.logaddexp(0, (1 - 2 * y) * eta).sum() + coef @ coef
    slope = (y - special.expit(eta)) @ X - coef
    return Timing(name, seconds, slope @ slope / objective, f"objective {objective:.6f}")


def liblinear(X: Any, y: Floats) -> Timing:
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(
        solver="liblinear", dual=True, tol=1e-2, fit_intercept=False, max_iter=10**4, random_state=0
    )
    start = time.perf_counter()
    model.fit(X, y)
    return ridge_timing("LIBLINEAR, dual", time.perf_counter() - start, X, y, model.coef_.ravel())


def pytorch(X: Any, y: Floats, runs: int) -> Timing:
    """Newton's method with diagonally preconditioned conjugate gradients, on resident data."""
    import torch

    def resident(matrix: Any) -> Any:
        parts = (torch.as_tensor(x).cuda() for x in (matrix.indptr, matrix.indices, matrix.data))
        return torch.sparse_csr_tensor(*parts, matrix.shape)

    rows, columns, target = resident(X), resident(X.T.tocsr()), torch.as_tensor(y).cuda()

    def fit() -> Any:
        beta = torch.zeros(X.shape[1], dtype=torch.float64, device="cuda")
        while True:
            mu = torch.sigmoid(rows @ beta)
            w, r = mu * (1 - mu), columns @ (target - mu) - beta
            if r @ r < 1e-6:
                return beta.cpu().numpy()
            scale = 1 / (columns @ w + 1)
            direction = scale * r
            size = first = r @ direction
            while size > 1e-2 * first:
                image = columns @ (w * (rows @ direction)) + direction
                length = size / (direction @ image)
                beta, r = beta + length * direction, r - length * image
                size, before = r @ (scale * r), size
                direction = scale * r + size / before * direction

    return ridge_timing("PyTorch", median_seconds(fit, runs), X, y, fit())


def ridge(backend: str, X: Any, y: Floats, arguments: argparse.Namespace) -> Result:
    data = pirls.Data(X) if backend == "gpu" else X
    run = partial(pirls.fit, data, y, "binomial", penalty=1, backend=backend)
    ours = ridge_timing("pirls", median_seconds(run, arguments.runs), X, y, run().coef)
    peer = partial(pytorch, runs=arguments.runs) if backend == "gpu" else liblinear
    peers = [] if arguments.no_peer else [peer(X, y)]
    return speed_up(f"sparse ridge, {backend}", ours, peers, RIDGE_TARGETS[backend])


def path(backend: str, X: Any, y: Floats, with_peer: bool) -> Result:
    """Each is timed once. glmnet's answer is its seconds, and each lambda with its objective."""
    peers, lambdas = [], None
    if with_peer:
        values = run_r("wide_peer.R", np.column_stack([X.indices.reshape(-1, FIELDS), y]), 1)
        lambdas, theirs = values[1:].reshape(2, -1)
        peers = [Timing("glmnet", values[0], 0, f"{len(lambdas)} lambdas")]
    design = sparse.hstack([sparse.csr_array(np.ones((len(y), 1))), X], "csr")
    start = time.perf_counter()
    found = pirls.fit_path(design, y, "binomial", lambdas=lambdas, backend=backend)
    seconds = time.perf_counter() - start
    excess = float(np.max(found.objective - theirs)) if with_peer else 0
    ours = Timing("pirls", seconds, excess, f"{found.nonzero[-1]} columns at the end")
    return speed_up(f"sparse lasso path, {backend}", ours, peers, PATH_TARGET)


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    for backend in arguments.backends:
        X, y = workload(max(int(ROWS[backend] * arguments.scale), 1000))
        if "ridge" in arguments.fits:
            yield ridge(backend, X, y, arguments)
        if "path" in arguments.fits:
            yield path(backend, X, y, backend == "cpu" and not arguments.no_peer)


def main() -> int:
    parser = parser_for("wide", __doc__)
    parser.add_argument("--fits", nargs="+", default=["ridge", "path"], choices=["ridge", "path"])
    arguments = parser.parse_args()
    return publish(results(arguments), arguments)


if __name__ == "__main__":
    sys.exit(main())
