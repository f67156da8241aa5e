"""How the benchmarks time a call, judge it against a target and write down what they found."""

import dataclasses
import json
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ACCURACY = 1e-8  # of max(|coef|, se)


@dataclass
class Timing:
    name: str
    seconds: float
    error: float
    setting: str = ""


def median_seconds(run: Callable[[], object], runs: int) -> float:
    """The median of `runs` timings after a warm-up. Quick calls are timed in batches."""
    time.sleep(0.3)  # the threads of whatever ran before spin for a while
    start = time.perf_counter()
    run()
    batch = max(int(0.05 / (time.perf_counter() - start)), 1)
    samples = []
    for _ in range(runs):
        start = time.perf_counter()
        for _ in range(batch):
            run()
        samples.append((time.perf_counter() - start) / batch)
    return statistics.median(samples)


def in_child(work: Callable[[], Any]) -> Any:
    """A forked child shares the data, and leaves this process without CUDA."""
    forking = multiprocessing.get_context("fork")
    answers = forking.SimpleQueue()
    child = forking.Process(target=lambda: answers.put(work()))
    child.start()
    child.join()
    if child.exitcode:
        raise RuntimeError("a fit failed")
    return answers.get()


@dataclass
class Result:
    """A ratio, which should be at least its target, or at most that if `is_cost`."""

    name: str
    measure: str
    ratio: float
    target: float | None
    is_cost: bool = False
    timings: list[Timing] = field(default_factory=list)

    @property
    def accurate(self) -> bool:
        return all(t.error <= ACCURACY for t in self.timings if t.name.startswith("pirls"))

    @property
    def verdict(self) -> str:
        if not self.accurate:
            return "WRONG"
        if self.target is None:
            return "no target"
        met = self.ratio <= self.target if self.is_cost else self.ratio >= self.target
        return "met" if met else "missed"

    def __str__(self) -> str:
        bound = "at most" if self.is_cost else "at least"
        target = "" if self.target is None else f"{bound} {self.target:g}: "
        lines = [f"{self.name}: {self.measure} {self.ratio:.3g} ({target}{self.verdict})"]
        for t in self.timings:
            lines.append(
                f"    {t.name:18} {1e3 * t.seconds:10.3f} ms  error {t.error:7.1e}  {t.setting}"
            )
        return "\n".join(lines)


def speed_up(name: str, ours: Timing, others: list[Timing], target: float | None) -> Result:
    if not others:
        return Result(name, "milliseconds", 1e3 * ours.seconds, None, timings=[ours])
    fastest = min(others, key=lambda timing: timing.seconds)
    ratio = fastest.seconds / ours.seconds
    return Result(name, f"speed-up over {fastest.name}", ratio, target, timings=[ours, *others])


def slow_down(name: str, ours: Timing, base: Timing, target: float | None) -> Result:
    ratio = ours.seconds / base.seconds
    return Result(name, "ratio of times", ratio, target, is_cost=True, timings=[ours, base])


def read_field(path: str, key: str) -> str:
    return re.findall(rf"^{key}\s*:\s*(.*)", Path(path).read_text(), re.MULTILINE)[0]


def save(path: Path, results: Sequence[Result], **settings: Any) -> None:
    report = {
        "cpu": read_field("/proc/cpuinfo", "model name"),
        "cores": len(os.sched_getaffinity(0)),
        **settings,
        "results": [dataclasses.asdict(each) | {"verdict": each.verdict} for each in results],
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(report, indent=1) + "\n")
