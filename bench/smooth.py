"""Times a Poisson model of four P-splines, selected by REML, beside mgcv's `bam` in R.

pirls's error is measured from Newton's method in NumPy at the multipliers that it selects. `bam`
bins the covariates and so fits another model: its error is the largest gap from pirls in eta.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.interpolate import BSpline

import pirls
from beside_r import parser_for, publish, run_r
from timing import Result, Timing, median_seconds, speed_up

FORMULA = "y ~ s(a, k=20) + s(b, k=20) + s(c, k=20) + s(d, k=20)"
ROWS, TARGET = 500_000, 2


def workload(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    a, b, c, d = rng.random((4, rows))
    eta = np.sin(2 * np.pi * a) / 2 + np.exp(2 * b) / 8 + np.exp(-50 * (c - 0.4) ** 2) - d**2 / 2
    return pd.DataFrame({"y": rng.poisson(np.exp(eta)) * 1.0, "a": a, "b": b, "c": c, "d": d})


def error_of(fit: pirls.Fit, frame: pd.DataFrame) -> float:
    """The length of a Newton step on a basis that SciPy builds, with the fit's multipliers."""
    size, blocks, roots = 20, [sparse.csr_array(np.ones((len(frame), 1)))], [np.zeros((1, 1))]
    kept = np.arange(size) != size // 2
    for name, multiplier in zip("abcd", fit.smoothing, strict=True):
        x = frame[name].to_numpy()
        at = np.clip((x - x.min()) / np.ptp(x) * (size - 3), 0, size - 3)
        blocks.append(BSpline.design_matrix(at, np.arange(-3.0, size + 1), 3)[:, kept])
        roots.append(np.sqrt(multiplier) * np.diff(np.eye(size), 2, axis=0)[:, kept])
    X, root = sparse.hstack(blocks, format="csr"), linalg.block_diag(*roots)
    mu, S = np.exp(X @ fit.coef), root.T @ root
    curvature = (X.T @ X.multiply(mu[:, None])).toarray() + S
    step = np.linalg.solve(curvature, X.T @ (frame.y.to_numpy() - mu) - S @ fit.coef)
    return float(np.max(np.abs(step) / np.maximum(np.abs(fit.coef), fit.se)))


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    frame = workload(max(int(ROWS * arguments.scale), 1000))
    theirs = None if arguments.no_peer else run_r("smooth_peer.R", frame, arguments.runs)
    for backend in arguments.backends:
        run = partial(pirls.glm, FORMULA, frame, "poisson", backend=backend)
        seconds, fit = median_seconds(run, arguments.runs), run()
        note = f"edf {fit.edf:.2f}, deviance {fit.deviance:.1f}, {fit.passes} passes"
        ours, peers = Timing("pirls", seconds, error_of(fit, frame), note), []
        if theirs is not None:
            gap = float(np.max(np.abs(theirs[4:] - fit.predict(frame, scale="link"))))
            note = "edf {:.2f}, deviance {:.1f}, {:.0f} threads".format(*theirs[1:4])
            peers.append(Timing("bam, discrete", theirs[0], gap, note))
        yield speed_up(f"P-splines, {backend}", ours, peers, TARGET)


def main() -> int:
    arguments = parser_for("smooth", __doc__).parse_args()
    return publish(results(arguments), arguments)


if __name__ == "__main__":
    sys.exit(main())
