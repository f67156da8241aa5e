"""The dense workload, made in host memory with NumPy or in device memory with PyTorch.

The design is a column of ones, then standard normal columns, each correlated with the one before.
Coefficients are drawn from N(0, 1 / columns). `model` is logistic, poisson or gamma. `variant` is
plain, sorted (by the response) or rare (a logistic model whose intercept is lowered until events
are rare).
"""

import copy
import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import optimize, special

CORRELATION = 0.9
RARE = 0.001
GAMMA_SHAPE = 2


def correlate(X: Any) -> None:
    """Turns independent normal columns, of an array or a tensor, into the design."""
    X[:, 0] = 1
    for j in range(2, X.shape[1]):
        X[:, j] = CORRELATION * X[:, j - 1] + (1 - CORRELATION**2) ** 0.5 * X[:, j]


@functools.lru_cache(maxsize=1)
def _design(rows: int, columns: int) -> tuple[Any, Any, np.random.Generator]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    for first in range(0, rows, 4096):
        correlate(X[first : first + 4096])
    return X, X @ rng.normal(0, columns**-0.5, columns), rng


def dense(
    rows: int, columns: int, model: str, variant: str = "plain"
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """A row-major design and its response. Successive calls of one size share the design."""
    X, eta, rng = _design(rows, columns)
    eta, rng = eta.copy(), copy.deepcopy(rng)
    if variant == "rare":
        eta += optimize.brentq(lambda shift: special.expit(eta + shift).mean() - RARE, -30, 30)
    if model == "logistic":
        y = (rng.random(rows) < special.expit(eta)).astype(np.float64)
    elif model == "poisson":
        y = rng.poisson(np.exp(eta)).astype(np.float64)
    else:
        y = rng.gamma(GAMMA_SHAPE, np.exp(eta) / GAMMA_SHAPE)
    if variant == "sorted":
        order = np.argsort(y, kind="stable")
        return X[order], y[order]
    return X, y


def dense_on_device(rows: int, columns: int, model: str, variant: str = "plain") -> tuple[Any, Any]:
    """A column-major design and its response, as CUDA tensors."""
    import torch

    torch.manual_seed(0)
    X = torch.randn(columns, rows, dtype=torch.float64, device="cuda").T
    correlate(X)
    eta = X @ (torch.randn_like(X[0]) * columns**-0.5)
    if variant == "rare":
        eta += optimize.brentq(lambda shift: (eta + shift).sigmoid().mean().item() - RARE, -30, 30)
    if model == "logistic":
        y = torch.bernoulli(eta.sigmoid())
    elif model == "poisson":
        y = torch.poisson(eta.exp())
    else:
        y = torch.distributions.Gamma(GAMMA_SHAPE, GAMMA_SHAPE / eta.exp()).sample()
    if variant == "sorted":
        y, order = y.sort(stable=True)
        return X.T[:, order].contiguous().T, y
    return X, y
