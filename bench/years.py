"""Times Poisson models of raw years and timestamps beside the same models of centred ones.

The error is the relative gap between their standard errors of the last coefficient, which centring
does not change.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import pirls
from beside_r import parser_for, publish
from timing import Result, Timing, median_seconds, slow_down

ROWS, TARGET = 2_000_000, 1.5
MODELS = [
    ("y ~ x + year + I(year**2)", 1),
    ("y ~ g + year + I(year**2)", 300),
    ("y ~ g + year + I(year**2)", 3000),
    ("y ~ g * time", 300),
]


def workload(rows: int, levels: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    g, x = rng.integers(0, levels, rows), rng.normal(size=rows)
    year, time = rng.integers(-6, 6, rows) * 1.0, rng.integers(-(10**5), 10**5, rows) * 1.0
    y = rng.poisson(np.exp(1 + np.sin(g) / 4 + x / 10 + year / 20 - year**2 / 100)) * 1.0
    return pd.DataFrame({"y": y, "g": pd.Categorical(g), "x": x, "year": year, "time": time})


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    for formula, levels in MODELS:
        centred = workload(max(int(ROWS * arguments.scale), 20 * levels), levels)
        raw = centred.assign(year=centred.year + 2018, time=centred.time + 1.7e9)
        for backend in arguments.backends:
            timings, exact = [], None
            for name, frame in ("centred", centred), ("pirls, raw", raw):
                run = partial(pirls.glm, formula, frame, "poisson", backend=backend)
                seconds, fit = median_seconds(run, arguments.runs), run()
                se = float(np.asarray(fit.se)[-1])
                exact = exact or se
                timings.append(Timing(name, seconds, abs(se / exact - 1), f"{fit.passes} passes"))
            label = f"{formula}, {levels} levels" if levels > 1 else formula
            yield slow_down(f"{label}, {backend}", timings[1], timings[0], TARGET)


def main() -> int:
    arguments = parser_for("years", __doc__).parse_args()
    return publish(results(arguments), arguments)


if __name__ == "__main__":
    sys.exit(main())
