"""Runs the ```c, ```python and ```r blocks of Markdown pages, and checks their relative links.

A page's blocks in one language are one program, run in an empty folder. C blocks are statements
inside a `main`, except that one with its own `main` is a program by itself. A block marked as in
```python gpu runs only where there is a GPU.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LIBRARY = ROOT / "build" / ".libs"
BLOCK = re.compile(r"^```(\w*)( gpu)?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("math", "pirls", "stdio", "stdlib"))
LINK = [f"-L{LIBRARY}", f"-Wl,-rpath,{LIBRARY}", "-lpirls", "-lm"]
COMMANDS = {
    "c": [
        ["cc", "-std=c11", "-Wall", "-Werror", f"-I{ROOT}/include", "-xc", "example", *LINK],
        ["./a.out"],
    ],
    "python": [[sys.executable, "example"]],
    "r": [["Rscript", "example"]],
}


def programs(text: str, gpu: bool) -> Iterator[tuple[str, str]]:
    blocks = [(kind, code) for kind, mark, code in BLOCK.findall(text) if gpu or not mark]
    for language in COMMANDS:
        parts = [code for kind, code in blocks if kind == language]
        if language == "c":
            yield from ((language, code) for code in parts if "int main(" in code)
            statements = "".join(code for code in parts if "int main(" not in code)
            parts = [f"{HEADERS}int main(void) {{\n{statements}}}\n"] if statements else []
        if parts:
            yield language, "".join(parts)


def run(language: str, code: str) -> str:
    """The output if the program fails, and otherwise nothing."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "example").write_text(code)
        environment = os.environ | {"PIRLS_CACHE_DIR": f"{folder}/cache"}
        for command in COMMANDS[language]:
            done = subprocess.run(
                command, cwd=folder, env=environment, capture_output=True, text=True
            )
            # The C examples report an error by printing it.
            if done.returncode or (language == "c" and done.stderr):
                return f"{done.stdout}{done.stderr}exit status {done.returncode}"
    return ""


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page: Path) -> Iterator[str]:
    for link in re.findall(r"\]\(([^):]+)\)", BLOCK.sub("", page.read_text())):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"no such page or heading: {link}"


def main() -> int:
    probe = [sys.executable, "-c", "import pirls; pirls.probe('gpu')"]
    gpu = subprocess.run(probe, capture_output=True).returncode == 0
    faults = []
    for page in map(Path, sys.argv[1:]):
        results = [
            (language, run(language, code)) for language, code in programs(page.read_text(), gpu)
        ]
        for subject, fault in [*results, ("links", "\n".join(broken_links(page)))]:
            faults.append(bool(fault))
            if fault:
                print(f"FAILED {page}, {subject}:\n{fault}", flush=True)
    print(f"{len(faults) - sum(faults)} passed, {sum(faults)} failed")
    return any(faults)


if __name__ == "__main__":
    sys.exit(main())
