"""Times each command that Python has through the program and through its function, on a small and a large input.

usage: python3 interfaces.py KERNFIT FOLDER

The Python that runs this must have kernfit installed. The inputs are put into FOLDER, and take 7 GB.
"""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path

STACKS = {"small": "warp-lang==1.6.0", "large": "tensorflow[and-cuda]==2.19.0"}
FLEETS = {"small": "A100", "large": "P100,V100,T4,A100,A10,L4,H100,B200,5090,MI210,MI300X,A770"}
RUNS = 3


def commands(size: str) -> dict[str, tuple[list[str], str]]:
    """By each command, the program's arguments and the function's."""
    wanted, fleet = STACKS[size], FLEETS[size]
    return {
        "check": ([size, "--gpu", "H100", "--no-cache"], f"{size!r}, gpus='H100', no_cache=True"),
        "fix": ([size, "--gpu", "H100", "--dry-run"], f"{size!r}, gpus='H100', dry_run=True"),
        "find": ([wanted, "--gpu", "H100"], f"{wanted!r}, gpus='H100'"),
        "support": ([size], repr(size)),
        "inspect": ([size, "--kernels"], f"{size!r}, kernels=True"),
        "diff": (["small", size], f"'small', {size!r}"),
        "plan": (["--gpu", fleet], repr(fleet.split(","))),
        "slim": ([size, "--gpu", "H100", "--dry-run"], f"{size!r}, gpus='H100', dry_run=True"),
    }


def fastest(command: list[str]) -> str:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True)
        times.append(time.perf_counter() - start)
        if done.returncode == 2 or "Traceback" in done.stderr:
            sys.exit(f"{command} failed: {done.stderr}")
    return f"{min(times):.2f} s"


def main() -> None:
    kernfit, folder = Path(sys.argv[1]).resolve(), Path(sys.argv[2])
    folder.mkdir(exist_ok=True)
    os.chdir(folder)
    for size, wanted in STACKS.items():
        if not Path(size).exists():
            subprocess.run([sys.executable, "-m", "uv", "venv", "-q", size], check=True)
            subprocess.run([sys.executable, "-m", "uv", "pip", "install", "-q", "--python", size, wanted], check=True)
    print(
        "| command | small, the program | small, Python | large, the program | large, Python |\n|---|--:|--:|--:|--:|"
    )
    for name in commands("small"):
        cells = [f"`{name}`"]
        for size in STACKS:
            flags, arguments = commands(size)[name]
            cells.append(fastest([str(kernfit), name, *flags]))
            cells.append(fastest([sys.executable, "-c", f"import kernfit; print(kernfit.{name}({arguments}))"]))
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
