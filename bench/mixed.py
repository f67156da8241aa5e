"""Times logistic models with random intercepts: two crossed factors beside lme4's `glmer` in R, and
one factor of very many levels beside the same fit with it absorbed.

pirls's error is a Newton step for the coefficients, on Laplace's approximation written in NumPy.
lme4's is how far its log-likelihood is below pirls's, and pirls is wrong if its own is lower.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from scipy import linalg, sparse, special

import pirls
from beside_r import Floats, parser_for, publish, run_r
from timing import Result, Timing, median_seconds, slow_down, speed_up

COLUMNS = ["x0", "x1", "x2", "x3"]
FIXED = "y ~ " + " + ".join(COLUMNS)


def workload(rows: int, per_user: int) -> pd.DataFrame:
    """Users have a standard deviation of 1, and items of 0.5."""
    rng = np.random.default_rng(8)
    x = np.sqrt(0.7) * rng.standard_normal((rows, 4))
    x += np.sqrt(0.3) * rng.standard_normal((rows, 1))
    users, items = rows // per_user, rows // 200
    user, item = rng.integers(users, size=rows), rng.integers(items, size=rows)
    effect = rng.normal(0, 1, users)[user] + rng.normal(0, 0.5, items)[item]
    y = rng.binomial(1, special.expit(-0.5 + x @ rng.normal(0, 0.5, 4) + effect))
    return pd.DataFrame(x, columns=COLUMNS).assign(user=user, item=item, y=y)


def laplace(y: Floats, fixed: Floats, Z: sparse.csr_array, u: Floats, first: int) -> float:
    """For effects Z u of unit variance, from near their mode. The `first` are of one factor."""
    for _ in range(3):
        eta = fixed + Z @ u
        mu = special.expit(eta)
        H, score = (Z.T @ Z.multiply((mu * (1 - mu))[:, None])).tocsr(), Z.T @ (y - mu) - u
        own, cross = H.diagonal()[:first] + 1, H[:first, first:]
        turned = cross.multiply(1 / own[:, None]).tocsr()
        rest = (H[first:, first:] - cross.T @ turned).toarray() + np.eye(len(u) - first)
        step = linalg.solve(rest, score[first:] - turned.T @ score[:first], assume_a="pos")
        value = np.sum(y * eta - np.logaddexp(0, eta)) - np.sum(u * u) / 2
        u = u + np.r_[score[:first] / own - turned @ step, step]
    return float(value - (np.log(own).sum() + np.linalg.slogdet(rest)[1]) / 2)


def error_of(fit: pirls.Fit, frame: pd.DataFrame) -> float:
    """By a central difference along one generic direction of unit length in standard errors."""
    sd, effects, rows = fit.random_table().sd, fit.random_effects(), np.arange(len(frame))
    blocks = [
        sparse.csr_array((np.full(len(rows), sd[k]), (rows, each.index.get_indexer(frame[k]))))
        for k, each in effects.items()
    ]
    u = np.concatenate([each["mode"] / sd[k] for k, each in effects.items()])
    Z, X = sparse.hstack(blocks, format="csr"), np.c_[np.ones(len(rows)), frame[COLUMNS]]
    along = linalg.cholesky(fit.cov(), lower=True).sum(axis=1) / np.sqrt(len(fit.coef))
    up, down = (
        laplace(frame.y.to_numpy(), X @ (fit.coef + gap * along), Z, u, blocks[0].shape[1])
        for gap in (0.01, -0.01)
    )
    step = (up - down) / 0.02 * along
    error = np.max(np.abs(step) / np.maximum(np.abs(fit.coef), fit.se))
    return float(max(error, abs((up + down + 0.01**2) / 2 / fit.loglik - 1)))


def timed(formula: str, frame: pd.DataFrame, backend: str, runs: int) -> tuple[Timing, pirls.Fit]:
    run = partial(pirls.glm, formula, frame, "binomial", backend=backend)
    seconds, fit = median_seconds(run, runs), run()
    note = f"log-likelihood {fit.loglik:.4f}, {fit.passes} passes"
    return Timing("pirls", seconds, error_of(fit, frame), note), fit


def crossed(arguments: argparse.Namespace) -> Iterator[Result]:
    frame = workload(max(int(200_000 * arguments.scale), 2000), 50)
    theirs = None if arguments.no_peer else run_r("mixed_peer.R", frame, 1)
    for backend in arguments.backends:
        ours, fit = timed(f"{FIXED} + (1 | user) + (1 | item)", frame, backend, arguments.runs)
        peers = []
        if theirs is not None:
            ours.error = max(ours.error, (theirs[1] - fit.loglik) / abs(fit.loglik))
            peers.append(Timing("glmer", theirs[0], fit.loglik - theirs[1]))
        yield speed_up(f"crossed, {len(frame)} rows, {backend}", ours, peers, 20)


def single(arguments: argparse.Namespace) -> Iterator[Result]:
    frame = workload(max(int(10_000_000 * arguments.scale), 2000), 10)
    for backend in arguments.backends:
        ours, _ = timed(f"{FIXED} + (1 | user)", frame, backend, arguments.runs)
        run = partial(pirls.glm, f"{FIXED} | user", frame, "binomial", backend=backend)
        with warnings.catch_warnings(action="ignore", category=pirls.SeparationWarning):
            base = Timing("absorbed", median_seconds(run, arguments.runs), 0)
        yield slow_down(f"one factor, {len(frame)} rows, {backend}", ours, base, 10)


def main() -> int:
    cases = {"crossed": crossed, "single": single}
    parser = parser_for("mixed", __doc__)
    parser.add_argument("--cases", nargs="+", default=[*cases], choices=cases)
    arguments = parser.parse_args()
    return publish((each for name in arguments.cases for each in cases[name](arguments)), arguments)


if __name__ == "__main__":
    sys.exit(main())
