"""Times Poisson fits with three absorbed factors beside fixest and pyfixest, on a graph that is
well connected and on two that are not, and then at a tenth of the rows.

A time is that of the whole call from a data frame, standard errors included. pirls's error is
measured from a fit to a far finer tolerance, and a peer's from that too. A peer that takes over ten
seconds runs once.
"""

import argparse
import ctypes
import sys
import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pirls
from absorbed_workloads import FORMULA, panel
from beside_r import parser_for, publish, run_r
from timing import Result, Timing, in_child, median_seconds, read_field, slow_down, speed_up

# The rows, the peers and the target. fixest takes minutes on the hard graphs.
WORKLOADS = {
    "easy": (10_000_000, ["fixest", "MapDemeaner"], 8),
    "difficult": (1_000_000, ["LsmrDemeaner"], 10),
    "ring": (1_000_000, ["LsmrDemeaner"], 8),
}
PEERS = ["fixest", "MapDemeaner", "LsmrDemeaner"]
LONG_SECONDS = 10
MOST_GROWTH = 12


def run_peer(peer: str, frame: pd.DataFrame, runs: int) -> Any:
    """The seconds, and then the coefficients. The demeaners are pyfixest's."""
    if peer == "fixest":
        return run_r("absorbed_peer.R", frame, runs, FORMULA, *frame.columns)
    import pyfixest

    run = partial(pyfixest.fepois, FORMULA, frame, vcov="iid", demeaner=getattr(pyfixest, peer)())
    start = time.perf_counter()
    coef = run().coef()
    seconds = time.perf_counter() - start
    return np.append(seconds if seconds > LONG_SECONDS else median_seconds(run, runs), coef)


def added_bytes(frame: pd.DataFrame) -> float:
    """What a fit adds to the resident memory of its process, at the most."""
    ctypes.CDLL(None).malloc_trim(0)  # or the fit would reuse what earlier work has freed
    Path("/proc/self/clear_refs").write_text("5")
    before = read_field("/proc/self/status", "VmRSS")
    pirls.glm(FORMULA, frame, "poisson", backend="cpu")
    peak = read_field("/proc/self/status", "VmHWM")
    return 1024.0 * (int(peak.split()[0]) - int(before.split()[0]))


def timings(frame: pd.DataFrame, peers: list[str], runs: int, backend: str) -> list[Timing]:
    run = partial(pirls.glm, FORMULA, frame, "poisson", backend=backend)
    exact = run(tolerance=1e-9)

    def error(coef: Any) -> float:
        return float(np.max(np.abs(coef - exact.coef) / np.maximum(abs(exact.coef), exact.se)))

    seconds, fit = median_seconds(run, runs), run()
    found = [Timing("pirls", seconds, error(fit.coef), f"{fit.passes} passes")]
    for peer in peers:
        seconds, *coef = run_peer(peer, frame, runs)
        found.append(Timing(peer, seconds, error(coef)))
    return found


def results(arguments: argparse.Namespace) -> Iterator[Result]:
    for graph in arguments.graphs:
        rows, peers, target = WORKLOADS[graph]
        rows = max(int(rows * arguments.scale), 20_000)
        frames = panel(graph, rows), panel(graph, rows // 10)
        peers = [] if arguments.no_peer else arguments.peers or peers
        for backend in arguments.backends:
            label = f"{graph}, {rows} rows, {backend}"
            if backend == "cpu":
                large, small = (in_child(partial(added_bytes, each)) for each in frames)
                measure = f"{large / rows:.0f} bytes a row, over the memory of a tenth of the rows"
                yield Result(label, measure, large / small, MOST_GROWTH, is_cost=True)
            ours, *others = timings(frames[0], peers, arguments.runs, backend)
            yield speed_up(label, ours, others, target)
            (tenth,) = timings(frames[1], [], arguments.runs, backend)
            yield slow_down(f"{label}, beside a tenth of them", ours, tenth, MOST_GROWTH)


def main() -> int:
    parser = parser_for("absorbed", __doc__)
    parser.add_argument("--graphs", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    parser.add_argument("--peers", nargs="+", choices=PEERS, help="in place of the fastest ones")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", pirls.SeparationWarning)
    return publish(results(arguments), arguments)


if __name__ == "__main__":
    sys.exit(main())
