"""Times `auto` beside the two backends that it picks from, on whole calls from a data frame.

A cold fit is the first of its process, with the kernels in the disk cache. A warm one follows a fit
on the GPU.
"""

import statistics
import sys
import time
from collections.abc import Iterator

import frames
from beside_r import parser_for, publish
from timing import Result, Timing, in_child, median_seconds

BACKENDS = ("gpu", "cpu", "auto")


def calls(scale: float) -> Iterator[tuple[str, frames.Call]]:
    repeats = max(round(frames.REPEATS * scale), 1)
    yield "flights", frames.of_flights(repeats)
    yield "not pooled", frames.of_flights(repeats, pooled=False)
    yield "strings", frames.of_flights(repeats, strings=True)
    yield "aircraft", frames.of_flights(1, pooled=False, aircraft=True)
    yield "levels", frames.of_levels(int(10_000_000 * scale))[1]
    yield "numbers", frames.of_numbers(int(5_000_000 * scale), 64)[0]


def warm(call: frames.Call, backend: str, runs: int) -> Timing:
    seconds, fit = median_seconds(lambda: call.fit(backend), runs), call.fit(backend)
    return Timing(f"pirls, {backend}", seconds, call.error(fit), fit.backend)


def cold(call: frames.Call, backend: str, runs: int) -> Timing:
    def first() -> tuple[float, str]:
        start = time.perf_counter()
        ran = call.fit(backend).backend
        return time.perf_counter() - start, ran

    seconds, ran = zip(*(in_child(first) for _ in range(runs)), strict=True)
    return Timing(backend, statistics.median(seconds), 0, ran[0])


def judge(name: str, timings: list[Timing]) -> Result:
    ratio = timings[-1].seconds / min(each.seconds for each in timings[:-1])
    return Result(name, "auto against the better backend", ratio, 1.3, True, timings)


def results(name: str, call: frames.Call, runs: int) -> Iterator[Result]:
    yield judge(f"{name}, warm", in_child(lambda: [warm(call, b, runs) for b in BACKENDS]))
    yield judge(f"{name}, cold", [cold(call, backend, runs) for backend in BACKENDS])


def main() -> int:
    arguments = parser_for("whole-auto", __doc__).parse_args()
    found = (r for each in calls(arguments.scale) for r in results(*each, arguments.runs))
    return publish(found, arguments)


if __name__ == "__main__":
    sys.exit(main())
