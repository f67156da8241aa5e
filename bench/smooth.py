"""Times a Poisson model of four P-splines, selected by REML, beside mgcv's `bam` in R."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pirls
from cpu_peers import median_seconds

FORMULA = "y ~ s(a, k=20) + s(b, k=20) + s(c, k=20) + s(d, k=20)"
TARGET = 2


def workload(rows: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    a, b, c, d = rng.random((4, rows))
    eta = np.sin(2 * np.pi * a) / 2 + np.exp(2 * b) / 8 + np.exp(-50 * (c - 0.4) ** 2) - d**2 / 2
    return pd.DataFrame({"y": rng.poisson(np.exp(eta)) * 1.0, "a": a, "b": b, "c": c, "d": d})


def time_pirls(frame: pd.DataFrame, backend: str, runs: int) -> dict[str, Any]:
    def run() -> pirls.Fit:
        return pirls.glm(FORMULA, frame, "poisson", backend=backend)

    seconds, fit = median_seconds(run, runs), run()
    return {"seconds": seconds, "edf": fit.edf, "deviance": fit.deviance, "passes": fit.pass_times}


def time_mgcv(frame: pd.DataFrame, runs: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frame")
        frame.to_numpy().T.tofile(path)
        arguments = Path(__file__).with_name("smooth_peer.R"), path, len(frame), runs
        printed = subprocess.check_output(["Rscript", *map(str, arguments)]).split()
    return dict(zip(("seconds", "edf", "deviance", "threads"), map(float, printed), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=500_000)
    parser.add_argument("--runs", type=int, default=5, help="timings to take the median of")
    parser.add_argument("--backends", nargs="+", default=["cpu"], choices=["cpu", "gpu"])
    parser.add_argument("--no-peer", action="store_true", help="for a machine without R")
    parser.add_argument("--json", type=Path, default=Path("build/bench-smooth.json"))
    arguments = parser.parse_args()

    frame = workload(arguments.rows)
    results = {f"pirls, {b}": time_pirls(frame, b, arguments.runs) for b in arguments.backends}
    if not arguments.no_peer:
        peer = time_mgcv(frame, arguments.runs)
        for result in results.values():
            ratio = peer["seconds"] / result["seconds"]
            result |= {"speed-up": ratio, "verdict": "met" if ratio >= TARGET else "missed"}
        results["mgcv, bam(discrete = TRUE)"] = peer
    text = json.dumps({"rows": arguments.rows, "target": TARGET, "results": results}, indent=1)
    print(text)
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    arguments.json.write_text(text + "\n")


if __name__ == "__main__":
    main()
