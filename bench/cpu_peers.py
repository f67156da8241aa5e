"""The CPU benchmark's peers, each at its best, held to about the accuracy that pirls is."""

import functools
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from numpy.typing import NDArray
from scipy import sparse, special
from sklearn import config_context, linear_model
from threadpoolctl import threadpool_limits

from timing import ACCURACY, Timing, median_seconds

Floats: TypeAlias = NDArray[np.float64]

TOLERANCES = [10.0**-k for k in range(2, 15)]
PEER_ACCURACY = 10 * ACCURACY  # so that a near miss does not cost a peer another iteration
LAYOUTS: dict[str, Literal["C", "F"]] = {"row-major": "C", "column-major": "F"}
# Idle threads of OpenMP and of the BLAS spin, and can hold each other up.
THREADS = {"all threads": None, "BLAS threads": {"openmp": 1}, "one thread": 1}


def _gram(X: Any, weights: Floats) -> Floats:
    if sparse.issparse(X):
        return (X.T @ X.multiply(weights[:, None])).toarray()
    parts = (slice(first, first + 50_000) for first in range(0, len(X), 50_000))
    return np.sum([X[part].T @ (X[part] * weights[part, None]) for part in parts], axis=0)


class Problem:
    """A model whose first column is ones, with its optimum from a Newton step in NumPy.

    That step squares the error of `near`, so it shows any error there that matters.
    `family` is binomial (logit), poisson (log) or gamma (log). `frame` holds the other columns of
    a sparse `X` as numbers and categoricals.
    """

    def __init__(self, X: Any, y: Floats, family: str, near: Floats, frame: Any = None) -> None:
        self.X, self.y, self.family, self.frame = X, y, family, frame
        eta = X @ near
        mu = special.expit(eta) if family == "binomial" else np.exp(eta)
        score = y / mu - 1 if family == "gamma" else y - mu
        weights = {"binomial": mu * (1 - mu), "poisson": mu, "gamma": score + 1}[family]
        inverse = np.linalg.inv(_gram(X, weights))
        self.coef = near + inverse @ (X.T @ score)
        self.curvature = float(weights.mean())
        dispersion = np.mean(score**2) if family == "gamma" else 1
        self.scale = np.maximum(np.abs(self.coef), np.sqrt(dispersion * np.diag(inverse)))

    def error(self, coef: Floats) -> float:
        return float(np.max(np.abs(coef - self.coef) / self.scale))

    def design(self, layout: str, first: int = 0) -> Any:
        """The columns from `first` on."""
        if self.frame is not None:
            return self.frame
        return np.asarray(self.X[:, first:], order=LAYOUTS[layout])


# From a tolerance to coefficients.
Run: TypeAlias = Callable[[float], Floats]


def _scikit_learn(problem: Problem, layout: str) -> Run:
    model = {
        "binomial": functools.partial(linear_model.LogisticRegression, C=np.inf),
        "poisson": functools.partial(linear_model.PoissonRegressor, alpha=0),
        "gamma": functools.partial(linear_model.GammaRegressor, alpha=0),
    }[problem.family]
    X = problem.design(layout, 1)

    def run(tolerance: float) -> Floats:
        with config_context(assume_finite=True):
            fit = model(solver="newton-cholesky", tol=tolerance).fit(X, problem.y)
        return np.append(fit.intercept_, fit.coef_)

    return run


def _glum(problem: Problem, layout: str) -> Run:
    options = {"family": problem.family, "alpha": 0, "solver": "irls-ls", "drop_first": True}
    options["max_iter"] = 30  # reached only at tolerances that its line search cannot meet
    X = problem.design(layout, 1)

    def run(tolerance: float) -> Floats:
        fit = GeneralizedLinearRegressor(gradient_tol=tolerance, **options).fit(X, problem.y)
        return np.append(fit.intercept_, fit.coef_)

    return run


def _statsmodels(problem: Problem, layout: str) -> Run:
    """Its discrete models, which are many times faster than its GLM, where there is one."""
    X = problem.design(layout)

    def run(tolerance: float) -> Floats:
        if problem.family == "gamma":
            family = sm.families.Gamma(sm.families.links.Log())
            return sm.GLM(problem.y, X, family, hasconst=True).fit(tol=tolerance).params
        discrete = sm.Logit if problem.family == "binomial" else sm.Poisson
        model = discrete(problem.y, X, check_rank=False, hasconst=True)
        return model.fit(method="newton", tol=tolerance, disp=False).params

    return run


_RUNS = {"scikit-learn": _scikit_learn, "glum": _glum, "statsmodels": _statsmodels}
PEERS = (*_RUNS, "R")


@dataclass
class Setup:
    """The best way found to call a peer, and how long that took in the trial."""

    peer: str
    layout: str
    threads: str
    tolerance: float
    curvature: float
    seconds: float


@contextmanager
def _quietly(threads: str) -> Iterator[None]:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(THREADS[threads]):
        yield


def _timed(run: Run, tolerance: float) -> tuple[float, Floats]:
    start = time.perf_counter()
    coef = run(tolerance)
    return time.perf_counter() - start, coef


def _loosest(problem: Problem, run: Run, tolerances: list[float]) -> tuple[float, float, float]:
    """The loosest tolerance that is accurate enough, with its error and its time.

    A peer that never gets there has the loosest that comes within ten times its least error.
    """
    tries = []
    for tolerance in tolerances:
        seconds, coef = _timed(run, tolerance)
        tries.append((tolerance, problem.error(coef), seconds))
        if tries[-1][1] <= PEER_ACCURACY:
            return tries[-1]
        if len(tries) > 2 and tries[-1][1] > tries[-2][1] / 2 and seconds > 2 * tries[-2][2]:
            break  # much more work, and nothing to show for it
    least = np.nanmin([error for _, error, _ in tries])
    return next(each for each in tries if each[1] <= 10 * least)


def find_setup(peer: str, trial: Problem) -> Setup:
    """Tries each layout with each way of using threads."""
    layouts = list(LAYOUTS) if trial.frame is None else ["frame"]
    runs = {layout: _RUNS[peer](trial, layout) for layout in layouts}
    with _quietly("one thread"):
        tolerance = _loosest(trial, runs[layouts[0]], TOLERANCES)[0]
    setups = []
    for threads in THREADS if trial.X.size > 10**5 else ["one thread"]:
        for layout, run in runs.items():
            with _quietly(threads):
                seconds = _timed(run, tolerance)[0]
            setups.append(Setup(peer, layout, threads, tolerance, trial.curvature, seconds))
    return min(setups, key=lambda setup: setup.seconds)


def time_peer(setup: Setup, problem: Problem, runs: int | None) -> Timing:
    """The median of `runs` timings. With none, the better of two, after a shorter search."""
    run = _RUNS[setup.peer](problem, setup.layout)
    # Tolerances bound the gradient, which rare events make small.
    guess = setup.tolerance * 10.0 ** round(np.log10(problem.curvature / setup.curvature))
    tolerances = TOLERANCES if runs else [10 * guess / 100**k for k in range(5)]
    with _quietly(setup.threads):
        tolerance, error, seconds = _loosest(problem, run, tolerances)
        if runs:
            seconds = median_seconds(functools.partial(run, tolerance), runs)
        else:
            seconds = min(seconds, _timed(run, tolerance)[0])
    setting = f"{setup.layout}, {setup.threads}, tolerance {tolerance:g}"
    return Timing(setup.peer, seconds, error, setting + ("" if runs else ", better of two"))


def time_r(problem: Problem, runs: int) -> Timing:
    X = problem.X.toarray(order="F") if sparse.issparse(problem.X) else problem.X
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem")
        with path.open("wb") as file:
            for array in (X.ravel(order="F"), problem.y, problem.coef, problem.scale):
                array.tofile(file)
        arguments = [Path(__file__).with_name("cpu_peer.R"), path, *X.shape, problem.family]
        command = ["Rscript", *map(str, [*arguments, runs, PEER_ACCURACY])]
        seconds, error, tolerance = map(float, subprocess.check_output(command).split())
    return Timing("R", seconds, error, f"glm.fit, tolerance {tolerance:g}")
