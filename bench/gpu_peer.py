"""The card's own ceilings, and the peer: Newton's method written by hand in PyTorch."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from timing import ACCURACY

Pass = Callable[[Tensor, Tensor, Tensor, str], tuple[Tensor, Tensor]]


def median_seconds(work: Callable[[], object], runs: int) -> float:
    """After one run to warm up. What `work` returns is freed off the clock."""
    times = []
    for _ in range(runs + 1):
        torch.cuda.synchronize()
        start = time.perf_counter()
        result = work()
        torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
        del result
    return statistics.median(times[1:])


@dataclass
class Card:
    name: str
    bandwidth: float  # bytes read and written a second, by a copy
    rate: float  # FP64 operations a second, by a matrix product

    @classmethod
    def measure(cls, runs: int) -> "Card":
        source = torch.randn(1 << 29, dtype=torch.float64, device="cuda")
        target = torch.empty_like(source)
        square = source[: 1 << 26].view(1 << 13, -1)
        return cls(
            torch.cuda.get_device_name(),
            2 * source.nbytes / median_seconds(lambda: target.copy_(source), runs),
            2 * len(square) ** 3 / median_seconds(lambda: square @ square, runs),
        )

    def floor(self, rows: int, columns: int) -> float:
        """Seconds to read X and y, or to form one triangle of the Gram matrix."""
        return max(8 * rows * (columns + 1) / self.bandwidth, rows * columns**2 / self.rate)


def newton_pass(X: Tensor, y: Tensor, beta: Tensor, model: str) -> tuple[Tensor, Tensor]:
    """The gradient and the observed information."""
    eta = X @ beta
    if model == "logistic":
        mu = eta.sigmoid()
        score, weight = y - mu, mu * (1 - mu)
    elif model == "poisson":
        weight = eta.exp()
        score = y - weight
    else:
        weight = y * (-eta).exp()
        score = weight - 1
    return X.T @ score, X.T @ (X * weight[:, None])


def loss(eta: Tensor, y: Tensor, model: str) -> float:
    if model == "gamma":
        return (y * (-eta).exp() + eta).mean().item()
    partition = torch.logaddexp(eta, eta.new_zeros(())) if model == "logistic" else eta.exp()
    return (partition - y * eta).mean().item()


class Newton:
    """The peer on one problem.

    A first, untimed run converges fully and gives the answer that all are checked against. Timed
    runs are handed its step lengths and stop at the first iterate that is accurate enough, so they
    pay for no line search, no stopping rule and no iteration to spare.
    """

    def __init__(self, X: Tensor, y: Tensor, model: str) -> None:
        self.model = model
        self.lengths: list[float] = []
        path = [self.start(X, y)]
        for _ in range(100):
            beta = path[-1]
            step, factor = self.step(X, y, beta, newton_pass)
            length, before = 1.0, loss(X @ beta, y, model)
            while not loss(X @ (beta + length * step), y, model) <= before + 1e-12 * abs(before):
                length /= 2
            self.lengths.append(length)
            path.append(beta + length * step)
            self.coef = path[-1]
            self.scale = self.coef.abs().maximum(self.standard_errors(X, y, factor))
            if self.error(beta) < ACCURACY / 100:
                break
        del self.lengths[next(k for k, beta in enumerate(path) if self.error(beta) <= ACCURACY) :]

    def start(self, X: Tensor, y: Tensor) -> Tensor:
        beta = torch.zeros_like(X[0])
        beta[0] = y.mean().logit() if self.model == "logistic" else y.mean().log()
        return beta

    def step(self, X: Tensor, y: Tensor, beta: Tensor, one_pass: Pass) -> tuple[Tensor, Tensor]:
        gradient, information = one_pass(X, y, beta, self.model)
        factor = torch.linalg.cholesky_ex(information).L
        return torch.cholesky_solve(gradient[:, None], factor)[:, 0], factor

    def standard_errors(self, X: Tensor, y: Tensor, factor: Tensor) -> Tensor:
        variance = torch.cholesky_inverse(factor).diagonal()
        if self.model == "gamma":
            variance = variance * (y * (-(X @ self.coef)).exp() - 1).square().mean()
        return variance.sqrt()

    def error(self, coef: object) -> float:
        """The largest, relative to max(|coef|, se)."""
        return ((torch.as_tensor(coef, device="cuda") - self.coef) / self.scale).abs().max().item()

    def fit(self, X: Tensor, y: Tensor, one_pass: Pass = newton_pass) -> Tensor:
        X, y = X.cuda(), y.cuda()
        beta = self.start(X, y)
        for length in self.lengths:
            beta = beta + length * self.step(X, y, beta, one_pass)[0]
        return beta
