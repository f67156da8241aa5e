"""Times a logistic lasso path beside glmnet, on glmnet's lambdas, and compares the objectives.

An error here is the most that an objective lies above that of a fully converged path. Without the
peer, the lambdas are the first of pirls's own, which follow the same rule.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
from scipy import special

import pirls
import workloads
from beside_r import Floats, parser_for, publish, run_r
from timing import Result, Timing, median_seconds, speed_up

ROWS, COLUMNS, EFFECTS, TARGET = 100_000, 256, 32, 2
ROUNDING = 1e-15  # of an objective
LAMBDAS = 72  # where glmnet ends its path on this workload


def workload(rows: int) -> tuple[Floats, Floats]:
    """The dense workload's design, column-major, and a response that few of its columns affect."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((COLUMNS, rows)).T
    workloads.correlate(X)
    chosen = 1 + rng.choice(COLUMNS - 1, EFFECTS, replace=False)
    eta = X[:, chosen] @ rng.normal(0, EFFECTS**-0.5, EFFECTS)
    return X, (rng.random(rows) < special.expit(eta)).astype(np.float64)


class Lasso:
    """Judges coefficients, lambdas by columns, in NumPy. `near` must be all but optimal."""

    def __init__(self, X: Floats, y: Floats, lambdas: Floats, near: Floats) -> None:
        self.X, self.y, self.coef = X, y, near
        self.strength = np.outer(lambdas, np.arange(X.shape[1]) > 0)
        self.least = self.objectives(near)
        pull = (y - special.expit(near @ X.T)) @ X / len(y)
        slack = np.abs(pull - self.strength * np.sign(near)) - self.strength * (near == 0)
        if slack.max() > 1e-10:
            raise RuntimeError(f"the optimality conditions are off by {slack.max():.1e}")

    def objectives(self, coef: Floats) -> Floats:
        loss = np.logaddexp(0, (1 - 2 * self.y) * (coef @ self.X.T)).mean(axis=1)
        return np.asarray(loss + (self.strength * np.abs(coef)).sum(axis=1))

    def timing(self, name: str, seconds: float, coef: Floats, note: str) -> Timing:
        excess = float(np.max(self.objectives(coef) - self.least))
        gap = np.max(np.abs(coef - self.coef))
        return Timing(name, seconds, excess, f"{note}, coefficients within {gap:.1e}")


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    X, y = workload(max(int(ROWS * arguments.scale), 1000))
    fit = partial(pirls.fit_path, X, y, "binomial")
    if arguments.no_peer:
        lambdas = fit().lambdas[: arguments.lambdas]
    else:
        values = run_r("path_peer.R", np.column_stack([X[:, 1:], y]), arguments.runs)
        table = values[1:].reshape(-1, 1 + COLUMNS)
        lambdas, theirs = table[:, 0].copy(), table[:, 1:]
    lasso = Lasso(X, y, lambdas, fit(lambdas=lambdas, tolerance=1e-9).coef)
    note = f"{len(lambdas)} lambdas"
    peers = [] if arguments.no_peer else [lasso.timing("glmnet", values[0], theirs, note)]

    for backend in arguments.backends:
        run = partial(fit, lambdas=lambdas, backend=backend)
        seconds, path = median_seconds(run, arguments.runs), run()
        ours = lasso.timing("pirls", seconds, path.coef, f"{note}, {path.passes} passes")
        yield speed_up(f"lasso, {backend}", ours, peers, TARGET)
        if peers:
            worst = float(np.max(lasso.objectives(path.coef) - lasso.objectives(theirs)))
            measure = "most that an objective exceeds glmnet's"
            yield Result(f"lasso objective, {backend}", measure, worst, ROUNDING, is_cost=True)


def main() -> int:
    parser = parser_for("path", __doc__)
    parser.add_argument("--lambdas", type=int, default=LAMBDAS, help="under --no-peer")
    arguments = parser.parse_args()
    return publish(results(arguments), arguments)


if __name__ == "__main__":
    sys.exit(main())
