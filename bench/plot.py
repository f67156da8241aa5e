"""Draws the speed-up over the fastest peer, and its target, from the files that run.py writes."""

import argparse
import json
from pathlib import Path
from typing import Any

from matplotlib import pyplot as plt

# Of the dense workloads' many variants, the plot has one.
HIDDEN = ("poisson", "gamma", "sorted", "rare", "row-major", "from C")


def speed_ups(report: dict[str, Any], backend: str) -> list[dict[str, Any]]:
    return [
        result
        for name, part in report.items()
        if name.startswith(backend)
        for result in part["results"]
        if result["measure"].startswith("speed-up") and result["target"]
        if not any(word in result["name"] for word in HIDDEN)
    ]


def draw(axes: Any, results: list[dict[str, Any]], title: str) -> None:
    labels = [each["name"].removesuffix(", column-major") for each in results]
    bars = axes.barh(labels, [each["ratio"] for each in results], color="#9cc3e6")
    for bar, each in zip(bars, results, strict=True):
        place = 1.06 * max(each["ratio"], each["target"]), bar.get_center()[1]
        axes.text(*place, f"{each['ratio']:.1f}", verticalalignment="center")
    axes.plot([each["target"] for each in results], labels, "k|", markersize=14, label="target")
    axes.set(title=title, xscale="log", xlim=(1, 500))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()
    axes.legend(loc="upper right")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("reports", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, default=Path("docs/performance.png"))
    options = parser.parse_args()

    report: dict = {}
    for path in options.reports:
        report |= json.loads(path.read_text())
    figure, (gpu, cpu) = plt.subplots(2, figsize=(8, 6.5), layout="constrained")
    draw(gpu, speed_ups(report, "gpu"), "GPU: times as fast as PyTorch")
    draw(cpu, speed_ups(report, "cpu"), "CPU: times as fast as the fastest peer")
    figure.savefig(options.output)


if __name__ == "__main__":
    main()
