"""Seeded data for models with several predictors, and their scores written out in NumPy.

The columns x0, x1 and so on are standard normal, with a correlation of 0.3 between any two.
Coefficients are in pirls's order: predictor by predictor, with any intercept first.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import digamma, expit, softmax

Floats = NDArray[np.float64]
CLASSES = 10


def _design(rng: np.random.Generator, rows: int, columns: int) -> Floats:
    x = rng.standard_normal((rows, columns))
    x *= np.sqrt(0.7)
    x += np.sqrt(0.3) * rng.standard_normal((rows, 1))
    return x


def _predictor(rng: np.random.Generator, x: Floats, scale: float, *shape: int) -> Floats:
    return x @ rng.normal(0, scale / np.sqrt(x.shape[1]), (x.shape[1], *shape))


def _frame(x: Floats, **others: Any) -> pd.DataFrame:
    return pd.DataFrame(x, columns=[f"x{j}" for j in range(x.shape[1])]).assign(**others)


def multinomial(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = _design(rng, rows, 64)
    eta = _predictor(rng, x, 1.0, CLASSES) + np.linspace(1, -1, CLASSES)
    return _frame(x, y=np.argmax(eta + rng.gumbel(size=eta.shape), axis=1))


def ordinal(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(2)
    x = _design(rng, rows, 16)
    latent = _predictor(rng, x, 1.0) + rng.logistic(size=rows)
    return _frame(x, y=np.digitize(latent, [-2.0, -0.5, 0.5, 2.0]))


def zinb(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(3)
    x = _design(rng, rows, 16)
    count = rng.negative_binomial(2, 2 / (2 + np.exp(1 + _predictor(rng, x, 0.5))))
    return _frame(x, y=count * (rng.random(rows) > expit(-1 + _predictor(rng, x, 0.7))))


def weibull(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(4)
    x = _design(rng, rows, 16)
    time = np.exp(1 + _predictor(rng, x, 0.5)) * rng.weibull(1.5, rows)
    end = rng.exponential(6.0, rows)
    return _frame(x, y=np.minimum(time, end), event=(time <= end).astype(int))


def covariates(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.filter(regex="^x")


def _eta(x: Floats, coef: Floats) -> Any:
    return coef[0] + x @ coef[1:]


def _sums(x: Floats, slopes: Floats) -> Floats:
    """For a column of slopes, or several, each one's products with an intercept and x."""
    return np.insert(x.T @ slopes, 0, slopes.sum(axis=0), axis=0).T.ravel()


def multinomial_score(x: Floats, frame: pd.DataFrame, coef: Floats) -> Floats:
    eta = np.insert(_eta(x, coef.reshape(CLASSES - 1, -1).T), 0, 0, axis=1)
    return _sums(x, (np.eye(CLASSES)[frame.y] - softmax(eta, axis=1))[:, 1:])


def ordinal_score(x: Floats, frame: pd.DataFrame, coef: Floats) -> Floats:
    y, eta = frame.y.to_numpy(), x @ coef[: x.shape[1]]
    cuts = np.r_[-np.inf, coef[x.shape[1] :], np.inf]
    below, above = expit(cuts[y] - eta), expit(cuts[y + 1] - eta)
    lower, upper = below * (below - 1) / (above - below), above * (1 - above) / (above - below)
    return np.append(-x.T @ (lower + upper), np.bincount(y, lower)[1:] + np.bincount(y, upper)[:-1])


def zinb_score(x: Floats, frame: pd.DataFrame, coef: Floats) -> Floats:
    y, theta = frame.y.to_numpy(), np.exp(coef[-1])
    count, inflation = coef[:-1].reshape(2, -1)
    mu, zero = np.exp(_eta(x, count)), expit(_eta(x, inflation))
    share = theta / (theta + mu)
    counted = np.where(y > 0, 1, 1 - zero / (zero + (1 - zero) * share**theta))
    by_theta = digamma(y + theta) - digamma(theta) + np.log(share) + (mu - y) / (theta + mu)
    slopes = np.column_stack([counted * (y - mu) * share, 1 - counted - zero])
    return np.append(_sums(x, slopes), theta * counted @ by_theta)


def weibull_score(x: Floats, frame: pd.DataFrame, coef: Floats) -> Floats:
    event, sigma = frame.event.to_numpy(), np.exp(coef[-1])
    z = (np.log(frame.y.to_numpy()) - _eta(x, coef[:-1])) / sigma
    slopes = np.exp(z) - event
    return np.append(_sums(x, slopes / sigma), slopes @ z - event.sum())


@dataclass
class Model:
    family: str
    make: Callable[[int], pd.DataFrame]
    score: Callable[[Floats, pd.DataFrame, Floats], Floats]
    shared: tuple[str, ...] = ()  # the further predictors that have all the columns
    columns: dict[str, str] = field(default_factory=dict)

    def arguments(self, frame: pd.DataFrame) -> dict[str, Any]:
        """Those of `pirls.glm`, after the formula and the data."""
        formulas = dict.fromkeys(self.shared, terms(frame))
        return {
            "family": self.family,
            "formulas": formulas or None,
            "columns": self.columns or None,
        }

    def error(self, frame: pd.DataFrame, fit: Any) -> float:
        """The longest part of a Newton step from the fit, relative to max(|coef|, se)."""
        step = fit.cov() @ self.score(covariates(frame).to_numpy(), frame, fit.coef)
        return gap(fit.coef + step, fit)


def terms(frame: pd.DataFrame) -> str:
    return " + ".join(covariates(frame.head(0)))


def gap(coef: Floats, fit: Any) -> float:
    return float(np.max(np.abs(coef - fit.coef) / np.maximum(np.abs(fit.coef), fit.se)))


MODELS = {
    "multinomial": Model("multinomial", multinomial, multinomial_score),
    "ordinal": Model("ordinal", ordinal, ordinal_score),
    "weibull": Model("weibull", weibull, weibull_score, columns={"event": "event"}),
    "zinb": Model("zero_inflated_negative_binomial", zinb, zinb_score, shared=("zero",)),
}
