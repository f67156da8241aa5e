"""The CPU benchmark's peers, each at its best, held to the accuracy that pirls is."""

import functools
import subprocess
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeAlias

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


def _gram(X: Any, weights: Floats) -> Floats:
    if sparse.issparse(X):
        return (X.T @ X.multiply(weights[:, None])).toarray()
    parts = (slice(first, first + 50_000) for first in range(0, len(X), 50_000))
    return np.sum([X[part].T @ (X[part] * weights[part, None]) for part in parts], axis=0)


class Problem:
    """A model whose first column is ones, with its optimum from Newton's method in NumPy.

    `family` is binomial (logit), poisson (log) or gamma (log). `frame` holds the other columns of
    a sparse `X` as numbers and categoricals.
    """

    def __init__(self, X: Any, y: Floats, family: str, near: Floats, frame: Any = None) -> None:
        self.X, self.y, self.family, self.frame = X, y, family, frame
        self.coef = near
        for _ in range(3):
            eta = X @ self.coef
            mu = special.expit(eta) if family == "binomial" else np.exp(eta)
            score = y / mu - 1 if family == "gamma" else y - mu
            weights = {"binomial": mu * (1 - mu), "poisson": mu, "gamma": score + 1}[family]
            inverse = np.linalg.inv(_gram(X, weights))
            self.coef = self.coef + inverse @ (X.T @ score)
        dispersion = np.mean(score**2) if family == "gamma" else 1
        self.scale = np.maximum(np.abs(self.coef), np.sqrt(dispersion * np.diag(inverse)))

    def error(self, coef: Floats) -> float:
        return float(np.max(np.abs(coef - self.coef) / self.scale))

    def layouts(self, columns: slice = slice(None)) -> Iterator[tuple[str, Any]]:
        yield "row-major", np.ascontiguousarray(self.X[:, columns])
        yield "column-major", np.asfortranarray(self.X[:, columns])


# The ways to call a peer: a description, and a function from a tolerance to coefficients.
Setups: TypeAlias = Iterator[tuple[str, Callable[[float], Floats]]]


def _scikit_learn(problem: Problem) -> Setups:
    model = {
        "binomial": functools.partial(linear_model.LogisticRegression, C=np.inf),
        "poisson": functools.partial(linear_model.PoissonRegressor, alpha=0),
        "gamma": functools.partial(linear_model.GammaRegressor, alpha=0),
    }[problem.family]
    for layout, X in problem.layouts(slice(1, None)):

        def run(tolerance: float, X: Any = X) -> Floats:
            with config_context(assume_finite=True):
                fit = model(solver="newton-cholesky", tol=tolerance).fit(X, problem.y)
            return np.append(fit.intercept_, fit.coef_)

        yield f"newton-cholesky, {layout}", run


def _glum(problem: Problem) -> Setups:
    options = {"family": problem.family, "alpha": 0, "solver": "irls-ls", "drop_first": True}
    options["max_iter"] = 30  # reached only at tolerances that its line search cannot meet
    designs = (
        problem.layouts(slice(1, None)) if problem.frame is None else [("frame", problem.frame)]
    )
    for layout, X in designs:

        def run(tolerance: float, X: Any = X) -> Floats:
            fit = GeneralizedLinearRegressor(gradient_tol=tolerance, **options).fit(X, problem.y)
            return np.append(fit.intercept_, fit.coef_)

        yield f"irls-ls, {layout}", run


def _statsmodels(problem: Problem) -> Setups:
    """Its discrete models, which are many times faster than its GLM, where there is one."""
    for layout, X in problem.layouts():

        def run(tolerance: float, X: Any = X) -> Floats:
            if problem.family == "gamma":
                family = sm.families.Gamma(sm.families.links.Log())
                return sm.GLM(problem.y, X, family, hasconst=True).fit(tol=tolerance).params
            discrete = sm.Logit if problem.family == "binomial" else sm.Poisson
            model = discrete(problem.y, X, check_rank=False, hasconst=True)
            return model.fit(method="newton", tol=tolerance, disp=False).params

        yield f"{'GLM' if problem.family == 'gamma' else 'discrete, newton'}, {layout}", run


def _loosest(problem: Problem, run: Callable[[float], Floats]) -> tuple[float, float]:
    """The loosest tolerance that is accurate enough, and its error.

    A peer that never gets there has the loosest that comes within ten times its least error.
    """
    errors = {}
    for tolerance in TOLERANCES:
        errors[tolerance] = problem.error(run(tolerance))
        if errors[tolerance] <= ACCURACY:
            return tolerance, errors[tolerance]
    least = np.nanmin(list(errors.values()))
    return next(pair for pair in errors.items() if pair[1] <= 10 * least)


def _best_setup(name: str, setups: Setups, problem: Problem, runs: int) -> Timing:
    timings = []
    for setting, run in setups:
        tolerance, error = _loosest(problem, run)
        seconds = median_seconds(functools.partial(run, tolerance), runs)
        timings.append(Timing(name, seconds, error, f"{setting}, tolerance {tolerance:g}"))
    return min(timings, key=lambda timing: timing.seconds)


def _r(problem: Problem, runs: int) -> Timing:
    X = problem.X.toarray(order="F") if sparse.issparse(problem.X) else problem.X
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "problem")
        with path.open("wb") as file:
            for array in (X.ravel(order="F"), problem.y, problem.coef, problem.scale):
                array.tofile(file)
        arguments = [Path(__file__).with_name("cpu_peer.R"), path, *X.shape, problem.family]
        command = ["Rscript", *map(str, [*arguments, runs, ACCURACY])]
        seconds, error, tolerance = map(float, subprocess.check_output(command).split())
    return Timing("R", seconds, error, f"glm.fit, tolerance {tolerance:g}")


_SETUPS = {"scikit-learn": _scikit_learn, "glum": _glum, "statsmodels": _statsmodels}
PEERS = (*_SETUPS, "R")


def time_peer(name: str, problem: Problem, runs: int) -> Timing:
    if name == "R":
        return _r(problem, runs)
    threads = 1 if problem.X.size < 10**5 else None  # more only slow a tiny fit down
    with warnings.catch_warnings(action="ignore"), threadpool_limits(threads):
        return _best_setup(name, _SETUPS[name](problem), problem, runs)
