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

import torch
from torch import Tensor

import native
import workloads
from gpu_peer import ACCURACY, Card, Newton, Pass, median_seconds, newton_pass

FAMILIES = {"logistic": ("binomial",), "poisson": ("poisson",), "gamma": ("gamma", "log")}

# Rows, columns, the target share of the floor's speed for a pass, and the target speed-up of a fit.
SIZES = {
    "40Mx16": (40_000_000, 16, 0.85, 7),
    "20Mx32": (20_000_000, 32, 0.85, 7),
    "10Mx64": (10_000_000, 64, 0.85, 7),
    "9999991x37": (9_999_991, 37, 0.65, None),
    "5Mx128": (5_000_000, 128, 0.65, 5),
    "2Mx512": (2_000_000, 512, 0.65, 2.5),
    "500kx2048": (500_000, 2048, None, 2.5),
}

# The logistic model, restated.
CUSTOM = {
    "B": {
        "body": """
            double tail = exp(-fabs(eta_c)), share = 1 / (1 + tail);
            mu = eta_c > 0 ? share : tail * share;
            grad_eta = wp * (y_i - mu);
            w_fisher = w_hessian = w_solver = wp * tail * share * share;
            z_f = z_h = eta_c + grad_eta / w_fisher;
            dev = 2 * wp * (log1p(tail) + fmax(eta_c, 0.0) - y_i * eta_c);
        """
    },
    "C": {
        "mean": "1 / (1 + exp(-eta))",
        "deviance": "2 * (xlogy(y, y / mu) + xlogy(1 - y, (1 - y) / (1 - mu)))",
        "variance": "mu * (1 - mu)",
    },
}


@dataclass
class Result:
    """A figure, which should be at least its target, or at most that if `is_cost`."""

    name: str
    measure: str
    value: float
    target: float | None
    seconds: dict[str, float]
    is_cost: bool = False
    error: float = 0
    note: str = ""

    @property
    def verdict(self) -> str:
        if not self.error <= ACCURACY:
            return "WRONG"
        if self.target is None:
            return "no target"
        met = self.value <= self.target if self.is_cost else self.value >= self.target
        return "met" if met else "missed"

    def __str__(self) -> str:
        target = "" if self.target is None else f"target {self.target:g}: "
        details = [f"{name} {1e3 * seconds:.2f} ms" for name, seconds in self.seconds.items()]
        details += [f"error {self.error:.0e}"] * (self.error != 0) + [self.note] * bool(self.note)
        head = f"{self.name}: {self.measure} {self.value:.3g} ({target}{self.verdict})"
        return f"{head}\n    {', '.join(details)}"


@dataclass
class Timing:
    """Medians of pirls's fits to one problem."""

    fit: float
    gram_pass: float
    in_passes: float
    error: float
    passes: str


@dataclass
class Bench:
    runs: int
    scale: float
    compile: bool

    def __post_init__(self) -> None:
        self.card = Card.measure(self.runs)
        self.context = native.Context("gpu")

    def problem(self, size: str, model: str, variant: str) -> tuple[Tensor, Tensor, Newton]:
        rows, columns = SIZES[size][:2]
        X, y = workloads.dense_on_device(int(rows * self.scale), columns, model, variant)
        return X, y, Newton(X, y, model)

    def time(
        self, design: Callable[[], native.Data], family: native.Handle, y: object, truth: Newton
    ) -> Timing:
        fits = []

        def work() -> native.Data:
            data = design()
            fits.append(self.context.fit(data, family, y))
            return data

        seconds = median_seconds(work, self.runs)
        return Timing(
            seconds,
            statistics.median(fit.pass_seconds["gram"] / fit.passes["gram"] for fit in fits[1:]),
            statistics.median(fit.pass_seconds["all"] for fit in fits[1:]),
            truth.error(fits[-1].coef) if fits[-1].outcome == "converged" else float("inf"),
            fits[-1].tally,
        )

    def time_resident(self, X: Tensor, family: native.Handle, y: Tensor, truth: Newton) -> Timing:
        data = native.Data(len(y)).matrix(X)
        return self.time(lambda: data, family, y, truth)

    def time_peer(
        self, peer: Newton, layouts: list[Tensor], y: Tensor, one_pass: Pass
    ) -> tuple[float, float]:
        """A pass and a fit, in the layout that suits the peer."""
        times = [
            median_seconds(partial(one_pass, X, y, peer.coef, peer.model), self.runs)
            for X in layouts
        ]
        best = layouts[times.index(min(times))]
        return min(times), median_seconds(partial(peer.fit, best, y, one_pass), self.runs)

    def dense(self, name: str, size: str, model: str, variant: str) -> Iterator[Result]:
        X, y, peer = self.problem(size, model, variant)
        layouts = {"column-major": X, "row-major": X.contiguous()}
        family = native.builtin(*FAMILIES[model])
        ours = {key: self.time_resident(Z, family, y, peer) for key, Z in layouts.items()}
        passes: dict[str, Pass] = {"PyTorch": newton_pass}
        if self.compile:
            torch.compiler.reset()
            passes["torch.compile"] = torch.compile(newton_pass, dynamic=False)
        peers = {key: self.time_peer(peer, [*layouts.values()], y, f) for key, f in passes.items()}
        floor = self.card.floor(*X.shape)
        for layout, own in ours.items():
            seconds = {"pirls": own.gram_pass, "floor": floor}
            seconds |= {key: times[0] for key, times in peers.items()}
            label = f"{name}, {layout}"
            yield Result(
                label, "pass against the floor", floor / own.gram_pass, SIZES[size][2], seconds
            )
            seconds = {"pirls": own.fit, "of which passes": own.in_passes}
            seconds |= {key: times[1] for key, times in peers.items()}
            note = f"passes {own.passes}, PyTorch {len(peer.lengths)}"
            ratio = seconds["PyTorch"] / own.fit
            yield Result(
                label, "fit speed-up", ratio, SIZES[size][3], seconds, False, own.error, note
            )

    def from_host(self, name: str) -> Iterator[Result]:
        X, y, peer = self.problem("10Mx64", "logistic", "plain")
        y, family = y.cpu(), native.builtin("binomial")
        for layout, host in ("column-major", X.cpu()), ("row-major", X.contiguous().cpu()):
            own = self.time(partial(native_matrix, host), family, y, peer)
            theirs = median_seconds(partial(peer.fit, host, y), self.runs)
            seconds = {"pirls": own.fit, "PyTorch": theirs}
            label = f"{name}, {layout}"
            yield Result(label, "fit speed-up", theirs / own.fit, 3.5, seconds, error=own.error)

    def custom(self, name: str, size: str) -> Iterator[Result]:
        X, y, truth = self.problem(size, "logistic", "plain")
        builtin = self.time_resident(X, native.builtin("binomial"), y, truth)
        for level, texts in CUSTOM.items():
            own = self.time_resident(X, native.custom(**texts), y, truth)
            seconds = {"custom": own.fit, "built in": builtin.fit}
            seconds |= {"custom pass": own.gram_pass, "built-in pass": builtin.gram_pass}
            label, ratio = f"{name}, level {level}", own.fit / builtin.fit
            yield Result(
                label,
                "fit against the built-in",
                ratio,
                1.1,
                seconds,
                True,
                own.error,
                f"passes {own.passes}",
            )

    def first_use(self, name: str, columns: int) -> Iterator[Result]:
        command = [sys.executable, str(Path(__file__).with_name("gpu_first_use.py")), str(columns)]
        with tempfile.TemporaryDirectory() as cache:
            settings = os.environ | {"PIRLS_CACHE_DIR": cache, "CUDA_CACHE_DISABLE": "1"}
            for source, target in ("compiled", 1.5), ("from the disk cache", 0.05):
                times = json.loads(subprocess.check_output(command, env=settings))
                label = f"{name}, {source}"
                yield Result(
                    label, "seconds for a kernel", times["fused kernel"], target, times, True
                )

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
        for columns in 64, 128:
            table[f"first-use-{columns}"] = partial(self.first_use, columns=columns)
        return table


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
    parser.add_argument("--compile", action="store_true", help="time torch.compile too")
    parser.add_argument("--json", type=Path, help="a file for the results")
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
            results.append(dataclasses.asdict(result) | {"verdict": result.verdict})
        if options.json:
            report = {
                "card": dataclasses.asdict(card),
                "pytorch": torch.__version__,
                "runs": options.runs,
                "scale": options.scale,
                "results": results,
            }
            options.json.write_text(json.dumps(report, indent=1) + "\n")
    return any(result["verdict"] == "WRONG" for result in results)


if __name__ == "__main__":
    sys.exit(main())
