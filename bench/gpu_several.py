"""Times models with several predictors on the GPU, beside Newton's method in PyTorch.

Needs what gpu.py does, and the Python package. The peer's data are always resident, in the layout
that suits it. pirls runs on resident data through the C library, and from a host data frame through
a formula. Both give standard errors, and each answer is checked against the peer's, converged.
"""

import argparse
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

import native
import pirls
from gpu_peer import median_seconds
from gpu_several_peer import Multinomial, Peer, ZeroInflated
from several_workloads import CLASSES, MODELS, covariates, terms
from timing import Result, Timing, save, speed_up

# The rows, and the targets on resident data and from a host frame.
WORKLOADS = {"multinomial": (5_000_000, 10, 3), "zinb": (10_000_000, 15, 5)}


def time_peer(name: str, x: torch.Tensor, y: torch.Tensor, runs: int) -> tuple[Peer, Timing]:
    X = torch.cat([torch.ones_like(x.T[:1]), x.T]).T
    y = y.long() if name == "multinomial" else y
    peer = (Multinomial if name == "multinomial" else ZeroInflated)(X, y)
    seconds = min(median_seconds(partial(peer.fit, Z, y), runs) for Z in (X, X.contiguous()))
    return peer, Timing("PyTorch", seconds, peer.error(peer.fit(X, y)[0]), f"{peer.steps} steps")


def time_resident(name: str, x: torch.Tensor, y: torch.Tensor, peer: Peer, runs: int) -> Timing:
    shared = native.Data(len(y)).intercept().matrix(x)
    classes = CLASSES if name == "multinomial" else 0
    family = native.likelihood(MODELS[name].family, classes)
    designs: list[native.Data | None] = [shared] * (classes - 1 if classes else 2)
    context, data = native.Context("gpu"), native.Joined(family, len(y), [*designs, None])
    seconds = median_seconds(context.prepare(data, family, y), runs)
    fit = context.fit(data, family, y)
    return Timing("pirls", seconds, peer.error(fit.coef), fit.tally)


def results(name: str, scale: float, runs: int) -> Iterator[Result]:
    rows, resident, from_host = WORKLOADS[name]
    model = MODELS[name]
    frame = model.make(round(rows * scale))
    x = torch.tensor(covariates(frame).to_numpy(), device="cuda").T.contiguous().T
    y = torch.tensor(frame.y.to_numpy(float), device="cuda")
    peer, theirs = time_peer(name, x, y, runs)
    torch.cuda.empty_cache()
    label = f"{name}, {len(frame)} rows"
    yield speed_up(f"{label}, resident", time_resident(name, x, y, peer, runs), [theirs], resident)

    run = partial(pirls.glm, f"y ~ {terms(frame)}", frame, backend="gpu", **model.arguments(frame))
    ours = Timing("pirls", median_seconds(run, runs), peer.error(run().coef.copy()))
    yield speed_up(f"{label}, from a host frame", ours, [theirs], from_host)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=list(WORKLOADS), choices=list(WORKLOADS))
    parser.add_argument("--runs", type=int, default=5, help="timings to take the median of")
    parser.add_argument("--scale", type=float, default=1, help="shrinks the rows")
    parser.add_argument("--json", type=Path, default=Path("build/bench-gpu-several.json"))
    options = parser.parse_args()

    found = []
    for name in options.models:
        for result in results(name, options.scale, options.runs):
            print(result, flush=True)
            found.append(result)
    save(
        options.json,
        found,
        card=torch.cuda.get_device_name(),
        runs=options.runs,
        scale=options.scale,
    )
    return not all(result.accurate for result in found)


if __name__ == "__main__":
    sys.exit(main())
