"""The peers for several predictors: Newton's method written by hand in PyTorch.

As in gpu_peer.py, a first run converges fully. Timed runs are handed its step lengths, and stop at
the first iterate that is accurate enough. They end with standard errors from an exact Hessian.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from timing import ACCURACY


def solve(factor: Tensor, gradient: Tensor) -> Tensor:
    return torch.cholesky_solve(gradient[:, None], factor)[:, 0]


def factorize(information: Tensor) -> Tensor:
    return torch.linalg.cholesky_ex(information).L


def standard_errors(factor: Tensor) -> Tensor:
    return torch.cholesky_inverse(factor).diagonal().sqrt()


class Peer(ABC):
    def __init__(self, X: Tensor, y: Tensor) -> None:
        """X has a column of ones first."""
        self.prepare(X, y)
        path = []
        for beta, step in self.iterates(X, y):
            path.append(beta)
            if step.abs().max() < 1e-13 or len(path) > 100:
                break
        self.coef = path[-1]
        self.se = self.finish(X, y, self.coef)
        self.steps = 1 + next(k for k, beta in enumerate(path) if self.error(beta) <= ACCURACY)

    @abstractmethod
    def prepare(self, X: Tensor, y: Tensor) -> None:
        """Finds what timed runs are handed."""

    @abstractmethod
    def iterates(self, X: Tensor, y: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """The coefficients after each step on all the rows, and that step."""

    @abstractmethod
    def finish(self, X: Tensor, y: Tensor, beta: Tensor) -> Tensor:
        """The standard errors."""

    def error(self, coef: object) -> float:
        gap = torch.as_tensor(coef, device=self.coef.device) - self.coef
        return (gap / self.coef.abs().maximum(self.se)).abs().max().item()

    def fit(self, X: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        iterates = self.iterates(X, y)
        for _ in range(self.steps):
            beta = next(iterates)[0]
        return beta, self.finish(X, y, beta)


class Multinomial(Peer):
    """Fits a subsample, and steps on all the rows with its Hessian."""

    STRIDE = 32

    def prepare(self, X: Tensor, y: Tensor) -> None:
        self.classes = int(y.max().item()) + 1
        self.stride = max(min(self.STRIDE, len(y) // 50_000), 1)
        self.first_steps = 5

    def terms(self, X: Tensor, y: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        """The gradient, and the probabilities of the classes after the first, by rows."""
        B = torch.nn.functional.pad(beta.view(self.classes - 1, -1), (0, 0, 1, 0))
        p = (B @ X.T).softmax(0)
        slopes = p.neg().scatter_add_(0, y[None], p.new_ones(()).expand(1, len(y)))
        return (slopes[1:] @ X).flatten(), p[1:]

    def information(self, X: Tensor, p: Tensor) -> Tensor:
        """The lower triangle of blocks, which is all that the factor reads."""
        count, width = len(p), X.shape[1]
        H = X.new_zeros(count, width, count, width)
        for k in range(count):
            for j in range(k + 1):
                H[k, :, j] = (X.T * (p[k] * (float(j == k) - p[j]))) @ X
        return H.view(count * width, -1)

    def iterates(self, X: Tensor, y: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        some, their = X[:: self.stride].contiguous(), y[:: self.stride].contiguous()
        beta = X.new_zeros((self.classes - 1) * X.shape[1])
        for _ in range(self.first_steps):
            gradient, p = self.terms(some, their, beta)
            spread = (p.T[:, :, None] * some[:, None, :]).flatten(1)
            own = (spread.T @ some).view(len(p), -1, X.shape[1])
            factor = factorize(torch.block_diag(*own) - spread.T @ spread)
            beta = beta + solve(factor, gradient)
        while True:
            step = solve(factor, self.terms(X, y, beta)[0]) * (len(some) / len(X))
            beta = beta + step
            yield beta, step

    def finish(self, X: Tensor, y: Tensor, beta: Tensor) -> Tensor:
        return standard_errors(factorize(self.information(X, self.terms(X, y, beta)[1])))


class ZeroInflated(Peer):
    """Newton's method on all the rows, whose derivatives come from autograd. The standard errors
    are from the Hessian of the last step."""

    def loglik(self, eta: list[Tensor], y: Tensor) -> Tensor:
        """Without its constant."""
        count, zero, shape = eta
        theta, odds = shape.exp(), count - shape
        mass = (y + theta).lgamma() - theta.lgamma()
        mass = mass + theta * logsigmoid(-odds) + y * logsigmoid(odds)
        return (torch.where(y > 0, mass, torch.logaddexp(zero, mass)) + logsigmoid(-zero)).sum()

    def etas(self, X: Tensor, beta: Tensor) -> list[Tensor]:
        return [*(beta[:-1].view(2, -1) @ X.T), beta[-1].repeat(len(X))]

    def start(self, X: Tensor, y: Tensor) -> Tensor:
        beta = X.new_zeros(2 * X.shape[1] + 1)
        beta[0], beta[X.shape[1]] = (y.mean() / 0.75).log(), -1
        return beta

    def newton(self, X: Tensor, y: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        eta = [each.detach().requires_grad_() for each in self.etas(X, beta)]
        slopes = torch.autograd.grad(self.loglik(eta, y), eta, create_graph=True)
        designs, width = [X, X, X[:, :1]], X.shape[1]
        H = X.new_zeros(len(beta), len(beta))
        for k in range(3):
            second = torch.autograd.grad(slopes[k].sum(), eta[: k + 1], retain_graph=k < 2)
            for j, w in enumerate(second):
                block = (designs[k].T * w) @ designs[j]
                H[k * width : (k + 1) * width, j * width : (j + 1) * width] = -block
        return torch.cat([Z.T @ g.detach() for Z, g in zip(designs, slopes, strict=True)]), H

    def prepare(self, X: Tensor, y: Tensor) -> None:
        self.plan: list[tuple[float, float]] = []  # the ridge and the length of the first steps
        beta, unit = self.start(X, y), len(X) * torch.eye(2 * X.shape[1] + 1).to(X)
        for _ in range(10):
            gradient, H = self.newton(X, y, beta)
            ridge, length, before = 0.0, 1.0, self.loglik(self.etas(X, beta), y).item()
            while torch.linalg.cholesky_ex(H + ridge * unit).info:
                ridge = max(3 * ridge, 0.01)
            step = solve(factorize(H + ridge * unit), gradient)
            least = before - 1e-12 * abs(before)
            while not self.loglik(self.etas(X, beta + length * step), y).item() >= least:
                length /= 2
            self.plan.append((ridge, length))
            beta = beta + length * step

    def iterates(self, X: Tensor, y: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        beta, plan = self.start(X, y), iter(self.plan)
        while True:
            ridge, length = next(plan, (0, 1))
            gradient, H = self.newton(X, y, beta)
            H.diagonal().add_(ridge * len(X))
            self.factor = factorize(H)
            step = length * solve(self.factor, gradient)
            beta = beta + step
            yield beta, step

    def finish(self, X: Tensor, y: Tensor, beta: Tensor) -> Tensor:
        return standard_errors(self.factor)
