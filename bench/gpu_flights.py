"""Times pirls on the flights workload on the GPU, beside a PyTorch loop on the one-hot matrix.

Needs what gpu.py does, pandas, and the data of flights.py. A pirls time is that of the whole call
on resident data. Its memory is all that the card loses to the design, the response and the context,
so nothing else may be using the card.
"""

import argparse
import dataclasses
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import Tensor

import flights
import native
from gpu_peer import Newton, median_seconds
from timing import Result, Timing, save, speed_up


def one_hot(frame: pd.DataFrame) -> Tensor:
    columns = pd.get_dummies(frame.drop(columns="late"), drop_first=True).to_numpy(float)
    return torch.as_tensor(np.insert(columns, 0, 1, axis=1), device="cuda").contiguous()


def response(frame: pd.DataFrame, repeats: int) -> Tensor:
    return torch.tensor(frame.late.to_numpy(float), device="cuda").repeat(repeats)


def table(frame: pd.DataFrame, repeats: int) -> native.Data:
    data = native.Data(len(frame) * repeats).intercept()
    for name in flights.NUMBERS:
        data.column(np.tile(frame[name].to_numpy(float), repeats))
    for _, factor in frame.select_dtypes("category").items():
        data.factor(np.tile(factor.cat.codes.to_numpy(), repeats), len(factor.cat.categories))
    return data


def free_bytes() -> int:
    torch.cuda.empty_cache()
    return int(torch.cuda.mem_get_info()[0])


@dataclasses.dataclass
class Model:
    period: str
    frame: pd.DataFrame
    runs: int

    def __post_init__(self) -> None:
        """Repeating the rows changes neither the optimum nor Newton's path to it."""
        self.peer = Newton(one_hot(self.frame), response(self.frame, 1), "logistic")

    def peer_seconds(self, repeats: int) -> float:
        """In the layout that suits the peer."""
        X, y = one_hot(self.frame), response(self.frame, repeats)

        def seconds(Z: Tensor) -> float:
            return median_seconds(lambda: self.peer.fit(Z, y), self.runs)

        by_rows = seconds(X.repeat(repeats, 1))
        return min(by_rows, seconds(X.T.repeat(1, repeats).T))

    def own(self, repeats: int) -> tuple[Result, float]:
        """The seconds of a fit, and the gigabytes that it takes."""
        before = free_bytes()
        context, family = native.Context("gpu"), native.builtin("binomial")
        data, y = table(self.frame, repeats), response(self.frame, repeats)
        start = time.perf_counter()
        context.upload(data)
        upload = time.perf_counter() - start
        seconds = median_seconds(lambda: context.fit(data, family, y), self.runs)
        fit = context.fit(data, family, y)

        errors = np.abs(fit.coef - self.peer.coef.cpu().numpy())
        error = float(np.max(errors / np.maximum(np.abs(fit.coef), fit.se)))
        deviance = fit.deviance / repeats
        right = fit.outcome == "converged" and abs(deviance - flights.DEVIANCES[self.period]) < 1e-6
        note = f"deviance {deviance:.6f} a repeat, {fit.tally}"
        timings = [
            Timing("pirls", seconds, error if right else np.inf, note),
            Timing("upload", upload, 0),
        ]
        result = Result(
            f"flights-{len(fit.coef)} x{repeats}", "seconds", seconds, None, True, timings
        )
        return result, (before - free_bytes()) / 1e9

    def results(self) -> Iterator[Result]:
        """The larger model has no targets, and no peer: that would need 78 GB."""
        small, _ = self.own(30)
        large, gigabytes = self.own(300)
        memory = Result(large.name, "GB on the card", gigabytes, None, is_cost=True)
        if self.period == "month":
            peer = Timing("PyTorch", self.peer_seconds(30), 0, "on the one-hot matrix")
            small = speed_up(small.name, small.timings[0], [peer], 10)
            large.target, memory.target = 0.3, 6
        yield from (small, large, memory)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each")
    parser.add_argument("--json", type=Path, default=Path("build/bench-gpu-flights.json"))
    options = parser.parse_args()

    card = torch.cuda.get_device_name()
    print(card)
    results = []
    for period in flights.DEVIANCES:
        for result in Model(period, flights.frame(period), options.runs).results():
            print(result, flush=True)
            results.append(result)
    save(options.json, results, card=card, runs=options.runs, pytorch=torch.__version__)
    return not all(result.accurate for result in results)


if __name__ == "__main__":
    sys.exit(main())
