"""Times pirls on the GPU beside the card's floor and a PyTorch Newton loop, on dense designs.

Needs PyTorch, SciPy and a built libpirls.so (see native.py). A pirls time is that of the whole
call, standard errors included, and every set of coefficients is checked.
"""

import argparse
import dataclasses
import fnmatch
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from unittest import mock

import torch
from torch import Tensor

import native
import workloads
from gpu_peer import Card, Newton, Pass, median_seconds, newton_pass
from timing import Result, Timing, save, slow_down

FAMILIES = {"logistic": ("binomial",), "poisson": ("poisson",), "gamma": ("gamma", "log")}

# Rows, columns, the target share of the floor's speed for a pass, and the target speed-up of a fit.
SIZES = {
    "40Mx16": (40_000_000, 16, 0.85, 7),
    "20Mx32": (20_000_000, 32, 0.85, 7),
    "10Mx64": (10_000_000, 64, 0.85, 7),
    "9999991x37": (9_999_991, 37, 0.65, None),
    "5Mx128": (5_000_000, 128, 0.88, 6.5),
    "2Mx512": (2_000_000, 512, 0.88, 5),
    "500kx2048": (500_000, 2048, 0.88, 5.5),
}

RTX_3060, H100 = "360,12740,64", "3350,66900,2"  # as PIRLS_RATES

# The logistic model, restated.
CUSTOM = {
    "body": {
        "body": """
            double tail = exp(-fabs(eta_c)), share = 1 / (1 + tail);
            mu = eta_c > 0 ? share : tail * share;
            grad_eta = wp * (y_i - mu);
            w_fisher = w_hessian = w_solver = wp * tail * share * share;
            z_f = z_h = eta_c + grad_eta / w_fisher;
            dev = 2 * wp * (log1p(tail) + fmax(eta_c, 0.0) - y_i * eta_c);
        """
    },
    "expressions": {
        "mean": "1 / (1 + exp(-eta))",
        "deviance": "2 * (xlogy(y, y / mu) + xlogy(1 - y, (1 - y) / (1 - mu)))",
        "variance": "mu * (1 - mu)",
    },
}


@dataclass
class Medians:
    """Of pirls's fits to one problem."""

    fit: Timing
    gram_pass: Timing


@dataclass
class Bench:
    runs: int
    scale: float
    compiled: list[str]  # the rows on which torch.compile is timed too

    def __post_init__(self) -> None:
        self.card = Card.measure(self.runs)
        self.context = native.Context("gpu")

    def problem(self, size: str, model: str, variant: str) -> tuple[Tensor, Tensor, Newton]:
        rows, columns = SIZES[size][:2]
        X, y = workloads.dense_on_device(int(rows * self.scale), columns, model, variant)
        return X, y, Newton(X, y, model)

    def time(
        self, design: Callable[[], native.Data], family: native.Handle, y: object, truth: Newton
    ) -> Medians:
        handles = []

        def work() -> native.Data:
            data = design()
            handles.append(self.context.solve(data, family, y))
            return data

        seconds = median_seconds(work, self.runs)
        fits = [native.Fit.read(handle) for handle in handles]
        one = statistics.median(fit.pass_seconds["gram"] / fit.passes["gram"] for fit in fits[1:])
        error = truth.error(fits[-1].coef) if fits[-1].outcome == "converged" else float("inf")
        return Medians(Timing("pirls", seconds, error, fits[-1].tally), Timing("pirls", one, error))

    def time_resident(self, X: Tensor, family: native.Handle, y: Tensor, truth: Newton) -> Medians:
        data = native.Data(len(y)).matrix(X)
        return self.time(lambda: data, family, y, truth)

    def time_peer(
        self, name: str, peer: Newton, layouts: list[Tensor], y: Tensor, one_pass: Pass
    ) -> Medians:
        """In the layout that suits the peer."""
        times = [
            median_seconds(partial(one_pass, X, y, peer.coef, peer.model), self.runs)
            for X in layouts
        ]
        fit = partial(peer.fit, layouts[times.index(min(times))], y, one_pass)
        seconds, error = median_seconds(fit, self.runs), peer.error(fit())
        return Medians(
            Timing(name, seconds, error, f"{len(peer.lengths)} steps"),
            Timing(name, min(times), error),
        )

    def dense(self, name: str, size: str, model: str, variant: str) -> Iterator[Result]:
        X, y, peer = self.problem(size, model, variant)
        layouts = {"column-major": X, "row-major": X.contiguous()}
        family = native.builtin(*FAMILIES[model])
        ours = {key: self.time_resident(Z, family, y, peer) for key, Z in layouts.items()}
        passes: dict[str, Pass] = {"PyTorch": newton_pass}
        if name in self.compiled:
            torch.compiler.reset()
            passes["torch.compile"] = torch.compile(newton_pass, dynamic=False)
        peers = [self.time_peer(key, peer, [*layouts.values()], y, f) for key, f in passes.items()]
        floor = Timing("floor", self.card.floor(*X.shape), 0)
        pass_target, fit_target = SIZES[size][2:]
        for layout, own in ours.items():
            label, share = f"{name}, {layout}", floor.seconds / own.gram_pass.seconds
            timings = [own.gram_pass, floor, *(each.gram_pass for each in peers)]
            yield Result(label, "pass against the floor", share, pass_target, timings=timings)
            yield over_pytorch(label, own.fit, [each.fit for each in peers], fit_target)

    def from_host(self, name: str) -> Iterator[Result]:
        X, y, peer = self.problem("10Mx64", "logistic", "plain")
        y, family = y.cpu(), native.builtin("binomial")
        for layout, host in ("column-major", X.cpu()), ("row-major", X.contiguous().cpu()):
            own = self.time(partial(native_matrix, host), family, y, peer)
            theirs = Timing("PyTorch", median_seconds(partial(peer.fit, host, y), self.runs), 0)
            yield over_pytorch(f"{name}, {layout}", own.fit, [theirs], 3.5)

    def custom(self, name: str, size: str) -> Iterator[Result]:
        X, y, truth = self.problem(size, "logistic", "plain")
        builtin = self.time_resident(X, native.builtin("binomial"), y, truth).fit
        builtin.name = "pirls, built in"
        for kind, texts in CUSTOM.items():
            own = self.time_resident(X, native.custom(**texts), y, truth).fit
            yield slow_down(f"{name}, {kind}", own, builtin, 1.1)

    def slow_doubles(self, name: str, size: str) -> Iterator[Result]:
        """The full passes of an RTX 3060's route, beside an H100's in doubles. Nothing is timed."""
        X, y, truth = self.problem(size, "logistic", "plain")
        data, columns = native.Data(len(y)).matrix(X), X.shape[1]
        work, timings = [], []
        for label, rates, rough in ("pirls", RTX_3060, "1"), ("pirls, in doubles", H100, "0"):
            with mock.patch.dict(os.environ, PIRLS_RATES=rates, PIRLS_ROUGH=rough):
                fit = native.Context("gpu").fit(data, native.builtin("binomial"), y)
            gram, gradient = fit.passes["gram"], fit.passes["gradient"]
            work.append(gram * columns**2 + (gram + gradient) * (4 * columns + 400))
            timings.append(Timing(label, 0, truth.error(fit.coef), f"{gram} + {gradient} passes"))
        yield Result(name, "share of the work in doubles", work[0] / work[1], None, True, timings)

    def first_use(self, name: str, columns: int) -> Iterator[Result]:
        command = [sys.executable, str(Path(__file__).with_name("gpu_first_use.py")), str(columns)]
        with tempfile.TemporaryDirectory() as cache:
            settings = os.environ | {"PIRLS_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
            for source, target in ("compiled", 1.5), ("from the disk cache", 0.05):
                times = json.loads(subprocess.check_output(command, env=settings))
                timings = [Timing(part, seconds, 0) for part, seconds in times.items()]
                label, seconds = f"{name}, {source}", times["fused kernel"]
                yield Result(label, "seconds for a kernel", seconds, target, True, timings)

    def table(self) -> dict[str, Callable[[str], Iterator[Result]]]:
        table: dict[str, Callable[[str], Iterator[Result]]] = {}
        for size in SIZES:
            dense = partial(self.dense, size=size)
            for model in FAMILIES:
                table[f"{size}-{model}"] = partial(dense, model=model, variant="plain")
            for variant in "sorted", "rare":
                table[f"{size}-{variant}"] = partial(dense, model="logistic", variant=variant)
        table["from-host"] = self.from_host
        for size in "40Mx16", "10Mx64":
            table[f"custom-{SIZES[size][1]}"] = partial(self.custom, size=size)
        for size in "10Mx64", "5Mx128", "2Mx512", "500kx2048":
            table[f"slow-doubles-{SIZES[size][1]}"] = partial(self.slow_doubles, size=size)
        for columns in 64, 128:
            table[f"first-use-{columns}"] = partial(self.first_use, columns=columns)
        return table


def over_pytorch(name: str, ours: Timing, peers: list[Timing], target: float | None) -> Result:
    """The targets are against the first peer, the plain loop."""
    ratio = peers[0].seconds / ours.seconds
    return Result(name, "speed-up over PyTorch", ratio, target, timings=[ours, *peers])


def native_matrix(X: Tensor) -> native.Data:
    return native.Data(len(X)).matrix(X)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        nargs="+",
        default=["*"],
        metavar="PATTERN",
        help="rows to run, such as '10Mx64-*', '*-logistic', from-host or 'custom-*'",
    )
    parser.add_argument("--runs", type=int, default=5, help="timed runs of each")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the numbers of rows")
    parser.add_argument(
        "--compile",
        nargs="*",
        default=["10Mx64-logistic"],
        metavar="ROW",
        help="rows on which to time torch.compile too",
    )
    parser.add_argument("--json", type=Path, default=Path("build/bench-gpu.json"))
    options = parser.parse_args()

    bench = Bench(options.runs, options.scale, options.compile)
    card = bench.card
    print(f"{card.name}: {card.bandwidth / 1e12:.2f} TB/s, {card.rate / 1e12:.1f} TFLOP/s in FP64")
    table = bench.table()
    names = [name for name in table if any(fnmatch.fnmatch(name, one) for one in options.only)]
    if not names:
        parser.error(f"no row matches; the rows are {', '.join(table)}")
    results = []
    for name in names:
        for result in table[name](name):
            print(result, flush=True)
            results.append(result)
        settings = {"runs": options.runs, "scale": options.scale, "pytorch": torch.__version__}
        save(options.json, results, card=dataclasses.asdict(card), **settings)
    return not all(result.accurate for result in results)


if __name__ == "__main__":
    sys.exit(main())
