"""Poisson counts of workers over ten years, with effects of the worker, the firm and the year."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

YEARS = 10
WORKERS_PER_FIRM = 23
FORMULA = "y ~ x0 + x1 | worker + firm + year"


def _easy(rng: np.random.Generator, workers: int, firms: int) -> NDArray[Any]:
    """Each worker has a random firm each year."""
    return rng.integers(firms, size=(workers, YEARS))


def _difficult(rng: np.random.Generator, workers: int, firms: int) -> NDArray[Any]:
    """Firms lie on a circle. Each year 2% of the workers move, by at most five places."""
    shape = (workers, YEARS)
    step = (rng.random(shape) < 0.02) * rng.integers(1, 6, shape) * rng.choice([-1, 1], shape)
    return (rng.integers(firms, size=(workers, 1)) + step.cumsum(axis=1)) % firms


def _ring(rng: np.random.Generator, workers: int, firms: int) -> NDArray[Any]:
    """Each worker moves to the next firm each year."""
    return np.arange(workers * YEARS) % firms


GRAPHS = {"easy": (_easy, 5), "difficult": (_difficult, 6), "ring": (_ring, 7)}


def panel(graph: str, rows: int) -> pd.DataFrame:
    place, seed = GRAPHS[graph]
    rng = np.random.default_rng(seed)
    workers = rows // YEARS
    firm = place(rng, workers, max(workers // WORKERS_PER_FIRM, 2)).ravel()
    worker, year = np.divmod(np.arange(workers * YEARS), YEARS)
    effect = np.zeros(len(firm))
    for codes in worker, firm, year:
        effect += rng.normal(0, 0.5, codes.max() + 1)[codes]
    x = np.sqrt(0.7) * rng.standard_normal((len(firm), 2))
    x += np.sqrt(0.3) * rng.standard_normal((len(firm), 1))
    x += 0.5 * effect[:, None]
    y = rng.poisson(np.exp(0.5 + x @ [0.3, -0.2] + effect))
    return pd.DataFrame(x, columns=["x0", "x1"]).assign(worker=worker, firm=firm, year=year, y=y)
