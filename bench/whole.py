"""Times whole calls from a data frame on the host: fits, and what users ask for after them.

Needs pirls and the data of flights.py. A time covers coding, checking and uploading the frame, and
the standard errors.
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import frames
import pirls
from beside_r import parser_for, publish
from timing import Result, Timing, median_seconds, slow_down

AFTERWARDS: dict[str, Callable[[pirls.Fit, Any], Any]] = {
    "predict": lambda fit, frame: fit.predict(frame),
    "residuals": lambda fit, _: fit.residuals(),
    "HC1": lambda fit, _: fit.cov("HC1"),
    "clustered by aircraft": lambda fit, _: fit.cov("cluster", groups="tailnum"),
}


@dataclass
class Bench:
    backend: str
    runs: int
    scale: float

    @property
    def on_gpu(self) -> bool:
        return self.backend == "gpu"

    def time(self, call: frames.Call, name: str = "pirls") -> Timing:
        fit = call.fit(self.backend)
        seconds = median_seconds(lambda: call.fit(self.backend).se, self.runs)
        return Timing(name, seconds, call.error(fit), f"{fit.outcome}, {fit.passes} passes")

    def ratio(self, name: str, own: Timing, base: Timing, target: float | None) -> Result:
        return slow_down(f"{name}, {self.backend}", own, base, target)

    def seconds(self, name: str, own: Timing, target: float | None) -> Result:
        return Result(f"{name}, {self.backend}", "seconds", own.seconds, target, True, [own])

    def flights(self) -> Iterator[Result]:
        repeats = max(round(frames.REPEATS * self.scale), 1)
        name, plain = f"flights x{repeats}", frames.of_flights(repeats)
        base = self.time(plain, "pirls, pooled")
        yield self.seconds(name, base, 0.04 if self.on_gpu else None)
        unpooled = self.time(frames.of_flights(repeats, pooled=False))
        yield self.ratio(f"{name}, not pooled", unpooled, base, 1.5)
        strings, label = self.time(frames.of_flights(repeats, strings=True)), f"{name}, strings"
        yield (
            self.seconds(label, strings, 0.25)
            if self.on_gpu
            else self.ratio(label, strings, base, 2.5)
        )
        fit, checked = plain.fit(self.backend), plain.fit("cpu", tolerance=1e-10)
        for what, ask in AFTERWARDS.items():
            seconds = median_seconds(partial(ask, fit, plain.frame), self.runs)
            got, expected = (np.asarray(ask(each, plain.frame)) for each in (fit, checked))
            own = Timing("pirls", seconds, np.abs(got - expected).max() / np.abs(expected).max())
            if self.on_gpu:
                yield self.seconds(f"{name}, {what}", own, 0.04)
            else:
                yield self.ratio(f"{name}, {what}", own, base, 1 if "cluster" in what else 0.5)

    def aircraft(self) -> Iterator[Result]:
        own = self.time(frames.of_flights(1, pooled=False, aircraft=True))
        yield self.seconds("flights and 4,037 aircraft", own, None if self.on_gpu else 0.3)

    def levels(self) -> Iterator[Result]:
        rows = int(10_000_000 * self.scale)
        without, whole = frames.of_levels(rows)
        base, own = self.time(without, "pirls, without"), self.time(whole)
        yield self.ratio(f"{rows} rows, {rows // 10} levels", own, base, 6)
        tenth = self.time(frames.of_levels(rows // 10)[1], "pirls, a tenth")
        yield self.ratio("ten times the rows and levels", own, tenth, 12)

    def numbers(self) -> Iterator[Result]:
        call, X = frames.of_numbers(int(5_000_000 * self.scale), 64)
        bare = partial(pirls.fit, X, call.frame.y.to_numpy(), "binomial", backend=self.backend)
        base = Timing("pirls, an array", median_seconds(bare, self.runs), call.error(bare()))
        target = 1.3 if self.on_gpu else None
        yield self.ratio(f"{len(X)} x 64 from a frame", self.time(call), base, target)


def main() -> int:
    rows = "flights", "aircraft", "levels", "numbers"
    parser = parser_for("whole", __doc__)
    parser.add_argument("--only", nargs="+", default=rows, choices=rows)
    arguments = parser.parse_args()
    benches = [Bench(each, arguments.runs, arguments.scale) for each in arguments.backends]
    found = (
        result for bench in benches for row in arguments.only for result in getattr(bench, row)()
    )
    return publish(found, arguments)


if __name__ == "__main__":
    sys.exit(main())
