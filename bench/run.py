"""Runs every benchmark of the CPU, the GPU or both, and writes their results to one JSON file.

Each prints pirls beside its peers, with the floor, the ratios and the targets. The exit status is 1
if a benchmark failed or an answer was wrong; a missed target is only reported.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

ON_GPU = ["--backends", "gpu"]
SUITES: dict[str, dict[str, list[str]]] = {
    "cpu": {
        "whole": [],
        "cpu": [],
        "path": [],
        "smooth": [],
        "mixed": [],
        "many": [],
        "years": [],
        "several": [],
        "absorbed": [],
        "wide": [],
    },
    "gpu": {
        "whole": ON_GPU,
        "whole_auto": [],
        "gpu": [],
        "gpu_flights": [],
        "gpu_auto": [],
        "gpu_scale": [],
        "gpu_several": [],
        "wide": [*ON_GPU, "--fits", "ridge"],
        "gpu_absorbed": [],
        "many": ON_GPU,
        "years": ON_GPU,
        "path": [*ON_GPU, "--no-peer"],
        "smooth": [*ON_GPU, "--no-peer"],
        "mixed": [*ON_GPU, "--no-peer"],
    },
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backends", nargs="+", choices=list(SUITES))
    parser.add_argument("--runs", default="5", help="timings to take the median of")
    parser.add_argument("--quick", action="store_true", help="time fewer of cpu.py's peers")
    parser.add_argument("--json", type=Path, default=Path("build/bench.json"))
    options = parser.parse_args()

    report, failed = {}, False
    options.json.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        for backend in options.backends:
            for name, arguments in SUITES[backend].items():
                print(f"== {name}.py on the {backend.upper()}", flush=True)
                script, part = Path(__file__).with_name(f"{name}.py"), Path(folder, backend + name)
                settings = [*arguments, "--runs", options.runs, "--json", str(part)]
                settings += ["--quick"] if options.quick and name == "cpu" else []
                failed |= subprocess.call([sys.executable, str(script), *settings]) != 0
                if part.exists():
                    report[f"{backend}/{name}"] = json.loads(part.read_text())
                    options.json.write_text(json.dumps(report, indent=1) + "\n")
    return failed


if __name__ == "__main__":
    sys.exit(main())
