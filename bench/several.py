"""Times models with several predictors beside scikit-learn and R's ordinal, survival and pscl, and
a typed likelihood beside the built-in one that it restates.

A pirls time is that of the whole call from a data frame, standard errors included, which
scikit-learn does not give. Its error is measured by a Newton step on scores that NumPy computes,
and a peer's from pirls. A peer that takes over ten seconds runs once.
"""

import argparse
import multiprocessing
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import pirls
from beside_r import parser_for, publish, run_r
from several_workloads import MODELS, covariates, gap, terms
from timing import Result, Timing, median_seconds, slow_down, speed_up

# The rows, the peer and the target.
WORKLOADS = {
    "multinomial": (1_000_000, "scikit-learn", 10),
    "ordinal": (1_000_000, "ordinal::clm", 40),
    "weibull": (1_000_000, "survival::survreg", 40),
    "zinb": (200_000, "pscl::zeroinfl", 150),
}
LONG_SECONDS = 10
TYPED_WEIBULL = "z = (log(y) - mu) / sigma; event * (z - log(sigma) - log(y)) - exp(z)"


def time_pirls(name: str, frame: pd.DataFrame, runs: int, **changes: Any) -> tuple[Timing, Any]:
    model = MODELS[name]
    run = partial(pirls.glm, f"y ~ {terms(frame)}", frame, **model.arguments(frame) | changes)
    seconds, fit = median_seconds(run, runs), run()
    return Timing("pirls", seconds, model.error(frame, fit), f"{fit.passes} passes"), fit


def time_typed(frame: pd.DataFrame, runs: int, backend: str) -> Timing:
    family = pirls.Family.from_loglik(
        TYPED_WEIBULL, predictors={"mu": "identity", "sigma": "log"}, columns=["event"]
    )
    timing = time_pirls("weibull", frame, runs, family=family, backend=backend)[0]
    timing.name = "pirls, typed"
    return timing


def forgo_compiler() -> None:
    os.environ.update(PIRLS_CC="none", PIRLS_CACHE_DIR="")


def run_sklearn(frame: pd.DataFrame, runs: int) -> Any:
    """The seconds, and then the coefficients against the first class."""
    from sklearn.linear_model import LogisticRegression

    model = LogisticRegression(C=np.inf, tol=1e-8, max_iter=10_000)
    run = partial(model.fit, np.ascontiguousarray(covariates(frame)), frame.y.to_numpy())
    start = time.perf_counter()
    run()
    seconds = time.perf_counter() - start
    coef = np.column_stack([model.intercept_, model.coef_])
    seconds = seconds if seconds > LONG_SECONDS else median_seconds(run, runs)
    return np.append(seconds, coef[1:] - coef[0])


def run_peer(name: str, frame: pd.DataFrame, runs: int) -> Any:
    if name == "multinomial":
        return run_sklearn(frame, runs)
    return run_r("several_peer.R", frame, runs, name, *frame.columns)


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    runs = arguments.runs
    for name in arguments.models:
        rows, peer, target = WORKLOADS[name]
        frame = MODELS[name].make(max(int(rows * arguments.scale), 2000))
        theirs = None if arguments.no_peer else run_peer(name, frame, runs)
        for backend in arguments.backends:
            ours, fit = time_pirls(name, frame, runs, backend=backend)
            peers = [] if theirs is None else [Timing(peer, theirs[0], gap(theirs[1:], fit))]
            label = f"{name}, {len(frame)} rows, {backend}"
            yield speed_up(label, ours, peers, target)
            if name != "weibull":
                continue
            yield slow_down(f"{label}, typed", time_typed(frame, runs, backend), ours, 1.25)
            with multiprocessing.get_context("spawn").Pool(1, forgo_compiler) as pool:
                bare = pool.apply(time_typed, (frame, runs, backend))
            yield slow_down(f"{label}, typed, with no compiler", bare, ours, 3)


def main() -> int:
    parser = parser_for("several", __doc__)
    parser.add_argument("--models", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    arguments = parser.parse_args()
    return publish(results(arguments), arguments)


if __name__ == "__main__":
    sys.exit(main())
