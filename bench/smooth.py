"""Times Poisson models of P-splines, selected by REML, beside mgcv's `bam` in R.

One has four curves. The other adds a tensor of two more variables, and gives the first a curve for
each level of a factor. pirls's error is measured from Newton's method in NumPy at the multipliers
that it selects. `bam` bins the covariates and so fits another model: its error is the largest gap
from pirls in eta.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import linalg, sparse
from scipy.interpolate import BSpline

import pirls
from beside_r import Floats, parser_for, publish, run_r
from timing import Result, Timing, median_seconds, speed_up

FORMULAS = {
    "curves": "y ~ s(a, k=20) + s(b, k=20) + s(c, k=20) + s(d, k=20)",
    "tensor": "y ~ g + s(a, k=20, by=g) + s(b, k=20) + s(c, k=20) + s(d, k=20)"
    " + te(e, f, np=False)",
}
ROWS, TARGETS = 500_000, {"curves": 8, "tensor": 4}


def workload(rows: int, model: str) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    a, b, c, d = rng.random((4, rows))
    eta = np.sin(2 * np.pi * a) / 2 + np.exp(2 * b) / 8 + np.exp(-50 * (c - 0.4) ** 2) - d**2 / 2
    columns = {"a": a, "b": b, "c": c, "d": d}
    if model == "tensor":
        (e, f), g = rng.random((2, rows)), rng.integers(0, 3, rows)
        eta += np.sin(3 * e * f) / 2 + g * np.cos(5 * a) / 5
        columns |= {"e": e, "f": f, "g": pd.Categorical(g)}
    return pd.DataFrame({"y": rng.poisson(np.exp(eta)) * 1.0} | columns)


def p_spline(x: pd.Series, size: int) -> tuple[sparse.csr_array, Floats]:
    """Its basis, and the root of its penalty."""
    at = ((x - x.min()) / np.ptp(x) + 0.001) / 1.002 * (size - 3)
    basis = BSpline.design_matrix(at, np.arange(-3.0, size + 1), 3)
    return sparse.csr_array(basis), np.diff(np.eye(size), 2, axis=0)


def error_of(fit: pirls.Fit, frame: pd.DataFrame) -> float:
    """The largest change in eta, over its error, of a Newton step on bases that SciPy builds."""
    terms: list[tuple[Any, list[Any]]]
    terms = [(basis, [root]) for basis, root in (p_spline(frame[x], 20) for x in "abcd")]
    if "g" in frame:
        (e, root), (f, _), (basis, roots) = p_spline(frame.e, 5), p_spline(frame.f, 5), terms[0]
        terms[:1] = [(basis.multiply((frame.g == k).to_numpy()[:, None]), roots) for k in range(3)]
        tensor = e[:, np.repeat(range(5), 5)].multiply(f[:, np.tile(range(5), 5)])
        terms.append((tensor, [np.kron(root, np.eye(5)), np.kron(np.eye(5), root)]))
    multipliers = iter(fit.smoothing)
    S = linalg.block_diag(*(sum(next(multipliers) * r.T @ r for r in own) for _, own in terms))
    X = sparse.hstack([basis for basis, _ in terms], format="csr")
    eta, se = fit.predict(scale="link", se=True)
    mu = np.exp(eta)
    curvature = (X.T @ X.multiply(mu[:, None])).toarray() + S
    coef = np.linalg.lstsq(curvature, X.T @ (mu * eta + frame.y.to_numpy() - mu), 1e-13)[0]
    return float(np.max(np.abs(X @ coef - eta) / se))


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    for model in arguments.models:
        frame = workload(max(int(ROWS * arguments.scale), 1000), model)
        theirs = None if arguments.no_peer else run_r("smooth_peer.R", frame, arguments.runs)
        for backend in arguments.backends:
            run = partial(pirls.glm, FORMULAS[model], frame, "poisson", backend=backend)
            seconds, fit = median_seconds(run, arguments.runs), run()
            note = f"edf {fit.edf:.2f}, deviance {fit.deviance:.1f}, {fit.passes} passes"
            ours, peers = Timing("pirls", seconds, error_of(fit, frame), note), []
            if theirs is not None:
                gap = float(np.max(np.abs(theirs[4:] - fit.predict(frame, scale="link"))))
                note = "edf {:.2f}, deviance {:.1f}, {:.0f} threads".format(*theirs[1:4])
                peers.append(Timing("bam, discrete", theirs[0], gap, note))
            yield speed_up(f"P-splines, {model}, {backend}", ours, peers, TARGETS[model])


def main() -> int:
    parser = parser_for("smooth", __doc__)
    parser.add_argument("--models", nargs="+", default=[*FORMULAS], choices=[*FORMULAS])
    arguments = parser.parse_args()
    return publish(results(arguments), arguments)


if __name__ == "__main__":
    sys.exit(main())
