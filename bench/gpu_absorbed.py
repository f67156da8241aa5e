"""Times Poisson models with absorbed effects on the GPU, beside Newton's method in PyTorch.

Needs what gpu.py does, and the Python package. pirls runs on resident data through the C library,
and from a host data frame through a formula. It also gives standard errors and the exact rank.
Its answers are checked against its own on the CPU, converged further, and so are the peer's.
"""

import argparse
import sys
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

import native
import pirls
from absorbed_workloads import FORMULA, panel
from gpu_absorbed_peer import Peer
from gpu_peer import median_seconds
from timing import Result, Timing, save, speed_up

# The graph, the rows, and the speed-ups to reach on resident data and from a host frame. The peer
# would take minutes on the last.
WORKLOADS = {
    "easy": ("easy", 10_000_000, 2, None),
    "difficult": ("difficult", 1_000_000, None, 25),
    "large": ("difficult", 10_000_000, None, None),
}


def error(coef: Any, best: pirls.Fit) -> float:
    return float(np.max(abs(coef - best.coef) / np.maximum(abs(best.coef), best.se)))


def time_peer(frame: pd.DataFrame, best: pirls.Fit, runs: int) -> Timing:
    peer, answers = Peer(frame), []
    seconds = median_seconds(lambda: answers.append(peer.fit()), runs)
    work = f"{peer.steps} steps, {peer.products} products"
    return Timing("PyTorch", seconds, error(answers[-1].cpu().numpy(), best), work)


def resident(frame: pd.DataFrame) -> tuple[native.Data, torch.Tensor]:
    """The design keeps its sorted factors on the card from the first fit on."""
    x = torch.tensor(frame[["x0", "x1"]].to_numpy(), device="cuda")
    data = native.Data(len(frame)).matrix(x)
    for name in "worker", "firm", "year":
        data.absorbed(frame[name].to_numpy(np.int32), frame[name].max() + 1)
    return data, torch.tensor(frame.y.to_numpy(float), device="cuda")


def results(name: str, scale: float, runs: int) -> Iterator[Result]:
    graph, rows, when_resident, from_host = WORKLOADS[name]
    frame = panel(graph, round(rows * scale))
    best = pirls.glm(FORMULA, frame, "poisson", backend="cpu", tolerance=1e-10)
    theirs = [time_peer(frame, best, runs if graph == "easy" else 1)] if name != "large" else []
    torch.cuda.empty_cache()
    label = f"{graph}, {len(frame)} rows"

    context, family, (data, y) = native.Context("gpu"), native.builtin("poisson"), resident(frame)
    seconds = median_seconds(context.prepare(data, family, y), runs)
    fit = context.fit(data, family, y)
    ours = Timing("pirls", seconds, error(fit.coef, best), fit.tally)
    yield speed_up(f"{label}, resident", ours, theirs, when_resident)

    run = partial(pirls.glm, FORMULA, frame, "poisson", backend="gpu")
    ours = Timing("pirls", median_seconds(run, runs), error(run().coef, best))
    yield speed_up(f"{label}, from a host frame", ours, theirs, from_host)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    parser.add_argument("--runs", type=int, default=5, help="timings to take the median of")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the rows")
    parser.add_argument("--json", type=Path, default=Path("build/bench-gpu-absorbed.json"))
    options = parser.parse_args()
    warnings.simplefilter("ignore", pirls.SeparationWarning)

    found = []
    for name in options.models:
        for result in results(name, options.scale, options.runs):
            print(result, flush=True)
            found.append(result)
    card = torch.cuda.get_device_name()
    save(options.json, found, card=card, runs=options.runs, scale=options.scale)
    return not all(result.accurate for result in found)


if __name__ == "__main__":
    sys.exit(main())
